import { Eye } from "lucide-react";
import type { ReactNode } from "react";
import { useSearchParams } from "wouter";
import type { ObservedCounts, ObservedReport } from "../../analysis/observed/schema.ts";
import { useApi } from "../api.ts";
import { SearchLink } from "../decisions/search-link.tsx";
import { addThousandsSeparators, formatCode, TIME_ZONE } from "../format.ts";
import { PeriodTabs } from "../overview/period-tabs.tsx";
import { Totals } from "../ui/call.tsx";
import { Card, Metric, Page } from "../ui/layout.tsx";
import { EmptyState, QueryView } from "../ui/states.tsx";
import { Table } from "../ui/table.tsx";
import { Text } from "../ui/text.tsx";

function CountsTable({
  rows,
  from,
}: {
  rows: (ObservedCounts & { tool: string; code?: string })[];
  from: string;
}): ReactNode {
  return (
    <Table
      rows={rows}
      getRowKey={({ tool, code }) => `${code} ${tool}`}
      columns={[
        { name: "Tool", renderCell: ({ tool }) => <Text>{tool}</Text> },
        rows[0]?.code !== undefined && {
          name: "Reason",
          renderCell: ({ code = "" }) => <Text>{formatCode(code)}</Text>,
        },
        {
          name: "Calls",
          kind: "numeric",
          renderCell: ({ tool, code, calls }) => (
            <SearchLink filters={{ observed: ["deny", "review"], tool, reason: code, from }}>
              {addThousandsSeparators(calls)}
            </SearchLink>
          ),
        },
        { name: "Denied", kind: "numeric", renderCell: ({ deny }) => addThousandsSeparators(deny) },
        { name: "Held", kind: "numeric", renderCell: ({ review }) => addThousandsSeparators(review) },
        { name: "Value", renderCell: ({ value }) => value.length > 0 && <Totals totals={value} /> },
      ]}
    />
  );
}

export function ObservePage(): ReactNode {
  const from = useSearchParams()[0].get("from") ?? "30d";
  const query = useApi<ObservedReport>("/v1/audit/observed", { from, tz: TIME_ZONE }, { refetchIntervalMs: 30_000 });
  return (
    <Page
      title="Observe mode"
      subtitle="Calls that were allowed, and that enforcement would have stopped."
      actions={<PeriodTabs path="/observe" from={from} />}
    >
      <QueryView query={query}>
        {({ calls, deny, review, value, tools, reasons, observing }) =>
          calls === 0 ? (
            <div className="card">
              <EmptyState icon={Eye} title="Nothing would have been stopped in this period">
                {observing.length === 0 && "Observe mode is off. Set observe_until in policy.yaml to turn it on."}
              </EmptyState>
            </div>
          ) : (
            <>
              <div className="card metrics">
                <Metric label="Would have been stopped">{addThousandsSeparators(calls)}</Metric>
                <Metric label="Would have been denied">{addThousandsSeparators(deny)}</Metric>
                <Metric label="Would have been held">{addThousandsSeparators(review)}</Metric>
                <Metric
                  label="Value"
                  note={
                    value.length > 1 && (
                      <>
                        + <Totals totals={value.slice(1)} />
                      </>
                    )
                  }
                >
                  {value.length > 0 ? <Totals totals={value.slice(0, 1)} /> : "None"}
                </Metric>
              </div>
              <Card title="By tool" flush>
                <CountsTable rows={tools} from={from} />
              </Card>
              <Card title="By reason" note="A call with several reasons counts under each." flush>
                <CountsTable rows={reasons} from={from} />
              </Card>
            </>
          )
        }
      </QueryView>
    </Page>
  );
}

import { CircleCheck, FlaskConical } from "lucide-react";
import type { ReactNode } from "react";
import { useState } from "react";
import type { Report } from "../../analysis/backtest/report.ts";
import type { Shadow } from "../../analysis/backtest/shadow.ts";
import type { PolicySummary } from "../../policy/summary.ts";
import { sendMutation, POLL_INTERVAL_MS, useApi } from "../api.ts";
import { formatCount, addThousandsSeparators, shortenVersion, formatCode } from "../format.ts";
import { useRole } from "../shell/session.ts";
import { DecisionLink } from "../ui/call.tsx";
import { ConfirmDialog } from "../ui/form.tsx";
import { Badge, Card, DescriptionList, Metric, Notice, Status } from "../ui/layout.tsx";
import { EmptyState, QueryView } from "../ui/states.tsx";
import { TwoLineCell, Table } from "../ui/table.tsx";
import { Money, Text, Time } from "../ui/text.tsx";
import { PolicyDiff } from "./history.tsx";

const MAX_ROWS = 100;
const GROUPS = [
  ["newly_denied", "Newly denied"],
  ["newly_reviewed", "Newly sent to review"],
  ["newly_allowed", "Newly allowed"],
] as const;

export function ShadowTab({ policy }: { policy: PolicySummary }): ReactNode {
  const query = useApi<Shadow | null>(
    "/v1/policy/shadow",
    { wait: false },
    { refetchIntervalMs: POLL_INTERVAL_MS, notFoundCode: "no_shadow" },
  );
  return (
    <QueryView query={query}>
      {(shadow) =>
        shadow ? (
          <Draft shadow={shadow} live={policy.version} />
        ) : (
          <div className="card">
            <EmptyState icon={FlaskConical} title="No draft is running in shadow">
              <code>warden policy shadow DIR</code> runs a draft beside the live policy. It changes no answer.
            </EmptyState>
          </div>
        )
      }
    </QueryView>
  );
}

function Draft({ shadow, live }: { shadow: Shadow; live: string }): ReactNode {
  const { version, started_at, started_by, stopped_at, behind, problem, report } = shadow;
  const [isConfirming, setIsConfirming] = useState(false);
  const stopButton = useRole("admin") && !stopped_at && (
    <button type="button" className="button" onClick={() => setIsConfirming(true)}>
      Stop shadowing
    </button>
  );
  return (
    <>
      <Card
        title={
          <>
            Draft <span className="mono">{shortenVersion(version)}</span>
          </>
        }
        note="It runs beside the live policy and changes no answer."
        actions={stopButton}
      >
        <div className="stack">
          {problem && (
            <Notice tone="bad">
              <Text>{problem}</Text>
            </Notice>
          )}
          <DescriptionList
            horizontal
            items={[
              ["State", stopped_at ? <Badge>Stopped</Badge> : <Badge tone="info">Running</Badge>],
              ["Started", <Time at={started_at} />],
              ["By", <Text>{started_by}</Text>],
              ["Stopped", stopped_at && <Time at={stopped_at} />],
              ["Compared", formatCount(report?.decisions ?? 0, "call")],
              ["Yet to compare", behind > 0 && formatCount(behind, "event")],
            ]}
          />
          <div className="inset-panel">
            <PolicyDiff version={version} live={live} />
          </div>
        </div>
      </Card>
      {report && <ShadowReport report={report} />}
      {isConfirming && (
        <ConfirmDialog
          title="Stop shadowing?"
          submitLabel="Stop shadowing"
          onClose={() => setIsConfirming(false)}
          onConfirm={() => sendMutation("DELETE", "/v1/policy/shadow")}
        >
          <p className="muted">The last report stays.</p>
        </ConfirmDialog>
      )}
    </>
  );
}

function ShadowReport({ report }: { report: Report }): ReactNode {
  const { approvals, differences, difference_count, assumptions } = report;
  return (
    <>
      <div className="card metrics">
        {GROUPS.map(([key, label]) => (
          <Metric key={key} label={label} note={report[key].totals.map(({ text }) => text).join(" · ")}>
            {addThousandsSeparators(report[key].calls)}
          </Metric>
        ))}
        <Metric
          label="Approvals under the draft"
          note={`${addThousandsSeparators(approvals.before)} under the live policy`}
        >
          {addThousandsSeparators(approvals.draft)}
        </Metric>
      </div>
      <Card
        title="Calls that would differ"
        note={difference_count > MAX_ROWS && `The first ${MAX_ROWS} of ${addThousandsSeparators(difference_count)}.`}
        flush
      >
        {differences.length === 0 ? (
          <EmptyState icon={CircleCheck} title="No call so far would differ" />
        ) : (
          <Table
            rows={differences.slice(0, MAX_ROWS)}
            getRowKey={({ id }) => id}
            columns={[
              {
                name: "When",
                kind: "fit",
                renderCell: ({ id, at }) => (
                  <DecisionLink id={id}>
                    <Time at={at} />
                  </DecisionLink>
                ),
              },
              {
                name: "Call",
                renderCell: ({ agent, tool }) => (
                  <TwoLineCell secondary={<Text>{`by ${agent}`}</Text>}>
                    <Text>{tool}</Text>
                  </TwoLineCell>
                ),
              },
              { name: "Payee", renderCell: ({ payee, payee_name }) => payee && <Text>{payee_name ?? payee}</Text> },
              { name: "Live", renderCell: ({ recorded }) => <Status of={recorded} /> },
              {
                name: "Draft",
                renderCell: ({ draft, reasons, uncertain }) => (
                  <TwoLineCell
                    secondary={
                      <Text>
                        {[...reasons.map(({ code }) => formatCode(code)), ...(uncertain ? ["uncertain"] : [])].join(
                          ", ",
                        )}
                      </Text>
                    }
                  >
                    <Status of={draft} />
                  </TwoLineCell>
                ),
              },
              {
                name: "Amount",
                kind: "numeric",
                renderCell: ({ amount, currency }) =>
                  amount && <Money>{`${currency} ${addThousandsSeparators(amount)}`}</Money>,
              },
            ]}
          />
        )}
      </Card>
      {assumptions.map((assumption) => (
        <Notice key={assumption} tone="plain">
          <Text>{assumption}</Text>
        </Notice>
      ))}
    </>
  );
}

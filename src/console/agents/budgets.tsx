import { Gauge } from "lucide-react";
import type { ReactNode } from "react";
import { useState } from "react";
import type { BudgetUse } from "../../client/wire.ts";
import { useApi } from "../api.ts";
import { formatCode } from "../format.ts";
import { createSubmitHandler } from "../ui/form.tsx";
import { Card, UsageBar } from "../ui/layout.tsx";
import { EmptyState, QueryView } from "../ui/states.tsx";
import { TwoLineCell, Table } from "../ui/table.tsx";
import { Text } from "../ui/text.tsx";

const MAX_ROWS = 50;
const REFETCH_INTERVAL_MS = 15_000;

export function Budgets({ onStop }: { onStop?: (agent: string) => void }): ReactNode {
  const [agent, setAgent] = useState<string>();
  const query = useApi<{ items: BudgetUse[] }>(
    "/v1/budgets",
    { agent, limit: MAX_ROWS },
    { refetchIntervalMs: REFETCH_INTERVAL_MS },
  );
  const filterForm = (
    <form className="row lookup" role="search" onSubmit={createSubmitHandler((values) => setAgent(values.agent))}>
      <input
        name="agent"
        type="search"
        aria-label="Budgets of one agent"
        placeholder="Agent's exact name"
        autoComplete="off"
      />
      <button className="button">Show</button>
    </form>
  );
  return (
    <Card title="Budget use" note={`Rolling windows, up to the ${MAX_ROWS} fullest.`} actions={filterForm} flush>
      <QueryView query={query}>
        {({ items }) =>
          items.length === 0 ? (
            <EmptyState icon={Gauge} title={agent ? "That agent has no budget in use" : "No budget is in use"}>
              A budget appears here while an allowed call counts against it.
            </EmptyState>
          ) : (
            <Table
              rows={items}
              getRowKey={(row) => String(items.indexOf(row))}
              columns={[
                {
                  name: "Held by",
                  renderCell: ({ per }) => (
                    <TwoLineCell secondary={formatCode(Object.keys(per).join(" and ").replace("principal", "person"))}>
                      <Text>{Object.values(per).join(" · ") || "Everyone"}</Text>
                    </TwoLineCell>
                  ),
                },
                {
                  name: "Budget",
                  renderCell: ({ tool, window }) => (
                    <TwoLineCell secondary={`over ${window}`}>
                      <Text>{tool ?? "All payments"}</Text>
                    </TwoLineCell>
                  ),
                },
                {
                  name: "Used",
                  renderCell: ({ limits }) =>
                    limits.map(({ unit, used, limit, used_text, limit_text }) => (
                      <p key={unit} className="budget">
                        <span>
                          {used_text}{" "}
                          <span className="muted">
                            of {limit_text}
                            {unit === "calls" ? " calls" : unit === "total" && " in all"}
                          </span>
                        </span>
                        <UsageBar share={used / limit || 0} />
                      </p>
                    )),
                },
                {
                  name: "Fullest",
                  kind: "numeric",
                  renderCell: ({ share }) => <span className="strong">{Math.floor(share * 100 + 1e-9)}%</span>,
                },
                onStop !== undefined && {
                  name: "Action",
                  kind: "action",
                  renderCell: ({ per: { agent } }) =>
                    agent && (
                      <button type="button" className="button" onClick={() => onStop(agent)}>
                        Stop
                      </button>
                    ),
                },
              ]}
            />
          )
        }
      </QueryView>
    </Card>
  );
}

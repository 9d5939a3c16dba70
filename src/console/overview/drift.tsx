import { Activity, TrendingUp } from "lucide-react";
import type { ReactNode } from "react";
import { useState } from "react";
import type { DriftReport, MonitoredOutcome, Week } from "../../analysis/drift/schema.ts";
import { useApi } from "../api.ts";
import { formatCount, addThousandsSeparators, formatPercent, formatTime } from "../format.ts";
import { Card, Notice } from "../ui/layout.tsx";
import { EmptyState, QueryView } from "../ui/states.tsx";
import { Text } from "../ui/text.tsx";
import { RiseLink } from "./rise-link.tsx";

export function DriftCard(): ReactNode {
  const query = useApi<DriftReport>("/v1/audit/drift", {}, { refetchIntervalMs: 60_000 });
  const [outcome, setOutcome] = useState<MonitoredOutcome>("deny");
  const outcomeSelect = (
    <select aria-label="Rate" value={outcome} onChange={({ target }) => setOutcome(target.value as MonitoredOutcome)}>
      <option value="deny">Deny rate</option>
      <option value="review">Review rate</option>
    </select>
  );
  return (
    <Card
      title="Drift by tool"
      note="Week over week. An arrow marks a rise too large for chance."
      actions={outcomeSelect}
      flush
    >
      <QueryView query={query}>
        {({ weeks, tools, rises, tz }) =>
          tools.length === 0 ? (
            <EmptyState icon={Activity} title={`No calls in the last ${weeks.length} weeks`} />
          ) : (
            <>
              {rises.map((rise) => (
                <Notice key={rise.message} tone="warn">
                  <Text>{rise.message}</Text> <RiseLink rise={rise} tz={tz} />
                </Notice>
              ))}
              <table className="weeks">
                <thead>
                  <tr>
                    <th scope="col">Week of</th>
                    {weeks.map((week) => (
                      <th key={week} scope="col">
                        {formatTime(week, "day")}
                      </th>
                    ))}
                  </tr>
                </thead>
                <tbody>
                  {tools.map(({ tool, weeks: counts }) => (
                    <tr key={tool}>
                      <th scope="row">
                        <Text>{tool}</Text>
                      </th>
                      {weeks.map((week) => (
                        <RateCell key={week} week={counts.find((entry) => entry.week === week)} outcome={outcome} />
                      ))}
                    </tr>
                  ))}
                </tbody>
              </table>
            </>
          )
        }
      </QueryView>
    </Card>
  );
}

function RateCell({ week, outcome }: { week: Week | undefined; outcome: MonitoredOutcome }): ReactNode {
  if (!week?.calls)
    return (
      <td className="muted" title="No calls">
        –
      </td>
    );
  const hasIncreased = week.rose.includes(outcome);
  return (
    <td
      className={hasIncreased ? "increased" : undefined}
      title={`${addThousandsSeparators(week[outcome])} of ${formatCount(week.calls, "call")}`}
    >
      {hasIncreased && <TrendingUp size={13} role="img" aria-label="Rose to" />}{" "}
      {formatPercent(week[`${outcome}_rate`])}
    </td>
  );
}

import type { ReactNode } from "react";
import type { Lag } from "../../audit-store/pipeline/index.ts";
import { useApi } from "../api.ts";
import type { Checkpoint } from "../decisions/verify.ts";
import { parseCheckpoint } from "../decisions/verify.ts";
import { formatCount, addThousandsSeparators } from "../format.ts";
import { Badge, Card, DescriptionList, Notice } from "../ui/layout.tsx";
import { QueryView } from "../ui/states.tsx";
import { Text } from "../ui/text.tsx";

function HealthBadge({ size, archived, problems, conflicts, quarantined }: Lag): ReactNode {
  if (problems.length > 0 || conflicts > 0) return <Badge tone="bad">Needs attention</Badge>;
  if (quarantined > 0) return <Badge tone="warn">Messages set aside</Badge>;
  return size > archived ? <Badge tone="info">Behind</Badge> : <Badge tone="good">Up to date</Badge>;
}

export function LogCard(): ReactNode {
  const query = useApi<Lag & { checkpoint: string }>("/v1/audit/status", {}, { refetchIntervalMs: 5000 });
  return (
    <Card
      title="Audit log"
      note="Signed as it is written, then archived."
      actions={query.data && <HealthBadge {...query.data} />}
    >
      <QueryView query={query}>
        {({ size, relayed, archived, quarantined, conflicts, problems, checkpoint }) => (
          <div className="stack compact">
            {problems.map((problem) => (
              <Notice key={problem} tone="bad">
                <Text>{problem}</Text>
              </Notice>
            ))}
            <DescriptionList
              items={[
                ["Archive lag", formatCount(Math.max(0, size - archived), "event")],
                ["Kafka lag", relayed !== null && formatCount(Math.max(0, size - relayed), "event")],
                ["Set aside", quarantined > 0 && formatCount(quarantined, "message")],
                ["Conflicts", conflicts > 0 && <span className="error-text">{addThousandsSeparators(conflicts)}</span>],
              ]}
            />
            <CheckpointFacts {...parseCheckpoint(checkpoint)} />
          </div>
        )}
      </QueryView>
    </Card>
  );
}

function CheckpointFacts({ origin, size, root }: Checkpoint): ReactNode {
  return (
    <DescriptionList
      items={[
        ["Latest checkpoint", formatCount(size, "event")],
        ["Root hash", <Text mono>{root}</Text>],
        ["Log", <Text mono>{origin}</Text>],
      ]}
    />
  );
}

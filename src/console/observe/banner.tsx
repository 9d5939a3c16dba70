import { Eye } from "lucide-react";
import type { ReactNode } from "react";
import { Link } from "wouter";
import type { ObservedReport } from "../../analysis/observed/schema.ts";
import { useApi } from "../api.ts";
import { formatTime } from "../format.ts";
import { useRole } from "../shell/session.ts";
import { Text } from "../ui/text.tsx";

const MAX_LISTED_TOOLS = 3;

export function ObserveBanner(): ReactNode {
  const { data } = useApi<Pick<ObservedReport, "observing">>("/v1/policy", {}, { refetchIntervalMs: 30_000 });
  const canReadReport = useRole("admin", "auditor");
  if (!data?.observing.length) return null;
  const periods = data.observing.map(({ tool, until }) => `${tool ?? "all tools"} until ${formatTime(until, "date")}`);
  const remainder = periods.length > MAX_LISTED_TOOLS ? ` and ${periods.length - MAX_LISTED_TOOLS} more` : "";
  return (
    <p className="stop-banner observe-banner" role="status">
      <Eye size={16} />
      <span>
        <strong>Observe mode is on</strong> for <Text>{periods.slice(0, MAX_LISTED_TOOLS).join(", ") + remainder}</Text>
        . Calls that policy would deny or hold are allowed. {canReadReport && <Link href="/observe">See which</Link>}
      </span>
    </p>
  );
}

import type { ReactNode } from "react";
import type { Rise } from "../../analysis/drift/schema.ts";
import { SearchLink } from "../decisions/search-link.tsx";
import { useRole } from "../shell/session.ts";

const UNKNOWN_TOOL = "(unknown tool)";
const DAY_MS = 86_400_000;

interface RiseLinkProps {
  rise: Pick<Rise, "tool" | "week"> & { outcome: string; agents?: string[] };
  /** The time zone of the weeks. */
  tz: string;
}

/** Links to the calls of a rise, narrowed to its suspected agents. */
export function RiseLink({ rise: { tool, outcome, week, agents }, tz }: RiseLinkProps): ReactNode {
  const to = new Date(Date.parse(week) + 6 * DAY_MS).toISOString().slice(0, 10);
  const toolFilter = tool === UNKNOWN_TOOL ? { reason: "unknown_tool" } : { tool };
  return (
    useRole("auditor") && (
      <SearchLink filters={{ ...toolFilter, outcome, agent: agents, from: week, to, tz }}>Show the calls</SearchLink>
    )
  );
}

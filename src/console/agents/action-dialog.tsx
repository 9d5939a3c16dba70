import type { ReactNode } from "react";
import type { Hold, Stop } from "../../client/wire.ts";
import { sendMutation } from "../api.ts";
import { ConfirmDialog, ReasonField } from "../ui/form.tsx";
import { Text } from "../ui/text.tsx";
import { ResolveDialog } from "./resolve-dialog.tsx";
import { StopDialog } from "./stop-dialog.tsx";

export type AgentAction =
  | { type: "stop"; agent?: string }
  | { type: "stop_all" }
  | { type: "lift"; stop: Stop }
  | { type: "restore"; agent: string }
  | { type: "resolve"; hold: Hold };

export const STOP_KIND_LABELS: Record<Exclude<Stop["kind"], "all_writes">, string> = {
  agent: "Agent",
  agent_class: "Agent class",
  principal: "Person",
  run: "Run",
  tool: "Tool",
};

export function AgentActionDialog({ action, onClose }: { action: AgentAction; onClose: () => void }): ReactNode {
  switch (action.type) {
    case "stop":
      return <StopDialog agent={action.agent} kindOptions={Object.entries(STOP_KIND_LABELS)} onClose={onClose} />;
    case "stop_all":
      return (
        <ConfirmDialog
          title="Stop all writes?"
          submitLabel="Stop all writes"
          danger
          onClose={onClose}
          onConfirm={({ reason }) => sendMutation("POST", "/v1/stops", { all_writes: true, reason })}
        >
          <p className="muted">
            Every agent's writes are denied from now on, approved ones too. Reads go on. Calls that were already allowed
            are not called back.
          </p>
          <ReasonField />
        </ConfirmDialog>
      );
    case "lift": {
      const { id, kind, target } = action.stop;
      return (
        <ConfirmDialog
          title="Lift this stop?"
          submitLabel="Lift the stop"
          onClose={onClose}
          onConfirm={(body) => sendMutation("DELETE", `/v1/stops/${id}`, body)}
        >
          <p className="inset-panel">
            <Text>{kind === "all_writes" ? "All writes" : `${STOP_KIND_LABELS[kind]}: ${target}`}</Text>
          </p>
          <ReasonField />
        </ConfirmDialog>
      );
    }
    case "restore":
      return (
        <ConfirmDialog
          title="Restore this agent?"
          submitLabel="Restore the agent"
          onClose={onClose}
          onConfirm={(body) => sendMutation("POST", `/v1/agents/${encodeURIComponent(action.agent)}/restore`, body)}
        >
          <p className="muted">
            The writes of <Text>{action.agent}</Text> will no longer all go to a person. Its budgets stay as full as
            they are.
          </p>
          <ReasonField />
        </ConfirmDialog>
      );
    case "resolve":
      return <ResolveDialog hold={action.hold} onClose={onClose} />;
  }
}

import type { ReactNode } from "react";
import { useEffect, useState } from "react";
import { sendMutation, useApi } from "../api.ts";
import { formatCount } from "../format.ts";
import { DEBOUNCE_MS } from "../timing.ts";
import { ConfirmDialog, Input, ReasonField, Select } from "../ui/form.tsx";
import { Notice } from "../ui/layout.tsx";
import { Text } from "../ui/text.tsx";

interface StopDialogProps {
  agent?: string;
  kindOptions: [string, string][];
  onClose: () => void;
}

export function StopDialog({ agent = "", kindOptions, onClose }: StopDialogProps): ReactNode {
  const [kind, setKind] = useState("agent");
  const [target, setTarget] = useState(agent);
  const [checkedTarget, setCheckedTarget] = useState(agent);
  useEffect(() => {
    const timer = setTimeout(() => setCheckedTarget(target), DEBOUNCE_MS);
    return () => clearTimeout(timer);
  }, [target]);
  const { data, error } = useApi<{ names: string[]; call_count: number; scanned_count: number }>(
    "/v1/stops/coverage",
    { kind, target: checkedTarget.trim() },
    { isCached: false },
  );
  return (
    <ConfirmDialog
      title="New stop"
      submitLabel="Stop"
      danger
      onClose={onClose}
      onConfirm={({ reason }) => sendMutation("POST", "/v1/stops", { [kind]: target.trim(), reason })}
    >
      <p className="muted">Every call that it covers is denied from now on, reads too, until it is lifted.</p>
      <div className="fields">
        <Select label="Covers" options={kindOptions} value={kind} onChange={(event) => setKind(event.target.value)} />
        <Input
          label="Exact name"
          required
          choices={data?.names}
          value={target}
          onChange={(event) => setTarget(event.target.value)}
        />
      </div>
      {data && target.trim() && target === checkedTarget && (
        <Notice tone={data.call_count > 0 ? "info" : "warn"}>
          It would have covered {data.call_count || "none"} of the last {formatCount(data.scanned_count, "call")}.
          {data.call_count === 0 && data.names.length > 0 && (
            <Text>{` Check the spelling. The nearest known names: ${data.names.slice(0, 3).join(", ")}.`}</Text>
          )}
        </Notice>
      )}
      {error && (
        <Notice tone="warn">
          Warden could not check this name against recent calls. <Text>{error.message}</Text>
        </Notice>
      )}
      <ReasonField />
    </ConfirmDialog>
  );
}

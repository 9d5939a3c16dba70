import type { ReactNode } from "react";
import { useState } from "react";
import { useRole } from "../shell/session.ts";
import { ResultDialog, type ResultAction } from "./result-dialog.tsx";

/** An admin's buttons for a return and a correction. Without `decision`, the dialog asks for its id. */
export function ResultActions({
  canReturn = true,
  ...target
}: Omit<ResultAction, "type"> & { canReturn?: boolean }): ReactNode {
  const [type, setType] = useState<ResultAction["type"]>();
  return (
    useRole("admin") && (
      <>
        {canReturn && (
          <button type="button" className="button" onClick={() => setType("return")}>
            Record a return
          </button>
        )}
        <button type="button" className="button" onClick={() => setType("correction")}>
          Correct a result
        </button>
        {type && <ResultDialog action={{ type, ...target }} onClose={() => setType(undefined)} />}
      </>
    )
  );
}

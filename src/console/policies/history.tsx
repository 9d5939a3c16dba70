import type { UseQueryResult } from "@tanstack/react-query";
import { History } from "lucide-react";
import type { ReactNode } from "react";
import { useState } from "react";
import type { PolicyHistoryEntry } from "../../gate/state/entries.ts";
import type { PolicySummary } from "../../policy/summary.ts";
import { sendMutation, useApi, usePages } from "../api.ts";
import { shortenVersion } from "../format.ts";
import { useRole } from "../shell/session.ts";
import { ConfirmDialog, ReasonField } from "../ui/form.tsx";
import { Badge, Card } from "../ui/layout.tsx";
import { EmptyState, PaginatedList, QueryView } from "../ui/states.tsx";
import { LongText, Text, Time } from "../ui/text.tsx";
import { FileChanges, type VersionDiff } from "./file-changes.tsx";

type Publication = PolicyHistoryEntry & { changes: string[] };

/** Splits a line of the service's diff, such as "transfers.create: added: approval above USD 50.00". */
function parseChange(change: string): { subject?: string; verb?: string; description: string } {
  const [, subject, prefixVerb, description = change] = /^(.*?): (?:(added|removed)[:,] )?(.*)$/s.exec(change) ?? [];
  const suffixVerb = /^(?:tool |variant )?(added|removed)$/.exec(description)?.[1];
  return {
    subject,
    verb: prefixVerb ?? suffixVerb ?? (description.startsWith("new, with ") ? "added" : undefined),
    description,
  };
}

function Changes({ changes }: { changes: string[] }): ReactNode {
  if (changes.length === 0) return <p className="muted">No setting, list or rule differs.</p>;
  return (
    <ul className="changes">
      {changes.map((change, index) => {
        const { subject, verb, description } = parseChange(change);
        return (
          <li key={index}>
            <Badge tone={verb === "added" ? "good" : verb ? "bad" : "info"}>
              {verb === "added" ? "Added" : verb ? "Removed" : "Changed"}
            </Badge>
            <span>
              {subject && (
                <span className="strong">
                  <Text>{subject}</Text>:{" "}
                </span>
              )}
              <Text>{description}</Text>
            </span>
          </li>
        );
      })}
    </ul>
  );
}

export function useVersionDiff(version: string | undefined, from: string): UseQueryResult<VersionDiff> {
  return useApi(`/v1/policy/versions/${version}/diff`, { from }, { enabled: version !== undefined });
}

/** Lists the changes from the `live` policy version to `version`. */
export function PolicyDiff({ version, live }: { version: string; live: string }): ReactNode {
  return (
    <QueryView query={useVersionDiff(version, live)}>
      {(diff) => (
        <>
          <Changes changes={diff.changes} />
          <FileChanges diff={diff} />
        </>
      )}
    </QueryView>
  );
}

/** Loads the changed list rows and rule lines of one publication when it is expanded. */
function FileChangesDisclosure({ version, previous }: { version: string; previous: string }): ReactNode {
  const [isOpen, setIsOpen] = useState(false);
  const query = useVersionDiff(isOpen ? version : undefined, previous);
  return (
    <details onToggle={({ currentTarget }) => setIsOpen(currentTarget.open)}>
      <summary>List rows and Rego</summary>
      {isOpen && <QueryView query={query}>{(diff) => <FileChanges diff={diff} />}</QueryView>}
    </details>
  );
}

export function HistoryTab({ policy }: { policy: PolicySummary }): ReactNode {
  const pages = usePages<Publication>("/v1/policy/history", { limit: 10 }, { refetchIntervalMs: 15_000 });
  const isAdmin = useRole("admin");
  // `expected` is the live version when the dialog opened. The server rejects the rollback if that has since changed.
  const [selection, setSelection] = useState<{ version: string; expected: string }>();
  const liveId = pages.data?.find(({ state }) => state === "active")?.id;
  return (
    <Card title="Versions" note="Newest first, each with what it changed." flush>
      <PaginatedList pages={pages} empty={<EmptyState icon={History} title="Nothing has been published" />}>
        {(items) => (
          <ol className="versions">
            {items.map(({ id, version, previous, state, by, proposed_by, at, reason, changes, withdrawal }) => (
              <li key={id}>
                <div className="stack compact">
                  <p className="row compact">
                    <span className="mono strong">{shortenVersion(version)}</span>
                    {id === liveId && <Badge tone="good">Live</Badge>}
                    {state === "proposed" &&
                      (withdrawal ? <Badge>Withdrawn</Badge> : <Badge tone="info">Proposed</Badge>)}
                  </p>
                  <p className="muted small">
                    <Time at={at} />
                    <br />
                    <Text>{proposed_by ? `by ${proposed_by} and ${by}` : `by ${by}`}</Text>
                  </p>
                </div>
                <div className="stack compact">
                  <LongText>{reason}</LongText>
                  {withdrawal && (
                    <p className="muted">
                      <LongText>{`Withdrawn by ${withdrawal.by}: ${withdrawal.reason}`}</LongText>
                    </p>
                  )}
                  {previous === null ? <p className="muted">The first version.</p> : <Changes changes={changes} />}
                  {previous !== null && changes.some((change) => /^(list|rule|shipped) /.test(change)) && (
                    <FileChangesDisclosure version={version} previous={previous} />
                  )}
                </div>
                {isAdmin && state === "active" && version !== policy.version && (
                  <button
                    type="button"
                    className="button"
                    onClick={() => setSelection({ version, expected: policy.version })}
                  >
                    Roll back to this
                  </button>
                )}
              </li>
            ))}
          </ol>
        )}
      </PaginatedList>
      {selection && (
        <ConfirmDialog
          title={`Roll back to ${shortenVersion(selection.version)}?`}
          submitLabel="Roll back"
          danger
          onClose={() => setSelection(undefined)}
          onConfirm={({ reason }) => sendMutation("POST", "/v1/policy/rollback", { ...selection, reason })}
        >
          <p className="muted">
            Its settings, rules and block lists replace the live ones on every replica. These are the changes.
          </p>
          <div className="inset-panel">
            <PolicyDiff version={selection.version} live={selection.expected} />
          </div>
          <ReasonField />
        </ConfirmDialog>
      )}
    </Card>
  );
}

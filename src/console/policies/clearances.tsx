import { UserCheck } from "lucide-react";
import type { ReactNode } from "react";
import { useState } from "react";
import type { ListedProposal } from "../../gate/screening.ts";
import { sendMutation, usePages } from "../api.ts";
import { useRole } from "../shell/session.ts";
import { DecisionLink } from "../ui/call.tsx";
import { ConfirmDialog, ReasonField } from "../ui/form.tsx";
import { Badge, Card, DescriptionList } from "../ui/layout.tsx";
import { EmptyState, PaginatedList } from "../ui/states.tsx";
import { Table, TwoLineCell } from "../ui/table.tsx";
import { LongText, Text, Time } from "../ui/text.tsx";

interface ClearanceAction {
  type: "publish" | "dismiss";
  proposal: ListedProposal;
}

function ClearanceDialog({ type, proposal, onClose }: ClearanceAction & { onClose: () => void }): ReactNode {
  const { id, name, payee, listed_name, list, entry, by, reason } = proposal;
  const isPublishing = type === "publish";
  return (
    <ConfirmDialog
      title={isPublishing ? "Publish this clearance?" : "Dismiss this proposal?"}
      submitLabel={isPublishing ? "Publish the clearance" : "Dismiss the proposal"}
      onClose={onClose}
      onConfirm={(body) =>
        isPublishing
          ? sendMutation("POST", "/v1/clearances/publish", { ...body, proposals: [id] })
          : sendMutation("DELETE", `/v1/clearances/${id}`, body)
      }
    >
      <div className="inset-panel">
        <DescriptionList
          items={[
            ["Payee", <Text>{`${name} (${payee})`}</Text>],
            ["Listed name", <Text>{`${listed_name} (${list}, entry ${entry})`}</Text>],
            ["Proposed by", <LongText>{`${by}: ${reason}`}</LongText>],
          ]}
        />
      </div>
      {isPublishing && (
        <p className="muted">
          This adds the clearance to the live policy.yaml as a new version, which a second admin confirms if the policy
          requires one. Add it to your own copy of the policy too, or publishing that copy removes it.
        </p>
      )}
      <ReasonField />
    </ConfirmDialog>
  );
}

export function ClearancesTab(): ReactNode {
  const pages = usePages<ListedProposal>("/v1/clearances", {}, { refetchIntervalMs: 15_000 });
  const isAdmin = useRole("admin");
  const [action, setAction] = useState<ClearanceAction>();
  const renderActions = (proposal: ListedProposal): ReactNode =>
    proposal.state === "proposed" && (
      <div className="row compact end">
        <button type="button" className="button" onClick={() => setAction({ type: "dismiss", proposal })}>
          Dismiss
        </button>
        <button type="button" className="button" onClick={() => setAction({ type: "publish", proposal })}>
          Publish
        </button>
      </div>
    );
  return (
    <Card title="Proposed clearances" note="Near matches that an approver found false, from the last 90 days." flush>
      <PaginatedList pages={pages} empty={<EmptyState icon={UserCheck} title="No clearance has been proposed" />}>
        {(proposals) => (
          <Table
            rows={proposals}
            getRowKey={({ id }) => id}
            columns={[
              {
                name: "When",
                kind: "fit",
                renderCell: ({ at, decision }) => (
                  <DecisionLink id={decision}>
                    <Time at={at} />
                  </DecisionLink>
                ),
              },
              {
                name: "Payee",
                renderCell: ({ name, payee }) => (
                  <TwoLineCell secondary={<Text mono>{payee}</Text>}>
                    <Text>{name}</Text>
                  </TwoLineCell>
                ),
              },
              {
                name: "Listed name",
                renderCell: ({ listed_name, list, entry }) => (
                  <TwoLineCell secondary={<Text>{`${list}, entry ${entry}`}</Text>}>
                    <Text>{listed_name}</Text>
                  </TwoLineCell>
                ),
              },
              {
                name: "By",
                renderCell: ({ by, reason }) => (
                  <TwoLineCell secondary={<LongText>{reason}</LongText>}>
                    <Text>{by}</Text>
                  </TwoLineCell>
                ),
              },
              {
                name: "State",
                kind: "fit",
                renderCell: ({ state }) =>
                  state === "published" ? <Badge tone="good">Published</Badge> : <Badge tone="info">Proposed</Badge>,
              },
              isAdmin && { name: "Action", kind: "action", renderCell: renderActions },
            ]}
          />
        )}
      </PaginatedList>
      {action && <ClearanceDialog {...action} onClose={() => setAction(undefined)} />}
    </Card>
  );
}

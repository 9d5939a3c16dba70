import { KeyRound } from "lucide-react";
import type { ReactNode } from "react";
import { useState } from "react";
import type { Event } from "../../gate/events.ts";
import { sendMutation, usePages } from "../api.ts";
import { useRole } from "../shell/session.ts";
import { ConfirmDialog, Input, ReasonField } from "../ui/form.tsx";
import { Card, Page } from "../ui/layout.tsx";
import { EmptyState, PaginatedList } from "../ui/states.tsx";
import { Table } from "../ui/table.tsx";
import { LongText, Text, Time } from "../ui/text.tsx";

export function RevocationsPage(): ReactNode {
  const pages = usePages<Extract<Event, { type: "revocation" }>>("/v1/audit/revocations");
  const [isDialogOpen, setIsDialogOpen] = useState(false);
  const revokeButton = useRole("admin") && (
    <button type="button" className="button danger" onClick={() => setIsDialogOpen(true)}>
      Revoke access
    </button>
  );
  return (
    <Page title="Revocations" subtitle="Tokens and sessions that no longer work." actions={revokeButton}>
      <Card title="Newest first" flush>
        <PaginatedList pages={pages} empty={<EmptyState icon={KeyRound} title="Nothing has been revoked" />}>
          {(events) => (
            <Table
              rows={events}
              getRowKey={({ id }) => id}
              columns={[
                { name: "When", kind: "fit", renderCell: ({ at }) => <Time at={at} precision="second" /> },
                { name: "Subject", renderCell: ({ subject }) => <Text>{subject}</Text> },
                { name: "By", renderCell: ({ by }) => <Text>{by}</Text> },
                { name: "Reason", renderCell: ({ reason }) => <LongText>{reason}</LongText> },
              ]}
            />
          )}
        </PaginatedList>
      </Card>
      {isDialogOpen && (
        <ConfirmDialog
          title="Revoke access"
          submitLabel="Revoke"
          danger
          onClose={() => setIsDialogOpen(false)}
          onConfirm={(body) => sendMutation("POST", "/v1/revocations", body)}
        >
          <p className="muted">
            Every caller token and console session issued to the subject until now stops working, and their votes on
            unredeemed approvals stop counting. This cannot be undone. A later sign-in works, so also disable a person
            who has left at your identity provider.
          </p>
          <Input
            label="Subject"
            name="subject"
            required
            hint="The exact name of the person or service. Your own name signs you out."
          />
          <ReasonField />
        </ConfirmDialog>
      )}
    </Page>
  );
}

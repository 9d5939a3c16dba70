import { useMutation } from "@tanstack/react-query";
import { UserSearch } from "lucide-react";
import type { ReactNode } from "react";
import type { NameMatch } from "../../gate/screening.ts";
import type { PolicySummary } from "../../policy/summary.ts";
import { sendRequest } from "../api.ts";
import { formatCount } from "../format.ts";
import type { FormValues } from "../ui/form.tsx";
import { Input, createSubmitHandler } from "../ui/form.tsx";
import type { Tone } from "../ui/layout.tsx";
import { Badge, Card, Notice } from "../ui/layout.tsx";
import { EmptyState, Loading, ErrorNotice } from "../ui/states.tsx";
import { TwoLineCell, Table } from "../ui/table.tsx";
import { Text } from "../ui/text.tsx";

interface ScreeningResult {
  outcome: "allow" | "deny" | "review";
  matches: (NameMatch & { cleared: boolean })[];
  blocked: string | null;
}

const OUTCOME_NOTICES: Record<ScreeningResult["outcome"], [Tone, string]> = {
  allow: ["good", "The lists would not stop a payment."],
  review: ["warn", "A payment would go to a person."],
  deny: ["bad", "A payment would be denied."],
};

export function NameTab({ policy: { lists } }: { policy: PolicySummary }): ReactNode {
  const screening = useMutation({
    mutationFn: (values: FormValues) => sendRequest<ScreeningResult>("POST", "/v1/policy/screen", values),
  });
  const rowCount = lists.reduce((sum, list) => sum + list.rows, 0);
  return (
    <div className="columns">
      <Card
        title="Would this name be stopped?"
        note={rowCount > 0 && `Against ${formatCount(rowCount, "row")} in ${formatCount(lists.length, "live list")}.`}
      >
        <form className="stack" onSubmit={createSubmitHandler(screening.mutate)} onChange={screening.reset}>
          {rowCount === 0 && <Notice tone="warn">The policy has no block list, so no name is stopped.</Notice>}
          <Input label="Name" name="name" maxLength={1000} placeholder="A person or an organisation" />
          <Input label="Account" name="account" maxLength={512} placeholder="Optional" />
          <div className="row end">
            <button className="button primary">Check</button>
          </div>
        </form>
      </Card>
      <Card title="Answer" note="What the lists alone would do." flush>
        <div aria-live="polite">
          {screening.isIdle && <EmptyState icon={UserSearch} title="No name checked yet" />}
          {screening.isPending && <Loading />}
          <ErrorNotice error={screening.error} />
          {screening.data && <Matches {...screening.data} />}
        </div>
      </Card>
    </div>
  );
}

function Matches({ outcome, matches, blocked }: ScreeningResult): ReactNode {
  const [tone, verdict] = OUTCOME_NOTICES[outcome];
  return (
    <>
      <Notice tone={tone}>
        <strong>{verdict}</strong> {blocked && <Text>{`The account is listed as ${blocked}.`}</Text>}
      </Notice>
      {matches.length > 0 && (
        <Table
          rows={matches}
          getRowKey={({ list, id, name }) => `${list} ${id} ${name}`}
          columns={[
            {
              name: "Listed name",
              renderCell: ({ name, list, id }) => (
                <TwoLineCell secondary={<Text>{`${list}, entry ${id}`}</Text>}>
                  <Text>{name}</Text>
                </TwoLineCell>
              ),
            },
            {
              name: "Match",
              renderCell: ({ exact, cleared }) =>
                cleared ? (
                  <Badge>Cleared</Badge>
                ) : exact ? (
                  <Badge tone="bad">Exact</Badge>
                ) : (
                  <Badge tone="warn">Close</Badge>
                ),
            },
            { name: "Score", kind: "numeric", renderCell: ({ score }) => score.toFixed(2) },
          ]}
        />
      )}
    </>
  );
}

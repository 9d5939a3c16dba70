import type { ReactNode } from "react";
import { Link, useSearch } from "wouter";
import type { ApprovalHistory } from "../../app/inbox/schema.ts";
import { isPlainObject } from "../format.ts";
import { Badge, Card, Notice } from "../ui/layout.tsx";
import { LongText, Text, Time } from "../ui/text.tsx";
import { Comment } from "./labels.tsx";

type PayeeChange = ApprovalHistory["payee_changes"][number];
type ReplacementProps = NonNullable<ApprovalHistory["replacement"]>;

const REPLACEMENT_CAUSES: Record<ReplacementProps["cause"], string> = {
  payee_changed: "the payee's details changed",
  payment_changed: "the amount, the paying account or the reference changed",
  new_reasons: "a new reason for review appeared after it was approved",
  approvers_changed: "a new policy requires other approvers",
  votes_void: "a vote no longer counted: its approver was stopped, revoked or no longer eligible",
  observed: "observe mode allowed the call without it",
};

function ApprovalLink({ id, children }: { id: string; children: ReactNode }): ReactNode {
  const search = useSearch();
  return <Link href={`/approvals/${id}${search && `?${search}`}`}>{children}</Link>;
}

export function Replacement({ cause, approval, reasons }: ReplacementProps): ReactNode {
  return (
    <Notice tone="plain">
      <strong>Replaced because {REPLACEMENT_CAUSES[cause]}.</strong> <Text>{reasons.join(" ")}</Text>{" "}
      {approval && <ApprovalLink id={approval}>Open the new request</ApprovalLink>}
    </Notice>
  );
}

export function Rejections({ rejections }: Pick<ApprovalHistory, "rejections">): ReactNode {
  return rejections.map(({ id, agent, created_at, amount, reference, rejected_by = "A person", comment }) => (
    <Notice key={id} tone="warn">
      <strong>
        <Text>{rejected_by}</Text> rejected a matching {amount ? "payment" : "call"}
      </strong>
      <Comment text={comment} />
      <p className="small">
        <ApprovalLink id={id}>
          <Text>{[amount, reference, `asked by ${agent}`].filter(Boolean).join(", ")}</Text> on <Time at={created_at} />
        </ApprovalLink>
      </p>
    </Notice>
  ));
}

/** Lists the leaf values of `value` by their dotted paths. */
function flattenFacts(value: unknown, path: string): [string, string][] {
  if (!isPlainObject(value)) return [[path, typeof value === "string" ? value : JSON.stringify(value)]];
  return Object.entries(value).flatMap(([name, child]) => flattenFacts(child, path ? `${path}.${name}` : name));
}

function listDetails(details: PayeeChange["current"] | null): Map<string, string> {
  return new Map(details ? [["Account paid", details.account], ...flattenFacts(details.payee, "")] : []);
}

function renderDetail(value: string | undefined): ReactNode {
  return value === undefined ? "Not given" : <LongText>{value}</LongText>;
}

function PayeeComparison({ item, previous, current }: PayeeChange): ReactNode {
  const [oldDetails, newDetails] = [listDetails(previous), listDetails(current)];
  return (
    <Card
      title={item === undefined ? "Changed payee details" : `Changed payee details of item ${item}`}
      note={
        previous ? (
          <>
            The old details are those of the last allowed payment, on <Time at={previous.at} />.
          </>
        ) : (
          "The payee records report a recent change. Warden has allowed no payment to this payee, so it has no old details."
        )
      }
    >
      <table className="comparison">
        <thead>
          <tr>
            <th scope="col">Detail</th>
            {previous && <th scope="col">Old</th>}
            <th scope="col">New</th>
          </tr>
        </thead>
        <tbody>
          {[...new Set([...newDetails.keys(), ...oldDetails.keys()])].map((name) => {
            const isChanged = previous !== null && oldDetails.get(name) !== newDetails.get(name);
            return (
              <tr key={name} className={isChanged ? "warn" : undefined}>
                <th scope="row">
                  <Text>{name}</Text> {isChanged && <Badge tone="bad">Changed</Badge>}
                </th>
                {previous && <td>{renderDetail(oldDetails.get(name))}</td>}
                <td>{renderDetail(newDetails.get(name))}</td>
              </tr>
            );
          })}
        </tbody>
      </table>
    </Card>
  );
}

export function PayeeChanges({ changes }: { changes: PayeeChange[] }): ReactNode {
  return changes.map((change) => <PayeeComparison key={change.item ?? 0} {...change} />);
}

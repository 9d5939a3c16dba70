import { Bot, FileText, MessageSquareText, Paperclip } from "lucide-react";
import type { ReactNode } from "react";
import { Fragment } from "react";
import { Link } from "wouter";
import type { Limits, RunRecord } from "../../audit/explain/schema.ts";
import type { Payment, Reason } from "../../client/wire.ts";
import { addThousandsSeparators, formatCode, formatCount, isPlainObject } from "../format.ts";
import { useRole } from "../shell/session.ts";
import { Badge, Card, DescriptionList, UsageBar } from "./layout.tsx";
import { LongText, Money, Text, Time } from "./text.tsx";

// Components shared by the approval view and the decision explanation view.

/** Links to a decision if the user has the auditor role. Otherwise renders the content without a link. */
export function DecisionLink({ id, children }: { id: string; children?: ReactNode }): ReactNode {
  const content = children ?? <Text mono>{id}</Text>;
  return useRole("auditor") ? <Link href={`/decisions/${encodeURIComponent(id)}`}>{content}</Link> : content;
}

export function Totals({ totals }: { totals: { text: string }[] }): ReactNode {
  return totals.map(({ text }, index) => (
    <Fragment key={text}>
      {index > 0 && " + "}
      <Money>{text}</Money>
    </Fragment>
  ));
}

export function Headline({
  tool,
  payment,
  payee,
  batch,
  status,
}: {
  tool: string;
  payment?: Payment;
  payee?: string;
  /** For a batch, in place of `payment` and `payee`. */
  batch?: { totals: { text: string }[]; itemCount: number };
  status: ReactNode;
}): ReactNode {
  return (
    <div className="headline">
      <div>
        <h2>
          {batch ? <Totals totals={batch.totals} /> : payment ? <Money>{payment.text}</Money> : <Text>{tool}</Text>}
        </h2>
        {batch && <p className="muted">in a batch of {formatCount(batch.itemCount, "payment")}</p>}
        {payment && (
          <p>
            <span className="muted">{payment.direction === "in" ? "from " : "to "}</span>
            {payee && (
              <strong>
                <Text>{payee}</Text>{" "}
              </strong>
            )}
            <span className="account">
              <Text mono>{payment.payee}</Text>
            </span>
          </p>
        )}
      </div>
      <div className="row">{status}</div>
    </div>
  );
}

export function Reasons({
  reasons,
  renderAction,
}: {
  reasons: Reason[];
  renderAction?: (reason: Reason) => ReactNode;
}): ReactNode {
  return (
    <ul className="reasons">
      {reasons.map((reason, index) => (
        <li key={index}>
          <p className="strong">
            <Text>{formatCode(reason.code)}</Text> {reason.item !== undefined && <Badge>Item {reason.item}</Badge>}
          </p>
          <LongText>{reason.message}</LongText>
          {renderAction?.(reason)}
        </li>
      ))}
    </ul>
  );
}

/** Renders the entries of `of` as a description list. Values nested more than two levels deep are rendered as JSON. */
export function Entries({ of, isNested }: { of: unknown; isNested?: boolean }): ReactNode {
  const entries: [string, unknown][] = isPlainObject(of) ? Object.entries(of) : [["value", of]];
  if (entries.length === 0) return <p className="muted">None.</p>;
  return (
    <dl className="facts">
      {entries.map(([name, value]) => (
        <div key={name} className={isPlainObject(value) && !isNested ? "nested" : undefined}>
          <dt>
            <Text mono>{name}</Text>
          </dt>
          <dd>
            {typeof value === "string" && value !== "" ? (
              <LongText>{value}</LongText>
            ) : isPlainObject(value) && !isNested ? (
              <Entries of={value} isNested />
            ) : (
              <LongText mono>{JSON.stringify(value, null, 2) ?? ""}</LongText>
            )}
          </dd>
        </div>
      ))}
    </dl>
  );
}

export function Arguments({ args }: { args: unknown }): ReactNode {
  return (
    <Card title="Arguments">
      <div className="untrusted">
        <p className="untrusted-label">
          <Bot size={14} /> Written by the agent
        </p>
        <Entries of={args} />
      </div>
    </Card>
  );
}

const RECORD_KINDS = {
  prompt: { icon: MessageSquareText, origin: "Prompt given to the agent" },
  evidence: { icon: Paperclip, origin: "Evidence that the agent read" },
  artifact: { icon: FileText, origin: "Written by the agent" },
};

const UNAVAILABLE_TEXT_MESSAGES = {
  erased: "The text was erased. Its hash stays in the log.",
  missing: "The text is missing, and the log has no erasure.",
  altered: "The stored text no longer has its logged hash, so it is not shown.",
  intact: "",
};

export function RecordText({ record, showTime = true }: { record: RunRecord; showTime?: boolean }): ReactNode {
  const { kind, source, as_of, cited, classification, status, text, truncated } = record;
  const { icon: Icon, origin } = RECORD_KINDS[kind];
  return (
    <div className="untrusted">
      <p className="untrusted-label">
        <Icon size={14} /> {origin}
        {cited && <Badge tone="info">Cited</Badge>}
        {classification?.untrusted && <Badge>From outside</Badge>}
        {classification?.instructions && <Badge tone="bad">Holds instructions</Badge>}
        {classification?.private && <Badge tone="warn">Private data</Badge>}
      </p>
      {text === null ? (
        <p className={status === "erased" ? "muted" : "error-text"}>{UNAVAILABLE_TEXT_MESSAGES[status]}</p>
      ) : (
        <LongText>{text}</LongText>
      )}
      <p className="muted small dot-separated">
        {showTime && <Time at={record.at} />}
        {source && (
          <span>
            From <Text>{source}</Text>
          </span>
        )}
        {as_of && (
          <span>
            As of <Time at={as_of} />
          </span>
        )}
        {truncated && <span>The start of {addThousandsSeparators(record.bytes)} bytes</span>}
      </p>
    </div>
  );
}

const parseAmount = (money: string): number => Number(money.replace(/[^\d.-]/g, ""));

function renderUsage(used: string | null, limit: string): ReactNode {
  if (used === null) return `Limit ${limit}`;
  return (
    <span className="usage">
      <span>
        {used} <span className="muted">of {limit}</span>
      </span>
      <UsageBar share={parseAmount(used) / parseAmount(limit) || 0} />
    </span>
  );
}

export function LimitFacts({ limits, horizontal }: { limits: Limits; horizontal?: boolean }): ReactNode {
  const budgets = limits.budgets.map(({ per, window, all_tools, count, value, total }): [string, ReactNode] => [
    `${per.length > 0 ? `Budget per ${per.join(" and ")}` : "Shared budget"}, ${window}${all_tools ? ", all tools" : ""}`,
    <div className="stack compact">
      {value && (value.limit === null ? "Nothing in this currency" : renderUsage(value.used, value.limit))}
      {total && renderUsage(total.with_call, `${total.limit} in all currencies, with this call`)}
      {count &&
        renderUsage(
          count.used === null ? null : addThousandsSeparators(count.used),
          `${addThousandsSeparators(count.limit)} calls`,
        )}
    </div>,
  ]);
  const rate = limits.calls_per_minute;
  return (
    <DescriptionList
      horizontal={horizontal}
      items={[
        ["Tier", formatCode(limits.tier)],
        ["Approval above", limits.approval_above && <Money>{limits.approval_above}</Money>],
        ["Calls a minute", rate && renderUsage(addThousandsSeparators(rate.used), addThousandsSeparators(rate.limit))],
        ...budgets,
      ]}
    />
  );
}

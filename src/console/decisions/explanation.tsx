import { ArrowLeft, SearchX } from "lucide-react";
import type { ReactNode } from "react";
import { Link } from "wouter";
import type { TimelineStep, Explanation } from "../../audit/explain/schema.ts";
import type { OmittedContent } from "../../gate/call.ts";
import type { ResultBody } from "../../gate/events.ts";
import { ApiError, useApi, usePages } from "../api.ts";
import { getPayeeName, shortenVersion, formatCode, formatCount } from "../format.ts";
import { Arguments, DecisionLink, Entries, Headline, LimitFacts, Reasons, RecordText } from "../ui/call.tsx";
import type { Tone } from "../ui/layout.tsx";
import { Card, DescriptionList, Notice, Page, Status } from "../ui/layout.tsx";
import { EmptyState, PaginatedList, QueryView } from "../ui/states.tsx";
import { LongText, Text, Time } from "../ui/text.tsx";
import { ResultActions } from "../returns/result-actions.tsx";
import { describeStep } from "./describe-step.ts";
import { BatchResults, summarizeBatch, Verdict } from "./payments.tsx";
import { Proof } from "./proof.tsx";
import { SearchLink } from "./search-link.tsx";

export function ExplanationPage({ reference }: { reference: string }): ReactNode {
  const query = useApi<Explanation>("/v1/audit/why", { ref: reference });
  const backLink = (
    <Link href="/decisions" className="button">
      <ArrowLeft size={15} /> All decisions
    </Link>
  );
  return (
    <Page title="Decision" subtitle={<Text mono>{query.data?.decision.id ?? reference}</Text>} actions={backLink}>
      {query.error instanceof ApiError && query.error.code.endsWith("not_found") ? (
        <div className="card">
          <EmptyState icon={SearchX} title="No such decision">
            <Text>{query.error.message}</Text>
          </EmptyState>
        </div>
      ) : (
        <QueryView query={query}>
          {(explanation) => <ExplanationView explanation={explanation} reference={reference} />}
        </QueryView>
      )}
    </Page>
  );
}

function SameLedgerRef({ ledgerRef, decision }: { ledgerRef: string; decision: string }): ReactNode {
  const pages = usePages<ResultBody>(
    "/v1/audit/search",
    { ledger_ref: ledgerRef, order: "oldest" },
    { cursor: "cursor" },
  );
  return (
    <Notice tone="warn">
      <p>Other decisions gave the same ledger reference:</p>
      <PaginatedList pages={pages} empty={null}>
        {(results) => (
          <span className="row compact">
            {[...new Set(results.map((result) => result.decision))].map(
              (id) => id !== decision && <DecisionLink key={id} id={id} />,
            )}
          </span>
        )}
      </PaginatedList>
    </Notice>
  );
}

function OmittedArguments({ bytes, fingerprint }: OmittedContent): ReactNode {
  return (
    <Card title="Arguments">
      <div className="stack compact">
        <p>The arguments and facts were not recorded. A stop or a call cap applied whatever they were.</p>
        <DescriptionList
          items={[
            ["Request size", formatCount(bytes, "byte")],
            ["Fingerprint", <Text mono>{fingerprint}</Text>],
          ]}
        />
      </div>
    </Card>
  );
}

function ExplanationView({ explanation, reference }: { explanation: Explanation; reference: string }): ReactNode {
  const { decision, result, scope, limits, same_ledger_ref, omitted } = explanation;
  const { tool, payment, observed, facts } = decision;
  const { reasons } = observed ?? decision;
  const ledgerRef = explanation.matched === "ledger_ref" ? reference : result?.ledger_ref;
  const renderFilterLink = (name: string, value: string): ReactNode => (
    <SearchLink filters={{ [name]: value }}>
      <Text>{value}</Text>
    </SearchLink>
  );
  const renderScopes = (scopes: string[]): ReactNode =>
    scopes.length > 0 ? <Text>{scopes.join(", ")}</Text> : <span className="error-text">Lacks it</span>;
  return (
    <>
      <section className="card card-body stack">
        <Headline
          tool={tool}
          payment={payment}
          payee={getPayeeName(facts.payee)}
          batch={summarizeBatch(decision)}
          status={<Verdict decision={decision} />}
        />
        <DescriptionList
          horizontal
          items={[
            ["When", <Time at={decision.at} precision="second" />],
            ["Agent", renderFilterLink("agent", decision.agent)],
            ["Acting for", renderFilterLink("person", decision.principal)],
            ["Tool", renderFilterLink("tool", tool)],
            ["Variant", decision.variant && <Text>{decision.variant}</Text>],
            ["Run", renderFilterLink("run", decision.run)],
            ["Policy", <Text mono>{shortenVersion(decision.policy_version)}</Text>],
            ["Result", result && <Status of={result.state} />],
            ["Ledger reference", result?.ledger_ref && <Text mono>{result.ledger_ref}</Text>],
          ]}
        />
        {ledgerRef && same_ledger_ref.length > 0 && (
          <SameLedgerRef ledgerRef={ledgerRef} decision={result?.decision ?? decision.id} />
        )}
        {result && (payment ?? decision.items) && (
          <div className="row result-actions">
            <ResultActions decision={result.decision} canReturn={result.state === "succeeded"} />
          </div>
        )}
      </section>
      <div className="columns asymmetric">
        <div className="stack">
          {reasons.length > 0 && (
            <Card title="Reasons" note={observed && "Not enforced, because observe mode was on."}>
              <Reasons reasons={reasons} />
            </Card>
          )}
          <BatchResults explanation={explanation} />
          <Card title="Timeline">
            <ol className="timeline">
              {explanation.timeline.map((step) => (
                <TimelineItem key={step.event.seq} step={step} explanation={explanation} />
              ))}
            </ol>
            {omitted.map((message) => (
              <Notice key={message} tone="plain">
                <Text>{message}</Text>
              </Notice>
            ))}
          </Card>
        </div>
        <div className="stack">
          <Proof explanation={explanation} />
          {decision.omitted ? <OmittedArguments {...decision.omitted} /> : <Arguments args={decision.args} />}
          {scope && (
            <Card title="Authority">
              <DescriptionList
                items={[
                  ["Scope needed", <Text>{scope.needed}</Text>],
                  ["Agent's class has", renderScopes(scope.agent_class)],
                  [
                    scope.person_from === "policy" ? "Person has" : "Person has, by the authorization service",
                    renderScopes(scope.person),
                  ],
                ]}
              />
            </Card>
          )}
          {limits && (
            <Card title="Limits" note="As used before this call.">
              <LimitFacts limits={limits} />
            </Card>
          )}
          {Object.keys(facts).length > 0 && (
            <Card title="Facts" note="From the tool server or a fact source.">
              <Entries of={facts} />
            </Card>
          )}
        </div>
      </div>
    </>
  );
}

const TONES: Record<string, Tone> = {
  allow: "good",
  deny: "bad",
  review: "warn",
  approve: "good",
  reject: "bad",
  succeeded: "good",
  failed: "bad",
  unknown: "warn",
  returned: "warn",
};

function getStepTone({ event }: TimelineStep): Tone {
  if (event.type === "refusal") return "bad";
  const status =
    "outcome" in event ? event.outcome : "act" in event ? event.act : "status" in event ? event.status : "";
  return TONES[status] ?? "plain";
}

function TimelineItem({ step, explanation }: { step: TimelineStep; explanation: Explanation }): ReactNode {
  const { kind, event } = step;
  const label = formatCode(
    event.type === "record" ? event.kind : event.type === "result" && event.correction ? "correction" : kind,
  );
  const record = explanation.records.find(({ id }) => id === event.id);
  const isCurrentDecision = event.id === explanation.decision.id;
  return (
    <li className={getStepTone(step)} aria-current={isCurrentDecision ? "step" : undefined}>
      <p className="space-between">
        <span className="strong">
          {isCurrentDecision ? (
            "This decision"
          ) : event.type === "decision" ? (
            <DecisionLink id={event.id}>{label}</DecisionLink>
          ) : (
            label
          )}
          {event.type === "record" && event.run !== explanation.decision.run && (
            <span className="muted">
              {" "}
              in run <Text>{event.run}</Text>
            </span>
          )}
        </span>
        <span className="muted small">
          <Time at={event.at} precision="second" />
        </span>
      </p>
      {record ? <RecordText record={record} showTime={false} /> : <LongText>{describeStep(event)}</LongText>}
    </li>
  );
}

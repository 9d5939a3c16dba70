import { SearchX } from "lucide-react";
import type { ReactNode } from "react";
import { Link, useLocation, useRoute, useSearchParams } from "wouter";
import type { DecisionEvent, Event } from "../../gate/events.ts";
import { useApi, usePages } from "../api.ts";
import { getPayeeName, TIME_ZONE, removeThousandsSeparators, formatCode, formatCount } from "../format.ts";
import { Totals } from "../ui/call.tsx";
import { createSubmitHandler } from "../ui/form.tsx";
import { Badge, Card, Page } from "../ui/layout.tsx";
import { EmptyState, PaginatedList } from "../ui/states.tsx";
import { AGENT_COLUMN, TwoLineCell, Table } from "../ui/table.tsx";
import { LongText, Money, Text, Time } from "../ui/text.tsx";
import { describeStep, formatEventFields } from "./describe-step.ts";
import { ExplanationPage } from "./explanation.tsx";
import { SearchFilters } from "./filters.tsx";
import { summarizeBatch, Verdict } from "./payments.tsx";

export function DecisionsPage(): ReactNode {
  const id = useRoute("/decisions/:id")[1]?.id;
  // A ledger reference may contain any character, so it is passed in the query string and not in the path.
  const ref = useSearchParams()[0].get("ref") ?? id;
  return ref === undefined ? <SearchPage /> : <ExplanationPage key={ref} reference={ref} />;
}

function buildSearchPath(params: URLSearchParams): string {
  const pairs = [...params].map(([name, value]) => [
    name,
    name.endsWith("amount") ? removeThousandsSeparators(value) : value,
  ]);
  const query = new URLSearchParams(pairs.filter(([, value]) => value));
  if (!query.has("tz")) query.set("tz", TIME_ZONE);
  return `/v1/audit/search?${query}`;
}

function SearchPage(): ReactNode {
  const [, navigate] = useLocation();
  const [params] = useSearchParams();
  const path = buildSearchPath(params);
  const pages = usePages<Event>(path, {}, { cursor: "cursor" });
  // Counting reads the whole index, so it is a separate request that does not delay the first page.
  const count = useApi<{ total: number }>(path, { count: true, limit: 1 }, { enabled: pages.isSuccess });
  const submitSearch = (query: URLSearchParams): void => {
    if (query.toString() === params.toString()) void Promise.all([pages.refetch(), count.refetch()]);
    else navigate(`/decisions?${query}`);
  };
  const lookupForm = (
    <form
      className="row lookup"
      role="search"
      aria-label="One decision"
      onSubmit={createSubmitHandler(({ ref = "" }) => submitSearch(new URLSearchParams({ ref })))}
    >
      <input
        name="ref"
        required
        aria-label="Ledger reference or id"
        placeholder="Ledger reference or id"
        autoComplete="off"
      />
      <button className="button">Open</button>
    </form>
  );
  const emptyState = (
    <EmptyState icon={SearchX} title={params.size > 0 ? "Nothing matches" : "No decisions yet"}>
      {params.size > 0
        ? "Names must be whole. Try fewer filters or a longer period."
        : "Every call that Warden evaluates appears here."}
    </EmptyState>
  );

  return (
    <Page title="Decisions" subtitle="Every call and its verdict, from the signed log." actions={lookupForm}>
      <SearchFilters params={params} onSearch={submitSearch} />
      <Card
        title={params.get("order") === "oldest" ? "Oldest first" : "Newest first"}
        note={count.data && formatCount(count.data.total, "match", "matches")}
        flush
      >
        <PaginatedList pages={pages} empty={emptyState}>
          {(events) =>
            events.every((event) => event.type === "decision") ? (
              <DecisionTable rows={events as DecisionEvent[]} />
            ) : (
              <EventTable rows={events} />
            )
          }
        </PaginatedList>
      </Card>
    </Page>
  );
}

function DecisionTable({ rows }: { rows: DecisionEvent[] }): ReactNode {
  return (
    <Table
      rows={rows}
      getRowKey={({ id }) => id}
      columns={[
        {
          name: "When",
          kind: "fit",
          renderCell: ({ id, at }) => (
            <Link href={`/decisions/${id}`}>
              <Time at={at} precision="second" />
            </Link>
          ),
        },
        {
          name: "Outcome",
          renderCell: (decision) => {
            const labels = [...new Set((decision.observed ?? decision).reasons.map(({ code }) => formatCode(code)))];
            return (
              <TwoLineCell secondary={labels.length > 0 && <Text>{labels.join(", ")}</Text>}>
                <Verdict decision={decision} />
              </TwoLineCell>
            );
          },
        },
        AGENT_COLUMN,
        { name: "Tool", renderCell: ({ tool, variant }) => <Text>{variant ?? tool}</Text> },
        {
          name: "Payee",
          renderCell: ({ payment, facts, items, omitted }) =>
            omitted ? (
              <span className="muted">Arguments not recorded</span>
            ) : items ? (
              `Batch of ${formatCount(items.length, "payment")}`
            ) : (
              payment && (
                <TwoLineCell secondary={<Text mono>{payment.payee}</Text>}>
                  <Text>{getPayeeName(facts.payee) ?? ""}</Text>
                </TwoLineCell>
              )
            ),
        },
        {
          name: "Amount",
          kind: "numeric",
          renderCell: (decision) =>
            decision.payment ? (
              <Money>{decision.payment.text}</Money>
            ) : (
              decision.items && <Totals totals={summarizeBatch(decision)!.totals} />
            ),
        },
      ]}
    />
  );
}

function EventTable({ rows }: { rows: Event[] }): ReactNode {
  return (
    <Table
      rows={rows}
      getRowKey={({ id }) => id}
      columns={[
        { name: "When", kind: "fit", renderCell: ({ at }) => <Time at={at} precision="second" /> },
        { name: "Event", kind: "fit", renderCell: ({ type }) => <Badge>{formatCode(type)}</Badge> },
        { name: "By", kind: "fit", renderCell: (event) => "by" in event && event.by && <Text>{event.by}</Text> },
        {
          name: "Details",
          renderCell: (event) => (
            <LongText>
              {"outcome" in event || event.type === "result" ? describeStep(event) : formatEventFields(event)}
            </LongText>
          ),
        },
        {
          name: "Decision",
          kind: "fit",
          renderCell: (event) => {
            const id = event.type === "decision" ? event.id : "decision" in event && event.decision;
            return (
              id && (
                <Link href={`/decisions/${id}`} className="mono">
                  {id}
                </Link>
              )
            );
          },
        },
      ]}
    />
  );
}

import { Banknote, BellOff, ChartColumn } from "lucide-react";
import type { ReactNode } from "react";
import { lazy, Suspense, useState } from "react";
import { Link, useSearchParams } from "wouter";
import type { DriftReport } from "../../analysis/drift/schema.ts";
import type { Overview } from "../../audit/query/overview.ts";
import type { Outcome } from "../../gate/call.ts";
import type { AlertBody, Envelope } from "../../gate/events.ts";
import { useApi } from "../api.ts";
import { SearchLink } from "../decisions/search-link.tsx";
import { addThousandsSeparators, formatPercent, TIME_ZONE, formatTime, formatCode } from "../format.ts";
import { Badge, Card, Metric, Page } from "../ui/layout.tsx";
import { EmptyState, QueryView, Loading } from "../ui/states.tsx";
import { RelativeTime, Money, Text } from "../ui/text.tsx";
import { DriftCard } from "./drift.tsx";
import { LogCard } from "./log.tsx";
import { PeriodTabs } from "./period-tabs.tsx";
import { RiseLink } from "./rise-link.tsx";

const BarChart = lazy(() => import("./chart.tsx"));

const REFETCH_INTERVAL_MS = 30_000;
const OUTCOMES: [Outcome, string][] = [
  ["allow", "Allowed"],
  ["review", "Sent to review"],
  ["deny", "Denied"],
  ["duplicate", "Duplicates"],
];

export function OverviewPage(): ReactNode {
  const from = useSearchParams()[0].get("from") ?? "30d";
  const query = useApi<Overview>(
    "/v1/audit/overview",
    { from, tz: TIME_ZONE },
    { refetchIntervalMs: REFETCH_INTERVAL_MS },
  );
  return (
    <Page
      title="Overview"
      subtitle="What agents asked for, and what Warden answered."
      actions={<PeriodTabs path="/overview" from={from} />}
    >
      <QueryView query={query}>{(overview) => <Outcomes overview={overview} />}</QueryView>
      <DriftCard />
      <div className="columns">
        <Alerts />
        <LogCard />
      </div>
    </Page>
  );
}

function Outcomes({ overview: { total, series, step, period } }: { overview: Overview }): ReactNode {
  const currencies = Object.keys(total.value);
  // Amounts in different currencies are not comparable, so default to the currency that occurs in the most intervals.
  const countIntervals = (code: string): number => series.filter(({ value }) => code in value).length;
  const [selectedCurrency, setSelectedCurrency] = useState("");
  const currency = currencies.includes(selectedCurrency)
    ? selectedCurrency
    : currencies.toSorted(
        (a, b) => countIntervals(b) - countIntervals(a) || Number(b === "USD") - Number(a === "USD"),
      )[0];
  const value = currency === undefined ? undefined : total.value[currency];
  const callCount = Object.values(total.calls).reduce((sum, count) => sum + count, 0);
  if (callCount === 0) {
    return (
      <div className="card">
        <EmptyState icon={ChartColumn} title="No calls in this period">
          Outcomes and their value appear here once a tool server asks Warden.
        </EmptyState>
      </div>
    );
  }
  const hasOtherCurrencies = (outcome: Outcome): boolean =>
    Object.entries(total.value).some(([code, sums]) => code !== currency && Number(sums[outcome]) !== 0);
  const labels = series.map(({ start }) => formatTime(start, step === "hour" ? "clock" : "day"));
  const renderBarChart = (
    title: string,
    getValue: (interval: Overview["series"][number], outcome: Outcome) => string,
  ): ReactNode => (
    <Suspense
      fallback={
        <div className="chart-placeholder">
          <Loading />
        </div>
      }
    >
      <BarChart
        title={title}
        labels={labels}
        series={OUTCOMES.map(([key, name]) => ({
          key,
          name,
          values: series.map((interval) => getValue(interval, key)),
        }))}
      />
    </Suspense>
  );
  const currencySelect = currencies.length > 1 && (
    <select aria-label="Currency" value={currency} onChange={({ target }) => setSelectedCurrency(target.value)}>
      {currencies.map((code) => (
        <option key={code}>{code}</option>
      ))}
    </select>
  );
  return (
    <>
      <div className="card metrics">
        {OUTCOMES.map(([outcome, name]) => (
          <Metric
            key={outcome}
            label={name}
            note={
              value && (
                <>
                  <Money>{`${currency} ${addThousandsSeparators(value[outcome])}`}</Money>
                  {hasOtherCurrencies(outcome) && " and other currencies"}
                </>
              )
            }
          >
            <SearchLink filters={{ outcome, ...period }}>{addThousandsSeparators(total.calls[outcome])}</SearchLink>{" "}
            <span className="muted">{formatPercent(total.calls[outcome] / callCount)}</span>
          </Metric>
        ))}
      </div>
      <div className="columns">
        <Card title="Calls" note={`Each ${step}, by outcome.`}>
          {renderBarChart(`Calls each ${step}`, (interval, outcome) => String(interval.calls[outcome]))}
        </Card>
        <Card
          title="Value"
          note={currency && `${currency} asked for each ${step}, whether or not it settled.`}
          actions={currencySelect}
        >
          {currency === undefined ? (
            <EmptyState icon={Banknote} title="No payments in this period" />
          ) : (
            renderBarChart(
              `${currency} each ${step}`,
              (interval, outcome) => interval.value[currency]?.[outcome] ?? "0",
            )
          )}
        </Card>
      </div>
    </>
  );
}

/** Links a drift alert to its calls, and a reconciliation alert to its report. */
function AlertLink({ kind, alertKey, message }: { kind: string; alertKey: string; message: string }): ReactNode {
  const drift = useApi<DriftReport>("/v1/audit/drift").data;
  const reportId = kind === "reconciliation" && /^Statement report (\d+)/.exec(message)?.[1];
  if (reportId) return <Link href={`/statements/${reportId}`}>Open the report</Link>;
  const [, week, outcome, tool] = /^drift (\S+) (\S+) (.+)$/.exec(alertKey) ?? [];
  if (!drift || !week || !outcome || !tool) return null;
  const rise = drift.rises.find((entry) => entry.week === week && entry.outcome === outcome && entry.tool === tool);
  return <RiseLink rise={rise ?? { week, outcome, tool }} tz={drift.tz} />;
}

function Alerts(): ReactNode {
  const query = useApi<{ items: (Envelope & AlertBody)[] }>(
    "/v1/audit/alerts",
    { limit: 5 },
    { refetchIntervalMs: REFETCH_INTERVAL_MS },
  );
  return (
    <Card title="Latest alerts" note="Raised by Warden, and kept in the log.">
      <QueryView query={query}>
        {({ items }) =>
          items.length === 0 ? (
            <EmptyState icon={BellOff} title="No alert has been raised" />
          ) : (
            <ul className="stack">
              {items.map(({ id, kind, key, at, message }) => (
                <li key={id} className="stack compact">
                  <p className="space-between">
                    <Badge tone="warn">{formatCode(kind)}</Badge>
                    <span className="muted small">
                      <RelativeTime at={at} />
                    </span>
                  </p>
                  <Text>{message}</Text>
                  <AlertLink kind={kind} alertKey={key} message={message} />
                </li>
              ))}
            </ul>
          )
        }
      </QueryView>
    </Card>
  );
}

import { Search, SlidersHorizontal } from "lucide-react";
import type { ReactNode, SubmitEventHandler } from "react";
import { useState } from "react";
import { Link } from "wouter";
import { formatCode } from "../format.ts";
import { Input, Select } from "../ui/form.tsx";

interface Filter {
  label: string;
  options?: Record<string, string>;
  placeholder?: string;
  kind?: "amount" | "time";
}

const FILTERS: Record<string, Filter> = {
  type: {
    label: "Show",
    options: {
      "": "Decisions",
      approval: "Approvals",
      result: "Results",
      return: "Returns",
      correction: "Corrections",
      refusal: "Refused requests",
      stop: "Stops",
      lift: "Lifted stops",
      restore: "Restored agents",
      revocation: "Revocations",
      policy: "Policy changes",
      withdrawal: "Withdrawn proposals",
      clearance: "Proposed clearances",
      erasure: "Erasures",
      alert: "Alerts",
      all: "All events",
    },
  },
  outcome: {
    label: "Outcome",
    options: { "": "Any", allow: "Allowed", deny: "Denied", review: "Review", duplicate: "Duplicate" },
  },
  observed: { label: "Observe mode", options: { "": "Any", deny: "Would deny", review: "Would hold" } },
  agent: { label: "Agent" },
  person: { label: "Person" },
  tool: { label: "Tool" },
  payee: { label: "Payee", placeholder: "Name or account" },
  reason: { label: "Reason code" },
  run: { label: "Run" },
  currency: { label: "Currency" },
  min_amount: { label: "Least amount", kind: "amount" },
  max_amount: { label: "Greatest amount", kind: "amount" },
  from: { label: "From", kind: "time" },
  to: { label: "To", kind: "time" },
  order: { label: "Order", options: { "": "Newest first", oldest: "Oldest first" } },
};

function FilterField({ name, value }: { name: string; value: string }): ReactNode {
  const { label, options, placeholder, kind }: Filter = Object.hasOwn(FILTERS, name)
    ? FILTERS[name]!
    : { label: formatCode(name) };
  const props = { label, name, defaultValue: value };
  if (options) {
    const allOptions = Object.hasOwn(options, value) ? options : { ...options, [value]: formatCode(value) };
    return <Select options={Object.entries(allOptions)} {...props} />;
  }
  // A date field would discard a time, a month or an age such as 24h.
  const isDate = kind === "time" && /^(\d{4}-\d\d-\d\d)?$/.test(value);
  return (
    <Input
      type={isDate ? "date" : "text"}
      inputMode={kind === "amount" ? "decimal" : undefined}
      placeholder={placeholder}
      {...props}
    />
  );
}

/** Renders a field for every value in `params`, including repeated and uncommon ones, so that a search keeps them all. */
export function SearchFilters({
  params,
  onSearch,
}: {
  params: URLSearchParams;
  onSearch: (params: URLSearchParams) => void;
}): ReactNode {
  const [isExpanded, setIsExpanded] = useState(params.size > 0);
  const handleSubmit: SubmitEventHandler<HTMLFormElement> = (event) => {
    event.preventDefault();
    const pairs = [...new FormData(event.currentTarget)].map(([name, value]) => [name, (value as string).trim()]);
    onSearch(new URLSearchParams(pairs.filter(([, value]) => value)));
  };
  return (
    <>
      <button
        type="button"
        className="button filters-toggle"
        aria-expanded={isExpanded}
        onClick={() => setIsExpanded(!isExpanded)}
      >
        <SlidersHorizontal size={15} /> Filters
      </button>
      <form
        key={params.toString()}
        className="card card-body filters"
        role="search"
        aria-label="Filters"
        onSubmit={handleSubmit}
      >
        {[...new Set([...Object.keys(FILTERS), ...params.keys()])].flatMap((name) =>
          (params.has(name) ? params.getAll(name) : [""]).map((value, index) => (
            <FilterField key={`${index} ${name}`} name={name} value={value} />
          )),
        )}
        <div className="row end">
          {params.size > 0 && (
            <Link href="/decisions" className="button">
              Clear
            </Link>
          )}
          <button className="button primary">
            <Search size={15} /> Search
          </button>
        </div>
      </form>
    </>
  );
}

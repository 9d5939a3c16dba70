import type { ComponentProps, ReactNode } from "react";
import { useEffect, useEffectEvent, useRef, useState } from "react";
import type { ApprovalFacets } from "../../app/inbox/schema.ts";
import { useApi } from "../api.ts";
import { formatCode, formatCount } from "../format.ts";
import { DEBOUNCE_MS } from "../timing.ts";
import { Input, Select } from "../ui/form.tsx";
import { FILTER_NAMES } from "./queries.ts";
import { useShortcuts } from "./shortcuts.ts";

const SORT_OPTIONS: [string, string][] = [
  ["", "Newest first"],
  ["oldest", "Oldest first"],
  ["largest", "Largest first"],
  ["smallest", "Smallest first"],
  ["expiring", "Expiring first"],
];

const FACET_LABELS: Record<keyof ApprovalFacets, string> = {
  agent: "Agent",
  principal: "Acting for",
  tool: "Tool",
  reason: "Reason",
  currency: "Currency",
};

/** Returns the props of a text field that reports its value after a pause in typing, or on Enter. */
function useDebouncedField(value: string, onChange: (value: string) => void): ComponentProps<"input"> {
  const [draft, setDraft] = useState<string>();
  const commitDraft = (): void => {
    if (draft !== undefined && draft !== value) onChange(draft);
    setDraft(undefined);
  };
  const handleTimeout = useEffectEvent(commitDraft);
  useEffect(() => {
    const timer = draft === undefined ? undefined : setTimeout(() => handleTimeout(), DEBOUNCE_MS);
    return () => clearTimeout(timer);
  }, [draft]);
  return {
    value: draft ?? value,
    onChange: ({ target }) => setDraft(target.value),
    onKeyDown({ key, currentTarget }) {
      if (key !== "Enter") return;
      commitDraft();
      // Without the focus in a field, the keyboard shortcuts work on the results.
      currentTarget.blur();
    },
  };
}

interface FiltersProps {
  parameters: URLSearchParams;
  matchCount: number | undefined;
  /** Receives the changed URL parameters. An empty value removes its parameter. */
  onChange: (changes: Record<string, string>) => void;
}

export function Filters({ parameters, matchCount, onChange }: FiltersProps): ReactNode {
  const getValue = (name: string): string => parameters.get(name) ?? "";
  const filterCount = FILTER_NAMES.filter(getValue).length;
  const [isExpanded, setIsExpanded] = useState(false);
  const state = parameters.get("show") ?? "pending";
  const facets = useApi<ApprovalFacets>("/v1/approvals/facets", { state }, { enabled: isExpanded }).data;
  const searchInput = useRef<HTMLInputElement>(null);
  const searchField = useDebouncedField(getValue("q"), (q) => onChange({ q }));
  const minimumField = useDebouncedField(getValue("min_amount"), (text) => onChange({ min_amount: text.trim() }));
  const maximumField = useDebouncedField(getValue("max_amount"), (text) => onChange({ max_amount: text.trim() }));
  useShortcuts({ "/": () => searchInput.current?.focus() });

  const renderFacet = (name: keyof ApprovalFacets): ReactNode => {
    const values = [...new Set([getValue(name), ...(facets?.[name] ?? [])])].filter(Boolean).sort();
    const options = values.map((value): [string, string] => [value, name === "reason" ? formatCode(value) : value]);
    return (
      <Select
        key={name}
        label={FACET_LABELS[name]}
        options={[["", "Any"], ...options]}
        value={getValue(name)}
        onChange={({ target }) => onChange({ [name]: target.value })}
      />
    );
  };
  const clearFilters = (): void => onChange(Object.fromEntries(["q", ...FILTER_NAMES].map((name) => [name, ""])));
  return (
    <div className="inbox-filters stack compact" role="search">
      <div className="inbox-search">
        <Input
          ref={searchInput}
          label="Search"
          type="search"
          placeholder="Payee, account, invoice"
          maxLength={200}
          {...searchField}
        />
        <Select
          label="Sort"
          options={SORT_OPTIONS}
          value={getValue("sort")}
          onChange={({ target }) => onChange({ sort: target.value })}
        />
      </div>
      <div className="space-between">
        <p className="muted" role="status">
          {matchCount !== undefined && formatCount(matchCount, "call")}
        </p>
        <div className="row">
          {(filterCount > 0 || getValue("q")) && (
            <button type="button" className="link" onClick={clearFilters}>
              Clear
            </button>
          )}
          <button type="button" className="link" aria-expanded={isExpanded} onClick={() => setIsExpanded(!isExpanded)}>
            Filters{filterCount > 0 && ` (${filterCount})`}
          </button>
        </div>
      </div>
      {isExpanded && (
        <div className="fields">
          <Input label="Least amount" inputMode="decimal" {...minimumField} />
          <Input label="Greatest amount" inputMode="decimal" {...maximumField} />
          {(Object.keys(FACET_LABELS) as (keyof ApprovalFacets)[]).map(renderFacet)}
        </div>
      )}
    </div>
  );
}

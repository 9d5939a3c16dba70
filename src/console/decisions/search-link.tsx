import type { ReactNode } from "react";
import { Link } from "wouter";
import { useRole } from "../shell/session.ts";

export type SearchFilters = Record<string, string | string[] | undefined>;

/** Links to a search if the user has the auditor role. Otherwise renders the content without a link. */
export function SearchLink({ filters, children }: { filters: SearchFilters; children: ReactNode }): ReactNode {
  const pairs = Object.entries(filters).flatMap(([name, values = []]) => [values].flat().map((value) => [name, value]));
  return useRole("auditor") ? <Link href={`/decisions?${new URLSearchParams(pairs)}`}>{children}</Link> : children;
}

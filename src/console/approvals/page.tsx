import { Inbox, SearchX } from "lucide-react";
import type { ReactNode } from "react";
import { useEffect, useRef, useState } from "react";
import { Redirect, useLocation, useRoute, useSearchParams } from "wouter";
import { POLL_INTERVAL_MS, usePages } from "../api.ts";
import { useRole } from "../shell/session.ts";
import { Page, Tabs } from "../ui/layout.tsx";
import { EmptyState, PaginatedList } from "../ui/states.tsx";
import { isSelectable, SelectionBar } from "./bulk.tsx";
import { ApprovalDetail } from "./detail.tsx";
import { Filters } from "./filters.tsx";
import { ApprovalRow, scrollToRow } from "./list.tsx";
import type { ListedApproval } from "./queries.ts";
import { FILTER_NAMES, toApprovalQuery, useApprovalCount, useFollowingApprovals } from "./queries.ts";
import { useShortcuts } from "./shortcuts.ts";

/** The breakpoint in approvals.css at which the list and the detail view are displayed side by side. */
const WIDE_VIEWPORT_QUERY = "(min-width: 1100px)";

const SHORTCUTS = { j: "next", k: "previous", a: "approve", r: "reject", x: "select", "/": "search" };

/** Builds the URL of the list, or of approval `id` in it. An empty value in `changes` removes its parameter. */
function buildHref(parameters: URLSearchParams, id?: string, changes: Record<string, string> = {}): string {
  const entries = Object.entries({ ...Object.fromEntries(parameters), ...changes }).filter(([, value]) => value);
  return `/approvals${id ? `/${id}` : ""}${entries.length > 0 ? `?${new URLSearchParams(entries)}` : ""}`;
}

/** Keeps the open row in view. On a return to the list, scrolls to the last open row, or its successor if it has left. */
function useListPosition(id: string | undefined, successorId: string | undefined): void {
  const anchorIds = useRef<(string | undefined)[]>([]);
  useEffect(() => {
    if (id !== undefined) anchorIds.current = [id, successorId];
  }, [id, successorId]);
  useEffect(() => {
    if (id !== undefined) return void scrollToRow(id);
    const anchorId = anchorIds.current.splice(0).find((candidate) => candidate && document.getElementById(candidate));
    if (anchorId && !matchMedia(WIDE_VIEWPORT_QUERY).matches) scrollToRow(anchorId)?.focus({ preventScroll: true });
  }, [id]);
}

export function ApprovalsPage(): ReactNode {
  const id = useRoute("/approvals/:id")[1]?.id;
  const [parameters] = useSearchParams();
  const [, navigate] = useLocation();
  const isApprover = useRole("approver");
  const query = toApprovalQuery(parameters);
  const pages = usePages<ListedApproval>("/v1/approvals", query, { refetchIntervalMs: POLL_INTERVAL_MS });
  const matchCount = useApprovalCount(query);
  const approvals = pages.data ?? [];

  const index = approvals.findIndex((approval) => approval.id === id);
  const fetchedFollowing = useFollowingApprovals(query, id) ?? [];
  const following = index >= 0 && index + 1 < approvals.length ? approvals.slice(index + 1) : fetchedFollowing;
  const successorIndex = approvals.findIndex((approval) => approval.id === following[0]?.id);
  const predecessor =
    index >= 0 ? approvals[index - 1] : successorIndex >= 0 ? approvals[successorIndex - 1] : approvals.at(-1);
  const nextToDecide = following.find(({ cannot_approve }) => !cannot_approve);
  useListPosition(id, following[0]?.id);

  // Only displayed approvals count as selected, so that a vote never includes one that a filter hides.
  const [selectedIds, setSelectedIds] = useState<ReadonlySet<string>>(new Set());
  const selectable = approvals.filter(isSelectable);
  const selected = selectable.filter((approval) => selectedIds.has(approval.id));
  const toggleSelection = (toggledId: string): void =>
    setSelectedIds(selectedIds.symmetricDifference(new Set([toggledId])));

  const openApproval = (approval: ListedApproval | undefined): void => {
    if (!approval) return;
    if (approval === approvals.at(-1) && pages.hasNextPage) void pages.fetchNextPage();
    navigate(buildHref(parameters, approval.id), { replace: id !== undefined });
  };
  useShortcuts({
    j: () => openApproval(id === undefined ? approvals[0] : following[0]),
    k: () => openApproval(predecessor),
    x: id !== undefined && (() => toggleSelection(id)),
  });

  const tabs = [
    { href: buildHref(parameters, undefined, { show: "" }), name: "Waiting" },
    { href: buildHref(parameters, undefined, { show: "all" }), name: "All" },
  ];
  const isPendingTab = query.state === "pending";
  const emptyState = ["q", ...FILTER_NAMES].some((name) => query[name]) ? (
    <EmptyState icon={SearchX} title="No call matches">
      Change the search or the filters.
    </EmptyState>
  ) : (
    <EmptyState icon={Inbox} title={isPendingTab ? "Nothing is waiting" : "No approvals yet"}>
      Calls that need a person appear here as they arrive.
    </EmptyState>
  );
  const shortcutHints = (
    <p className="shortcuts muted small dot-separated">
      {Object.entries(SHORTCUTS)
        .filter(([key]) => isApprover || "jk/".includes(key))
        .map(([key, action]) => (
          <span key={key}>
            <kbd>{key}</kbd> {action}
          </span>
        ))}
    </p>
  );

  return (
    <Page
      title="Approvals"
      subtitle="Calls that wait for a person. One approval covers one call."
      actions={shortcutHints}
      className={id && "has-detail"}
    >
      {/* The open id is kept in the URL, so that a new approval cannot replace the one that the user is about to click. */}
      {id === undefined && approvals[0] && !pages.isFetching && matchMedia(WIDE_VIEWPORT_QUERY).matches && (
        <Redirect to={buildHref(parameters, approvals[0].id)} replace />
      )}
      <div className="inbox">
        <section className="card inbox-list" aria-label="Inbox">
          <Tabs label="Approvals shown" current={tabs[isPendingTab ? 0 : 1]!.href} tabs={tabs} />
          <Filters
            parameters={parameters}
            matchCount={matchCount}
            onChange={(changes) => navigate(buildHref(parameters, undefined, changes), { replace: true })}
          />
          <SelectionBar
            selectable={selectable}
            selected={selected}
            onSelect={(items) => setSelectedIds(new Set(items.map((item) => item.id)))}
          />
          <div className="inbox-rows">
            <PaginatedList pages={pages} empty={emptyState}>
              {(items) => (
                <ul>
                  {items.map((item) => (
                    <ApprovalRow
                      key={item.id}
                      approval={item}
                      href={buildHref(parameters, item.id)}
                      isOpen={item.id === id}
                      checkbox={
                        isApprover
                          ? {
                              checked: isSelectable(item) && selectedIds.has(item.id),
                              disabled: !isSelectable(item),
                              onChange: () => toggleSelection(item.id),
                            }
                          : undefined
                      }
                    />
                  ))}
                </ul>
              )}
            </PaginatedList>
          </div>
        </section>
        {id && (
          <ApprovalDetail
            key={id}
            id={id}
            backHref={buildHref(parameters)}
            nextHref={nextToDecide && buildHref(parameters, nextToDecide.id)}
          />
        )}
      </div>
    </Page>
  );
}

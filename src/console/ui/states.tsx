import type { LucideIcon } from "lucide-react";
import { CircleAlert } from "lucide-react";
import type { ReactNode } from "react";
import { Component } from "react";
import type { Pages } from "../api.ts";
import { Notice } from "./layout.tsx";
import { Text } from "./text.tsx";

export function EmptyState({
  icon: Icon,
  title,
  children,
}: {
  icon: LucideIcon;
  title: string;
  children?: ReactNode;
}): ReactNode {
  return (
    <div className="state">
      <span className="state-icon">
        <Icon size={18} />
      </span>
      <p className="strong">{title}</p>
      {children && <p className="muted">{children}</p>}
    </div>
  );
}

export function Loading(): ReactNode {
  return (
    <div className="loading" role="status" aria-label="Loading">
      <span />
      <span />
      <span />
    </div>
  );
}

export function ErrorState({ error, retry }: { error: Error; retry: () => unknown }): ReactNode {
  return (
    <div className="state" role="alert">
      <span className="state-icon bad">
        <CircleAlert size={18} />
      </span>
      <p className="strong">This could not be loaded</p>
      <p className="muted">
        <Text>{error.message}</Text>
      </p>
      <button type="button" className="button" onClick={() => void retry()}>
        Try again
      </button>
    </div>
  );
}

export function ErrorNotice({ error }: { error: Error | null }): ReactNode {
  return (
    error && (
      <Notice tone="bad">
        <Text>{error.message}</Text>
      </Notice>
    )
  );
}

interface QueryState<T> {
  data: T | undefined;
  error: Error | null;
  refetch: () => unknown;
}

/** Renders `query` as loading, failed or loaded. If a refetch fails, the previous data stays visible with a warning. */
export function QueryView<T>({
  query,
  children,
}: {
  query: QueryState<T>;
  children: (data: T) => ReactNode;
}): ReactNode {
  const { data, error, refetch } = query;
  if (data === undefined) return error ? <ErrorState error={error} retry={refetch} /> : <Loading />;
  return (
    <>
      {error && (
        <Notice tone="warn">
          This may be out of date. <Text>{error.message}</Text>
        </Notice>
      )}
      {children(data)}
    </>
  );
}

/** Renders a paginated list, including its loading, error and empty states. */
export function PaginatedList<T>({
  pages,
  empty,
  children,
}: {
  pages: Pages<T>;
  empty: ReactNode;
  children: (items: T[]) => ReactNode;
}): ReactNode {
  return (
    <QueryView query={pages}>
      {(items) => (
        <>
          {items.length === 0 ? empty : children(items)}
          {pages.hasNextPage && (
            <div className="load-more">
              <button
                type="button"
                className="button"
                disabled={pages.isFetchingNextPage}
                onClick={() => void pages.fetchNextPage()}
              >
                Show more
              </button>
            </div>
          )}
        </>
      )}
    </QueryView>
  );
}

/** Confines a render error or a failed script load to one page, so that navigation keeps working. */
export class ErrorBoundary extends Component<{ children: ReactNode }, { error?: Error }> {
  override state: { error?: Error } = {};

  static getDerivedStateFromError(error: Error): { error: Error } {
    return { error };
  }

  override render(): ReactNode {
    const { error } = this.state;
    return error ? <ErrorState error={error} retry={() => location.reload()} /> : this.props.children;
  }
}

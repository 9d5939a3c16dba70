import type { ComponentProps, ReactNode } from "react";
import { useState } from "react";
import { formatCount } from "../format.ts";
import { Text } from "./text.tsx";

const INITIAL_ROW_COUNT = 50;

export interface Column<T> {
  name: string;
  renderCell(row: T): ReactNode;
  /** `numeric` is right-aligned. `action` has no visible heading. `fit` shrinks to the width of its content. */
  kind?: "numeric" | "action" | "fit";
}

/** On a narrow viewport, each row is rendered as a block of labeled lines. */
export function Table<T>({
  rows,
  columns,
  getRowKey,
}: {
  rows: T[];
  columns: (Column<NoInfer<T>> | false)[];
  getRowKey: (row: T) => string;
}): ReactNode {
  const visibleColumns = columns.filter((column) => column !== false);
  return (
    <table className="table">
      <thead>
        <tr>
          {visibleColumns.map(({ name, kind }) => (
            <th key={name} scope="col" data-kind={kind}>
              <span className={kind === "action" ? "visually-hidden" : undefined}>{name}</span>
            </th>
          ))}
        </tr>
      </thead>
      <tbody>
        {rows.map((row) => (
          <tr key={getRowKey(row)}>
            {visibleColumns.map((column) => {
              const content = column.renderCell(row);
              return (
                <td key={column.name} data-kind={column.kind} data-label={column.name}>
                  {content && <div>{content}</div>}
                </td>
              );
            })}
          </tr>
        ))}
      </tbody>
    </table>
  );
}

/** A table of a batch's payments that shows its first rows, and the others on request. */
export function BatchTable<T extends { index: number }>({
  rows,
  columns,
}: Omit<ComponentProps<typeof Table<T>>, "getRowKey">): ReactNode {
  const [isExpanded, setIsExpanded] = useState(false);
  const hiddenCount = isExpanded ? 0 : rows.length - INITIAL_ROW_COUNT;
  return (
    <>
      <Table
        rows={isExpanded ? rows : rows.slice(0, INITIAL_ROW_COUNT)}
        getRowKey={({ index }) => String(index)}
        columns={[{ name: "Item", kind: "fit", renderCell: ({ index }) => String(index) }, ...columns]}
      />
      {hiddenCount > 0 && (
        <div className="load-more">
          <button type="button" className="button" onClick={() => setIsExpanded(true)}>
            Show {formatCount(hiddenCount, "more payment")}
          </button>
        </div>
      )}
    </>
  );
}

export const AGENT_COLUMN: Column<{ agent: string; principal: string }> = {
  name: "Agent",
  renderCell: ({ agent, principal }) => (
    <TwoLineCell secondary={<Text>{`for ${principal}`}</Text>}>
      <Text>{agent}</Text>
    </TwoLineCell>
  ),
};

/** Table cell content with a muted second line. */
export function TwoLineCell({ children, secondary }: { children: ReactNode; secondary?: ReactNode }): ReactNode {
  return (
    <>
      <div>{children}</div>
      {secondary && <div className="muted small">{secondary}</div>}
    </>
  );
}

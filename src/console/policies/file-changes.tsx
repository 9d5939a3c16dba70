import type { ReactNode } from "react";
import { formatCount } from "../format.ts";
import { Text } from "../ui/text.tsx";

interface ListRow {
  id: string;
  name: string;
  account: string;
}

export interface VersionDiff {
  changes: string[];
  lists: { name: string; added: ListRow[]; removed: ListRow[]; added_count: number; removed_count: number }[];
  rules: { path: string; lines: string[] }[];
}

const LINE_CLASSES: Record<string, string> = { "+": "good", "-": "bad" };

function formatRows(sign: string, rows: ListRow[], count: number): string[] {
  const lines = rows.map(
    ({ id, name, account }) => `${sign} ${[...new Set([name, account, id])].filter(Boolean).join(", ")}`,
  );
  return count > rows.length ? [...lines, `${sign} and ${formatCount(count - rows.length, "more row")}`] : lines;
}

/** Shows the removed and added rows of each list, and the unified diff of each rule file. */
export function FileChanges({ diff: { lists, rules } }: { diff: VersionDiff }): ReactNode {
  const listFiles = lists.map(({ name, added, removed, added_count, removed_count }) => ({
    path: `lists/${name}`,
    lines: [...formatRows("-", removed, removed_count), ...formatRows("+", added, added_count)],
  }));
  return [...listFiles, ...rules].map(({ path, lines }) => (
    <figure key={path} className="diff">
      <figcaption className="strong">
        <Text mono>{path}</Text>
      </figcaption>
      <div className="code">
        {lines.map((line, index) => (
          <p key={index} className={LINE_CLASSES[line.charAt(0)]}>
            <Text>{line}</Text>
          </p>
        ))}
      </div>
    </figure>
  ));
}

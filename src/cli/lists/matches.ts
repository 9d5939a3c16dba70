import type { ListMatch } from "../../app/screening/list-check.ts";
import { escapeInvisible } from "../../shared/text.ts";

export function formatCount(count: number, singular: string, plural = `${singular}s`): string {
  return `${count.toLocaleString("en-US")} ${count === 1 ? singular : plural}`;
}

function describeMatch({ list, id, name, score, exact, account, agreements, conflicts }: ListMatch): string {
  const outcome = account
    ? `deny    identifier ${account}`
    : exact
      ? "deny    same name"
      : `review  score ${score.toFixed(2)}`;
  const attributes = [
    agreements && `; agrees on ${agreements.join(", ")}`,
    conflicts && `; differs on ${conflicts.join(", ")}`,
  ].join("");
  return `  ${outcome}: ${name === "" ? "" : `${name}, `}entry ${id} of ${list}${attributes}`;
}

export function describeMatches(subject: string, matches: ListMatch[]): string {
  const summary = matches.length === 0 ? "no match" : formatCount(matches.length, "match", "matches");
  return [`${subject}: ${summary}`, ...matches.map(describeMatch)].map(escapeInvisible).join("\n");
}

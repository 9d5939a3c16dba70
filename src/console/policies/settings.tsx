import { SearchX } from "lucide-react";
import type { ReactNode } from "react";
import { useState } from "react";
import type { PolicySummary } from "../../policy/summary.ts";
import { formatCount, addThousandsSeparators } from "../format.ts";
import { Card } from "../ui/layout.tsx";
import { EmptyState } from "../ui/states.tsx";
import { Text } from "../ui/text.tsx";

const MAX_ROWS = 100;
const ACCESS_SUBJECT_PATTERN = /^(agent class|person|scope) /;

type Subject = Omit<PolicySummary["settings"][number], "statements">;

function getGroupTitle({ subject, terms }: Subject): string {
  return terms[0]?.label === "tier" ? "Tools" : ACCESS_SUBJECT_PATTERN.test(subject) ? "Access" : "General";
}

export function SettingsTab({ policy: { settings, lists, rules, yaml } }: { policy: PolicySummary }): ReactNode {
  const [searchText, setSearchText] = useState("");
  const matchesSearch = (text: string): boolean => text.toLowerCase().includes(searchText.trim().toLowerCase());
  const subjects: Subject[] = [
    ...settings,
    {
      subject: "block lists",
      terms: lists.map(({ name, rows }) => ({ label: `the list ${name} has`, values: [formatCount(rows, "row")] })),
    },
    { subject: "custom rules", terms: rules.length > 0 ? [{ label: "added Rego files", values: rules }] : [] },
  ];
  const matchingSubjects = subjects
    .map(({ subject, terms }) => ({
      subject,
      group: getGroupTitle({ subject, terms }),
      terms: matchesSearch(subject)
        ? terms
        : terms.filter(({ label, values }) => matchesSearch([label, ...values].join(" "))),
    }))
    .filter(({ terms }) => terms.length > 0);
  return (
    <>
      <div className="row lookup">
        <input
          type="search"
          aria-label="Find a setting"
          placeholder="Find a tool, person or setting"
          onChange={({ target }) => setSearchText(target.value)}
        />
      </div>
      {matchingSubjects.length === 0 && (
        <div className="card">
          <EmptyState icon={SearchX} title="No setting has those words" />
        </div>
      )}
      {["Tools", "Access", "General"].map((title) => {
        const rows = matchingSubjects.filter(({ group }) => group === title);
        const note =
          rows.length > MAX_ROWS &&
          `The first ${MAX_ROWS} of ${addThousandsSeparators(rows.length)}. Search to see the others.`;
        return (
          rows.length > 0 && (
            <Card key={title} title={title} note={note} flush>
              {rows.slice(0, MAX_ROWS).map((row) => (
                <Terms key={row.subject} {...row} isName={title === "Tools"} />
              ))}
            </Card>
          )
        );
      })}
      <details className="card card-body">
        <summary>policy.yaml as it was published</summary>
        <pre className="code">
          <Text>{yaml}</Text>
        </pre>
      </details>
    </>
  );
}

function Terms({ subject, terms, isName }: Subject & { isName: boolean }): ReactNode {
  return (
    <div className="setting">
      <h3 className={isName ? undefined : "sentence-case"}>
        <Text>{subject}</Text>
      </h3>
      <dl>
        {terms.map(({ label, values }) => (
          <div key={label}>
            <dt className={/^[a-z]/.test(label) ? "muted sentence-case" : "muted"}>
              <Text>{label}</Text>
            </dt>
            <dd className="dot-separated">
              {(values.length > 0 ? values : ["yes"]).map((value, index) => (
                <Text key={index}>{value}</Text>
              ))}
            </dd>
          </div>
        ))}
      </dl>
    </div>
  );
}

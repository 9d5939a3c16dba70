import { useQuery } from "@tanstack/react-query";
import { Check, Minus, X } from "lucide-react";
import type { ReactNode } from "react";
import { useState } from "react";
import type { Explanation } from "../../audit/explain/schema.ts";
import { Input, createSubmitHandler } from "../ui/form.tsx";
import { Badge, Card } from "../ui/layout.tsx";
import { QueryView } from "../ui/states.tsx";
import { Text } from "../ui/text.tsx";
import { verifyExplanation, type Verification } from "./verify-explanation.ts";
import { VERIFIER_KEY_PATTERN } from "./verify.ts";

const PINNED_KEY_STORAGE_KEY = "warden.verifier-key";

function VerificationBadge({ checks }: Verification): ReactNode {
  if (checks.some(({ passed }) => passed === false)) return <Badge tone="bad">Failed</Badge>;
  return checks.every(({ passed }) => passed) ? (
    <Badge tone="good">Verified</Badge>
  ) : (
    <Badge tone="warn">Partly checked</Badge>
  );
}

export function Proof({ explanation }: { explanation: Explanation }): ReactNode {
  const [pinnedKey, setPinnedKey] = useState(() => localStorage.getItem(PINNED_KEY_STORAGE_KEY) ?? "");
  const query = useQuery({
    queryKey: ["api", "proof", explanation, pinnedKey],
    queryFn: ({ signal }) => verifyExplanation(explanation, pinnedKey, signal),
  });
  const handlePinKey = createSubmitHandler(({ key = "" }) => {
    localStorage.setItem(PINNED_KEY_STORAGE_KEY, key);
    setPinnedKey(key);
  });
  return (
    <Card
      title="Proof"
      note="The decision and its timeline, checked in this browser."
      actions={query.data && <VerificationBadge {...query.data} />}
    >
      <QueryView query={query}>
        {({ checks, checkpoint, keys }) => (
          <div className="stack compact">
            <ul className="checks">
              {checks.map(({ passed, message }) => (
                <li key={message} className={passed ? "good" : passed === false ? "bad" : "warn"}>
                  {passed ? <Check size={15} /> : passed === false ? <X size={15} /> : <Minus size={15} />} {message}
                </li>
              ))}
            </ul>
            <details>
              <summary>Checkpoint and key</summary>
              <form className="stack compact" onSubmit={handlePinKey}>
                <pre className="code">
                  <Text>{checkpoint.trim()}</Text>
                </pre>
                <pre className="code">
                  <Text>{keys.join("\n")}</Text>
                </pre>
                <Input
                  label="Your own copy of the verifier key"
                  hint="This browser remembers it, and then trusts only it and its successors."
                  name="key"
                  defaultValue={pinnedKey}
                  pattern={`\\s*${VERIFIER_KEY_PATTERN.source.slice(1, -1).replace("+/", "+\\/")}\\s*`}
                  title="NAME+ID+KEY, as the command warden audit key prints it"
                />
                <div className="row end">
                  <button className="button">Use this key</button>
                </div>
              </form>
            </details>
          </div>
        )}
      </QueryView>
    </Card>
  );
}

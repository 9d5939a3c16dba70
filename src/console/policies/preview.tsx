import { useMutation } from "@tanstack/react-query";
import { FlaskConical } from "lucide-react";
import type { ReactNode } from "react";
import { useRef, useState } from "react";
import type { Reason } from "../../client/wire.ts";
import type { Observed } from "../../gate/events.ts";
import type { Settings, Tool } from "../../gate/settings.ts";
import type { PolicySummary } from "../../policy/summary.ts";
import { sendRequest, useApi } from "../api.ts";
import { Reasons } from "../ui/call.tsx";
import type { FormValues } from "../ui/form.tsx";
import { TextArea, Input, Select, createSubmitHandler } from "../ui/form.tsx";
import type { Tone } from "../ui/layout.tsx";
import { Card, Notice } from "../ui/layout.tsx";
import { EmptyState, QueryView, Loading, ErrorNotice } from "../ui/states.tsx";
import type { ArgumentField } from "./argument-fields.ts";
import { formatChoice, listArgumentFields } from "./argument-fields.ts";
import { buildPreviewRequest } from "./preview-request.ts";

const OUTCOME_NOTICES: Record<string, [Tone, string]> = {
  allow: ["good", "It would be allowed."],
  deny: ["bad", "It would be denied."],
  review: ["warn", "It would go to a person."],
  duplicate: ["plain", "It would be answered as a duplicate."],
};

function toOptions(items: string[]): [string, string][] {
  return items.map((item) => [item, item]);
}

/** `defaultValue` is the value that the selected variant requires. */
function ArgumentInput({ field, defaultValue }: { field: ArgumentField; defaultValue?: string }): ReactNode {
  const { path, pointer, isRequired, types } = field;
  const choices = field.choices.map(formatChoice);
  const props = { label: path.join("."), name: pointer, defaultValue };
  if (types.length === 0)
    return <Select {...props} options={[["", isRequired ? "Choose…" : "Not given"], ...toOptions(choices)]} />;
  const isJson = types.every((type) => type === "array" || type === "object");
  const placeholder = [isRequired ? "" : "Optional", isJson ? "JSON" : ""].filter(Boolean).join(", ");
  return <Input {...props} placeholder={placeholder} choices={choices.length > 0 ? choices : undefined} />;
}

export function PreviewTab({ policy }: { policy: PolicySummary }): ReactNode {
  const query = useApi<Settings>(`/v1/policy/versions/${policy.version}/settings`);
  return <QueryView query={query}>{(settings) => <PreviewForm key={policy.version} settings={settings} />}</QueryView>;
}

function PreviewForm({ settings: { tools, agents, principals } }: { settings: Settings }): ReactNode {
  const names = Object.keys(tools).filter((key) => !tools[key]?.when);
  const [name = "", setName] = useState(names.find((item) => tools[item]?.payment) ?? names[0]);
  const variants = tools[name]?.variants ?? [];
  const [selectedVariant = "", setSelectedVariant] = useState<string>();
  const operationKey = variants.includes(selectedVariant) ? selectedVariant : (variants[0] ?? name);
  const tool = tools[operationKey];
  const resultRef = useRef<HTMLDivElement>(null);
  const preview = useMutation({
    onSettled: () => resultRef.current?.scrollIntoView({ block: "nearest" }),
    mutationFn: async (values: FormValues) =>
      sendRequest<{ outcome: string; reasons: Reason[]; observed?: Observed }>(
        "POST",
        "/v1/policy/preview",
        buildPreviewRequest(values, tool as Tool),
      ),
  });
  if (!tool)
    return (
      <div className="card">
        <EmptyState icon={FlaskConical} title="The policy has no tool to try" />
      </div>
    );
  const [tone = "plain", verdict] = OUTCOME_NOTICES[preview.data?.outcome ?? ""] ?? [];
  return (
    <div className="columns asymmetric">
      <Card title="Would this call be allowed?" note="Nothing is held, paid or recorded.">
        {/* Reset the result on every edit, so that a stale result is never displayed next to changed input. */}
        <form className="stack" onSubmit={createSubmitHandler(preview.mutate)} onChange={preview.reset}>
          <div className="fields">
            <Select
              label="Tool"
              name="tool"
              options={toOptions(names)}
              value={name}
              onChange={({ target }) => setName(target.value)}
            />
            {variants.length > 0 && (
              <Select
                label="Variant"
                options={variants.map((key) => [key, key.slice(name.length + 1)])}
                value={operationKey}
                onChange={({ target }) => setSelectedVariant(target.value)}
              />
            )}
            <Select label="Agent class" name="agent_class" options={toOptions(Object.keys(agents))} />
            <Input label="Acting for" name="principal" required choices={Object.keys(principals)} />
            <Input label="Agent" name="agent" placeholder="Optional" hint="Name one to count its budgets and stops." />
          </div>
          <fieldset key={operationKey} className="fields">
            <legend>Arguments</legend>
            {listArgumentFields(tool.args).map((field) => (
              <ArgumentInput
                key={field.pointer}
                field={field}
                defaultValue={tool.when?.[field.pointer]?.[0]?.toString()}
              />
            ))}
          </fieldset>
          {tool.payment && (
            <fieldset className="fields">
              <legend>Facts, unless a fact source supplies them</legend>
              <Input label="Payee's name" name="payee" />
              <Select
                label="Payee on file"
                name="exists"
                options={[
                  ["yes", "Yes"],
                  ["no", "No"],
                ]}
              />
              <Input label="Cleared funds" name="cleared" inputMode="decimal" />
              <Input label="Account's currency" name="currency" placeholder="As the payment's" />
            </fieldset>
          )}
          <details>
            <summary>More, as JSON</summary>
            <div className="fields">
              <TextArea label="Other arguments" name="args" className="mono" maxLength={100_000} />
              <TextArea label="Other facts" name="facts" className="mono" maxLength={100_000} />
            </div>
          </details>
          <div className="row end">
            <button className="button primary">Try the call</button>
          </div>
        </form>
      </Card>
      <Card title="Answer" note="Under the live policy, as things stand now.">
        <div ref={resultRef} className="stack" aria-live="polite">
          {preview.isIdle && <EmptyState icon={FlaskConical} title="No call tried yet" />}
          {preview.isPending && <Loading />}
          <ErrorNotice error={preview.error} />
          {verdict && (
            <Notice tone={tone}>
              <strong>{verdict}</strong>
            </Notice>
          )}
          {preview.data && preview.data.reasons.length > 0 && <Reasons reasons={preview.data.reasons} />}
          {preview.data?.observed && (
            <>
              <Notice tone="warn">
                Observe mode is on. With enforcement: {OUTCOME_NOTICES[preview.data.observed.outcome]?.[1]}
              </Notice>
              <Reasons reasons={preview.data.observed.reasons} />
            </>
          )}
        </div>
      </Card>
    </div>
  );
}

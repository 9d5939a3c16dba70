import { useMutation } from "@tanstack/react-query";
import type { ReactNode, SubmitEventHandler } from "react";
import { sendMutation } from "../api.ts";
import { useRole } from "../shell/session.ts";
import { Input, Select, TextArea } from "../ui/form.tsx";
import { Card } from "../ui/layout.tsx";
import { ErrorNotice } from "../ui/states.tsx";
import type { UploadReport } from "./wire.ts";

const DETECT_OPTION: [string, string] = ["", "Detect"];

function uploadStatement(form: FormData): Promise<UploadReport> {
  const file = form.get("file") as File;
  const query = new URLSearchParams({ name: file.name });
  for (const [name, value] of form) {
    if (typeof value !== "string") continue;
    for (const line of value.split("\n")) if (line.trim()) query.append(name, line.trim());
  }
  return sendMutation("POST", `/v1/statements?${query}`, file);
}

export function UploadCard({ onUploaded }: { onUploaded: (report: UploadReport) => void }): ReactNode {
  const isAdmin = useRole("admin");
  const { mutate, isPending, error } = useMutation({ mutationFn: uploadStatement });
  const handleSubmit: SubmitEventHandler<HTMLFormElement> = (event) => {
    event.preventDefault();
    mutate(new FormData(event.currentTarget), { onSuccess: onUploaded });
  };
  return (
    <Card
      title="Upload a statement"
      note="camt.052, camt.053, camt.054, MT940, MT942, BAI2, OFX, CSV or .xlsx, up to 1 GiB."
    >
      <form className="stack" onSubmit={handleSubmit}>
        <div className="fields">
          <Input label="Statement file" name="file" type="file" required />
          {isAdmin && (
            <Select
              label="Results that the statement proves"
              name="resolve_holds"
              options={[
                ["", "Only report them"],
                ["true", "Record them in the log"],
              ]}
            />
          )}
        </div>
        <details>
          <summary>Options</summary>
          <div className="stack">
            <div className="filters">
              <Input label="From" name="from" type="date" />
              <Input label="To" name="to" type="date" />
              <Input label="Time zone" name="tz" placeholder="Europe/London" />
              <Input label="Paying account" name="account" />
              <Input label="Currency" name="currency" />
              <Input label="Days to settle" name="days" type="number" min={1} placeholder="5" />
              <Select
                label="Payments are"
                name="payments"
                options={[DETECT_OPTION, ["negative", "Negative or debit"], ["positive", "Positive or credit"]]}
              />
              <Select
                label="Decimal mark"
                name="decimal"
                options={[DETECT_OPTION, ["point", "Point"], ["comma", "Comma"]]}
              />
              <Select
                label="Date order"
                name="date_order"
                options={[DETECT_OPTION, ["dmy", "Day first"], ["mdy", "Month first"]]}
              />
              <Input label="Encoding" name="encoding" placeholder="Detect" />
            </div>
            <TextArea
              label="Columns"
              name="column"
              hint="For headings that Warden does not know. One on each line, such as amount=Net."
            />
          </div>
        </details>
        <ErrorNotice error={error} />
        <div className="row end">
          <button className="button primary" disabled={isPending}>
            {isPending ? "Reconciling…" : "Reconcile"}
          </button>
        </div>
      </form>
    </Card>
  );
}

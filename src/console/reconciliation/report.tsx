import { ArrowLeft } from "lucide-react";
import type { ReactNode } from "react";
import { Link } from "wouter";
import { useApi } from "../api.ts";
import { addThousandsSeparators, formatCount, formatTime } from "../format.ts";
import { Totals } from "../ui/call.tsx";
import { DescriptionList, Notice, Page } from "../ui/layout.tsx";
import { QueryView } from "../ui/states.tsx";
import { LongText, Text } from "../ui/text.tsx";
import { FindingsCard } from "./findings.tsx";
import type { StoredReport, UploadReport } from "./wire.ts";

function renderTotal({ totals }: StoredReport, name: string): ReactNode {
  const amounts = Object.entries(totals).flatMap(([currency, { [name]: total }]) =>
    total?.count ? { text: `${currency} ${addThousandsSeparators(total.amount)}` } : [],
  );
  return amounts.length > 0 && <Totals totals={amounts} />;
}

/** Shows the parts of an upload's response that the stored report lacks. */
function UploadDetails({ upload: { resolved, skipped } }: { upload: UploadReport }): ReactNode {
  return (
    <>
      {resolved && (
        <Notice tone="good">
          Recorded in the log: {resolved.succeeded} succeeded and {resolved.returned} returned.
        </Notice>
      )}
      {resolved?.refused.map(({ decision, message }, index) => (
        <Notice key={index} tone="warn">
          <Text>{`${decision} was not recorded. ${message}`}</Text>
        </Notice>
      ))}
      {skipped.length > 0 && (
        <details>
          <summary>{formatCount(skipped.length, "skipped row")}</summary>
          <LongText>{skipped.map(({ line, why }) => `Line ${line}: ${why}`).join("\n")}</LongText>
        </details>
      )}
    </>
  );
}

export function ReportPage({ id, upload }: { id: string; upload?: UploadReport }): ReactNode {
  const path = `/v1/statements/${encodeURIComponent(id)}`;
  const query = useApi<StoredReport>(path);
  const backLink = (
    <Link href="/statements" className="button">
      <ArrowLeft size={15} /> All statements
    </Link>
  );
  return (
    <Page title="Statement" subtitle={<Text>{query.data?.files[0]?.name ?? ""}</Text>} actions={backLink}>
      <QueryView query={query}>
        {(report) => (
          <>
            <section className="card card-body stack">
              <DescriptionList
                horizontal
                items={[
                  [
                    "Payments matched",
                    `${addThousandsSeparators(report.matched)} of ${addThousandsSeparators(report.payments)}`,
                  ],
                  ["Paid", renderTotal(report, "paid")],
                  ["Value matched", renderTotal(report, "matched")],
                  ["Format", report.files[0]?.format],
                  ["From", report.period.from && formatTime(report.period.from, "minute")],
                  ["To", report.period.to && formatTime(report.period.to, "minute")],
                  ["Uploaded", <Text>{`${formatTime(report.uploaded_at, "minute")} by ${report.uploaded_by}`}</Text>],
                ]}
              />
              {report.notes.map((note) => (
                <Notice key={note} tone="plain">
                  <Text>{note}</Text>
                </Notice>
              ))}
              {upload && <UploadDetails upload={upload} />}
            </section>
            <FindingsCard reportPath={path} />
          </>
        )}
      </QueryView>
    </Page>
  );
}

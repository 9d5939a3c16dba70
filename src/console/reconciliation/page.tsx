import { Landmark } from "lucide-react";
import type { ReactNode } from "react";
import { useState } from "react";
import { Link, useLocation, useRoute } from "wouter";
import { usePages } from "../api.ts";
import { addThousandsSeparators, formatCount } from "../format.ts";
import { Badge, Card, Page } from "../ui/layout.tsx";
import { EmptyState, PaginatedList } from "../ui/states.tsx";
import { Table } from "../ui/table.tsx";
import { Text, Time } from "../ui/text.tsx";
import { ReportPage } from "./report.tsx";
import { UploadCard } from "./upload.tsx";
import type { StoredReport, UploadReport } from "./wire.ts";

export function StatementsPage(): ReactNode {
  const id = useRoute("/statements/:id")[1]?.id;
  const [, navigate] = useLocation();
  const [upload, setUpload] = useState<UploadReport>();
  if (id !== undefined) return <ReportPage key={id} id={id} upload={String(upload?.id) === id ? upload : undefined} />;
  return (
    <Page title="Statements" subtitle="What the bank paid, compared with what Warden allowed.">
      <UploadCard onUploaded={(report) => (setUpload(report), navigate(`/statements/${report.id}`))} />
      <ReportList />
    </Page>
  );
}

function ReportList(): ReactNode {
  const pages = usePages<StoredReport>("/v1/statements");
  return (
    <Card title="Reports" flush>
      <PaginatedList pages={pages} empty={<EmptyState icon={Landmark} title="No statement has been uploaded" />}>
        {(reports) => (
          <Table
            rows={reports}
            getRowKey={({ id }) => String(id)}
            columns={[
              {
                name: "File",
                renderCell: ({ id, files }) => (
                  <Link href={`/statements/${id}`}>
                    <Text>{files[0]?.name ?? `Report ${id}`}</Text>
                  </Link>
                ),
              },
              { name: "Uploaded", kind: "fit", renderCell: ({ uploaded_at }) => <Time at={uploaded_at} /> },
              { name: "By", renderCell: ({ uploaded_by }) => <Text>{uploaded_by}</Text> },
              {
                name: "Matched",
                kind: "numeric",
                renderCell: ({ matched, payments }) =>
                  `${addThousandsSeparators(matched)} of ${addThousandsSeparators(payments)}`,
              },
              {
                name: "Findings",
                kind: "fit",
                renderCell: ({ ok, finding_count }) => (
                  <Badge tone={ok ? "good" : "warn"}>{formatCount(finding_count, "finding")}</Badge>
                ),
              },
            ]}
          />
        )}
      </PaginatedList>
    </Card>
  );
}

import type { ReactNode } from "react";
import { Tabs } from "../ui/layout.tsx";

const PERIODS = { "24h": "24 hours", "7d": "7 days", "30d": "30 days", "90d": "90 days" };

export function PeriodTabs({ path, from }: { path: string; from: string }): ReactNode {
  const tabs = Object.entries(PERIODS).map(([period, name]) => ({ href: `${path}?from=${period}`, name }));
  return (
    <div className="segmented">
      <Tabs label="Period" current={`${path}?from=${from}`} tabs={tabs} />
    </div>
  );
}

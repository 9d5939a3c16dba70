import type { ReactNode } from "react";
import { useLocation } from "wouter";
import type { PolicySummary } from "../../policy/summary.ts";
import { useApi } from "../api.ts";
import { shortenVersion } from "../format.ts";
import { useRole } from "../shell/session.ts";
import { Badge, Page, Tabs } from "../ui/layout.tsx";
import { QueryView } from "../ui/states.tsx";
import { ClearancesTab } from "./clearances.tsx";
import { HistoryTab } from "./history.tsx";
import { NameTab } from "./name.tsx";
import { PreviewTab } from "./preview.tsx";
import { Proposal } from "./proposal.tsx";
import { SettingsTab } from "./settings.tsx";
import { ShadowTab } from "./shadow.tsx";

const TABS = [
  { href: "/policy", name: "Settings", tab: SettingsTab, allowsAllRoles: true },
  { href: "/policy/history", name: "History", tab: HistoryTab },
  { href: "/policy/shadow", name: "Shadow", tab: ShadowTab },
  { href: "/policy/call", name: "Try a call", tab: PreviewTab },
  { href: "/policy/name", name: "Check a name", tab: NameTab, allowsAllRoles: true },
  { href: "/policy/clearances", name: "Clearances", tab: ClearancesTab, allowsAllRoles: true },
];

export function PolicyPage(): ReactNode {
  const [location] = useLocation();
  const isAdminOrAuditor = useRole("admin", "auditor");
  const query = useApi<PolicySummary>("/v1/policy", {}, { refetchIntervalMs: 15_000 });
  const tabs = TABS.filter(({ allowsAllRoles }) => allowsAllRoles ?? isAdminOrAuditor);
  const currentTab = tabs.find(({ href }) => href === location);
  const Tab = currentTab?.tab ?? SettingsTab;
  const liveVersionBadge = query.data && (
    <Badge tone="good">
      Live version <span className="mono">{shortenVersion(query.data.version)}</span>
    </Badge>
  );
  return (
    <Page title="Policy" subtitle="Who may do what, up to how much." actions={liveVersionBadge}>
      <Tabs label="Policy" current={currentTab?.href ?? "/policy"} tabs={tabs} />
      <QueryView query={query}>
        {(policy) => (
          <>
            {isAdminOrAuditor && <Proposal policy={policy} />}
            <Tab policy={policy} />
          </>
        )}
      </QueryView>
    </Page>
  );
}

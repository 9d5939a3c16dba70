import { useMutation } from "@tanstack/react-query";
import type { LucideIcon } from "lucide-react";
import {
  Bot,
  ChartColumn,
  Eye,
  Inbox,
  KeyRound,
  Landmark,
  ListChecks,
  Lock,
  LogOut,
  OctagonX,
  Scale,
  SearchX,
  Undo2,
} from "lucide-react";
import type { ComponentType, ReactNode } from "react";
import { useEffect, useLayoutEffect, useRef } from "react";
import { Link, Redirect, useLocation } from "wouter";
import type { ConsoleRole } from "../../http/console/wire.ts";
import { AgentsPage, useAllWritesStop } from "../agents/page.tsx";
import { clearSession, sendRequest } from "../api.ts";
import { ApprovalsPage } from "../approvals/page.tsx";
import { useApprovalCount } from "../approvals/queries.ts";
import { DecisionsPage } from "../decisions/page.tsx";
import { addThousandsSeparators, TIME_ZONE, formatCode } from "../format.ts";
import logoUrl from "../logo.svg";
import { ObserveBanner } from "../observe/banner.tsx";
import { ObservePage } from "../observe/page.tsx";
import { OverviewPage } from "../overview/page.tsx";
import { PolicyPage } from "../policies/page.tsx";
import { ReturnsPage } from "../returns/page.tsx";
import { RevocationsPage } from "../revocations/page.tsx";
import { StatementsPage } from "../reconciliation/page.tsx";
import { Notice, Page } from "../ui/layout.tsx";
import { ErrorBoundary, EmptyState, ErrorNotice } from "../ui/states.tsx";
import { RelativeTime, Text } from "../ui/text.tsx";
import { hasAnyRole, SESSION_PATH, usePerson } from "./session.ts";

export const SIGNED_OUT_STORAGE_KEY = "warden.signed-out";

interface Section {
  path: string;
  name: string;
  icon: LucideIcon;
  roles: ConsoleRole[];
  page: ComponentType;
}

const ALL_ROLES: ConsoleRole[] = ["approver", "admin", "auditor"];

const SECTIONS: Section[] = [
  { path: "overview", name: "Overview", icon: ChartColumn, roles: ["admin", "auditor"], page: OverviewPage },
  { path: "approvals", name: "Approvals", icon: Inbox, roles: ALL_ROLES, page: ApprovalsPage },
  { path: "decisions", name: "Decisions", icon: ListChecks, roles: ["auditor"], page: DecisionsPage },
  { path: "agents", name: "Agents", icon: Bot, roles: ["admin", "auditor"], page: AgentsPage },
  { path: "policy", name: "Policy", icon: Scale, roles: ALL_ROLES, page: PolicyPage },
  { path: "statements", name: "Statements", icon: Landmark, roles: ["admin", "auditor"], page: StatementsPage },
  { path: "returns", name: "Returns", icon: Undo2, roles: ["admin", "auditor"], page: ReturnsPage },
  { path: "observe", name: "Observe mode", icon: Eye, roles: ["admin", "auditor"], page: ObservePage },
  { path: "revocations", name: "Revocations", icon: KeyRound, roles: ["admin", "auditor"], page: RevocationsPage },
];

export function Brand(): ReactNode {
  return (
    <p className="brand">
      <img src={logoUrl} alt="" width={26} height={26} /> Warden
    </p>
  );
}

function PendingCount(): ReactNode {
  const count = useApprovalCount({ state: "pending" }) ?? 0;
  return (
    count > 0 && (
      <span className="count">
        {addThousandsSeparators(count)}
        <span className="visually-hidden"> waiting</span>
      </span>
    )
  );
}

function AllWritesStopBanner(): ReactNode {
  const stop = useAllWritesStop();
  return (
    stop && (
      <p className="stop-banner" role="alert">
        <OctagonX size={16} />
        <span>
          <strong>All writes are stopped.</strong> <Text>{stop.by}</Text>, <RelativeTime at={stop.at} />:{" "}
          <Text>{stop.reason.slice(0, 200)}</Text>
        </span>
      </p>
    )
  );
}

export function Shell({ notice }: { notice?: string }): ReactNode {
  const person = usePerson();
  const [location] = useLocation();
  const [, path] = location.split("/");
  const accessibleSections = SECTIONS.filter(({ roles }) => hasAnyRole(person, roles));
  const section = SECTIONS.find((candidate) => candidate.path === path);
  const signOut = useMutation({
    mutationFn: () => sendRequest("DELETE", SESSION_PATH),
    onSuccess() {
      localStorage.setItem(SIGNED_OUT_STORAGE_KEY, "yes");
      clearSession();
    },
  });
  useEffect(() => localStorage.removeItem(SIGNED_OUT_STORAGE_KEY), []);
  // A layout effect runs before the effects with which a page restores its own scroll position.
  useLayoutEffect(() => void scrollTo(0, 0), [location]);
  // On a phone, the sections are in a bar that scrolls sideways.
  const navigation = useRef<HTMLElement>(null);
  useEffect(() => {
    const link = navigation.current?.querySelector<HTMLElement>("[aria-current]");
    if (link) navigation.current!.scrollLeft = link.offsetLeft - (innerWidth - link.offsetWidth) / 2;
  }, [path]);
  if (!path) return <Redirect to={`/${accessibleSections[0]?.path}`} replace />;

  return (
    <div className="shell">
      <a className="skip-link" href="#main">
        Skip to the page
      </a>
      <header className="sidebar">
        <Brand />
        <nav ref={navigation} aria-label="Sections">
          {accessibleSections.map(({ path: sectionPath, name, icon: Icon }) => (
            <Link key={sectionPath} href={`/${sectionPath}`} aria-current={sectionPath === path ? "page" : undefined}>
              <Icon size={17} /> {name} {sectionPath === "approvals" && <PendingCount />}
            </Link>
          ))}
        </nav>
        <div className="person">
          <div>
            <p className="person-name">
              <Text>{person.subject}</Text>
            </p>
            <p className="small">{formatCode(person.roles.join(", "))}</p>
            <p className="small time-zone">Times in {TIME_ZONE.replaceAll("_", " ")}</p>
          </div>
          <button type="button" aria-label="Sign out" title="Sign out" onClick={() => signOut.mutate()}>
            <LogOut size={16} />
          </button>
        </div>
      </header>
      <main id="main">
        <AllWritesStopBanner />
        <ObserveBanner />
        <ErrorNotice error={signOut.error} />
        {notice && (
          <Notice tone="warn">
            <Text>{`${notice} You are still signed in as ${person.subject}.`}</Text>
          </Notice>
        )}
        <ErrorBoundary key={path}>
          {section && accessibleSections.includes(section) ? (
            <section.page />
          ) : (
            <UnavailablePage roles={section?.roles} />
          )}
        </ErrorBoundary>
      </main>
    </div>
  );
}

function UnavailablePage({ roles }: { roles?: ConsoleRole[] }): ReactNode {
  return (
    <Page title={roles ? "No access" : "Not found"}>
      <div className="card">
        <EmptyState
          icon={roles ? Lock : SearchX}
          title={roles ? `This page needs the role ${roles.join(" or ")}` : "There is no such page"}
        />
      </div>
    </Page>
  );
}

import type { LucideIcon } from "lucide-react";
import { CircleAlert, CircleCheck, Info, TriangleAlert } from "lucide-react";
import type { ReactNode } from "react";
import { useId } from "react";
import { Link } from "wouter";
import { formatCode } from "../format.ts";

export type Tone = "good" | "bad" | "warn" | "info" | "plain";

export function Page(props: {
  title: string;
  subtitle?: ReactNode;
  actions?: ReactNode;
  className?: string;
  children: ReactNode;
}): ReactNode {
  return (
    <div className={`page ${props.className ?? ""}`}>
      <title>{`${props.title} · Warden`}</title>
      <header className="page-header">
        <div>
          <h1>{props.title}</h1>
          {props.subtitle && <p className="muted">{props.subtitle}</p>}
        </div>
        {props.actions && <div className="row">{props.actions}</div>}
      </header>
      {props.children}
    </div>
  );
}

/** `flush` removes the body padding, for a full-width table or list. */
export function Card(props: {
  title: ReactNode;
  note?: ReactNode;
  actions?: ReactNode;
  flush?: boolean;
  children: ReactNode;
}): ReactNode {
  const id = useId();
  return (
    <section className="card" aria-labelledby={id}>
      <header className="card-header">
        <div>
          <h2 id={id}>{props.title}</h2>
          {props.note && <p className="muted small">{props.note}</p>}
        </div>
        {props.actions}
      </header>
      <div className={props.flush ? "card-flush" : "card-body"}>{props.children}</div>
    </section>
  );
}

export function Badge({ tone = "plain", children }: { tone?: Tone; children: ReactNode }): ReactNode {
  return <span className={`badge ${tone}`}>{children}</span>;
}

const STATUS_BADGES: Record<string, [Tone, string]> = {
  allow: ["good", "Allowed"],
  deny: ["bad", "Denied"],
  review: ["warn", "Review"],
  pending: ["warn", "Waiting"],
  approved: ["good", "Approved"],
  used: ["good", "Released"],
  rejected: ["bad", "Rejected"],
  succeeded: ["good", "Succeeded"],
  failed: ["bad", "Failed"],
  unknown: ["warn", "Unknown"],
  in_flight: ["info", "In flight"],
};

/** A badge for a decision outcome, an approval state or a result status. */
export function Status({ of }: { of: string }): ReactNode {
  const [tone, label] = STATUS_BADGES[of] ?? ["plain", formatCode(of)];
  return <Badge tone={tone}>{label}</Badge>;
}

const ICONS: Record<Tone, LucideIcon> = {
  good: CircleCheck,
  bad: CircleAlert,
  warn: TriangleAlert,
  info: Info,
  plain: Info,
};

export function Notice({ tone, action, children }: { tone: Tone; action?: ReactNode; children: ReactNode }): ReactNode {
  const Icon = ICONS[tone];
  return (
    <div className={`notice ${tone}`} role={tone === "bad" ? "alert" : "status"}>
      <Icon size={16} />
      <div>{children}</div>
      {action}
    </div>
  );
}

/** Renders `items` as a description list, omitting those with a falsy value. */
export function DescriptionList({
  items,
  horizontal,
}: {
  items: [string, ReactNode][];
  horizontal?: boolean;
}): ReactNode {
  return (
    <dl className={horizontal ? "facts horizontal" : "facts"}>
      {items.map(
        ([label, value], index) =>
          value && (
            <div key={index}>
              <dt>{label}</dt>
              <dd>{value}</dd>
            </div>
          ),
      )}
    </dl>
  );
}

export function Metric({ label, note, children }: { label: string; note?: ReactNode; children: ReactNode }): ReactNode {
  return (
    <div className="metric">
      <p className="muted small">{label}</p>
      <p className="metric-value">{children}</p>
      {note && <p className="muted small">{note}</p>}
    </div>
  );
}

/** A decorative bar for `share`, from 0 to 1. The caller must also render the value as text. */
export function UsageBar({ share }: { share: number }): ReactNode {
  return (
    <span className={`usage-bar ${share >= 1 ? "bad" : share >= 0.8 ? "warn" : "info"}`}>
      <span style={{ width: `${Math.min(1, Math.max(0, share)) * 100}%` }} />
    </span>
  );
}

export function Tabs({
  label,
  current,
  tabs,
}: {
  label: string;
  current: string;
  tabs: { href: string; name: string }[];
}): ReactNode {
  return (
    <nav className="tabs" aria-label={label}>
      {tabs.map(({ href, name }) => (
        <Link key={href} href={href} aria-current={href === current ? "page" : undefined}>
          {name}
        </Link>
      ))}
    </nav>
  );
}

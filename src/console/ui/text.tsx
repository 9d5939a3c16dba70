import type { ReactNode } from "react";
import { useState, useSyncExternalStore } from "react";
import type { Precision } from "../format.ts";
import { formatRelativeTime, formatCount, formatTime } from "../format.ts";
import { segmentText } from "../text-segments.ts";

const TRUNCATION_LENGTH = 1200;

/** Renders untrusted text. It highlights invisible characters and homoglyphs, and isolates the text direction. */
export function Text({ children, mono }: { children: string; mono?: boolean }): ReactNode {
  return (
    <bdi dir="ltr" className={mono ? "text mono" : "text"}>
      {segmentText(children).map((segment, index) =>
        segment.kind === "plain" ? (
          segment.text
        ) : (
          <mark
            key={index}
            title={segment.kind === "hidden" ? "Prints nothing, or changes direction" : "From another alphabet"}
          >
            {segment.kind === "lookalike" ? `${segment.text} ${segment.label}` : segment.label}
          </mark>
        ),
      )}
    </bdi>
  );
}

/** Preserves line breaks. Text beyond `TRUNCATION_LENGTH` is replaced by a button that shows the remaining length. */
export function LongText({ children, mono }: { children: string; mono?: boolean }): ReactNode {
  const [isExpanded, setIsExpanded] = useState(false);
  const remainingLength = isExpanded ? 0 : children.length - TRUNCATION_LENGTH;
  return (
    <span className="long-text">
      <Text mono={mono}>
        {remainingLength > 0 ? children.slice(0, TRUNCATION_LENGTH).replace(/\p{Cs}$/u, "") : children}
      </Text>
      {remainingLength > 0 && (
        <button type="button" className="link" onClick={() => setIsExpanded(true)}>
          Show {formatCount(remainingLength, "more character")}
        </button>
      )}
    </span>
  );
}

/** Renders an amount such as "USD 1,250.00", styling the currency code separately from the number. */
export function Money({ children }: { children: string }): ReactNode {
  const [, currency, amount] = /^([A-Z]{3}) (-?[\d,.]+)$/.exec(children) ?? [];
  if (amount === undefined) return <Text>{children}</Text>;
  return (
    <span className="money">
      <span className="currency">{currency}</span> {amount}
    </span>
  );
}

export function Time({ at, precision = "minute" }: { at: string; precision?: Precision }): ReactNode {
  return (
    <time dateTime={at} title={at}>
      {formatTime(at, precision)}
    </time>
  );
}

const CLOCK_INTERVAL_MS = 10_000;

function subscribeToClock(listener: () => void): () => void {
  const timer = setInterval(listener, CLOCK_INTERVAL_MS);
  return () => clearInterval(timer);
}

export function RelativeTime({ at }: { at: string }): ReactNode {
  const text = useSyncExternalStore(subscribeToClock, () => formatRelativeTime(at, Date.now()));
  return (
    <time dateTime={at} title={formatTime(at, "second")}>
      {text}
    </time>
  );
}

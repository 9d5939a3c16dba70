import type { Span } from "./card-numbers.ts";

const WORD_START = "(?<![A-Za-z0-9])";
const SECRET_NAME = String.raw`(?i:(?:secret[_ \-]?(?:access[_ \-]?)?|api[_ \-]?|private[_ \-]?)key|client[_ \-]?secret)`;
const SECRET_VALUE = String.raw`[\w+\/=~.\-]{20,}`;

/** Each format is a prefix, which the first scan looks for, and the rest of the key. */
const KEY_FORMATS: [prefix: string, rest: string][] = [
  // A PEM block that lacks its last line extends to the end of the text.
  ["-----BEGIN ", String.raw`[A-Z\d ]{0,30}PRIVATE KEY(?: BLOCK)?-----[^]*?(?:-----END [A-Z\d ]{1,50}-----|$)`],
  ["[sr]k_(?:live|test|org)_", String.raw`\w{8,}`], // Stripe
  ["whsec_", String.raw`[A-Za-z\d+\/=]{16,}`], // Stripe, Standard Webhooks
  // AWS. The secret access key has no prefix, so it is recognized after its id or its label.
  [String.raw`(?:AKIA|ASIA(?=[A-Z]{0,15}\d))`, String.raw`[A-Z\d]{16}(?![A-Z\d])(?:\W{1,3}[A-Za-z\d+\/]{40}(?!\w))?`],
  ["(?:gh[pousr]|github_pat)_", String.raw`\w{20,}`], // GitHub
  ["glpat-", String.raw`[\w\-]{20,}`], // GitLab
  ["sk-(?:proj|ant|svcacct|admin|live|test|or)[_-]", String.raw`[\w\-]{16,}`], // OpenAI, Anthropic, OpenRouter
  [`${WORD_START}sk-`, String.raw`[A-Za-z\d]{20,}`], // OpenAI's first format
  ["(?:xox[abceprs]|xapp)-", String.raw`[\w\-]{10,}`], // Slack
  [String.raw`hooks\.slack\.com\/`, String.raw`(?:services|workflows|triggers)\/[\w\/]{20,}`],
  [String.raw`(?:AIza|GOCSPX-|ya29\.)`, String.raw`[\w\-]{28,}`], // Google
  ["(?:npm|hf|shpat|shpss)_", String.raw`[A-Za-z\d]{32,}`], // npm, Hugging Face, Shopify
  ["pypi-AgE", String.raw`[\w\-]{40,}`],
  [String.raw`SG\.`, String.raw`[\w\-]{22}\.[\w\-]{43}`], // SendGrid
  ["sq0(?:atp|csp)-", String.raw`[\w\-]{22,}`], // Square
  ["access-(?:production|development|sandbox)-", String.raw`[\da-f\-]{36}`], // Plaid
  [String.raw`access_token\$`, String.raw`(?:production|sandbox)\$\w{16}\$[\da-f]{32}`], // Braintree
];

/** The lookbehind lets a match start only at the start of a word, so each word is scanned once. */
export const JWT = String.raw`(?<![\w\-])[\w\-]+\.eyJ[\w\-]+\.[\w\-]*`;
const LABEL = String.raw`(?<label>${SECRET_NAME}["']?\s{0,3}[:=]\s{0,3}["']?|Bearer )`;

/** Matches every text that can contain a secret key. */
export const SECRET_KEY_HINT = [...KEY_FORMATS.map(([prefix]) => prefix), String.raw`\.eyJ`, LABEL].join("|");

const SECRET_KEY = new RegExp(
  [JWT, ...KEY_FORMATS.map(([prefix, rest]) => prefix + rest), LABEL + SECRET_VALUE].join("|"),
  "gu",
);
const SECRET_PROPERTY_NAME = new RegExp(`${SECRET_NAME}$`);
const SECRET_PROPERTY_VALUE = new RegExp(`^${SECRET_VALUE}$`);

/** Whether a property such as `aws_secret_access_key` has a value that looks like a key. */
export function isSecretProperty(name: string, value: string): boolean {
  return value.length >= 20 && name.length >= 6 && SECRET_PROPERTY_NAME.test(name) && SECRET_PROPERTY_VALUE.test(value);
}

/**
 * Finds the API keys, private keys and JWTs in `text`, in order. Keys that only punctuation divides are one span, so
 * that a list of short ones does not grow when each span is replaced with a hash.
 */
export function* findSecretKeys(text: string): Generator<Span> {
  let span: Span | undefined;
  for (const { 0: match, index, groups } of text.matchAll(SECRET_KEY)) {
    const [start, end] = [index + (groups?.label?.length ?? 0), index + match.length];
    if (span && /^[\s,;|]{0,3}$/.test(text.slice(span.end, start))) span.end = end;
    else {
      if (span) yield span;
      span = { start, end };
    }
  }
  if (span) yield span;
}

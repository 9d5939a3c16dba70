import { unescape as unescapeUrlComponent } from "node:querystring";

const SECRET_NAME = /(?:KEY|TOKEN|CREDENTIALS?|_PASS|_PWD|(?:^|_)PIN)S?(?:_?\d+)?$|SECRET|PASSW|PASSPHRASE|PASSCODE/i;
const SECRET_HEADER = /auth|key|token|secret|cookie|passw/i;
/** A name such as MAX_TOKENS or PASSWORD_MIN_LENGTH, whose short value is a setting and not a secret. */
const SETTING_NAME = /(?:^|_)(?:MAX|MIN|NUM|USE|ENABLED?|DISABLED?|REQUIRED?|LENGTH|TTL|TIMEOUT|TYPE)(?:_|$)/i;
const FLAG_VALUE = /^(?:|true|false|yes|no|on|off|none|null|[01])$/i;
const URL_PASSWORD = /:\/\/[^\s/:@]*:([^\s/]+)@/;
/** A shorter secret is redacted only as a whole word, because it can also be part of an unrelated word or id. */
const MIN_SUBSTRING_LENGTH = 8;
const MAX_SETTING_LENGTH = 11;

export const SECRET_PLACEHOLDER = "[secret]";

export type Redact = (text: string) => string;

function findInSetting([name, value]: [string, string]): string[] {
  const isSecret = SECRET_NAME.test(name) && !(SETTING_NAME.test(name) && value.length <= MAX_SETTING_LENGTH);
  return [...(isSecret ? [value] : []), ...findInUrl(value)];
}

function findInUrl(text: string): string[] {
  if (!text.includes("://")) return [];
  const password = URL_PASSWORD.exec(text)?.[1] ?? "";
  const parameters = [...(URL.parse(text)?.searchParams ?? [])].filter(([name]) => SECRET_NAME.test(name));
  return [password, unescapeUrlComponent(password), ...parameters.map(([, value]) => value)];
}

function findInHeader([name, value]: [string, string]): string[] {
  if (!SECRET_HEADER.test(name)) return [];
  const credential = value.replace(/^\w+ /, "");
  if (!/^Basic /i.test(value)) return [credential];
  const [user = "", ...passwordParts] = Buffer.from(credential, "base64").toString().split(":");
  // Some providers take the API key as the user name, with an empty password.
  return [credential, passwordParts.join(":") || user];
}

/** Lists the secrets among a server's environment variables and its `--name=value` and `--name value` arguments. */
export function listCommandSecrets(args: string[], env: Record<string, string>): string[] {
  const options = args.map((arg, index): [string, string] => {
    const [, name = "", value] = /^--?([\w-]+)(?:=(.*))?$/s.exec(arg) ?? [];
    const nextArg = args[index + 1] ?? "";
    return [name.replaceAll("-", "_"), name ? (value ?? (nextArg.startsWith("-") ? "" : nextArg)) : arg];
  });
  return [...Object.entries(env), ...options].flatMap(findInSetting);
}

export function listHttpSecrets(url: string, headers: [string, string][]): string[] {
  return [...findInUrl(url), ...headers.flatMap(findInHeader)];
}

/** Returns a function that replaces each of `secrets` with `[secret]`, also where it is JSON-escaped or URL-encoded. */
export function createRedactor(secrets: string[]): Redact {
  const spellings = secrets
    .map((secret) => secret.trim().toWellFormed())
    .filter((secret) => !FLAG_VALUE.test(secret))
    .flatMap((secret) => [secret, JSON.stringify(secret).slice(1, -1), encodeURIComponent(secret)]);
  if (spellings.length === 0) return (text) => text;
  const alternatives = [...new Set(spellings)]
    .sort((a, b) => b.length - a.length)
    .map((spelling) =>
      spelling.length >= MIN_SUBSTRING_LENGTH
        ? RegExp.escape(spelling)
        : String.raw`(?<=^|[^A-Za-z\d]|\\[nrt]|%[\dA-F]{2})${RegExp.escape(spelling)}(?![A-Za-z\d])`,
    );
  const pattern = new RegExp(alternatives.join("|"), "g");
  return (text) => text.replace(pattern, SECRET_PLACEHOLDER);
}

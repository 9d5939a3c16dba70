import type { IncomingMessage, ServerResponse } from "node:http";
import { parseCookie, stringifySetCookie } from "cookie";
import { WardenError } from "../../shared/errors.ts";

const LOOPBACK = /^http:\/\/(localhost|127\.0\.0\.1|\[::1\])(:\d+)?$/;

/** An HttpOnly cookie. It is Secure and host-only, except over plain HTTP on loopback, where Safari would discard it. */
export class Cookie {
  readonly #name: string;
  readonly #sameSite: "strict" | "lax";
  readonly #origin: string | undefined;

  /** `origin` is the console's public origin, if configured. */
  constructor(name: string, sameSite: "strict" | "lax", origin: string | undefined) {
    this.#name = name;
    this.#sameSite = sameSite;
    this.#origin = origin;
  }

  read({ headers }: IncomingMessage): string | undefined {
    const cookies = parseCookie(headers.cookie ?? "");
    // Any sibling domain can set a cookie that lacks the `__Host-` prefix.
    return cookies[`__Host-${this.#name}`] ?? (this.#origin?.startsWith("https:") ? undefined : cookies[this.#name]);
  }

  /** Whether the cookie must be Secure. Throws if it would be sent unencrypted to a host other than loopback. */
  isSecureFor({ headers }: IncomingMessage): boolean {
    const origin = this.#origin ?? headers.origin ?? `http://${headers.host}`;
    if (origin.startsWith("https:")) return true;
    if (LOOPBACK.test(origin)) return false;
    throw new WardenError("https_required", "The console needs HTTPS, except on a loopback address.", "forbidden");
  }

  /** `maxAge` is in seconds. Without it, the cookie expires when the browser closes. */
  write(response: ServerResponse, value: string, maxAge?: number): void {
    const secure = this.isSecureFor(response.req);
    const options = { httpOnly: true, path: "/", sameSite: this.#sameSite, secure, maxAge };
    const name = secure ? `__Host-${this.#name}` : this.#name;
    response.appendHeader("Set-Cookie", stringifySetCookie({ name, value, ...options }));
  }

  clear(response: ServerResponse): void {
    this.write(response, "", 0);
  }
}

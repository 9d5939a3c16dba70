import { randomBytes, timingSafeEqual } from "node:crypto";
import type { Request, Response } from "express";
import type pg from "pg";
import { WardenError } from "../../shared/errors.ts";
import type { Caller, Keys } from "../../identity/index.ts";
import { Cookie } from "./cookies.ts";
import type { ConsoleConfig } from "./env.ts";
import type { SignIn } from "./person.ts";
import type { Person, SessionResponse } from "./wire.ts";

type Session = NonNullable<SessionResponse["session"]> & Pick<SignIn, "issuedAtMs">;

/** Stores sessions in the journal's database, so that sign-in and sign-out take effect on every replica. */
export class SessionStore {
  readonly config: ConsoleConfig;
  /** The console's public origin, if WARDEN_CONSOLE_URL is set. */
  readonly origin: string | undefined;
  readonly #pool: pg.Pool;
  readonly #keys: Keys;
  readonly #cookie: Cookie;
  readonly #getNowMs: () => number;

  /** `getNowMs` returns log time, which no step of a clock changes. */
  constructor(pool: pg.Pool, keys: Keys, config: ConsoleConfig, getNowMs: () => number) {
    this.#getNowMs = getNowMs;
    this.config = config;
    this.origin = config.WARDEN_CONSOLE_URL && new URL(config.WARDEN_CONSOLE_URL).origin;
    this.#pool = pool;
    this.#keys = keys;
    this.#cookie = this.createCookie("session", "strict");
  }

  /** Cookies are not scoped by port, so the name has a suffix that distinguishes installations on the same host. */
  createCookie(name: string, sameSite: "strict" | "lax"): Cookie {
    return new Cookie(`warden_${name}_${this.#deriveSecret("name", "").slice(0, 8)}`, sameSite, this.origin);
  }

  /** Starts a session for `person`, and deletes the browser's previous session, if any. */
  async start(response: Response, { person, keyId, issuedAtMs }: SignIn): Promise<Session> {
    const secret = randomBytes(32).toString("base64url");
    await this.#pool.query(
      `WITH deleted AS (DELETE FROM console_sessions WHERE until_ms < $6::bigint OR id = $5)
       INSERT INTO console_sessions (id, caller, key_id, active_ms, until_ms) VALUES ($1, $2, $3, $6, $6 + $4)`,
      [
        this.#deriveSecret("id", secret),
        JSON.stringify({ ...person, issuedAtMs }),
        keyId,
        this.config.WARDEN_SESSION_S * 1000,
        this.#deriveSecret("id", this.#cookie.read(response.req) ?? ""),
        this.#getNowMs(),
      ],
    );
    this.#cookie.write(response, secret);
    return { ...person, issuedAtMs, csrf: this.#deriveSecret("csrf", secret) };
  }

  async find(request: Request): Promise<Session | null> {
    const secret = this.#cookie.read(request);
    if (!secret) return null;
    const idleTimeoutMs = this.config.WARDEN_SESSION_IDLE_S * 1000;
    // A page without user activity keeps polling, and marks those requests with the Warden-Idle header.
    const isUserActive = request.headers["warden-idle"] === undefined;
    const { rows } = await this.#pool.query<{ caller: string; key_id: string }>(
      `WITH valid_session AS (
         SELECT * FROM console_sessions WHERE id = $1 AND least(until_ms, active_ms + $2) > $4::bigint
       ), touched AS (
         UPDATE console_sessions SET active_ms = $4
         WHERE $3 AND id = (SELECT id FROM valid_session) AND active_ms < $4 - $2 / 100
       )
       SELECT caller, key_id FROM valid_session`,
      [this.#deriveSecret("id", secret), idleTimeoutMs, isUserActive, this.#getNowMs()],
    );
    const [row] = rows;
    if (!row || !this.#keys.tokenKeys.has(row.key_id)) return null;
    // A session of an earlier release has no issue time, and predates every revocation.
    return { issuedAtMs: 0, ...(JSON.parse(row.caller) as Person), csrf: this.#deriveSecret("csrf", secret) };
  }

  /** Authenticates an API request that has no bearer token by its session cookie. */
  async authenticateRequest(request: Request): Promise<Caller> {
    if (request.headers.authorization !== undefined || !this.#cookie.read(request)) {
      throw new WardenError(
        "token_missing",
        "Send a caller token as `Authorization: Bearer <token>`.",
        "unauthenticated",
      );
    }
    // Shared caches may store a response to a request with a cookie, unlike one with a bearer token.
    request.res?.set({ "Cache-Control": "no-store", "X-Content-Type-Options": "nosniff" });
    const session = await this.find(request);
    if (!session) throw new WardenError("session_ended", "Your session has ended. Sign in again.", "unauthenticated");
    const { csrf, ...caller } = session;
    if (request.method !== "GET" && request.method !== "HEAD") checkCsrf(request, csrf);
    return caller;
  }

  async end(request: Request, response: Response): Promise<void> {
    const secret = this.#cookie.read(request);
    if (!secret) return;
    checkCsrf(request, this.#deriveSecret("csrf", secret));
    await this.#pool.query("DELETE FROM console_sessions WHERE id = $1", [this.#deriveSecret("id", secret)]);
    this.#cookie.clear(response);
  }

  #deriveSecret(purpose: string, secret: string): string {
    return deriveSecret(this.#keys, purpose, secret);
  }
}

/** Derives a value for `purpose` from a cookie's `secret`, so that the value need not be stored. */
export function deriveSecret(keys: Keys, purpose: string, secret: string): string {
  return keys.computeKeyedHash(`console ${purpose}\n${secret}`);
}

/** Browsers set Sec-Fetch-Site, and a page's script cannot override it. */
export function checkSameOrigin(request: Request): void {
  if ((request.headers["sec-fetch-site"] ?? "same-origin") === "same-origin") return;
  throw new WardenError("csrf", "The request came from another site's page.", "forbidden");
}

function checkCsrf(request: Request, expected: string): void {
  checkSameOrigin(request);
  const actual = Buffer.from(String(request.headers["warden-csrf"]));
  if (actual.length === expected.length && timingSafeEqual(actual, Buffer.from(expected))) return;
  throw new WardenError("csrf", "The request lacks this session's Warden-CSRF header. Reload the page.", "forbidden");
}

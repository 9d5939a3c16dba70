import { SimulatedProcess, type Scheduler, type Timer } from "../environment/scheduler.ts";
import { findStatement } from "./statements.ts";

export type Row = Record<string, any>;
type Key = string | number;
/** Rows are immutable, so a copy of the maps is a snapshot. */
export type Tables = Map<string, Map<Key, Row>>;

export interface QueryResult {
  command?: string;
  rows: Row[];
}

/** A query in the order of completion or, with no `text`, the end of a session. */
export interface TraceEntry {
  sessionId: number;
  text?: string;
  values?: unknown[];
  clockMs?: number;
  rows?: Row[];
  errorCode?: string;
}

interface Transaction {
  /** An undefined row is a deletion. */
  writes: Map<string, Map<Key, Row | undefined>>;
  isExplicit: boolean;
  isAborted?: boolean;
  isRepeatableRead?: boolean;
  snapshot?: Tables;
  cursorRows?: Row[];
  settings: Record<string, number>;
}

/** Thrown by a statement that must wait. The statement runs again when a lock is released. */
const LOCK_BUSY = Symbol("LOCK_BUSY");

class SqlError extends Error {
  readonly code: string;

  constructor(code: string, message: string) {
    super(message);
    this.code = code;
  }
}

/** A Postgres server with Warden's tables, READ COMMITTED and REPEATABLE READ transactions, locks and timeouts. */
export class Database {
  process: SimulatedProcess;
  tables: Tables = new Map();
  readonly scheduler: Scheduler;
  readonly lockHolders = new Map<string, Session>();
  /** Each resumes a statement that waits for a lock. */
  readonly lockWaiters = new Map<Session, () => void>();
  readonly sessions = new Set<Session>();
  sessionCount = 0;
  trace: TraceEntry[] | undefined;
  /** Called with each row that is inserted or updated, when its transaction commits. */
  onCommitRow: ((table: string, row: Row) => void) | undefined;

  constructor(scheduler: Scheduler, name: string) {
    this.scheduler = scheduler;
    this.process = new SimulatedProcess(name);
    const head = { size: 0, at_ms: 0, frontier: Buffer.alloc(0), checkpoint: "", status: "{}" };
    this.getTable("head").set(0, head);
    for (const cursor of ["folded", "relayed", "archived"]) this.getTable("cursors").set(cursor, { seq: 0 });
  }

  get clockMs(): number {
    return this.scheduler.readWallMs(this.process);
  }

  getTable(name: string): Map<Key, Row> {
    return this.tables.getOrInsertComputed(name, () => new Map());
  }

  copyTables(): Tables {
    return new Map(this.tables.entries().map(([name, rows]) => [name, new Map(rows)]));
  }

  /** Ends every session. Committed rows remain. */
  crash(): void {
    this.process.crash();
    for (const session of this.sessions) session.close();
  }

  restart(): void {
    this.process = new SimulatedProcess(this.process.name, this.process.host);
  }
}

export class Session {
  readonly database: Database;
  readonly settings: Record<string, number> = {};
  readonly id: number;
  applicationName = "warden";
  readonly #onTerminate: () => void;
  #transaction: Transaction | undefined;
  #timer: Timer | undefined;
  /** What the client has sent and the server has not finished, in order. The first is running. */
  readonly #requests: (() => void)[] = [];

  /** `onTerminate` is called if the server ends the session after an idle timeout. */
  constructor(database: Database, onTerminate: () => void) {
    this.database = database;
    this.id = database.sessionCount++;
    this.#onTerminate = onTerminate;
    database.sessions.add(this);
  }

  get transaction(): Transaction {
    return (this.#transaction ??= { writes: new Map(), isExplicit: false, settings: {} });
  }

  /** Runs the query after the earlier ones of this session. */
  runQuery(text: string, values: unknown[], respond: (result: QueryResult | Error) => void): void {
    this.#queueRequest(() => this.#startQuery(text, values, respond));
  }

  /** Postgres notices a disconnect only when it reads again, so the queries that it has received still run. */
  closeWhenIdle(): void {
    this.#queueRequest(() => this.close());
  }

  #queueRequest(request: () => void): void {
    if (this.#requests.push(request) === 1) request();
  }

  #finishRequest(): void {
    this.#requests.shift();
    const [next] = this.#requests;
    // In a task of its own, so that other sessions can run between two pipelined queries.
    if (next) this.database.scheduler.scheduleTask(this.database.process, 0, next);
  }

  #startQuery(text: string, values: unknown[], respond: (result: QueryResult | Error) => void): void {
    const { database } = this;
    if (!database.sessions.has(this)) return;
    const statements = text.split(";");
    let result: QueryResult = { rows: [] };
    const finishQuery = (error?: SqlError) => {
      if (error) this.#abortTransaction();
      else if (this.#transaction?.isExplicit === false) this.endTransaction(true);
      if (error?.code !== "57014") {
        const { clockMs } = database;
        database.trace?.push({ sessionId: this.id, text, values, clockMs, rows: result.rows, errorCode: error?.code });
      }
      database.lockWaiters.delete(this);
      const idleTimeout = this.#transaction ? "idle_in_transaction_session_timeout" : "idle_session_timeout";
      this.#startTimeout(idleTimeout, () => {
        this.close();
        this.#onTerminate();
      });
      respond(error ?? result);
      this.#finishRequest();
    };
    const runStatements = () => {
      try {
        for (; statements.length > 0; statements.shift()) result = this.#runStatement(statements[0]!, values);
      } catch (error) {
        if (error instanceof SqlError) return finishQuery(error);
        if (error !== LOCK_BUSY) throw error;
        if (database.lockWaiters.has(this)) return;
        database.lockWaiters.set(this, runStatements);
        return this.#startTimeout("statement_timeout", () =>
          finishQuery(new SqlError("57014", "canceling statement due to statement timeout")),
        );
      }
      finishQuery();
    };
    runStatements();
  }

  close(): void {
    if (!this.database.sessions.delete(this)) return;
    this.database.lockWaiters.delete(this);
    this.database.trace?.push({ sessionId: this.id });
    this.#timer?.cancel();
    this.#releaseLocks(true);
  }

  /** Returns the command tag. */
  endTransaction(shouldCommit: boolean): string {
    const { writes, isAborted } = this.transaction;
    this.#transaction = undefined;
    this.#releaseLocks(false);
    if (!shouldCommit || isAborted) return "ROLLBACK";
    for (const [table, rows] of writes) {
      for (const [key, row] of rows) {
        if (!row) this.database.getTable(table).delete(key);
        else {
          this.database.getTable(table).set(key, row);
          this.database.onCommitRow?.(table, row);
        }
      }
    }
    return "COMMIT";
  }

  /** A lock whose name starts with "advisory" lasts until the session ends. Any other ends with the transaction. */
  tryLock(name: string): boolean {
    return this.database.lockHolders.getOrInsert(name, this) === this;
  }

  /** Call before the statement's first write, because a statement that waits runs again from its start. */
  acquireLock(name: string): void {
    if (!this.tryLock(name)) throw LOCK_BUSY;
  }

  getRow(table: string, key: Key): Row | undefined {
    const writes = this.transaction.writes.get(table);
    return writes?.has(key) ? writes.get(key) : this.#getVisibleTable(table).get(key);
  }

  listRows(table: string): Row[] {
    const [committed, writes] = [this.#getVisibleTable(table), this.transaction.writes.get(table)];
    if (!writes) return [...committed.values()];
    const rows: Row[] = [];
    for (const [key, row] of committed) if (!writes.has(key)) rows.push(row);
    for (const row of writes.values()) if (row) rows.push(row);
    return rows;
  }

  /** Deletes the row if `row` is undefined. */
  writeRow(table: string, key: Key, row: Row | undefined): void {
    this.transaction.writes.getOrInsertComputed(table, () => new Map()).set(key, row);
  }

  insertRow(table: string, key: Key, row: Row): void {
    if (this.getRow(table, key)) throw new SqlError("23505", `duplicate key value ${key} in ${table}`);
    this.writeRow(table, key, row);
  }

  #getVisibleTable(table: string): Map<Key, Row> {
    const { transaction, database } = this;
    if (!transaction.isRepeatableRead) return database.getTable(table);
    return (transaction.snapshot ??= database.copyTables()).get(table) ?? new Map();
  }

  #runStatement(text: string, values: unknown[]): QueryResult {
    if (this.transaction.isAborted && !/^\s*(COMMIT|ROLLBACK)/.test(text))
      throw new SqlError("25P02", "current transaction is aborted");
    const { run, captures } = findStatement(text);
    const result = run(this, values, captures) ?? [];
    return typeof result === "string" ? { command: result, rows: [] } : { rows: result };
  }

  #abortTransaction(): void {
    if (this.transaction.isExplicit) this.transaction.isAborted = true;
    else this.#transaction = undefined;
    this.#releaseLocks(false);
  }

  #startTimeout(setting: string, onTimeout: () => void): void {
    const { scheduler, process } = this.database;
    const timeoutMs = this.#transaction?.settings[setting] ?? this.settings[setting];
    this.#timer?.cancel();
    this.#timer = timeoutMs ? scheduler.scheduleTask(process, timeoutMs, onTimeout) : undefined;
  }

  #releaseLocks(includeAdvisory: boolean): void {
    const { lockHolders, lockWaiters, scheduler, process } = this.database;
    const lockCount = lockHolders.size;
    for (const [name, holder] of lockHolders) {
      if (holder === this && (includeAdvisory || !name.startsWith("advisory"))) lockHolders.delete(name);
    }
    if (lockHolders.size === lockCount || lockWaiters.size === 0) return;
    scheduler.scheduleTask(process, 0, () => {
      for (const resumeStatement of [...lockWaiters.values()]) resumeStatement();
    });
  }
}

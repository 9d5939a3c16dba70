import { EventEmitter } from "node:events";
import { Connection, type Network } from "../environment/network.ts";
import type { Timer } from "../environment/scheduler.ts";
import { Session, type Database, type QueryResult } from "./database.ts";

interface ClientOptions {
  connectionString?: string;
  query_timeout?: number;
  connectionTimeoutMillis?: number;
  pipeline?: boolean;
}

interface Query {
  text: string;
  values?: unknown[];
  query_timeout?: number;
}

const QUERY_TIMEOUT_MESSAGE = "Query read timeout";

type Callback = (error: Error | undefined, result?: any) => void;

/** Returns a promise if `callback` is undefined, as the methods of `pg.Client` do. */
function runWithCallback(callback: Callback | undefined, start: (callback: Callback) => void) {
  if (callback) return start(callback);
  return new Promise((resolve, reject) => start((error, result) => (error ? reject(error) : resolve(result))));
}

/** Creates a replacement for `pg.Client`, which the real `pg.Pool` can use. `databases` is keyed by database name. */
export function createClientClass(network: Network, databases: Record<string, Database>) {
  const { scheduler } = network;
  return class SimulatedClient extends EventEmitter {
    /** pg-pool reads these two. */
    _queryable = true;
    _ending = false;
    readonly #options: ClientOptions;
    readonly #owner = scheduler.currentProcess;
    readonly #callbacks = new Set<Callback>();
    /** The queries that have no reply yet. Only the first has been sent, unless in pipeline mode. */
    readonly #senders: (() => void)[] = [];
    #connection: Connection | undefined;
    #session: Session | undefined;
    #isConnected = false;
    /** The callback of `end`. */
    #onEnd: Callback | undefined;

    constructor(options: ClientOptions) {
      super();
      this.#options = options;
    }

    isConnected(): boolean {
      return this.#isConnected;
    }

    connect(callback?: Callback) {
      return runWithCallback(callback, (onConnect) => {
        const database = databases[new URL(this.#options.connectionString!).pathname.slice(1)]!;
        const settle = this.#trackCallback(onConnect, this.#options.connectionTimeoutMillis, "timeout expired");
        const connection = (this.#connection = new Connection(
          network,
          "database",
          { process: this.#owner, onClose: () => this.#handleDisconnect() },
          { process: database.process, onClose: () => this.#session?.closeWhenIdle() },
        ));
        connection.send("request", () => {
          this.#session = new Session(database, () => connection.close("reply"));
          connection.send("reply", () => {
            this.#isConnected = true;
            settle(undefined);
          });
        });
      });
    }

    query(config: string | Query, values?: unknown[], callback?: Callback) {
      const query = typeof config === "string" ? { text: config, values } : { values, ...config };
      const { query_timeout, pipeline } = this.#options;
      return runWithCallback(callback, (onResult) => {
        if (!this._queryable) return process.nextTick(onResult, new Error("Client is not queryable"));
        const onSettled: Callback = (error, result) => {
          onResult(error, result);
          if (pipeline && error?.message === QUERY_TIMEOUT_MESSAGE) this.#destroyConnection();
        };
        const settle = this.#trackCallback(onSettled, query.query_timeout ?? query_timeout, QUERY_TIMEOUT_MESSAGE);
        const connection = this.#connection!;
        // The caller may change an array after the query was sent.
        const sentValues = query.values?.map((value) => (Array.isArray(value) ? [...value] : value)) ?? [];
        const handleReply = (result: QueryResult | Error) => {
          this.#senders.shift();
          if (!pipeline) this.#senders[0]?.();
          if (result instanceof Error) settle(result);
          else settle(undefined, result);
          if (this.#onEnd && this.#senders.length === 0) this.#destroyConnection();
        };
        const sendReply = (result: QueryResult | Error) => connection.send("reply", () => handleReply(result));
        const sendQuery = () =>
          connection.send("request", () => this.#session!.runQuery(query.text, sentValues, sendReply));
        if (this.#senders.push(sendQuery) === 1 || pipeline) sendQuery();
      });
    }

    end(callback?: Callback) {
      return runWithCallback(callback, (onEnd) => {
        this._ending = true;
        this.#onEnd = onEnd;
        // In pipeline mode, pg waits for the replies to the queries that it has sent.
        if (!this._queryable || !this.#options.pipeline || this.#senders.length === 0) this.#destroyConnection();
      });
    }

    #destroyConnection(): void {
      this._queryable = false;
      this.#connection?.close("request");
      process.nextTick(() => this.#handleDisconnect());
    }

    /** Returns a function that calls `callback` at most once. A timeout or a disconnect calls it with an error. */
    #trackCallback(callback: Callback, timeoutMs: number | undefined, timeoutMessage: string): Callback {
      let timer: Timer | undefined;
      const settle: Callback = (error, result) => {
        timer?.cancel();
        if (this.#callbacks.delete(settle)) callback(error, result);
      };
      if (timeoutMs) timer = scheduler.scheduleTask(this.#owner, timeoutMs, () => settle(new Error(timeoutMessage)));
      this.#callbacks.add(settle);
      return settle;
    }

    #handleDisconnect(): void {
      this._queryable = false;
      const isUnexpected = this.#isConnected && !this._ending;
      this.#isConnected = false;
      if (this.#onEnd) process.nextTick(this.#onEnd, undefined);
      this.#onEnd = undefined;
      if (!isUnexpected && this.#callbacks.size === 0) return;
      const error = new Error("Connection terminated unexpectedly");
      // pg also emits the event first, and fails the pending queries on the next tick.
      if (isUnexpected) this.emit("error", error);
      for (const settle of this.#callbacks) process.nextTick(settle, error);
    }
  };
}

import { AUDIT_STATEMENTS } from "./audit-statements.ts";
import type { Row, Session } from "./database.ts";
import { JOURNAL_STATEMENTS } from "./journal-statements.ts";

/** Returns the rows, or a command tag. `captures` are the groups of the statement's pattern. */
type Implementation = (session: Session, values: any[], captures: string[]) => Row[] | string | void;

/** The pattern only identifies the SQL. contract.test.ts checks that the implementation has the same effect. */
export type Statement = [pattern: RegExp, run: Implementation];

const SESSION_STATEMENTS: Statement[] = [
  [
    /^BEGIN( ISOLATION LEVEL REPEATABLE READ)?$/,
    ({ transaction }, _, [isolation]) =>
      void Object.assign(transaction, { isExplicit: true, isRepeatableRead: isolation !== undefined }),
  ],
  [/^(COMMIT|ROLLBACK)$/, (session, _, [command]) => session.endTransaction(command === "COMMIT")],
  [
    /^SET (LOCAL )?(\w+) = (\w+)$/,
    (session, _, [local, name, value]) =>
      void ((local ? session.transaction : session).settings[name!] = Number(value)),
  ],
  [
    /^SELECT set_config\('statement_timeout'/,
    ({ settings }, [statement_timeout, idle_in_transaction_session_timeout]) =>
      void Object.assign(settings, { statement_timeout, idle_in_transaction_session_timeout }),
  ],
  [/^LISTEN \w+$/, () => []],
  [/^SELECT$/, () => [{}]],
  [/^SELECT pg_backend_pid\(\) AS pid$/, (session) => [{ pid: session.id }]],
  [/^SELECT set_config\('application_name'/, (session, [name]) => void (session.applicationName = name)],
  [
    /^SELECT pid, application_name AS name FROM pg_locks /,
    ({ database }, [name]) => {
      const holder = database.lockHolders.get(`advisory ${name}`);
      return holder ? [{ pid: holder.id, name: holder.applicationName }] : [];
    },
  ],
  [/^SELECT pg_try_advisory_lock/, (session, [name]) => [{ held: session.tryLock(`advisory ${name}`) }]],
];

export const STATEMENTS = [...SESSION_STATEMENTS, ...JOURNAL_STATEMENTS, ...AUDIT_STATEMENTS];
const matchesByText = new Map<string, { pattern: RegExp; run: Implementation; captures: string[] }>();

export function findStatement(text: string) {
  return matchesByText.getOrInsertComputed(text, () => {
    const normalized = text.trim().replaceAll(/\s+/g, " ");
    const [pattern, run] = STATEMENTS.find(([candidate]) => candidate.test(normalized)) ?? [];
    if (!pattern || !run) throw new Error(`test/simulation/postgres does not implement the statement: ${normalized}`);
    return { pattern, run, captures: pattern.exec(normalized)!.slice(1) };
  });
}

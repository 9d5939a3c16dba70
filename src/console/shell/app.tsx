import { useQuery } from "@tanstack/react-query";
import { KeyRound } from "lucide-react";
import type { ReactNode } from "react";
import { useEffect } from "react";
import type { SessionResponse } from "../../http/console/wire.ts";
import { SESSION_QUERY_KEY } from "../api.ts";
import { Notice } from "../ui/layout.tsx";
import { ErrorState, Loading } from "../ui/states.tsx";
import { Text } from "../ui/text.tsx";
import { Brand, Shell, SIGNED_OUT_STORAGE_KEY } from "./shell.tsx";
import { getSignInCode, loadSession, PersonContext } from "./session.ts";

export function App(): ReactNode {
  // The session is refetched when the tab regains focus, because another tab may have signed in as a different user.
  const { data, error, refetch } = useQuery({ queryKey: SESSION_QUERY_KEY, queryFn: loadSession });
  useEffect(() => {
    // Pasting a sign-in link into an open tab changes only the URL fragment, which does not reload the page.
    const handleHashChange = (): void => void (getSignInCode() !== null && location.reload());
    addEventListener("hashchange", handleHashChange);
    return () => removeEventListener("hashchange", handleHashChange);
  }, []);

  if (data?.session) {
    return (
      <PersonContext value={data.session}>
        <Shell key={data.session.csrf} notice={data.refused} />
      </PersonContext>
    );
  }
  if (!data && !error) return <Loading />;
  return (
    <main className="sign-in">
      <title>Sign in · Warden</title>
      <div className="sign-in-card stack">
        <Brand />
        {data ? <SignInForm {...data} /> : error && <ErrorState error={error} retry={refetch} />}
      </div>
    </main>
  );
}

function SignInForm({ sso, refused }: SessionResponse): ReactNode {
  const query = new URLSearchParams({ next: location.pathname + location.search });
  // Force reauthentication. Otherwise the provider would reuse the previous user's session after a sign-out,
  // and a rejected user could not switch accounts.
  if (localStorage.getItem(SIGNED_OUT_STORAGE_KEY) ?? refused) query.set("afresh", "1");
  return (
    <>
      <div>
        <h1>Sign in</h1>
        <p className="muted">Approve, stop and audit what agents do with money.</p>
      </div>
      {refused && (
        <Notice tone="bad">
          <Text>{refused}</Text>
        </Notice>
      )}
      {sso ? (
        <a className="button primary large" href={`/console/auth/start?${query}`}>
          <KeyRound size={16} /> Continue with single sign-on
        </a>
      ) : (
        <div className="stack compact">
          <p>Run this where Warden runs, and open the link that it prints.</p>
          <pre className="code">warden console</pre>
          <p className="muted small">A link works once, within five minutes.</p>
        </div>
      )}
    </>
  );
}

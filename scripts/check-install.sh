#!/usr/bin/env bash
# Installs the last commit outside the checkout, from `npm pack`, from a git URL and as a wheel, and guards a call with each.
set -euo pipefail
root=$(cd "$(dirname "$0")/.." && pwd)
scratch=$(mktemp -d)
server=
trap '[ -z "$server" ] || { kill "$server"; wait "$server"; }; rm -rf "$scratch"' EXIT

git clone --quiet "$root" "$scratch/clone"
(cd "$scratch/clone" && npm ci --silent --ignore-scripts && npm pack --silent --pack-destination "$scratch" >/dev/null)
"python$(cat "$root/sdk/python/.python-version")" -m venv "$scratch/python"
"$scratch/python/bin/pip" wheel --quiet --no-deps --wheel-dir "$scratch" "$scratch/clone/sdk/python"
"$scratch/python/bin/pip" install --quiet "$scratch"/warden_client-*.whl
ls "$scratch"/python/lib/*/site-packages/warden_client/py.typed >/dev/null

cat >"$scratch/guard.js" <<'SCRIPT'
import { explain, Warden } from "warden/client";

const identity = { agent: "node", agent_class: "payables", principal: "alice", surface: "payments", run: "node" };
const credential = new Warden({ token: process.env.WARDEN_ORCHESTRATOR_TOKEN }).createCredentialProvider(identity);
const args = { from: "ops", to: "ACCT-2", amount: "20.00", currency: "USD", invoice: "INV-20" };
const facts = () => ({ account: { currency: "USD", cleared: "25000.00" }, payee: { exists: true, name: "Kestrel AB" } });
console.log(explain(await new Warden().run({ tool: "transfers.create", args, credential, key: "k", facts }, () => {})));
for (const name of ["ai-sdk", "openai-agents", "langchain"]) process.getBuiltinModule("fs").statSync(new URL(import.meta.resolve(`warden/${name}`)));
SCRIPT

for source in "$scratch"/warden-*.tgz "git+file://$scratch/clone"; do
  cd "$(mktemp -d "$scratch/app-XXXX")"
  echo '{"type":"module"}' >package.json
  npm install --silent "$source"
  npx warden init policy >/dev/null
  npx warden policy test policy >/dev/null
  WARDEN_PORT=0 node_modules/.bin/warden serve --policy policy >out 2>log &
  server=$!
  for _ in $(seq 120); do grep -q '^curl' out && break || sleep 0.5; done
  grep '^curl' out | sh | grep '"outcome":"allow"'
  curl -sfL "$(grep -om1 'http://[0-9.:]*' out | head -1)/console/" | grep -q '<script'
  echo 'import { Warden } from "warden/client"; export const warden: Warden = new Warden({ token: "t" });' >use.ts
  "$scratch/clone/node_modules/.bin/tsc" --strict --module nodenext use.ts
  node use.js
  (
    WARDEN_URL=$(grep -om1 'http://[0-9.:]*' out | head -1)
    WARDEN_TOKEN=$(npx warden token --role tool-server --subject tools --surface payments)
    WARDEN_ORCHESTRATOR_TOKEN=$(npx warden token --role orchestrator --subject orchestrator)
    export WARDEN_URL WARDEN_TOKEN WARDEN_ORCHESTRATOR_TOKEN
    cp "$scratch/guard.js" "$scratch/clone/examples/python/pay_invoice.py" .
    node guard.js | grep '^Done'
    "$scratch/python/bin/python" pay_invoice.py | grep '^Already done'
  )
  kill "$server"
  wait "$server"
  server=
  echo "Installed from $source, and guarded a call with each client."
done

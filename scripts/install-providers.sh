#!/bin/sh
# Installs the providers' MCP servers and the MCP conformance suite for test/providers, if they are out of date.
set -eu
root="$(cd "$(dirname "$0")/.." && pwd)"
cd "$root/test/providers"

if ! cmp -s package-lock.json node_modules/.installed-lock.json; then
  npm ci --loglevel=error --ignore-scripts --no-audit --no-fund >&2
  cp package-lock.json node_modules/.installed-lock.json
fi

venv="$root/.cache/providers-venv"
if ! cmp -s requirements.txt "$venv/requirements.txt"; then
  "$root/scripts/install-python.sh"
  python3 -m venv --clear --without-pip "$venv"
  "$root/.cache/python/bin/uv" pip install --quiet --python "$venv" --requirements requirements.txt >&2
  cp requirements.txt "$venv/requirements.txt"
fi

#!/bin/sh
# Creates .cache/python, a virtual environment with the Python client's dependencies and development tools.
set -eu
root=$(cd "$(dirname "$0")/.." && pwd)
environment="$root/.cache/python"
cd "$root/sdk/python"
checksum=$(cat pyproject.toml .python-version | cksum)
[ "$(cat "$environment/checksum" 2>/dev/null)" = "$checksum" ] && exit

python="python$(cat .python-version)"
if ! command -v "$python" >/dev/null; then
  echo "$python is needed on PATH to test the Python client." >&2
  exit 1
fi
"$python" -m venv --clear "$environment"
"$environment/bin/pip" install --quiet uv
"$environment/bin/uv" pip install --quiet --python "$environment" --requirements pyproject.toml --all-extras --group dev
echo "$checksum" >"$environment/checksum"

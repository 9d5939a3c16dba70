#!/bin/sh
# Puts the pinned opa, regal and helm in .cache/bin: from PATH when they are there, otherwise from conda-forge.
set -eu
cache="$(cd "$(dirname "$0")/.." && pwd)/.cache"
mkdir -p "$cache/bin"

has_version() {
  "$1" version 2>/dev/null | grep -Eq "Version:[ \"]+v?$2(\$|[+\"])"
}

install_tool() {
  name=$1 version=$2 package=${3:-$1}
  has_version "$cache/bin/$name" "$version" && return
  binary_path=$(command -v "$name" || true)
  if ! has_version "$binary_path" "$version"; then
    installer=$(command -v micromamba || command -v mamba || command -v conda || true)
    if [ -z "$installer" ]; then
      echo "$name $version is needed. Put it on PATH, or install micromamba so that it can come from conda-forge." >&2
      exit 1
    fi
    rm -rf "$cache/tools/$name"
    "$installer" create --yes --quiet --prefix "$cache/tools/$name" --override-channels --channel conda-forge \
      "$package=$version" >&2
    binary_path="$cache/tools/$name/bin/$name"
  fi
  ln -sf "$binary_path" "$cache/bin/$name"
}

install_tool opa 1.17.0
install_tool regal 0.39.0
install_tool helm 4.2.0 kubernetes-helm

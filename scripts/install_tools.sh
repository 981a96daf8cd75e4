#!/bin/sh
# Install the programs that test the Action into .tools/bin, from conda-forge.
# Without them those tests are skipped, which CI=true does not allow.
set -eu
cd "$(dirname "$0")/.."
pins="act=0.2.87 actionlint=1.7.12 shellcheck=0.11.0"
if [ "$(cat .tools/installed-pins 2>/dev/null)" = "$pins" ]; then exit 0; fi

if command -v micromamba >/dev/null; then
    echo "Installing $pins into .tools" >&2
    rm -rf .tools
    # shellcheck disable=SC2086 # one argument for each pin
    if micromamba create --yes --quiet --prefix "$PWD/.tools" \
        --override-channels --channel conda-forge $pins; then
        echo "$pins" >.tools/installed-pins
        exit 0
    fi
fi

missing=
for pin in $pins; do
    command -v "${pin%=*}" >/dev/null || missing="$missing ${pin%=*}"
done
if [ -z "$missing" ]; then exit 0; fi
echo "Not found:$missing. Put them on PATH, or install micromamba to have them installed." >&2
if [ "${CI:-}" = true ]; then exit 1; fi
echo "The tests that need them will be skipped." >&2

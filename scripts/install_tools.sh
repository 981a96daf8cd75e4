#!/bin/sh
# Install the programs that some tests need: into .tools/bin from conda-forge and, in CI, with apt.
# Without them those tests are skipped, which CI=true does not allow.
set -eu
cd "$(dirname "$0")/.."

if [ "${CI:-}" = true ] && command -v apt-get >/dev/null; then
    packages=
    for need in chromium:chromium ip:iproute2 g++:g++ unshare:util-linux; do
        command -v "${need%:*}" >/dev/null || packages="$packages ${need#*:}"
    done
    [ -e /usr/include/benchmark/benchmark.h ] || packages="$packages libbenchmark-dev"
    if [ -n "$packages" ]; then
        if [ "$(id -u)" = 0 ]; then as_root="env"; else as_root="sudo"; fi
        $as_root apt-get update -qq
        # shellcheck disable=SC2086 # one argument for each package
        $as_root DEBIAN_FRONTEND=noninteractive apt-get install -y -qq $packages >/dev/null
    fi
fi

# Triton stays off the import path, where torch's compiler would load it in every test.
if [ "$(uname)" = Linux ] && ! cmp -s requirements/triton.txt .venv/triton/installed-pins; then
    echo "Installing requirements/triton.txt into .venv/triton" >&2
    rm -rf .venv/triton
    .venv/bin/python -m pip install --quiet --no-deps --target .venv/triton \
        --requirement requirements/triton.txt &&
        cp requirements/triton.txt .venv/triton/installed-pins
fi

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

#!/usr/bin/env bash
# Installs this copy of ci-bench in a virtual environment of its own, or finds the one that an
# earlier job left, and names its interpreter in the step's output `python`.
# Must run in bash 3.2, which is what macOS has.
set -euo pipefail

source_folder=$(cd "$(dirname "$0")/.." && pwd -P)
unused_days=30

fail() {
  echo "::error title=ci-bench::$1"
  exit 3
}

# The tool cache outlives a job. A self-hosted Mac often has none that it can write.
choose_cache() {
  local parent
  for parent in "${RUNNER_TOOL_CACHE:-}" "${HOME:+$HOME/.cache}" "$RUNNER_TEMP"; do
    if [ -n "$parent" ] && mkdir -p "$parent/ci-bench/action" 2>/dev/null &&
      [ -w "$parent/ci-bench/action" ]; then
      echo "$parent/ci-bench/action"
      return
    fi
  done
  return 1
}

# By content: the folder has no .git, and a tag can move.
source_digest() (
  cd "$source_folder"
  find action pyproject.toml src templates -type f ! -name '*.pyc' -exec cksum {} + |
    LC_ALL=C sort | cksum | cut -d ' ' -f 1
)

# An install is whole once it has its mark. An upgrade of Python can still break it.
find_install() {
  local mark
  for mark in "$cache/$digest".*/installed; do
    if [ -e "$mark" ] && "${mark%/*}/bin/python" -I -c 'import ci_bench' 2>/dev/null; then
      echo "${mark%/*}"
      return
    fi
  done
}

create_venv() {
  local python
  for python in python3 python python3.14 python3.13 python3.12 python3.11 python3.10; do
    if "$python" -I -c 'import sys; sys.exit(sys.version_info < (3, 10))' 2>/dev/null &&
      "$python" -I -m venv --clear "$venv"; then
      return 0
    fi
  done
  return 1
}

as_url() {
  "$venv/bin/python" -I -c 'import pathlib, sys; print(pathlib.Path(sys.argv[1]).as_uri())' "$1"
}

install_into_venv() (
  # The pins have no wheels for a Python that is newer than they are.
  if "$venv/bin/python" -I -c 'import sys; sys.exit(sys.version_info >= (3, 15))'; then
    # A URL, since pip splits these at spaces. Old versions apply the first to builds too.
    PIP_CONSTRAINT=$(as_url "$source_folder/action/build_constraints.txt")
    export PIP_CONSTRAINT PIP_BUILD_CONSTRAINT="$PIP_CONSTRAINT"
    set -- --constraint "$source_folder/action/constraints.txt"
  fi
  PIP_USER=0 "$venv/bin/python" -I -m pip install \
    --quiet --disable-pip-version-check --no-input --no-compile ${1:+"$@"} "$source_folder"
)

cache=$(choose_cache) || fail "there is no folder that ci-bench can be installed in"
digest=$(source_digest)
venv=$(find_install)
if [ -z "$venv" ]; then
  find "$cache" -mindepth 1 -maxdepth 1 -mtime "+$unused_days" -exec rm -rf {} + || true
  # A folder of its own, so that two jobs can install at once.
  venv=$(mktemp -d "$cache/$digest.XXXXXX")
  trap '[ -e "$venv/installed" ] || rm -rf "$venv"' EXIT
  # The job's index and proxy settings apply here too. These would divert or break the install.
  unset PYTHONHOME PYTHONPATH PIP_BUILD_CONSTRAINT PIP_CONSTRAINT PIP_NO_DEPS PIP_PREFIX \
    PIP_PYTHON PIP_REQUIRE_HASHES PIP_ROOT PIP_TARGET
  create_venv ||
    fail "ci-bench needs Python 3.10 or later on PATH, with its venv module (python3-venv on Debian)"
  install_into_venv || fail "pip could not install ci-bench; its output above says why"
  : >"$venv/installed"
  echo "Installed ci-bench in $venv"
fi
touch "$venv"
echo "python=$venv/bin/python" >>"$GITHUB_OUTPUT"

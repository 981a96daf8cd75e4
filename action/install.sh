#!/usr/bin/env bash
# Installs this copy of ci-bench in a virtual environment of its own, and names its interpreter
# in the step's output `python`. Must run in bash 3.2, which is what macOS has.
set -euo pipefail

source_folder=$(cd "$(dirname "$0")/.." && pwd -P)
# The runner empties RUNNER_TEMP for each job. Within one, a second use finds the first's install.
venv="$RUNNER_TEMP/ci-bench-venv.$(printf %s "$source_folder" | cksum | cut -d ' ' -f 1)"

fail() {
  echo "::error title=ci-bench::$1"
  exit 3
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

if [ ! -e "$venv/installed" ]; then
  # The job's index and proxy settings apply here too. These would divert or break the install.
  unset PYTHONHOME PYTHONPATH PIP_CONSTRAINT PIP_NO_DEPS PIP_PREFIX PIP_PYTHON PIP_REQUIRE_HASHES \
    PIP_ROOT PIP_TARGET
  create_venv ||
    fail "ci-bench needs Python 3.10 or later on PATH, with its venv module (python3-venv on Debian)"
  PIP_USER=0 "$venv/bin/python" -I -m pip install \
    --quiet --disable-pip-version-check --no-input --no-compile "$source_folder" ||
    fail "pip could not install ci-bench; its output above says why"
  : >"$venv/installed"
fi
echo "python=$venv/bin/python" >>"$GITHUB_OUTPUT"

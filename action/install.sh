#!/usr/bin/env bash
# Installs this copy of ci-bench, with only the packages that the stage needs, in a virtual
# environment of its own, or finds the one that an earlier job left. Names its interpreter in the
# step's output `python`. Must run in bash 3.2, which is what macOS has.
set -euo pipefail

source_folder=$(cd "$(dirname "$0")/.." && pwd -P)
unused_days=30

fail() {
  echo "::error title=ci-bench::$1"
  exit 3
}

# The names of files in action/packages.
package_lists() {
  local stage=${CI_BENCH_INPUT_STAGE:-both}
  case "${stage//[[:space:]]/} on ${GITHUB_EVENT_NAME:-}" in
    "both on "* | "measure on "* | "bisect on "*) echo base arrays measuring ;;
    "publish on push" | "publish on schedule" | "dashboard on "*) echo base arrays ;;
    *) echo base ;;
  esac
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
  {
    echo "$lists"
    find action src templates -type f ! -name '*.pyc' -exec cksum {} +
  } | LC_ALL=C sort | cksum | cut -d ' ' -f 1
)

# An install is whole once it has its mark. An upgrade of Python can still break it, and so can
# another container's image, since all of a machine's containers share its tool cache.
find_install() {
  local mark
  for mark in "$cache/$digest".*/installed; do
    if [ -e "$mark" ] && "${mark%/*}/bin/python" -I -c 'import pydantic_core' 2>/dev/null; then
      echo "${mark%/*}"
      return
    fi
  done
}

# Sets `installer` to a Python that has pip. Borrowing the job's saves the seconds that ensurepip
# takes, and many images have no ensurepip.
create_venv() {
  local python
  local has_pip='import importlib.util, sys; sys.exit(not importlib.util.find_spec("pip"))'
  for python in python3 python python3.14 python3.13 python3.12 python3.11 python3.10; do
    if "$python" -I -c 'import sys; sys.exit(sys.version_info < (3, 10))' 2>/dev/null &&
      "$python" -I -m venv --clear --without-pip "$venv"; then
      installer=$python
      "$python" -I -c "$has_pip" && return 0
      installer=$venv/bin/python
      "$installer" -I -m ensurepip >/dev/null && return 0
    fi
  done
  return 1
}

install_packages() {
  local name
  set --
  for name in $lists; do
    set -- "$@" --requirement "$source_folder/action/packages/$name.txt"
  done
  # The pins have no wheels for a Python that is newer than they are.
  if "$installer" -I -c 'import sys; sys.exit(sys.version_info >= (3, 15))'; then
    set -- "$@" --constraint "$source_folder/action/constraints.txt"
  fi
  # These override the job's own settings of pip, as a CUDA image has them.
  PIP_CONSTRAINT=/dev/null PIP_REQUIRE_VIRTUALENV=0 PIP_ROOT_USER_ACTION=ignore PIP_USER=0 \
    "$installer" -I -m pip install --target "$packages" --only-binary :all: --no-compile \
    --quiet --disable-pip-version-check --no-input --no-warn-conflicts "$@"
}

cache=$(choose_cache) || fail "there is no folder that ci-bench can be installed in"
lists=$(package_lists)
digest=$(source_digest)
venv=$(find_install)
if [ -z "$venv" ]; then
  find "$cache" -mindepth 1 -maxdepth 1 -mtime "+$unused_days" -exec rm -rf {} + || true
  # A folder of its own, so that two jobs can install at once.
  venv=$(mktemp -d "$cache/$digest.XXXXXX")
  trap '[ -e "$venv/installed" ] || rm -rf "$venv"' EXIT
  # The job's index and proxy settings apply here too. These would divert or break the install.
  unset PYTHONHOME PYTHONPATH PIP_NO_DEPS PIP_PREFIX PIP_PYTHON PIP_REQUIRE_HASHES PIP_ROOT
  create_venv ||
    fail "ci-bench needs Python 3.10 or later on PATH, with pip (python3-pip on Debian)"
  packages=$("$venv/bin/python" -I -c 'import sysconfig; print(sysconfig.get_path("purelib"))')
  install_packages || fail "pip could not install ci-bench; its output above says why"
  # This is all that its wheel holds, and building that would take longer than the rest.
  cp -R "$source_folder/src/ci_bench" "$packages/"
  cp -R "$source_folder/templates" "$packages/ci_bench/"
  : >"$venv/installed"
  echo "Installed ci-bench in $venv, with the packages for: $lists"
fi
touch "$venv"
echo "python=$venv/bin/python" >>"$GITHUB_OUTPUT"

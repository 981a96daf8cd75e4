#!/bin/sh
# Run the GPU report without a network. The bundle goes into build/venvs/gpu-report, which also sees
# the packages of PYTHON: that interpreter lends it torch, Triton and pip, and is left as it is.
set -eu
cd "$(dirname "$0")/.."
python=${PYTHON:-python3}
venv=build/venvs/gpu-report

fail() {
    echo "gpu-report: $1" >&2
    exit 2
}

lent=$("$python" -c '
import importlib.util, os, site, sys
if importlib.util.find_spec("torch"):
    folders = [*site.getsitepackages(), site.getusersitepackages()]
    print(ascii([one for one in sys.path if one in folders]))
') || fail "$python cannot be run; name the interpreter that has torch with PYTHON=..."
[ -n "$lent" ] || fail "$python has no torch; name the interpreter that has it with PYTHON=..."
ls build/bundle/*.whl >/dev/null 2>&1 ||
    fail "build/bundle is empty; run \`make bundle\` where there is a network, and copy it here"
"$python" -c 'import pip' 2>/dev/null || fail "$python has no pip, which installs the bundle"
command -v git >/dev/null || fail "git is missing, and every check needs it"

wanted=$({ pwd -P; echo "$lent"; "$python" --version; ls build/bundle; } | cksum)
if [ "$(cat "$venv/installed-pins" 2>/dev/null)" != "$wanted" ]; then
    "$python" -m venv --clear --without-pip "$venv"
    own=$("$venv/bin/python" -c 'import sysconfig; print(sysconfig.get_path("purelib"))')
    printf '%s\nimport site; list(map(site.addsitedir, %s))\n' "$PWD/src" "$lent" >"$own/lent.pth"
    "$venv/bin/python" -m pip install --quiet --no-index --no-deps --ignore-installed --no-compile \
        --disable-pip-version-check build/bundle/*.whl ||
        fail "the bundle does not suit $("$python" --version) here; see \`make bundle ARGS=--help\`"
    echo "$wanted" >"$venv/installed-pins"
fi

# Without bytecode, each of the report's many processes would compile all that it imports.
unset PYTHONDONTWRITEBYTECODE
exec "$venv/bin/python" -m benchmarks.gpu_report "$@"

#!/bin/sh
# Install requirements/NAME.txt, unless those pins are installed already.
# "development" goes into .venv. Any other goes into build/venvs/NAME, which sees the packages of
# .venv: torch is installed once, and the tests never see the extra packages.
set -eu
cd "$(dirname "$0")/.."
name=${1:?usage: install_venv.sh development|examples|accuracy}
pins=requirements/$name.txt

find_python() {
    for candidate in ${PYTHON:-python3 python3.13 python3.12 python3.11}; do
        if "$candidate" -c 'import sys; sys.exit(sys.version_info < (3, 11))' 2>/dev/null; then
            echo "$candidate"
            return
        fi
    done
    echo "The pinned packages need Python 3.11 or newer: name one with PYTHON=..." >&2
    return 1
}

site_packages() {
    "$1/bin/python" -c 'import sysconfig; print(sysconfig.get_path("purelib"))'
}

if [ "$name" = development ]; then venv=.venv; else venv=build/venvs/$name; fi
# By content, since a checkout changes every file's date. A moved checkout needs a new install too.
wanted=$({ pwd -P; cat "$pins" pyproject.toml; } | cksum)
if [ "$(cat "$venv/installed-pins" 2>/dev/null)" = "$wanted" ]; then exit 0; fi

echo "Installing $pins into $venv" >&2
if [ "$name" = development ]; then
    if [ ! -x "$venv/bin/pip" ]; then
        python=$(find_python)
        "$python" -m venv "$venv"
    fi
    "$venv/bin/python" -m pip install --quiet --no-compile --requirement "$pins"
    # pip would use one core, and compile the packages' own tests too. Like pip, skip a file that
    # is written for a newer Python.
    (cd "$(site_packages "$venv")" &&
        "$OLDPWD/$venv/bin/python" -m compileall -qq -j 0 -x '/tests/' .) || true
    "$venv/bin/python" -m pip install --quiet --no-build-isolation --editable .
else
    .venv/bin/python -m venv "$venv"
    echo "import site; site.addsitedir(r'''$(site_packages .venv)''')" \
        >"$(site_packages "$venv")/development.pth"
    "$venv/bin/python" -m pip install --quiet --requirement "$pins"
fi
echo "$wanted" >"$venv/installed-pins"

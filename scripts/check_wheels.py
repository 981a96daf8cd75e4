"""Ask pip's index whether the Action's packages have wheels for each Python and platform.

pip evaluates markers for the machine that it runs on, so they are evaluated here instead.
"""

import itertools
import subprocess
import sys
import tempfile
from pathlib import Path

from packaging.requirements import Requirement

PINS = Path(__file__).parents[1] / "action/constraints.txt"
PYTHONS = ["3.10", "3.11", "3.12", "3.13", "3.14"]
# pip adds the tags of older macOS by itself, but not those of an older glibc.
PLATFORMS = {
    "Linux x86-64": [f"manylinux_2_{glibc}_x86_64" for glibc in range(17, 36)],
    "Linux ARM": [f"manylinux_2_{glibc}_aarch64" for glibc in range(17, 36)],
    "macOS ARM": ["macosx_14_0_arm64"],
    "macOS x86-64": ["macosx_14_0_x86_64"],
}


def pins_for(python: str) -> list[str]:
    pins = [Requirement(line) for line in PINS.read_text().splitlines() if line[:1].isalpha()]
    return [
        f"{pin.name}{pin.specifier}"
        for pin in pins
        if not pin.marker or pin.marker.evaluate({"python_version": python})
    ]


def main() -> int:
    failures = 0
    with tempfile.TemporaryDirectory() as folder:
        for python, (name, tags) in itertools.product(PYTHONS, PLATFORMS.items()):
            command = [sys.executable, "-m", "pip", "download", "--quiet", "--no-deps"]
            command += ["--only-binary=:all:", f"--dest={folder}", f"--python-version={python}"]
            command += [f"--platform={tag}" for tag in tags]
            done = subprocess.run([*command, *pins_for(python)], capture_output=True, text=True)
            failures += bool(done.returncode)
            print(f"Python {python} on {name}: {done.stderr.strip() if done.returncode else 'ok'}")
    return bool(failures)


if __name__ == "__main__":
    sys.exit(main())

"""Gather into build/bundle the wheels that `make gpu-report` needs beside torch and Triton.

Any other option goes to `pip download`, such as --python-version 3.12 or --platform.
"""

import argparse
import re
import shutil
import subprocess
import sys
import tempfile
from pathlib import Path

import tomllib

ROOT = Path(__file__).parents[1]
BUNDLE = ROOT / "build" / "bundle"
FOR_THE_REPORT = ["pytest", "pytest-xdist", "pytest-benchmark"]
FOR_OTHER_COMMANDS = {"requests"}
"""The dependencies that only other commands need, which would add to the bundle's size."""


def name_of(requirement: str) -> str:
    return re.split(r"[^\w.-]", requirement)[0].lower().replace("_", "-")


def wanted_packages() -> list[str]:
    project = tomllib.loads((ROOT / "pyproject.toml").read_text(encoding="utf-8"))["project"]
    needed = [one for one in project["dependencies"] if name_of(one) not in FOR_OTHER_COMMANDS]
    # pip would judge a platform's marker by this machine, and not by the one with the GPU.
    return [one.partition("; sys_platform")[0] for one in needed] + FOR_THE_REPORT


def pins() -> str:
    """Return the versions that the tests run on, without extras, which pip refuses here."""
    files = (ROOT / "requirements" / name for name in ("development.txt", "accuracy.txt"))
    return re.sub(r"\[\w+\]", "", "".join(file.read_text(encoding="utf-8") for file in files))


def main() -> int:
    parser = argparse.ArgumentParser(prog="make bundle", description=__doc__, allow_abbrev=False)
    parser.add_argument("--without", nargs="+", default=[], metavar="NAME", help="it has these")
    options, for_pip = parser.parse_known_args()
    left_out = set(map(name_of, options.without))
    with tempfile.TemporaryDirectory() as scratch:
        constraints, wheels = Path(scratch, "pins.txt"), Path(scratch, "wheels")
        constraints.write_text(pins(), encoding="utf-8")
        pip = [sys.executable, "-m", "pip", "download", "--quiet", "--only-binary=:all:"]
        pip += ["--constraint", str(constraints), "--dest", str(wheels), *for_pip]
        if status := subprocess.run([*pip, *wanted_packages()]).returncode:
            return status
        by_name = {name_of(file.name.partition("-")[0]): file for file in wheels.iterdir()}
        if unknown := left_out - by_name.keys():
            parser.error(f"the bundle has no {min(unknown)}; it has {', '.join(sorted(by_name))}")
        for name in left_out:
            by_name[name].unlink()
        shutil.rmtree(BUNDLE, ignore_errors=True)
        shutil.copytree(wheels, BUNDLE)
    sizes = [file.stat().st_size for file in BUNDLE.iterdir()]
    print(f"{BUNDLE.relative_to(ROOT)} has {len(sizes)} wheels, {sum(sizes) / 1e6:.1f} MB in all.")
    return 0


if __name__ == "__main__":
    sys.exit(main())

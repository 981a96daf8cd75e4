"""What a build depends on outside its commit: Python, its packages, compilers and their flags."""

import hashlib
import json
import os
import platform
import re
import shutil
import subprocess
import sys
from collections.abc import Sequence
from concurrent.futures import ThreadPoolExecutor
from pathlib import Path

from ci_bench.measure.distributions import Installs, distributions_in
from ci_bench.measure.environment import worker_environment
from ci_bench.worker.devices.cpu import machine_fingerprint
from ci_bench.worker.redirection import PACKAGE_FOLDERS

_COMPILERS = "cc c++ gcc g++ clang clang++ gfortran nvcc hipcc rustc go cmake python3 python"
_COMPILER_VARIABLES = ("CC", "CXX", "FC", "CUDACXX", "CUDAHOSTCXX", "RUSTC")
_BUILD_VARIABLES = re.compile(
    r"(C|CXX|CPP|LD|F|CUDA|RUST|ARCH|NVCC_[A-Z]+_)FLAGS|CMAKE_ARGS|CMAKE_BUILD_TYPE|SKBUILD_.*"
    r"|.*_ARCH_LIST|CUDAARCHS|(CUDA|ROCM)_(HOME|PATH)|RUSTUP_TOOLCHAIN|CARGO_PROFILE_.*"
    r"|MACOSX_DEPLOYMENT_TARGET|SDKROOT|DEVELOPER_DIR"
)
_ABOUT_PYTHON = "import json, sys; print(); print(json.dumps([sys.version, sys.path]))"
_ANSWER_SECONDS = 60


def toolchain_digest(
    pythons: Sequence[Path], search_path: str, setup: str, installs: Installs
) -> str:
    """Digest the toolchain that the `setup` command finds on `search_path`.

    The project's own distributions are left out, since each side's `setup` may reinstall them.
    """
    environment = worker_environment() | {"PATH": search_path}
    # A compiler is asked, since a wrapper such as ccache, rustup or xcrun hides an upgrade.
    compilers = [[name] for name in _COMPILERS.split()]
    compilers += [os.environ.get(name, "").split() for name in _COMPILER_VARIABLES]
    if toolkit := os.environ.get("CUDA_HOME") or os.environ.get("CUDA_PATH"):
        compilers.append([f"{toolkit}/bin/nvcc"])
    compilers.append(["/usr/local/cuda/bin/nvcc"])  # Builds look here if PATH has none.
    if sys.platform == "darwin":
        compilers.append(["xcrun", "metal"])
    with ThreadPoolExecutor() as threads:
        versions = threads.map(
            lambda command: _output([*command, "--version"], environment), filter(None, compilers)
        )
        facts = [
            (platform.machine(), platform.libc_ver(), platform.mac_ver()[0]),
            machine_fingerprint()["cpu"],  # A build may be tuned to it, and hosted runners differ.
            [_python_and_packages(python, environment, installs) for python in pythons],
            list(versions),
            sorted(one for one in os.environ.items() if _BUILD_VARIABLES.fullmatch(one[0])),
            [os.environ.get(name) for name in _COMPILER_VARIABLES],
            _programs_named_in(setup, search_path, installs),
        ]
    return hashlib.sha256(repr(facts).encode()).hexdigest()


def has_installed_project(python: Path, since: float, installs: Installs) -> bool:
    """Tell whether anything but third parties' packages has entered a Python's environment."""
    _, path = _version_and_path(python, worker_environment())
    for folder in (one for one in path if one.name in PACKAGE_FOLDERS and one.is_dir()):
        others = (one for one in distributions_in(folder) if installs.origin(one) is None)
        theirs = {file.partition("/")[0] for one in others for file in one.files.values()}
        rest = (entry for entry in folder.iterdir() if entry.name not in theirs)
        files = (file for entry in rest for file in (entry, *entry.rglob("*")) if file.is_file())
        if any(file.suffix != ".pyc" and file.stat().st_ctime >= since for file in files):
            return True
    return False


def _version_and_path(python: Path, environment: dict[str, str]) -> tuple[str | None, list[Path]]:
    answer = _output([str(python), "-c", _ABOUT_PYTHON], environment).strip().rpartition("\n")[2]
    try:
        version, folders = json.loads(answer)
    except (ValueError, TypeError):
        return None, []  # The setup command has yet to make it.
    return version, [Path(folder) for folder in folders if folder]


def _python_and_packages(python: Path, environment: dict[str, str], installs: Installs) -> object:
    version, path = _version_and_path(python, environment)
    found = (one for folder in path for one in distributions_in(folder))
    return version, sorted({(one.name, one.release) for one in found if not installs.origin(one)})


def _programs_named_in(setup: str, search_path: str, installs: Installs) -> list[tuple[str, str]]:
    """Digest the other tools that the command names. They are not run: that could do anything."""
    files = (shutil.which(word, path=search_path) for word in re.findall(r"[\w./+-]+", setup))
    return [
        (Path(file).name, hashlib.sha256(Path(file).read_bytes()).hexdigest())
        for file in dict.fromkeys(filter(None, files))
        if Path(file).is_absolute()
        and os.access(file, os.R_OK)
        and not (installs.is_source(file) or installs.owner(file))
    ]


def _output(command: Sequence[str], environment: dict[str, str]) -> str:
    try:
        # Outside the project, whose settings could make rustup download a compiler.
        done = subprocess.run(
            command,
            cwd="/",
            env=environment,
            input=b"",
            capture_output=True,
            timeout=_ANSWER_SECONDS,
        )
    except (OSError, subprocess.TimeoutExpired):
        return ""
    return done.stdout.decode(errors="replace")

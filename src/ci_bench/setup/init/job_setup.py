"""How a measuring job installs the project: the Action's input `install`, and what precedes it.

The Action runs the script in an environment on top of the machine's own. pip sees what the machine
has, and can be offered a framework's CPU build. uv and Poetry would install the lock's GPU build
on every machine, so for such a framework they only export the lock, and pip installs it.
"""

from collections.abc import Sequence
from dataclasses import dataclass
from pathlib import Path

from ci_bench.config.settings import Fleet
from ci_bench.setup.init.installation import Installation
from ci_bench.worker.backends import BACKENDS
from ci_bench.worker.frameworks.registry import ARRAY_FRAMEWORKS

_PIP = "python3 -m pip install"
# Poetry would change its own dependencies if it shared the project's environment.
_TOOLS = '"$RUNNER_TEMP/tools"'
_POETRY = f"{_TOOLS}/bin/poetry"
_GET_TOOL = {
    "uv": f"{_PIP} uv",
    "poetry": f"python3 -m venv {_TOOLS} && {_TOOLS}/bin/pip install poetry poetry-plugin-export",
}
_CONDA_FILES = ("environment.yml", "environment.yaml")
_DEPENDENCY_FILES = ("uv.lock", "poetry.lock", "requirements.txt", "pyproject.toml", "setup.py")


@dataclass(frozen=True)
class JobSetup:
    script: Sequence[str] = ()
    """The lines of a shell script."""
    conda_file: str | None = None
    dependency_file: str | None = None
    """A change to this file renews the cache of downloads."""


def job_setup(
    installation: Installation, needs: Sequence[str], fleet: Fleet, home: Path
) -> JobSetup:
    def first_present(names: Sequence[str]) -> str | None:
        return next((name for name in names if (home / name).is_file()), None)

    heavy = [one for one in ARRAY_FRAMEWORKS if one.name in needs and one.cpu_index]
    gpu_packages = [name for one in heavy for name in one.gpu_packages]
    commands = [_in_a_job(command, gpu_packages) for command in installation.commands(needs)]
    if installation.tool in _GET_TOOL:
        commands.insert(0, _GET_TOOL[installation.tool])
    if heavy and commands:
        commands[:0] = _offer_to_hosted_cpus(heavy[0].cpu_index, fleet)
    conda_file = first_present(_CONDA_FILES) if installation.tool == "conda" else None
    return JobSetup("\n".join(commands).splitlines(), conda_file, first_present(_DEPENDENCY_FILES))


def _in_a_job(command: str, gpu_packages: Sequence[str]) -> str:
    """Adapt a command that a developer would type. `gpu_packages` are to be left to pip."""
    # pip adds them again if the build that it chooses needs them. `+cu128` names one build.
    without_gpu = rf"sed -E '/^({'|'.join(gpu_packages)})/d; s/\+(cpu|cu[0-9]+)//'"
    to_pip = f"| {without_gpu} | {_PIP} -r /dev/stdin"
    match command.split(" ", 2):
        case ["uv", "sync", flags] if gpu_packages:
            return f"uv export --no-hashes {flags} {to_pip}"
        case ["uv", "sync", flags]:
            return f"uv sync --inexact {flags}"  # An exact one would remove uv itself.
        case ["uv", "pip", rest]:
            return f"python3 -m pip {rest}"
        case ["poetry", "install", *flags] if gpu_packages:
            export = " ".join([_POETRY, "export", "--without-hashes", *flags])
            return f"{export} {to_pip}\n{_POETRY} install --only-root"
        case ["poetry", *rest]:
            return " ".join([_POETRY, *rest])
    return command


def _offer_to_hosted_cpus(index: str, fleet: Fleet) -> list[str]:
    """Return the line that makes pip prefer the CPU build, whose version `+cpu` sorts higher."""
    hosted = [machine for machine in fleet.values() if not machine.is_self_hosted]
    if not hosted or any(BACKENDS[name].on_gpu for one in hosted for name in one.backend):
        return []
    export = f"export PIP_EXTRA_INDEX_URL={index}"
    if len(hosted) == len(fleet):
        return [export]
    return [f'if [ "$RUNNER_ENVIRONMENT" = github-hosted ]; then {export}; fi']

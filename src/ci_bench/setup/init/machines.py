"""The kinds of machine that `--fleet` offers, each with the backends that the benchmarks use."""

from collections.abc import Collection, Sequence

from ci_bench.config.settings import Fleet, GitHubSettings, Machine
from ci_bench.errors import UsageError

_USUAL = GitHubSettings().fleet
_KINDS = {
    "hosted": (
        "hosted",
        ["ubuntu-latest"],
        {"python": ["cpu"], "torch": ["cpu"], "mlx": ["mlx_cpu"]},
    ),
    "cuda": ("cuda-box", _USUAL["cuda-box"].labels, {"python": ["cpu"], "torch": ["cpu", "cuda"]}),
    "mac": ("mac", _USUAL["mac"].labels, {"python": ["cpu"], "torch": ["mps"], "mlx": ["mlx_gpu"]}),
}


def fleet_of(kinds: Sequence[str], frameworks: Collection[str]) -> Fleet:
    fleet: Fleet = {}
    for kind in (word.strip() for listed in kinds for word in listed.split(",")):
        if kind not in _KINDS:
            raise UsageError(f"--fleet cannot hold {kind!r}: choose from {', '.join(_KINDS)}")
        if not (machine := _of_kind(kind, frameworks)):
            raise UsageError(f"--fleet {kind} has no backend for MLX: choose mac or hosted")
        fleet |= machine
    return fleet


def machines_beside(fleet: Fleet, frameworks: Collection[str]) -> Fleet:
    """Those that could join it later."""
    offered = (one for kind in _KINDS for one in _of_kind(kind, frameworks).items())
    return {name: machine for name, machine in offered if name not in fleet}


def _of_kind(kind: str, frameworks: Collection[str]) -> Fleet:
    name, labels, backends = _KINDS[kind]
    if "mlx" in frameworks and "torch" not in frameworks and "mlx" not in backends:
        return {}  # Its CPU would skip every test that uses MLX.
    used = {
        one: None
        for framework in backends
        if framework in frameworks
        for one in backends[framework]
    }
    return {name: Machine(labels=labels, backend=list(used))} if used else {}

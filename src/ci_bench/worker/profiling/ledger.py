"""Adding operations and samples up, by name."""

import hashlib
from collections import Counter, defaultdict
from dataclasses import dataclass, field

from ci_bench.worker.profiling.frames import Stack
from ci_bench.worker.profiling.recorder import Operation
from ci_bench.worker.protocol import Message

_MOST_ENTRIES = 500
_MOST_SITES = 50
_MOST_NAMES = 3


@dataclass
class _Account:
    seconds: defaultdict[int, float] = field(default_factory=lambda: defaultdict(float))
    """By round."""
    calls: float | None = None
    inputs: set[str] = field(default_factory=set)
    dtypes: set[str] = field(default_factory=set)
    via: defaultdict[str, float] = field(default_factory=lambda: defaultdict(float))
    kernels: defaultdict[str, float] = field(default_factory=lambda: defaultdict(float))
    sites: defaultdict[Stack, float] = field(default_factory=lambda: defaultdict(float))


class Ledger:
    def __init__(self) -> None:
        self._accounts: dict[tuple[str, str], _Account] = defaultdict(_Account)
        self._calls: Counter[tuple[str, str]] = Counter()

    def add_operation(self, round_number: int, operation: Operation, weight: float) -> None:
        key = operation.kind, operation.name
        account, seconds = self._accounts[key], max(operation.seconds, 0) * weight
        account.seconds[round_number] += seconds
        account.inputs.add(operation.inputs)
        account.dtypes.update(operation.dtypes)
        account.via[operation.via] += seconds
        account.kernels[operation.kernel] += seconds
        self._calls[key] += operation.calls

    def add_python(self, round_number: int, function: str, stack: Stack, seconds: float) -> None:
        account = self._accounts["python", function]
        account.seconds[round_number] += seconds
        account.sites[stack] += seconds

    def add_site(self, operation: Operation, stack: Stack) -> None:
        self._accounts[operation.kind, operation.name].sites[stack] += max(operation.seconds, 1e-9)

    def count_functions(self, calls: Counter[str]) -> None:
        for name, count in calls.items():
            self._accounts["python", name].calls = count

    def entries(self, rounds: int, calls: int) -> list[Message]:
        """`calls` is how many of the benchmark the operations came from."""
        for key, count in self._calls.items():
            self._accounts[key].calls = count / calls
        dearest = sorted(self._accounts.items(), key=lambda one: -sum(one[1].seconds.values()))
        return [_entry(*key, account, rounds) for key, account in dearest[:_MOST_ENTRIES]]


def _entry(kind: str, name: str, account: _Account, rounds: int) -> Message:
    sited = sum(account.sites.values())
    sites = sorted(account.sites.items(), key=lambda one: -one[1])[:_MOST_SITES]
    return {
        "name": name,
        "kind": kind,
        "seconds": [account.seconds[number] for number in range(rounds)],
        "calls": account.calls,
        "inputs": hashlib.sha256(repr(sorted(account.inputs)).encode()).hexdigest()[:16],
        "dtypes": sorted(one for one in account.dtypes if "float" in one),
        "via": _dearest(account.via, besides=name),
        "kernels": _dearest(account.kernels, besides=name),
        "sites": [
            {"stack": locations(stack), "share": seconds / sited}
            for stack, seconds in sites
            if stack and sited
        ],
    }


def locations(stack: Stack) -> list[Message]:
    return [{"file": file, "line": line} for file, line in stack]


def _dearest(seconds: dict[str, float], besides: str) -> list[str]:
    """Those with a tenth of the time or more."""
    least = sum(seconds.values()) / 10
    names = [name for name, own in seconds.items() if own >= least and name not in ("", besides)]
    return sorted(names, key=lambda name: -seconds[name])[:_MOST_NAMES]

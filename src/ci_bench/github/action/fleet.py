"""The measuring jobs of a fleet, and the names by which the publishing job knows them."""

import re
from collections.abc import Iterable, Sequence
from dataclasses import dataclass

from ci_bench.config.settings import MOST_SHARDS, RUNNER_NAME, Fleet, Machine
from ci_bench.errors import UsageError
from ci_bench.github.marker import KEY
from ci_bench.worker.backends import require_known

# A reusable workflow's jobs have their caller's name in front.
_JOB = re.compile(rf"(?:.* / )?measure ({RUNNER_NAME})(?: (\d\d?)/(\d\d?))?(?: for ({KEY}))?")
_EVERY_MACHINE_HAS = ("cpu", "mlx_cpu")
_LARGEST_MATRIX = 256


@dataclass(frozen=True)
class Slot:
    """One measuring job."""

    key: str
    runner: str
    number: int = 1
    shards: int = 1

    @classmethod
    def of_job(cls, name: str, key: str) -> "Slot | None":
        found = _JOB.fullmatch(name)
        if found is None or (found[4] or "default") != key:
            return None
        slot = cls(key, found[1], int(found[2] or 1), int(found[3] or 1))
        return slot if 1 <= slot.number <= slot.shards <= MOST_SHARDS else None

    @property
    def shard(self) -> tuple[int, int] | None:
        return (self.number, self.shards) if self.shards > 1 else None

    @property
    def title(self) -> str:
        return f"{self.runner} {self.number}/{self.shards}" if self.shard else self.runner

    @property
    def name(self) -> str:
        return self.title if self.key == "default" else f"{self.title} for {self.key}"

    @property
    def artifact(self) -> str:
        return f"ci-bench {self.name.replace('/', ' of ')}"


def slots_of(key: str, runner: str, shards: int) -> list[Slot]:
    return [Slot(key, runner, number, shards) for number in range(1, shards + 1)]


def expected_slots(key: str, fleet: Fleet, started: Iterable[Slot]) -> list[Slot]:
    """A change can add a runner or shard one anew, but it cannot drop a runner or a shard."""
    splits = {(one.runner, one.shards) for one in started}
    seen = {runner for runner, _ in splits}
    splits |= {(name, machine.shards) for name, machine in fleet.items() if name not in seen}
    return [slot for runner, shards in sorted(splits) for slot in slots_of(key, runner, shards)]


def narrowed(fleet: Fleet, runners: Sequence[str], backends: Sequence[str]) -> Fleet:
    """Each of `backends` goes to the machines that can run it. Empty lists change nothing."""
    if unknown := [name for name in runners if name not in fleet]:
        raise UsageError(f"the fleet has no runner {unknown[0]!r}, only {', '.join(fleet)}")
    chosen = {name: machine for name, machine in fleet.items() if not runners or name in runners}
    if not backends:
        return chosen
    for backend in backends:
        try:
            require_known(backend)
        except ValueError as error:
            raise UsageError(f"input backends cannot hold {backend!r}: {error}") from error
        if not any(_can_run(machine, backend) for machine in chosen.values()):
            raise UsageError(f"none of the runners {', '.join(chosen)} has the backend {backend}")
    return {
        name: machine.model_copy(update={"backend": its})
        for name, machine in chosen.items()
        if (its := [backend for backend in backends if _can_run(machine, backend)])
    }


def matrix(key: str, fleet: Fleet) -> list[dict[str, object]]:
    entries: list[dict[str, object]] = [
        {
            "name": slot.name,
            "artifact": slot.artifact,
            "labels": machine.labels,
            "runner": name,
            "backends": ",".join(machine.backend),
            "device-id": "" if machine.device_id is None else str(machine.device_id),
            "args": f"--shard={slot.number}/{slot.shards}" if slot.shard else "",
            "check-args": f"--runners={len(fleet)}",  # They share the false alarm rate.
        }
        for name, machine in fleet.items()
        for slot in slots_of(key, name, machine.shards)
    ]
    if len(entries) > _LARGEST_MATRIX:
        raise UsageError(f"the fleet has {len(entries)} shards, and a matrix at most 256 jobs")
    return entries


def _can_run(machine: Machine, backend: str) -> bool:
    devices = {name.removesuffix("_compile") for name in (*machine.backend, *_EVERY_MACHINE_HAS)}
    return backend.removesuffix("_compile") in devices

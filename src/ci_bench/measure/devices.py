"""Finding out which backends work, by a real op on each."""

from collections.abc import Iterable, Sequence
from dataclasses import dataclass, field

from ci_bench.backends.catalogue import BACKENDS
from ci_bench.measure.interpreter import START_TIMEOUT
from ci_bench.measure.side import Side
from ci_bench.measure.worker import Stopped, Worker
from ci_bench.results.run import Failure, Fingerprint


@dataclass
class Devices:
    """Keyed by `Series.target`."""

    fingerprints: dict[str, Fingerprint] = field(default_factory=dict)
    failures: dict[str, Failure] = field(default_factory=dict)
    notes: list[str] = field(default_factory=list)


def candidates(named: Sequence[str], framework: str) -> list[str]:
    """The backends to try for a framework: those named, or else the uncompiled ones."""
    names = named or [name for name, spec in BACKENDS.items() if not spec.compiled]
    return [name for name in names if framework in BACKENDS[name].classes]


def probe(side: Side, targets: Iterable[str]) -> Devices:
    devices = Devices()
    device_id = side.project.settings.device_id
    worker: Worker | None = None
    try:
        for target in targets:
            backend, _, framework = target.partition("/")
            worker = worker if worker and worker.alive else side.start_ready_worker()
            try:
                worker.ask(
                    "open", START_TIMEOUT, backend=backend, framework=framework, device_id=device_id
                )
                answer = worker.ask("probe", START_TIMEOUT)
            except Stopped as stopped:
                cause = stopped.stop.failure
                assert cause, "only benchmarks skip"
                devices.failures[target] = cause.model_copy(update={"kind": "unavailable"})
            else:
                devices.fingerprints[target] = answer["fingerprint"]
                devices.notes += [note for note in answer["notes"] if note not in devices.notes]
    finally:
        if worker:
            worker.close()
    return devices

"""Finding out which backends work, by a real op on each, and having their devices to ourselves."""

import contextlib
from collections.abc import Iterable, Iterator, Sequence
from dataclasses import dataclass, field

from ci_bench.measure.devices.health import watching
from ci_bench.measure.interpreter import START_TIMEOUT
from ci_bench.measure.locks import device_lock, lock_folder
from ci_bench.measure.pool import Side
from ci_bench.measure.progress import Progress
from ci_bench.measure.worker import Stopped, Worker
from ci_bench.model.run import Failure, Fingerprint
from ci_bench.worker.backends import BACKENDS


@dataclass
class Devices:
    """Keyed by `Series.target`."""

    fingerprints: dict[str, Fingerprint] = field(default_factory=dict)
    identities: dict[str, str] = field(default_factory=dict)
    """The physical device. Not in the fingerprint, so that like devices share a baseline."""
    failures: dict[str, Failure] = field(default_factory=dict)
    notes: list[str] = field(default_factory=list)

    def note(self, sentence: str) -> None:
        if sentence not in self.notes:
            self.notes.append(sentence)

    @contextlib.contextmanager
    def in_use(self, progress: Progress, targets: Iterable[str] | None = None) -> Iterator[None]:
        """Locks the devices of `targets`, by default of all that work, and notes their health."""
        timed = self.identities.keys() if targets is None else self.identities.keys() & targets
        identities = sorted({self.identities[target] for target in timed})
        with self.locked(identities, progress), contextlib.ExitStack() as watched:
            if identities:
                watched.enter_context(watching(identities, self.note))
            yield

    @contextlib.contextmanager
    def locked(self, identities: Iterable[str], progress: Progress) -> Iterator[None]:
        with contextlib.ExitStack() as held:
            # Every process takes its locks in the same order, so none can wait in a circle.
            for identity in sorted(identities):
                try:
                    held.enter_context(device_lock(identity, progress))
                except OSError as error:
                    self.note(
                        "Another job may have timed on the same device, since no lock could be "
                        f"taken in {lock_folder()} ({error.strerror}). Set CI_BENCH_LOCK_DIR to a "
                        "folder that all jobs share."
                    )
            yield


def candidates(named: Sequence[str], framework: str) -> list[str]:
    """The backends to try for a framework: those named, or else the uncompiled ones."""
    names = named or [name for name, spec in BACKENDS.items() if not spec.compiled]
    return [name for name in names if framework in BACKENDS[name].frameworks]


def probe(side: Side, targets: Iterable[str], devices: Devices | None = None) -> Devices:
    """It adds to `devices`, if given."""
    devices = devices or Devices()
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
                devices.identities[target] = answer["identity"]
                for note in answer["notes"]:
                    devices.note(note)
    finally:
        if worker:
            worker.close()
    return devices

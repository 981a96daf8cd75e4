"""Finding out which backends work, by a real op on each, and having their devices to ourselves."""

import contextlib
from collections.abc import Iterable, Iterator, Sequence
from dataclasses import dataclass, field

from ci_bench.measure.checkout import Checkout
from ci_bench.measure.devices.clock_test import with_tested_clocks
from ci_bench.measure.devices.health import watching
from ci_bench.measure.devices.traits import DeviceTraits
from ci_bench.measure.interpreter import START_TIMEOUT
from ci_bench.measure.locks import device_lock, lock_folder
from ci_bench.measure.pool import WorkerGroup, Workers
from ci_bench.measure.progress import Progress
from ci_bench.measure.worker import Stopped, WorkerFailure
from ci_bench.model.run import Fingerprint, Target
from ci_bench.worker.backends import BACKENDS, NO_FRAMEWORK
from ci_bench.worker.devices.device import with_whole_chip
from ci_bench.worker.protocol import FindExclusiveDevice, OpenBackend, ProbeBackend


@dataclass
class Devices:
    """What probing has found out about each target."""

    fingerprints: dict[Target, Fingerprint] = field(default_factory=dict)
    identities: dict[Target, str] = field(default_factory=dict)
    """The physical device. It is not in the fingerprint, so that like devices share a baseline."""
    other_identities: dict[Target, list[str]] = field(default_factory=dict)
    """The further devices that a command is given."""
    traits: dict[Target, DeviceTraits] = field(default_factory=dict)
    failures: dict[Target, WorkerFailure] = field(default_factory=dict)
    notes: list[str] = field(default_factory=list)

    @property
    def saved_fingerprints(self) -> dict[str, Fingerprint]:
        return {str(target): fingerprint for target, fingerprint in self.fingerprints.items()}

    @property
    def saved_peak_bandwidths(self) -> dict[str, float]:
        peaks = {str(target): one.peak_bandwidth for target, one in self.traits.items()}
        return {target: peak for target, peak in peaks.items() if peak}

    def traits_of(self, target: Target) -> DeviceTraits:
        return self.traits.get(target, DeviceTraits())

    def used_by(self, targets: Iterable[Target]) -> set[str]:
        timed = self.identities.keys() & targets
        others = (one for target in timed for one in self.other_identities.get(target, ()))
        return {*map(self.identities.__getitem__, timed), *others}

    def note(self, sentence: str) -> None:
        if sentence not in self.notes:
            self.notes.append(sentence)

    @contextlib.contextmanager
    def in_use(self, progress: Progress, targets: Iterable[Target] | None = None) -> Iterator[None]:
        """Lock the devices of `targets`, by default all that work, and note their health."""
        identities = sorted(self.used_by(self.identities if targets is None else targets))
        with self.locked(identities, progress), contextlib.ExitStack() as watched:
            if identities:
                watched.enter_context(watching(identities, self.note))
            yield

    @contextlib.contextmanager
    def locked(self, identities: Iterable[str], progress: Progress) -> Iterator[None]:
        with contextlib.ExitStack() as held:
            # Every process takes its locks in the same order, so none can wait in a circle.
            for identity in sorted(with_whole_chip(identities)):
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
    """List the backends to try for a framework: those named, or else the uncompiled ones."""
    names = named or [name for name, spec in BACKENDS.items() if not spec.compiled]
    return [name for name in names if framework in BACKENDS[name].frameworks]


def probe(
    pool: Workers, checkout: Checkout, targets: Iterable[Target], devices: Devices | None = None
) -> Devices:
    """Run a real op on each target, and add the results to `devices` if that is given."""
    devices, device_id, locked = devices or Devices(), pool.settings.device_id, set[str]()
    # The locks are outermost, so that they are held until the worker has let go of its devices.
    with contextlib.ExitStack() as locks, WorkerGroup(pool, [checkout]) as group:
        for target in targets:
            [worker] = group.ready()
            try:
                # While another job is timing on such a device, it would seem to be broken.
                only = worker.ask(FindExclusiveDevice(target.backend, device_id), START_TIMEOUT)
                if only and only not in locked:
                    locks.enter_context(devices.locked([only], pool.progress))
                    locked.add(only)
                worker.ask(OpenBackend(*target, device_id, False), START_TIMEOUT)
                reply = worker.ask(ProbeBackend(), START_TIMEOUT)
            except Stopped as stopped:
                failure = stopped.stop.failure
                assert failure, "only benchmarks skip"
                devices.failures[target] = failure.model_copy(update={"kind": "unavailable"})
            else:
                devices.fingerprints[target] = reply["fingerprint"]
                if reply["has_tracer"] and pool.settings.l2 == "warm":
                    # Times from a cold cache are no baseline for these.
                    devices.fingerprints[target]["l2"] = "warm"
                devices.identities[target] = reply["identity"]
                if not pool.settings.names_a_device:
                    devices.other_identities[target] = reply["other_identities"]
                traits = DeviceTraits(
                    has_tracer=reply["has_tracer"],
                    # The runs of a command never overlap.
                    is_exclusive=reply["is_exclusive"] and target.framework != NO_FRAMEWORK,
                    peak_bandwidth=reply["peak_bandwidth"],
                )
                if target.framework != NO_FRAMEWORK:  # A command has a clock of its own.
                    traits = with_tested_clocks(traits, worker, target, devices.note)
                devices.traits[target] = traits
                for note in reply["notes"]:
                    devices.note(note)
    return devices

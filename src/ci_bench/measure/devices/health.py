"""Watching for what makes a device slower than usual: heat, power, or other processes."""

import contextlib
import os
import platform
import re
import threading
import time
from collections import Counter
from collections.abc import Callable, Iterable, Iterator
from types import ModuleType
from typing import Any, Protocol

import psutil

from ci_bench.worker.devices.cpu import command_output, is_in_low_power_mode, is_on_battery

_THERMAL_PRESSURE = "com.apple.system.thermalpressurelevel"
"""`pmset -g therm` shows nothing of it on Apple silicon."""
_HEAVY = 2
"""Level 1, moderate, is usual under load."""
_SWAPPED_BYTES = 100 * 2**20
"""Less than this may be the system putting an idle program away."""


class MacWatch:
    """Notices a Mac on battery, in low power mode, under thermal pressure or swapping."""

    interval = 10.0

    def __init__(self) -> None:
        self._on_battery = self._low_power = self._hot = False
        self._swapped: list[int] = []

    def look_while_idle(self) -> None:
        self.read()

    def read(self) -> None:
        self._on_battery |= is_on_battery()
        self._low_power |= is_in_low_power_mode()
        level = command_output("notifyutil", "-g", _THERMAL_PRESSURE).rpartition(" ")[2]
        self._hot |= level.isdecimal() and int(level) >= _HEAVY
        # psutil's count is of page-outs, which writing to a mapped file also raises.
        counts = command_output("vm_stat")
        if found := re.search(r"page size of (\d+).*^Swapouts: +(\d+)", counts, re.M | re.S):
            self._swapped.append(int(found[1]) * int(found[2]))

    def caveats(self) -> list[str]:
        states = {
            "on battery": self._on_battery,
            "in low power mode": self._low_power,
            "under heavy thermal pressure": self._hot,
            "swapping": any(now - self._swapped[0] >= _SWAPPED_BYTES for now in self._swapped),
        }
        found = " and ".join(state for state, seen in states.items() if seen)
        return [f"The Mac was {found}, so times may be longer than usual."] if found else []


_IDLE = 0x1
_SLOWDOWNS = {0x60: "heat", 0x80: "its power supply", 0x08: "its hardware protection"}
"""The last flag is also set with the others. The power cap, 0x4, is usual under load."""
_FEWEST_READINGS = 2
"""A change of power state alone can raise a slowdown flag for a moment."""
_THROTTLED_SHARE = 0.05
_BUSY_PERCENT = 10
"""A desktop alone takes a few percent."""
_CROWDED_SHARE = 0.25
_SETTLE_SECONDS = 2.5
"""NVML's utilisation is of its last full period, of up to a second, which may be our own work."""
_GIB = 1 << 30


class _NoNvml(Exception):
    pass


@contextlib.contextmanager
def nvidia_watches(identities: Iterable[str]) -> Iterator[list["NvidiaWatch"]]:
    uuids = [one for one in identities if one.startswith("GPU-")]
    watches = []
    with contextlib.ExitStack() as stack:
        with contextlib.suppress(_NoNvml):
            for uuid in uuids:
                nvml = stack.enter_context(_started_nvml())  # NVML may be started many times.
                # Driver 555 under WSL answers with garbage, which shows first in the name.
                with contextlib.suppress(nvml.NVMLError, UnicodeDecodeError):
                    watches.append(NvidiaWatch(nvml, uuid))
        yield watches


def device_facts() -> dict[str, str]:
    """Return what `doctor` shows about how GPUs are found and watched on this machine."""
    facts = {"NVML": describe_nvml()} if platform.system() == "Linux" else {}
    if (visible := os.environ.get("CUDA_VISIBLE_DEVICES")) is not None:
        facts["CUDA_VISIBLE_DEVICES"] = visible or "(empty)"
    return facts


def describe_nvml() -> str:
    try:
        with _started_nvml():
            return "works, so NVIDIA GPUs are watched"
    except _NoNvml as error:
        return f"unavailable ({error}), so NVIDIA GPUs are not watched"


@contextlib.contextmanager
def _started_nvml() -> Iterator[ModuleType]:
    try:
        import pynvml
    except ImportError as error:
        raise _NoNvml("nvidia-ml-py is not installed") from error
    try:
        pynvml.nvmlInit()
    except pynvml.NVMLError as error:
        raise _NoNvml(str(error)) from error
    try:
        yield pynvml
    finally:
        with contextlib.suppress(pynvml.NVMLError):
            pynvml.nvmlShutdown()


class NvidiaWatch:
    """Notices a GPU that is throttled or that others use. It is silent where NVML cannot tell."""

    interval = 1.0

    def __init__(self, nvml: ModuleType, uuid: str) -> None:
        self._nvml = nvml
        self._handle = nvml.nvmlDeviceGetHandleByUUID(uuid)
        self._name = self._ask(nvml.nvmlDeviceGetName) or "GPU"
        self._others_while_idle: str | None = None
        self._readings_at_work = 0
        self._slowdowns: Counter[str] = Counter()
        self._earlier_pids = {process.pid for process in self._processes()}
        self._owners: dict[int, bool] = {}
        """Whether each process that we could look up was ours."""
        self._active: Counter[int] = Counter()
        """For each process, the readings in which it kept the GPU busy."""
        self._last_reading = time.time()

    def look_while_idle(self) -> None:
        if self._others_while_idle:
            return
        deadline = time.monotonic() + _SETTLE_SECONDS
        while (others := self._use_by_others()) and time.monotonic() < deadline:
            time.sleep(_SETTLE_SECONDS / 10)
        self._others_while_idle = others
        self._last_reading = time.time()

    def read(self) -> None:
        self._read_slowdowns()
        self._read_activity()

    def caveats(self) -> list[str]:
        found = []
        throttled = self._slowdowns.total()
        if throttled >= max(_FEWEST_READINGS, _THROTTLED_SHARE * self._readings_at_work):
            [(cause, _)] = self._slowdowns.most_common(1)
            found.append(
                f"The {self._name} was throttled by {cause} in {throttled} of "
                f"{self._readings_at_work} readings, so times may be longer than usual."
            )
        if self._was_shared():
            found.append(
                f"Another process used the {self._name} during the measuring, "
                "so times may be longer than usual."
            )
        elif self._others_while_idle:
            found.append(self._others_while_idle)
        return found

    def _use_by_others(self) -> str | None:
        rates = self._ask(self._nvml.nvmlDeviceGetUtilizationRates)
        if rates and rates.gpu >= _BUSY_PERCENT:
            return (
                f"The {self._name} was {rates.gpu}% busy with other work, "
                "so times may be longer than usual."
            )
        held = sum(process.usedGpuMemory or 0 for process in self._processes())
        memory = self._ask(self._nvml.nvmlDeviceGetMemoryInfo)
        if memory and held > _CROWDED_SHARE * memory.total:
            return (
                f"Other processes held {held / _GIB:.1f} of the {memory.total / _GIB:.1f} GiB of "
                f"the {self._name}, so a large case may run out of memory."
            )
        return None

    def _read_slowdowns(self) -> None:
        # Drivers before 535 know only the old name, which a later one may drop.
        reasons = self._ask(self._nvml.nvmlDeviceGetCurrentClocksEventReasons)
        if reasons is None and hasattr(self._nvml, "nvmlDeviceGetCurrentClocksThrottleReasons"):
            reasons = self._ask(self._nvml.nvmlDeviceGetCurrentClocksThrottleReasons)
        if reasons is None or reasons & _IDLE:
            return
        self._readings_at_work += 1
        self._slowdowns.update([cause for bits, cause in _SLOWDOWNS.items() if reasons & bits][:1])

    def _read_activity(self) -> None:
        since, self._last_reading = self._last_reading, time.time()
        samples = self._ask(self._nvml.nvmlDeviceGetProcessUtilization, int(since * 1e6)) or []
        active = {one.pid for one in samples if one.pid and one.smUtil >= _BUSY_PERCENT}
        self._active.update(active)
        for pid in active - self._owners.keys():
            with contextlib.suppress(psutil.Error):
                self._owners[pid] = os.getpid() in _ancestors(pid)

    def _was_shared(self) -> bool:
        """Tell whether another process kept the GPU busy.

        NVML's process ids may be those of a container's host, among which ours cannot be told.
        """
        strangers = set(self._earlier_pids)
        if any(self._owners.values()):
            strangers.update(pid for pid, ours in self._owners.items() if not ours)
        # Where no work at all counts as ours, it is booked to another, such as NVIDIA's MPS server.
        ours_shows = bool(self._active.keys() - strangers)
        return ours_shows and any(self._active[pid] >= _FEWEST_READINGS for pid in strangers)

    def _processes(self) -> list[Any]:
        return self._ask(self._nvml.nvmlDeviceGetComputeRunningProcesses) or []

    def _ask(self, query: Callable[..., Any], *arguments: int) -> Any:
        """Return NVML's answer, or None where this GPU or its driver has none."""
        try:
            return query(self._handle, *arguments)
        except (self._nvml.NVMLError, self._nvml.NVMLLibraryMismatchError):
            return None


def _ancestors(pid: int) -> set[int]:
    return {parent.pid for parent in psutil.Process(pid).parents()}


class Watch(Protocol):
    interval: float
    """Seconds between readings."""

    def look_while_idle(self) -> None:
        """Look before and after the measuring, when none of our workers is on the device."""

    def read(self) -> None:
        """Take a reading while workers are timing. It must be cheap."""

    def caveats(self) -> list[str]:
        """Return a sentence for each thing that may have disturbed the times."""


@contextlib.contextmanager
def watching(identities: Iterable[str], report: Callable[[str], None]) -> Iterator[None]:
    """Watch the devices during the block, and report the caveats however it ends."""
    with contextlib.ExitStack() as stack:
        watches: list[Watch] = [*stack.enter_context(nvidia_watches(identities))]
        if platform.system() == "Darwin":
            watches.append(MacWatch())
        for watch in watches:
            stack.enter_context(_watched(watch, report))
        yield


@contextlib.contextmanager
def _watched(watch: Watch, report: Callable[[str], None]) -> Iterator[None]:
    done = threading.Event()

    def read_until_done() -> None:
        while not done.wait(watch.interval):
            watch.read()

    # A worker holds its own clock, so a pause of the controller never enters a sample.
    reader = threading.Thread(target=read_until_done, daemon=True)
    watch.look_while_idle()
    reader.start()
    try:
        try:
            yield
        finally:
            done.set()
            reader.join(watch.interval)  # A failing driver can block for ever.
        # An interruption skips this, since our workers may still be running.
        watch.look_while_idle()
    finally:
        for caveat in watch.caveats():
            report(caveat)

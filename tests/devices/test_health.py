"""Health caveats, from the real pynvml over a simulated library, and from a Mac's commands."""

import contextlib
import io
import os
import platform
import subprocess
import sys
import time

import pynvml
import pytest

from ci_bench.measure.devices import health
from ci_bench.measure.devices.health import MacWatch, NvidiaWatch, describe_nvml, nvidia_watches
from ci_bench.measure.probing import Devices
from ci_bench.measure.progress import Progress
from tests.backends.simulated_gpu.simulated_nvml import Gpu, SimulatedNvml

GIB = 1 << 30
HOST_PID, OTHER_HOST_PID = 2**22 + 1, 2**22 + 2
"""No process has these, as with the ids of a container's host."""


@pytest.fixture
def gpu(monkeypatch):
    """Ours, behind one that is in every kind of trouble."""
    ours = Gpu("GPU-ours", "H100")
    troubled = Gpu("GPU-other", utilisation=[100], reasons=[0xE8], memory={1: 70 * GIB})
    library = SimulatedNvml([troubled, ours])
    monkeypatch.setattr(pynvml, "nvmlLib", library)
    monkeypatch.setattr(pynvml, "_nvmlGetFunctionPointer_cache", {})
    monkeypatch.setattr(health, "_SETTLE_SECONDS", 0.05)
    monkeypatch.setattr(platform, "system", lambda: "Linux")
    yield ours
    assert library.users == 0


@pytest.fixture
def worker():
    with subprocess.Popen(["cat"], stdin=subprocess.PIPE) as process:
        yield process.pid


def caveats(readings=0):
    with nvidia_watches(["cpu", "GPU-ours"]) as [watch]:
        watch.look_while_idle()
        for _ in range(readings):
            watch.read()
        watch.look_while_idle()
        return " ".join(watch.caveats())


@contextlib.contextmanager
def using(identity):
    devices = Devices(identities={"some/target": identity})
    with devices.in_use(Progress(io.StringIO())):
        yield devices.notes


@pytest.mark.parametrize(
    ("reasons", "cause"),
    [(0x20, "heat"), (0x48, "heat"), (0x8C, "its power supply"), (0x08, "its hardware protection")],
)
def test_throttling_during_the_measurement_is_told_with_its_cause(gpu, reasons, cause):
    gpu.reasons = [0, reasons, reasons, reasons, 0]
    assert f"The H100 was throttled by {cause} in 3 of 10 readings" in caveats(10)


@pytest.mark.parametrize(
    "reasons",
    [[0x4], [0x2], [0x110], [0x21], [0x8, 0], [0x8, 0x8, 0x8, 0]],
    ids=["power cap", "set clocks", "sync boost and display", "idle", "one blip", "a few in many"],
)
def test_what_is_usual_is_no_alarm(gpu, reasons):
    gpu.reasons = reasons
    assert caveats(100) == ""


def test_an_old_driver_is_asked_by_the_old_name(gpu, monkeypatch):
    query = SimulatedNvml.nvmlDeviceGetCurrentClocksEventReasons
    monkeypatch.delattr(SimulatedNvml, "nvmlDeviceGetCurrentClocksEventReasons")
    monkeypatch.setattr(SimulatedNvml, "nvmlDeviceGetCurrentClocksThrottleReasons", query, False)
    monkeypatch.delattr(SimulatedNvml, "nvmlDeviceGetComputeRunningProcesses_v3")
    gpu.reasons = [0x40]
    assert "throttled by heat" in caveats(2)


@pytest.mark.parametrize("utilisation", [[85], [0, 85]], ids=["before", "after"])
def test_work_while_we_have_none_is_someone_elses(gpu, utilisation):
    gpu.utilisation = utilisation
    assert caveats().startswith("The H100 was 85% busy with other work")


def test_the_echo_of_our_own_work_and_a_desktop_are_no_alarm(gpu, monkeypatch):
    monkeypatch.setattr(health, "_SETTLE_SECONDS", 600)
    monkeypatch.setattr(health.time, "sleep", lambda seconds: None)
    gpu.utilisation = [100, 40, 3, 100, 100, 60, 3]
    assert caveats() == ""


def test_an_idle_process_matters_only_when_it_holds_much_memory(gpu):
    gpu.memory = {HOST_PID: GIB, 1: pynvml.NVML_VALUE_NOT_AVAILABLE_ulonglong.value}
    assert caveats(5) == ""
    gpu.memory = {HOST_PID: 60 * GIB}
    assert caveats(5).startswith("Other processes held 60.0 of the 80.0 GiB of the H100")


def test_our_workers_are_not_other_processes_whatever_their_ids(gpu, worker):
    gpu.activity = [{worker: 50, HOST_PID: 50}]
    assert caveats(5) == ""
    # In a container, a worker's id on the host can be that of any process inside.
    gpu.activity = [{os.getppid(): 50, HOST_PID: 50}]
    assert caveats(5) == ""


def test_a_process_that_comes_and_goes_is_seen(gpu, worker):
    shared = {worker: 50, os.getppid(): 50}
    gpu.activity = [{}, {worker: 99}, shared, shared, {worker: 99}]
    assert caveats(5).startswith("Another process used the H100 during the measuring")


def test_a_process_that_wakes_up_is_seen_from_a_container(gpu):
    gpu.memory = {OTHER_HOST_PID: GIB}
    gpu.activity = [{HOST_PID: 50, OTHER_HOST_PID: 50}]
    assert caveats(2).startswith("Another process used the H100")


def test_a_server_that_does_our_work_for_us_is_no_alarm(gpu):
    gpu.memory, gpu.activity = {HOST_PID: GIB}, [{HOST_PID: 99}]
    assert caveats(5) == ""


def test_findings_are_noted_when_the_run_is_interrupted(gpu, monkeypatch):
    monkeypatch.setattr(NvidiaWatch, "interval", 0.001)
    gpu.reasons = [0x40] * 4
    with pytest.raises(KeyboardInterrupt), using("GPU-ours") as notes:
        gpu.utilisation = [100]  # Our own workers, which are still there.
        while len(gpu.reasons) > 1:
            time.sleep(0.001)
        raise KeyboardInterrupt
    [note] = notes
    assert note.startswith("The H100 was throttled by heat")


def test_a_driver_that_answers_with_garbage_is_passed_over(gpu):
    gpu.name, gpu.utilisation = "\xf8\x95", [100]
    with using("GPU-ours") as notes:
        pass
    assert notes == []


def test_an_old_driver_under_a_pynvml_without_the_old_name_is_no_error(gpu, monkeypatch):
    monkeypatch.delattr(SimulatedNvml, "nvmlDeviceGetCurrentClocksEventReasons")
    monkeypatch.delattr(pynvml, "nvmlDeviceGetCurrentClocksThrottleReasons")
    assert caveats(2) == ""


def test_a_gpu_that_nvml_lacks_or_loses_is_passed_over(gpu):
    with using("GPU-unknown") as notes:
        pass
    gpu.lost = True
    assert (notes, caveats(3)) == ([], "")


@pytest.mark.parametrize("missing", ["library", "package"])
def test_without_nvml_nothing_is_said(gpu, monkeypatch, capsys, missing):
    if missing == "package":
        monkeypatch.setitem(sys.modules, "pynvml", None)
    else:
        not_found = pynvml.NVML_ERROR_LIBRARY_NOT_FOUND
        monkeypatch.setattr(SimulatedNvml, "nvmlInitWithFlags", lambda *_: not_found)
    with using("GPU-other") as notes:
        pass
    assert (notes, capsys.readouterr().err) == ([], "")
    assert describe_nvml().startswith("unavailable")


@pytest.fixture
def mac(tmp_path, monkeypatch):
    """Sets what `pmset` and `notifyutil` print."""
    monkeypatch.setattr(platform, "system", lambda: "Darwin")
    monkeypatch.setenv("PATH", str(tmp_path))

    def set_state(source="AC Power", mode="lowpowermode         0", pressure=0):
        battery = " -InternalBattery-0 (id=1)\t80%; charging; present: true"
        awake = " sleep 1 (sleep prevented by Café)"
        settings = f"System-wide power settings:\nCurrently in use:\n {mode}\n{awake}\n womp 1"
        scripts = {
            "pmset": f"""case "$*" in
                "-g ps") echo "Now drawing from '{source}'\n{battery}";;
                "-g") echo "{settings}";;
            esac""",
            "notifyutil": f"""[ "$*" = "-g com.apple.system.thermalpressurelevel" ] &&
                echo "$2 {pressure}" """,
        }
        for name, script in scripts.items():
            (tmp_path / name).write_text(f"#!/bin/sh\n{script}\n", encoding="mac-roman")
            (tmp_path / name).chmod(0o755)

    return set_state


@pytest.mark.parametrize(
    ("state", "told"),
    [
        ({}, None),
        ({"mode": "powermode            2", "pressure": 1}, None),
        ({"source": "Battery Power"}, "on battery"),
        ({"mode": "lowpowermode         1"}, "in low power mode"),
        ({"mode": "powermode            1"}, "in low power mode"),
        ({"source": "Battery Power", "pressure": 2}, "on battery and under heavy thermal pressure"),
    ],
)
def test_a_mac_that_is_held_back(mac, state, told):
    mac(**state)
    with using("cpu") as notes:
        pass
    assert notes == ([f"The Mac was {told}, so times may be longer than usual."] if told else [])


def test_a_mac_that_cooled_down_again_is_still_told_of(mac):
    watch = MacWatch()
    for pressure in (0, 3, 0):
        mac(pressure=pressure)
        watch.read()
    assert "thermal pressure" in watch.caveats()[0]


def test_a_mac_whose_commands_fail_is_passed_over(mac):
    with using("metal") as notes:
        pass
    assert notes == []

"""The device lock, between real processes."""

import contextlib
import io
import os
import stat
import subprocess
import sys
import time

import psutil
import pytest

from ci_bench.measure.locks import device_lock, lock_folder
from ci_bench.measure.probing import Devices
from ci_bench.measure.progress import Progress

HOLDER = """
import sys
from ci_bench.measure.locks import device_lock
from ci_bench.measure.progress import Progress

with device_lock(sys.argv[1], Progress()):
    print("held", flush=True)
    sys.stdin.read()
"""


class Waited(Exception):
    pass


class Impatient(Progress):
    """Does something when told to wait, which by default is to give up."""

    def __init__(self, on_wait=None):
        self.log = io.StringIO()
        super().__init__(self.log)
        self._on_wait = on_wait

    def still_waiting(self):
        if self._on_wait is None:
            raise Waited
        self._on_wait()


@contextlib.contextmanager
def held_elsewhere(identity, **variables):
    pipes = {"stdin": subprocess.PIPE, "stdout": subprocess.PIPE}
    command = [sys.executable, "-c", HOLDER, identity]
    with subprocess.Popen(command, env=os.environ | variables, **pipes) as holder:
        assert holder.stdout.readline() == b"held\n"
        yield holder


def is_free(identity):
    try:
        with device_lock(identity, Impatient()):
            return True
    except Waited:
        return False


def notes_of_using_the_cpu():
    devices = Devices(identities={"cpu/python": "cpu", "mps/torch": "metal"})
    with devices.in_use(Impatient(), ["cpu/python"]):
        pass
    return " ".join(note for note in devices.notes if "lock" in note)


def test_a_job_waits_for_the_same_device_alone_and_is_told_who_has_it(tmp_path):
    other = {"TMPDIR": str(tmp_path), "CUDA_VISIBLE_DEVICES": "3", "GITHUB_RUN_ID": "42"}
    with held_elsewhere("GPU-a", **other) as holder:
        assert [is_free(one) for one in ("GPU-a", "GPU-b", "cpu")] == [False, True, True]
        progress = Impatient(holder.kill)
        with device_lock("GPU-a", progress):
            assert not is_free("GPU-a")
    assert f"waiting for process {holder.pid} of " in progress.log.getvalue()
    assert "(workflow run 42), which is timing on GPU-a" in progress.log.getvalue()
    assert is_free("GPU-a")


def test_the_default_folder_is_the_same_for_everyone(monkeypatch, tmp_path):
    monkeypatch.delenv("CI_BENCH_LOCK_DIR")
    for name in ("TMPDIR", "HOME", "XDG_RUNTIME_DIR"):
        monkeypatch.setenv(name, str(tmp_path))
    assert str(lock_folder()) == "/tmp"


def test_other_users_can_open_a_lock_whatever_the_umask(locks):
    before = os.umask(0o077)
    try:
        assert is_free("cpu")
    finally:
        assert os.umask(before) == 0o077
    modes = [stat.S_IMODE(one.stat().st_mode) & 0o777 for one in (locks, *locks.iterdir())]
    assert modes == [0o777, 0o666]


def test_a_lock_that_can_only_be_read_still_locks(locks):
    locks.mkdir()
    (locks / "ci-bench-cpu.lock").touch(0o444)
    with device_lock("cpu", Impatient()):
        assert not is_free("cpu")


@pytest.mark.parametrize("order", [1, -1])
def test_devices_are_locked_in_one_order_and_only_once(order):
    identities = {"cpu/torch": "cpu", "mlx_cpu/mlx": "cpu", "cuda/torch": "GPU-a"}
    devices = Devices(identities=dict(list(identities.items())[::order]))
    cpu_was_free = []
    with contextlib.ExitStack() as other_job:
        other_job.enter_context(device_lock("GPU-a", Impatient()))
        progress = Impatient(lambda: (cpu_was_free.append(is_free("cpu")), other_job.close()))
        with devices.in_use(progress):
            assert (cpu_was_free, is_free("cpu"), is_free("GPU-a")) == ([True], False, False)


def test_only_the_devices_in_use_are_locked_and_an_error_frees_them():
    devices = Devices(identities={"cpu/torch": "cpu", "cuda/torch": "GPU-a"})
    with pytest.raises(FileNotFoundError), devices.in_use(Impatient(), ["mps/torch", "cuda/torch"]):
        assert (is_free("cpu"), is_free("GPU-a")) == (True, False)
        raise FileNotFoundError
    assert is_free("GPU-a")
    assert not any("lock" in note for note in devices.notes)


@pytest.mark.parametrize("identities", [["cpu"], ["metal"], ["cpu", "metal"]])
def test_the_cpu_and_the_gpu_of_a_mac_are_locked_together(identities, monkeypatch):
    monkeypatch.setattr("platform.system", lambda: "Darwin")
    with Devices().locked(identities, Impatient()):
        assert (is_free("cpu"), is_free("metal")) == (False, False)


@pytest.mark.parametrize(
    ("plant", "cause"),
    [
        (lambda lock, own: lock.symlink_to(own), "is a symbolic link"),
        (lambda lock, own: lock.symlink_to(own.with_name("absent")), "is a symbolic link"),
        (lambda lock, own: lock.hardlink_to(own), "is not a plain file"),
        (lambda lock, own: os.mkfifo(lock), "is not a plain file"),
        (lambda lock, own: lock.mkdir(), "Is a directory"),
    ],
)
def test_anything_but_a_plain_file_is_left_alone_and_gives_a_caveat(tmp_path, locks, plant, cause):
    own = tmp_path / "own"
    own.write_text("precious")
    locks.mkdir()
    plant(locks / "ci-bench-cpu.lock", own)
    assert cause in notes_of_using_the_cpu()
    assert (own.read_text(), own.with_name("absent").exists()) == ("precious", False)


@pytest.mark.parametrize(("mode", "followed"), [(0o1777, False), (0o755, True)])
def test_a_linked_folder_is_followed_only_where_others_cannot_write(
    tmp_path, locks, mode, followed
):
    (tmp_path / "target").mkdir()
    locks.symlink_to("target")
    tmp_path.chmod(mode)
    assert ("symbolic link" in notes_of_using_the_cpu()) != followed
    assert any((tmp_path / "target").iterdir()) == followed


def test_a_folder_that_cannot_be_used_gives_a_caveat(locks):
    locks.write_text("not a folder")
    assert f"{locks} (Not a directory). Set CI_BENCH_LOCK_DIR" in notes_of_using_the_cpu()


def marking(project, pause):
    marker = project.outside / "timed"
    project.benchmarks(f"""
        import pathlib, time

        @benchmark(framework="python")
        def marks(device):
            pathlib.Path({str(marker)!r}).touch()
            return lambda: time.sleep({pause})
    """)
    return marker


def test_a_run_times_nothing_while_it_waits_and_keeps_its_budget(project):
    marker, budget = marking(project, 0.001), 2
    with device_lock("cpu", Impatient()):
        run = project.start("run", "--budget", budget)
        told = next(line for line in run.stderr if "waiting for" in line)
        time.sleep(budget + 0.2)
        assert not marker.exists()
    stdout, _ = run.communicate(timeout=120)
    assert f"process {os.getpid()} of" in told
    assert told.endswith("which is timing on the CPU\n")
    assert (run.returncode, "measured" in stdout) == (0, True)


def test_only_the_controller_has_the_lock_so_killing_it_frees_the_device(project):
    marker = marking(project, 600)
    with project.start("run") as run:
        try:
            while not marker.exists() and run.poll() is None:
                time.sleep(0.05)
            controller = psutil.Process(run.pid)
            family = [controller, *controller.children(recursive=True)]
            holders = [
                one
                for one in family
                if any(file.path.endswith(".lock") for file in one.open_files())
            ]
            assert (len(family) > 2, holders, is_free("cpu")) == (True, [controller], False)
        finally:
            run.kill()
    assert is_free("cpu")

"""`doctor`, through the real command where that can be told without trusting the clock."""

import getpass
import math
import platform
import random
import re
import venv

import mlx.core as mx
import pytest

from ci_bench import __version__
from ci_bench.config.settings import Settings
from ci_bench.measure.case_state import CaseState
from ci_bench.measure.devices.traits import DeviceTraits
from ci_bench.measure.probing import Devices
from ci_bench.model.comparison import MeasureVerdict
from ci_bench.model.run import Case, Failure, Measurement, ProcessSamples, Target
from ci_bench.setup.doctor import examination, experiment
from ci_bench.setup.doctor.diagnosis import (
    BackendDiagnosis,
    Diagnosis,
    Fault,
    Timing,
    remedy,
    render_diagnosis,
    without_private_details,
)
from ci_bench.setup.doctor.experiment import smallest_slowdown
from ci_bench.worker.backends import BACKENDS
from ci_bench.worker.frameworks.registry import FRAMEWORKS
from tests.backends.simulation import simulate_gpu
from tests.in_process import run_in_process


@pytest.fixture(autouse=True)
def _least_effort(monkeypatch):
    """The fewest pairs, and a third of the replays."""
    monkeypatch.setattr(examination, "_SECONDS_FOR_EACH_BACKEND", 0)
    monkeypatch.setattr(experiment, "_REPLAYS", 10)
    monkeypatch.setattr(experiment, "_MISSES_ALLOWED", 1)


def doctor(project, *flags):
    """Outside any repository."""
    empty = project.outside / "empty"
    empty.mkdir()
    outcome = run_in_process(project, "doctor", *flags, cwd=empty)
    assert not any(empty.iterdir())
    assert not list(project.temporary.glob("ci-bench*"))
    return outcome


@pytest.fixture
def bare_python(project):
    """In the user's home, with no framework."""
    project.env["HOME"] = str(project.outside)
    venv.create(project.outside / "bare", symlinks=True)
    return project.outside / "bare/bin/python"


def test_every_backend_is_listed_with_its_reason_and_its_fix(project, bare_python):
    [packages] = project.outside.glob("bare/lib/*/site-packages")
    (packages / "mlx.py").write_text("raise ImportError(f'cannot load {__file__}')")
    (project.outside / ".gitconfig").write_text("[commit]\ngpgsign = true\n")
    text = doctor(project, "--python", bare_python).stdout
    assert f"{__version__} on Python" in text
    assert re.findall(r"^(\w+): does not work\n  reason .*\n  fix ", text, re.M) == list(BACKENDS)
    assert "No module named 'torch'\n  fix     install torch" in text
    assert "cannot load ~/bare/lib" in text
    assert str(project.outside) not in text
    assert re.search(r"cpu \(plain Python\): .*\n  with .*\n  twice the work  \d", text)


def test_a_named_backend_that_is_unavailable_fails(project, bare_python):
    outcome = doctor(project, "--python", bare_python, "--backend", "mlx_cpu")
    assert (outcome.status, outcome.stdout.splitlines()[-1]) == (3, "Not working: mlx_cpu")
    assert "cuda:" not in outcome.stdout


def test_without_git_the_backends_are_still_listed(project, bare_python):
    project.env["PATH"] = str(bare_python.parent)
    outcome = doctor(project, "--python", bare_python, "--backend", "cpu")
    assert outcome.status == 3
    assert "install git" in outcome.stdout
    assert "Working: cpu (plain Python)" in outcome.stdout


def test_sound_timing_is_shown_on_the_chosen_gpu(project):
    simulate_gpu(project, "cuda")
    project.env["SIMULATED_TIME"] = "virtual"
    outcome = doctor(project, "--backend", "cuda", "--device-id", "1", "--threshold", "1%")
    text = outcome.stdout
    assert (outcome.status, text.splitlines()[-1]) == (0, "Working: cuda, cuda (device time)"), text
    assert "device Simulated 1" in text
    assert 1 < float(re.search(r"detects +a slowdown of ([\d.]+)%", text)[1]) < 2
    assert len(re.findall(r"5% more work +\+5.0% .*, slower\n  unchanged code .*, same", text)) == 2
    assert re.search(r"behind slow launches +\+5.0% .*, slower\n  and its wall time .*, same", text)


def test_a_gpu_without_a_profiler_fails_unless_wall_time_alone_decides():
    target, traits = Target("cuda", "torch"), DeviceTraits(has_tracer=True, tracer_fault="no CUPTI")
    for clock, harmless in (("both", False), ("wall", True)):
        found = examination._diagnose(
            target, Devices(traits={target: traits}), [], {}, Settings(clock=clock)
        )
        wall, on_device = found
        assert (wall.state, on_device.state) == ("works", "does not work")
        assert (on_device.fault.reason, on_device.fault.harmless) == ("no CUPTI", harmless)


@pytest.mark.parametrize(("threshold", "slowdown"), [(0.005, 0.05), (0.02, 0.05), (0.1, 0.25)])
def test_the_known_slowdown_stays_clear_of_the_threshold(threshold, slowdown):
    assert experiment.known_slowdown(threshold) == slowdown


def test_a_synchronise_that_does_not_wait_is_found_out(project):
    simulate_gpu(project, "cuda")
    project.env |= {"SIMULATED_FAULT": "1", "SIMULATED_TIME": "virtual"}
    outcome = doctor(project, "--backend", "cuda")
    assert (outcome.status, outcome.stdout.splitlines()[-1]) == (3, "Unsound timing: cuda")
    assert re.search(r"reason +the clock failed its test: a matrix product", outcome.stdout)


def test_a_wrong_flag_is_refused(project):
    doctor(project, "--backend", "cdua").assert_refused(2, "did you mean cuda")


def test_all_workers_get_the_same_size_and_twice_the_amount_is_one_larger_op(tmp_path):
    once, twice = (FRAMEWORKS["mlx"].known_work(mx.cpu, amount, tmp_path) for amount in (1, 2))
    rows, size = once.function(*once.args).shape
    assert twice.function(*twice.args).shape == (2 * rows, size)


def unchanged_pairs(spread):
    rng = random.Random(0)
    case = Case(id="a", file="a", benchmark="a")

    def side(spread):
        seconds = [math.exp(rng.gauss(0, spread)) for _ in range(20)]
        processes = [ProcessSamples(calls=1, seconds=[one]) for one in seconds]
        return Measurement(case=case, backend="cpu", processes=processes)

    return side(0), side(spread)


def test_the_smallest_slowdown_is_set_by_the_threshold_or_else_by_the_noise():
    assert 0.02 < smallest_slowdown(*unchanged_pairs(0.001), 0.02) < 0.025
    assert 0.005 < smallest_slowdown(*unchanged_pairs(0.001), 0.005) < 0.01
    assert 0.04 < smallest_slowdown(*unchanged_pairs(0.1), 0.02) < 0.15
    assert smallest_slowdown(*unchanged_pairs(3), 0.02) is None


def test_a_slowdown_whose_pairs_share_one_hash_seed_gets_another():
    case = Case(id="a.py::work", file="a.py", benchmark="work", params={"trial": "slowed"})

    def side(factor):
        processes = [
            ProcessSamples(calls=1, seconds=[factor ** (1 + pair / 100)], pair=pair, hash_seed=1)
            for pair in range(6)
        ]
        return Measurement(case=case, backend="cpu", processes=processes)

    [plan] = examination._Planner(0.02)([CaseState(side(1.05), None, side(1))])
    assert plan.fresh_seed


def timed(ratio, interval, unchanged="same", slowed="slower", hidden=()):
    doubled = MeasureVerdict(verdict="slower", ratio=ratio, interval=interval)
    same, slower, *behind = (
        MeasureVerdict(verdict=one, ratio=1.0, interval=(0.99, 1.01))
        for one in (unchanged, slowed, *hidden)
    )
    timing = Timing(0.002, doubled, same, 20, 0.03, slower, tuple(behind) or None)
    return BackendDiagnosis("cuda", {}, None, timing)


def broken(harmless=False):
    return BackendDiagnosis("cpu", {}, Fault("it\x1b[2J\nbroke", "mend it", harmless), None)


SOUND = timed(1.9, (1.8, 2.0))


@pytest.mark.parametrize(
    ("backends", "named", "status", "words"),
    [
        ([SOUND, broken()], False, 0, "Working: cuda\nNot working: cpu"),
        ([SOUND, broken()], True, 3, "reason  it\\x1b[2J broke"),
        ([SOUND, broken(harmless=True)], True, 0, "mend it"),
        ([timed(1.0, (0.9, 1.1))], False, 3, "Unsound timing: cuda"),
        ([timed(4.0, (3.9, 4.1))], True, 3, "Unsound timing: cuda"),
        ([timed(2.0, (1.9, 2.1), "slower")], True, 3, "wrongly called slower"),
        ([timed(2.0, (1.9, 2.1), slowed="same")], True, 3, "wrongly called same"),
        ([timed(2.0, (1.9, 2.1), hidden=("same", "same"))], True, 3, "wrongly called same"),
        ([timed(2.0, (1.9, 2.1), hidden=("slower", "slower"))], True, 3, "wrongly called slower"),
        ([timed(2.0, (1.9, 2.1), slowed="unclear")], True, 4, "Too noisy to tell: cuda"),
        ([timed(2.0, (1.9, 2.1), "unclear")], True, 4, "Too noisy to tell: cuda"),
        ([timed(2.0, (0.9, 4.4))], True, 4, "stop other work"),
        ([timed(1.4, (0.9, 2.2))], True, 4, "Too noisy to tell: cuda"),
    ],
)
def test_the_exit_status(backends, named, status, words):
    diagnosis = Diagnosis(
        {}, backends, named, has_git=True, threshold=0.02, assumed_cases=20, caveats=[]
    )
    assert diagnosis.status == status
    assert words in render_diagnosis(diagnosis)


@pytest.mark.parametrize(
    ("system", "backend", "message", "advice"),
    [
        ("Linux", "cuda", "Torch not compiled with CUDA enabled", "a CUDA build of torch"),
        ("Darwin", "cuda", "Torch not compiled with CUDA enabled", "a Linux machine"),
        ("Linux", "cuda", "Found no NVIDIA driver on your system. Please check", "nvidia-smi"),
        ("Linux", "cuda", "No CUDA GPUs are available", "CUDA_VISIBLE_DEVICES"),
        ("Linux", "cuda", "CUDA error: out of memory", "--device-id"),
        ("Linux", "mps", "this torch was built without MPS", "use a Mac"),
        ("Darwin", "mps", "MPS backend out of memory (MPS allocated: 0 bytes", "hosted runners"),
        ("Linux", "mlx_cpu", "libmlx.so: cannot open shared object file", "mlx[cpu]"),
        ("Linux", "cpu_compile", "InvalidCxxCompiler: No working C++ compiler found in", "g++"),
        ("Linux", "cpu", "something new", "report this output"),
    ],
)
def test_the_fix_suits_the_cause(monkeypatch, system, backend, message, advice):
    monkeypatch.setattr(platform, "system", lambda: system)
    assert advice in remedy(backend, Failure(kind="unavailable", message=message))


def test_private_details_are_taken_out_and_other_words_stay(monkeypatch):
    monkeypatch.setattr(getpass, "getuser", lambda: "runner")
    monkeypatch.setenv("HOME", "/home/runner")
    monkeypatch.setenv("HF_TOKEN", "hf_0123456789")
    message = "the runner read /home/runner/a, /tmp/cache_runner/b, hf_0123456789, ssh://me:pw@host"
    assert without_private_details(message) == (
        "the runner read ~/a, /tmp/cache_<user>/b, <secret>, ssh://host"
    )

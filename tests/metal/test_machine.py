"""What is recorded of a Mac, and how its memory is judged."""

import pytest

from ci_bench.judge.outcome import unjudged_in
from ci_bench.judge.paired import judge_pairs
from ci_bench.judge.rule import Policy
from ci_bench.judge.stored import compare_runs
from ci_bench.measure.devices.health import MacWatch
from ci_bench.measure.sampling import _fits_twice
from ci_bench.model.summary import fingerprint_change
from ci_bench.worker.backends import open_backend
from ci_bench.worker.devices.cpu import machine_fingerprint
from tests.footprint.test_verdicts import measured, verdicts
from tests.history.series import history_of, run_on_day
from tests.metal.stand_ins import gpu_entry, page_counts
from tests.report.results import run

RELEASED_FIELDS = ("os", "cpu", "cores", "python", "power", "torch", "threads", "OMP_WAIT_POLICY")


@pytest.fixture
def fingerprint(prints, mps_calls, monkeypatch):
    for name in ("ENABLE_MPS_FALLBACK", "MPS_FAST_MATH", "MPS_PREFER_METAL"):
        monkeypatch.delenv(f"PYTORCH_{name}", raising=False)
    prints("ioreg", gpu_entry(38))
    prints("pmset", " lowpowermode         0")
    return lambda: machine_fingerprint() | open_backend("mps", "torch", 0).fingerprint()


def test_the_fingerprint_tells_gpus_apart_and_keeps_the_runs_of_the_release(fingerprint, prints):
    now = fingerprint()
    assert now["gpu"] == "Apple M2 Max, 38 cores"
    assert fingerprint_change({name: now[name] for name in RELEASED_FIELDS}, now) is None
    prints("ioreg", gpu_entry(30))
    assert fingerprint_change(now, fingerprint()).endswith("38 cores to Apple M2 Max, 30 cores")
    prints("ioreg", "")
    assert fingerprint_change(now, fingerprint()) is None


def test_low_power_mode_is_another_fingerprint(fingerprint, prints):
    before = fingerprint()
    prints("pmset", " lowpowermode         1")
    assert fingerprint_change(before, fingerprint()) == "low power mode from none to on"


@pytest.mark.parametrize(
    ("name", "value", "is_on"),
    [
        ("PYTORCH_ENABLE_MPS_FALLBACK", "1", True),
        ("PYTORCH_ENABLE_MPS_FALLBACK", "0", False),
        ("PYTORCH_MPS_FAST_MATH", "1", True),
        ("PYTORCH_MPS_FAST_MATH", "0", False),
        ("PYTORCH_MPS_PREFER_METAL", "0", True),
    ],
)
def test_a_switch_counts_where_torch_would_obey_it(fingerprint, monkeypatch, name, value, is_on):
    before = fingerprint()
    monkeypatch.setenv(name, value)
    expected = f"{name} from none to on" if is_on else None
    assert fingerprint_change(before, fingerprint()) == expected


@pytest.mark.parametrize(("pages", "told"), [(0, False), (1_000, False), (10_000, True)])
def test_swapping_during_the_measuring_is_a_caveat(prints, pages, told):
    watch = MacWatch()
    for swapouts in (500_000, 500_000 + pages):
        prints("vm_stat", page_counts(swapouts))
        watch.read()
    assert watch.caveats() == ["The Mac was swapping, so times may be longer than usual."] * told


@pytest.mark.parametrize(("peak", "fits"), [(40, True), (50, False)])
def test_two_workers_must_fit_into_the_working_set(peak, fits):
    use = {"host_peak": 0, "device_peak": peak, "device_free": None, "device_limit": 100}
    assert _fits_twice(use, 1) == fits


@pytest.mark.parametrize(
    ("source", "new", "verdict"),
    [
        ("MPS allocator", 132, "same"),
        ("MPS allocator", 200, "slower"),
        ("Metal driver total", 1124, "skipped"),
    ],
)
def test_the_slack_of_an_allocator_is_no_regression(source, new, verdict):
    base, head = (run(measured([size] * 5, source=source)) for size in (100, new))
    [paired], _ = judge_pairs(base, head, Policy())
    [stored] = compare_runs(base, head, Policy()).rows
    for row in (paired, stored):
        assert (verdicts(row)["memory"], row.regressed) == (verdict, verdict == "slower")
        assert row.metrics[0].value == new * 2**20
    assert not unjudged_in(paired)


def test_a_history_blames_a_commit_across_the_new_field_and_ignores_the_drivers_total(tmp_path):
    before, after = {"cpu": "Apple M2 Max"}, {"cpu": "Apple M2 Max", "gpu": "38 cores"}
    days = [(100, 0.1, before)] * 12 + [(1124, 0.2, after)] * 12
    runs = []
    for day, (peak, seconds, fingerprint) in enumerate(days):
        case = measured([peak], seconds=seconds, source="Metal driver total")
        runs.append(
            run_on_day(day, case).model_copy(update={"fingerprints": {case.target: fingerprint}})
        )
    [change] = [one for group in history_of(tmp_path, runs).groups for one in group.changes]
    assert (change.timeline.metric, change.index, change.cause) == (None, 12, "commit")

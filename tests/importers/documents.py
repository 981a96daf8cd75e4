"""What each tool would write for some benchmarks, given as {name: [seconds, ...]}."""

from statistics import mean, median

COMMIT = "c0ffee" + "0" * 34


def pytest_benchmark(times):
    return {
        "machine_info": {"node": "box", "python_version": "3.12.1", "cpu": {"brand_raw": "Chip"}},
        "commit_info": {"id": "unversioned", "dirty": False},
        "datetime": "2025-01-05T09:30:00.123",
        "benchmarks": [
            {
                "name": name,
                "fullname": f"tests/test_a.py::{name}",
                "params": None,
                "stats": {"median": median(seconds), "iterations": 10, "data": seconds},
            }
            for name, seconds in times.items()
        ],
    }


def google_benchmark(times):
    rows = [
        {"name": name, "run_name": name, "run_type": "iteration", "iterations": 10}
        | {"real_time": one * 1e6, "cpu_time": 1.0, "time_unit": "us"}
        for name, seconds in times.items()
        for one in seconds
    ]
    return {"context": {"date": "2025-01-05T09:30:00+01:00", "num_cpus": 2}, "benchmarks": rows}


def hyperfine(times):
    return {
        "results": [
            {"command": name, "mean": mean(runs), "times": runs, "exit_codes": [0] * len(runs)}
            for name, runs in times.items()
        ]
    }


def pyperf(times):
    calibration = {"warmups": [[1, 9.0]], "metadata": {"calibrate_loops": 8}}
    return {
        "version": "1.0",
        "metadata": {"unit": "second", "loops": 8},
        "benchmarks": [
            {
                "metadata": {"name": name},
                "runs": [calibration, *({"warmups": [[8, 9.0]], "values": [one]} for one in runs)],
            }
            for name, runs in times.items()
        ],
    }


def asv(times):
    return {
        "commit_hash": COMMIT,
        "params": {"machine": "box", "cpu": "Chip", "python": "3.12"},
        "result_columns": ["result", "params", "version", "samples"],
        "results": {name: [[median(runs)], [], "v1", [runs]] for name, runs in times.items()},
        "version": 2,
    }


def custom(times):
    return [
        {"name": name, "unit": "ms", "value": one * 1e3}
        for name, seconds in times.items()
        for one in seconds
    ]


def entry(benches, commit=COMMIT, date=1736069400000, tool="customSmallerIsBetter"):
    return {"commit": {"id": commit}, "date": date, "tool": tool, "benches": benches}


def action_data(times):
    older = entry(custom({"time_gone": [1]}), "abc1234", date=1700000000000)
    return {"entries": {"Suite": [older, entry(custom(times))]}}


FORMATS = [pytest_benchmark, google_benchmark, hyperfine, pyperf, asv, custom, action_data]

"""A made-up history with one of everything that the dashboard shows."""

import random
from datetime import datetime, timedelta, timezone

from ci_bench.model.run import Case, Failure, Measurement, MetricSpec, ProcessSamples, Run
from tests.store.runs import commit_id

COMMITS = 80
SLOWED_AT, UPGRADED_AT, SPED_UP_AT, BROKEN_AT = 60, 40, 20, 77
FLAKY_AT = (10, 11)
REPOSITORY = "https://git.example/acme/kernels"
TORCH_FILE, MLX_FILE = "benchmarks/bench_torch.py", "benchmarks/bench_mlx.py"
MARKUP = "</script><img src=x onerror=alert(1)><a href='//x.example'>a</a> <b>&amp;</b> #%+(é]|`"
ATTENTION = f"{TORCH_FILE}::attention[length=128]"
DECODE = f"{TORCH_FILE}::decode"
SORT = f"{TORCH_FILE}::sort"
ODD = f"{TORCH_FILE}::odd[text={MARKUP}]"
TOKENS = MetricSpec(name="generation", unit="tokens/s", higher_is_better=True)
ODD_METRIC = MetricSpec(name=MARKUP, unit=MARKUP, higher_is_better=False)


def runs():
    noise = random.Random(0)
    for number in range(COMMITS):
        time = datetime(2025, 1, 1, tzinfo=timezone.utc) + timedelta(days=number)
        fingerprints = {"mlx_gpu/mlx": {"mlx": "0.30" if number >= UPGRADED_AT else "0.29"}}
        header = {"commit": commit_id(number), "time": time, "fingerprints": fingerprints}
        yield Run(runner="box", measurements=list(_on_box(number, noise)), **header)
        seconds = 0.004 * (1.5 if number >= UPGRADED_AT else 1)
        mlx = _measured(f"{MLX_FILE}::attention[length=128]", "mlx_gpu", seconds, noise)
        yield Run(runner="mac", measurements=[mlx], **header)


def _on_box(number, noise):
    slowed = 1.3 if number >= SLOWED_AT else 1
    yield _measured(ATTENTION, "cuda", 0.001 * slowed, noise, tags=["quick"])
    if number in FLAKY_AT:
        yield _failed(ATTENTION, "cpu", "oom", "out of memory")
    else:
        yield _measured(ATTENTION, "cpu", 0.026, noise, tags=["quick"])
    yield _measured(DECODE, "cuda", 0.5, noise, metrics=[(TOKENS, 200 / slowed)])
    if number >= BROKEN_AT:
        yield _failed(SORT, "cuda", "exception", f"ValueError: {MARKUP}")
    else:
        yield _measured(SORT, "cuda", 2e-5 if number >= SPED_UP_AT else 2.4e-5, noise)
    for backend in ("cpu", MARKUP):
        yield _measured(ODD, backend, 1.0, noise, metrics=[(ODD_METRIC, 5)], tags=[MARKUP])
    if number < 30:
        yield _measured(f"{TORCH_FILE}::removed", "cuda", 0.1, noise)
    if number == COMMITS - 3:
        yield _failed("benchmarks/bench_mended.py", "cuda", "exception", "ImportError: kernels")


def _case(case_id, tags=()):
    file, _, title = case_id.partition("::")
    framework = "mlx" if file == MLX_FILE else "torch"
    return Case(id=case_id, file=file, benchmark=title or file, framework=framework, tags=tags)


def _measured(case_id, backend, seconds, noise, metrics=(), tags=()):
    def noisy(value):
        return [value * noise.uniform(0.995, 1.005)]

    values = {spec.name: noisy(value) for spec, value in metrics}
    return Measurement(
        case=_case(case_id, tags),
        backend=backend,
        metrics=[spec for spec, _ in metrics],
        processes=[ProcessSamples(calls=1, seconds=noisy(seconds), metrics=values)],
    )


def _failed(case_id, backend, kind, message):
    error = Failure(kind=kind, message=message)
    return Measurement(case=_case(case_id), backend=backend, error=error)

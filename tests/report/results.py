"""Made-up results, and the scenes that the golden files show."""

from datetime import datetime, timedelta, timezone

from ci_bench.model.comparison import (
    Cause,
    Comparison,
    Explanation,
    Location,
    MetricVerdict,
    Row,
    StoredBaseline,
)
from ci_bench.model.record import Caveat
from ci_bench.model.run import (
    Case,
    Failure,
    Measurement,
    MetricSpec,
    OutputDifference,
    ProcessSamples,
    Run,
)

HEAD = "9f2c41e" + "0" * 33
BASE = "3b7d0a5" + "0" * 33
NOON = datetime(2026, 1, 1, 12, tzinfo=timezone.utc)
FILE = "benchmarks/bench_model.py"
TRACEBACK = """Traceback (most recent call last):
  File "benchmarks/bench_model.py", line 31, in <lambda>
    return lambda: rope(q)
  File "src/mylib/rope.py", line 12, in rope
    angles = positions.double() * frequencies
TypeError: Cannot convert a MPS Tensor to float64"""


def case(title, file=FILE, **fields):
    return Case(id=f"{file}::{title}", file=file, benchmark=title.partition("[")[0], **fields)


def whole_file(file):
    return Case(id=file, file=file, benchmark=file)


def row(name, verdict="same", ratio=1.002, *, base=1e-3, backend="cuda", spread=0.008, **fields):
    fields = {"method": "paired", "pairs": 6} | fields
    return Row(
        case=case(name) if isinstance(name, str) else name,
        backend=backend,
        verdict=verdict,
        value=base * ratio,
        base_value=base,
        ratio=ratio,
        interval=(ratio * (1 - spread), ratio * (1 + spread)),
        **fields,
    )


def bare(name, verdict, backend="cuda", **fields):
    named = case(name) if isinstance(name, str) else name
    return Row(case=named, backend=backend, verdict=verdict, **fields)


def failed(name, message="RuntimeError: no", *, kind="exception", details="", **fields):
    return bare(name, "error", error=Failure(kind=kind, message=message, details=details), **fields)


def metric(verdict, ratio, *, name="generation", unit="tokens/s", higher_is_better=True, base=412):
    return MetricVerdict(
        name=name,
        unit=unit,
        higher_is_better=higher_is_better,
        verdict=verdict,
        value=base * ratio,
        base_value=base,
        ratio=ratio,
        interval=(ratio * 0.98, ratio * 1.02),
    )


def measurement(title, seconds, *, first_call=None, backend="cuda", **fields):
    samples = ProcessSamples(
        calls=1, seconds=[seconds], first_call_seconds=first_call, metrics={"generation": [412.0]}
    )
    return Measurement(case=case(title), backend=backend, processes=[samples], **fields)


def run(*measurements, runner="gpu-box", minute=0, commit=HEAD, **fields):
    time = NOON + timedelta(minutes=minute)
    return Run(runner=runner, time=time, commit=commit, measurements=list(measurements), **fields)


def comparison(*rows, method="paired", caveats=(), command=None, measurements=(), **head):
    return Comparison(
        method=method,
        head=run(*measurements, **head),
        base_commit=BASE,
        rows=list(rows),
        caveats=[Caveat(kind="baseline", message=c) if isinstance(c, str) else c for c in caveats],
        command=["ci-bench", "check", "--base", BASE[:7]] if command is None else command,
    )


def _unchanged(backend="cuda"):
    return [
        row("attention[length=128]", base=84.2e-6, backend=backend),
        row("layer_norm", ratio=0.996, base=990e-9, backend=backend),
    ]


def _stored(seconds):
    return StoredBaseline(commit=BASE, runs=8, seconds=seconds)


def _noisy(title, **fields):
    reason = "too noisy to confirm or rule out a slowdown of up to 9.1%"
    return row(title, "unclear", 1.02, spread=0.07, reason=reason, **fields)


def peak_memory(ratio, verdict="slower"):
    name = "peak memory (CUDA allocator)"
    found = metric(verdict, ratio, name=name, unit="B", higher_is_better=False, base=48 * 2**20)
    return found.model_copy(update={"footprint": "memory"})


def _time(name, verdict, ratio, base, *, lap=True):
    found = metric(verdict, ratio, name=name, unit="s", higher_is_better=False, base=base)
    return found.model_copy(update={"lap": lap})


EXPLANATION = Explanation(
    summary="An added copy: `aten::copy_` 0 → 24 calls, 71% of the added time, from model.py:88.",
    causes=[
        Cause(
            name="aten::copy_",
            kind="kernel",
            base_calls=0,
            head_calls=24,
            base_seconds=0,
            head_seconds=292e-6,
            share=0.71,
            detail="through `aten::contiguous`",
            location=Location(file="model.py", line=88, changed=True),
        ),
        Cause(name="split", kind="python", base_seconds=1e-5, head_seconds=9e-5, share=0.19),
    ],
    traces=["attention.base.json", "attention.head.json"],
)
_OTHER_VALUES = OutputDifference(
    kind="values", message="largest difference 0.5, at result: 2 → 2.5"
)
_CUT_SHORT = {
    "reason": "the budget ended after 4 pairs; 5 pairs must show the change, and 4 of 4 did"
}

SCENES = {
    "clean": [
        comparison(
            *_unchanged(),
            *_unchanged("cpu"),
            measurements=[measurement("layer_norm", 986e-9, first_call=0.0213)],
        )
    ],
    "regressed": [
        comparison(
            *_unchanged(),
            row("softmax", "slower", 1.111, base=990e-9),
            row(
                "attention[length=1024]",
                "slower",
                1.34,
                base=1.21e-3,
                pairs=12,
                baseline=_stored(1.19e-3),
                metrics=[peak_memory(3.5)],
                explanation=EXPLANATION,
            ),
            row("generate[prompt=512,batch=8]", base=1.31, metrics=[metric("slower", 0.82)]),
            row("embedding", "faster", 0.7, base=41e-6, output_change=_OTHER_VALUES),
            _noisy("dropout"),
            bare("old_kernel", "removed"),
            caveats=[Caveat(kind="policy", message="This change removes old_kernel.")],
        )
    ],
    "measures": [
        comparison(
            row(
                "generate",
                "slower",
                1.31,
                base=1.0,
                metrics=[
                    _time("first token", "slower", 2.5, 0.2),
                    _time("rest", "same", 1.012, 0.8),
                    metric("slower", 0.76),
                    peak_memory(3.5),
                    _time("device time", "same", 1.001, 0.9, lap=False),
                ],
            ),
            row("attention[length=4096]", "slower", 1.6, base=0.02, explanation=EXPLANATION),
            *(row(f"attention[length={2**n}]", "slower", 1 + n / 25) for n in range(7, 12)),
            row("embedding", metrics=[peak_memory(2)]),
            row("decode", metrics=[peak_memory(1.5, "unclear").model_copy(update=_CUT_SHORT)]),
            measurements=[measurement("decode", 1e-3, budget_needed=71.0)],
        )
    ],
    "errored": [
        comparison(
            *_unchanged("cpu"),
            *(
                failed(
                    f"rope[length={length}]",
                    "TypeError: Cannot convert a MPS Tensor to float64",
                    kind="unsupported",
                    details=TRACEBACK,
                    backend="mps",
                )
                for length in (128, 256, 512, 1024, 2048)
            ),
            *(
                failed(
                    whole_file("benchmarks/bench_io.py"),
                    "ModuleNotFoundError: No module named 'mylib.loader'",
                    backend=backend,
                )
                for backend in ("cpu", "mps")
            ),
            failed(
                "train_step", "MPS backend out of memory", kind="oom", known=True, backend="mps"
            ),
            bare("conv", "fixed", "mps", value=2.5e-3, reason="base fails: IndexError: 3"),
            bare("triton_norm", "skipped", "mps", reason="needs Triton"),
            runner="mac-mini",
        )
    ],
    "inconclusive": [
        comparison(
            bare("attention[length=128]", "new", value=84.2e-6),
            bare("layer_norm", "new", value=990e-9),
            method="stored",
            caveats=["No stored run matches this runner: torch went from 2.12.0 to 2.13.0."],
        )
    ],
    "fleet": [
        comparison(
            *_unchanged(),
            row(
                "attention[length=1024]",
                "slower",
                1.34,
                method="stored",
                pairs=0,
                baseline=_stored(1e-3),
            ),
            *_unchanged("cuda_compile"),
        ),
        comparison(
            _noisy("attention[length=128]", backend="mlx_gpu"),
            runner="mac-mini",
            caveats=["The machine was busy."],
        ),
        comparison(
            *(
                failed(title, "Found no NVIDIA driver on your system", kind="unavailable")
                for title in ("attention[length=128]", "layer_norm")
            ),
            runner="old-box",
        ),
    ],
    "lone_run": [
        run(
            measurement("attention[length=128]", 84.2e-6, first_call=0.0213),
            measurement(
                "generate",
                1.31,
                first_call=14.2,
                metrics=[MetricSpec(name="generation", unit="tokens/s", higher_is_better=True)],
            ),
            Measurement(case=case("triton_norm"), backend="cuda", skipped="needs Triton"),
            dirty=True,
        )
    ],
}

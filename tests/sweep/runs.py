"""Made-up runs of sweeps."""

from ci_bench.model.run import Case, Failure, Measurement, MetricSpec, ProcessSamples
from ci_bench.report.sweep import sweep_of
from ci_bench.report.view import build_report
from ci_bench.worker.parameters import case_id
from tests.report.results import EXPLANATION, comparison, metric, row, run

HOSTILE = "=1+1 </script><img src=x onerror=alert(1)> | `@team` *%{x}* \x1b]0;t\x07\u202e"


def timed(name, backend, outcome, params=None, *, file=None, tokens=None, **fields):
    """`outcome` is seconds, a kind of error, or "skipped"."""
    framework = "mlx" if backend.startswith("mlx") else "torch"
    file, params = file or f"bench_{framework}.py", params or {}
    case = Case(
        id=case_id(file, name, params),
        file=file,
        benchmark=name,
        params=params,
        framework=framework,
    )
    if outcome == "skipped":
        fields["skipped"] = "needs Triton"
    elif isinstance(outcome, str):
        fields["error"] = Failure(kind=outcome, message=f"it was {outcome}", details="a trace")
    else:
        metrics = {} if tokens is None else {"generation": [tokens]}
        fields["processes"] = [
            ProcessSamples(calls=1, seconds=[outcome], metrics=metrics, first_call_seconds=1.5)
        ]
        fields["metrics"] = [
            MetricSpec(name=name, unit="tokens/s", higher_is_better=True) for name in metrics
        ]
    return Measurement(case=case, backend=backend, **fields)


def sweep(*measurements):
    return sweep_of(build_report([run(*measurements)]))


def cells(table):
    """The text of each cell, by its line and its heading."""
    return {
        line.label: {
            heading.text: cell.text
            for heading, cell in zip(table.headings, line.cells, strict=True)
        }
        for line in table.lines
    }


def _machine(runner, speeds, too_large=None, **fields):
    measurements = []
    for backend, speed in speeds.items():
        for size in (256, 1024, 4096):
            flops = 2 * size**3
            outcome = "oom" if (backend, size) == too_large else 2e-5 + flops / speed
            measurements.append(timed("MatMul", backend, outcome, {"size": size}, flops=flops))
        for axis in (0, 1):
            params = {"shape": "1024x64x32x8", "axis": axis, "dtype": "float32"}
            outcome = "skipped" if backend == "mps" else (3 - axis) * 1e9 / speed
            measurements.append(timed("Softmax", backend, outcome, params))
        measurements.append(timed("generate", backend, 1e12 / speed, tokens=speed / 1e10))
    fingerprints = {
        one.target: {"cpu": f"the chip of {runner}", one.case.framework: "1.0"}
        for one in measurements
    }
    return run(*measurements, runner=runner, fingerprints=fingerprints, **fields)


FLEET = [
    _machine("gpu-box", {"cpu": 4e11, "cuda": 4e13}),
    _machine(
        "mac",
        {"mps": 8e12, "mlx_cpu": 2e12, "mlx_gpu": 1e13, "mlx_gpu_compile": 1.25e13},
        too_large=("mlx_cpu", 4096),
        caveats=[{"kind": "device", "message": "It ran on battery."}],
    ),
]

HOSTILE_RUNS = [
    run(
        *(timed(HOSTILE, HOSTILE, 1e-3 * n, {HOSTILE: f"{HOSTILE}{n}"}) for n in (1, 2)),
        timed("a", "cpu", "skipped").model_copy(update={"skipped": HOSTILE}),
        runner=runner,
        fingerprints={HOSTILE: {HOSTILE: HOSTILE}},
        caveats=[{"kind": "device", "message": HOSTILE}],
    )
    for runner in (HOSTILE, "plain")
]


def many_cases(count):
    return run(
        *(
            timed(f"opé{number % 50}", backend, (number + 1) * scale, {"n": number})
            for backend, scale in (("cpu", 1e-5), ("cuda", 1e-6))
            for number in range(count)
        )
    )


def _seconds(name, verdict, ratio):
    return metric(verdict, ratio, name=name, unit="s", higher_is_better=False, base=0.1)


def _memory(verdict, ratio):
    found = metric(verdict, ratio, name="peak memory", unit="B", higher_is_better=False, base=2**24)
    return found.model_copy(update={"footprint": "memory"})


MEASURES = comparison(
    row("tokenise", ratio=1.01, reached=False, metrics=[_memory("same", 1)]),
    row("layer_norm", ratio=0.99, base=2e-6, reached=True),
    row(
        "decode_one_step[model=llama_3_8b_instruct,dtype=bfloat16]",
        "slower",
        1.3,
        base=0.12,
        metrics=[
            _seconds("device time", "slower", 1.4),
            _seconds("first token", "same", 1),
            metric("slower", 0.77),
            _memory("slower", 12),
        ],
        explanation=EXPLANATION,
    ),
)

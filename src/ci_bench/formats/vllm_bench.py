"""Reads the JSON of `vllm bench serve`, `latency`, `throughput` and `startup`."""

import contextlib
import re
from datetime import datetime, timezone
from typing import Any

from pydantic import BaseModel

from ci_bench.formats.foreign_run import (
    ForeignBenchmark,
    ForeignRun,
    ForeignSamples,
    ReadContext,
    titled,
)
from ci_bench.formats.text import Items, as_list, validated
from ci_bench.formats.units import ForeignUnit
from ci_bench.model.measures import Measure
from ci_bench.model.run import Failure

_Result = dict[str, Any]
_Numbers = dict[str, float | None]

_KEYS = {
    "serve": {"duration", "completed", "request_throughput"},
    "latency": {"avg_latency", "latencies", "percentiles"},
    "throughput": {"elapsed_time", "num_requests", "tokens_per_second"},
    "startup": {"avg_cold_startup_time", "cold_startup_times"},
}
"""No file names the subcommand that wrote it, so these keys tell."""
_TIME_KEYS = {"serve": "duration", "latency": "latencies", "throughput": "elapsed_time"}
_PARAMS = ("model_id", "label", "num_prompts", "request_rate", "max_concurrency")
_RATES = {
    "request_throughput": "requests/s",
    "request_goodput": "requests/s",
    "output_throughput": "tokens/s",
    "total_token_throughput": "tokens/s",
    "requests_per_second": "requests/s",
    "tokens_per_second": "tokens/s",
}
_LATENCY = re.compile(r"(mean|median|p[\d.]+)_(ttft|tpot|itl|e2el)_ms")
_STARTUP = re.compile(r"(cold|warm)_\w+_times")


class _Requests(BaseModel):
    completed: int
    num_prompts: int | None = None
    failed: int | None = None
    """Older versions do not write this."""


def recognises(document: Any) -> bool:
    return bool(document) and all(map(_subcommand, as_list(document)))


def read(document: Any, context: ReadContext) -> ForeignRun:
    results = as_list(document)  # --append-result saves several in one file.
    benchmarks = [benchmark for result in results for benchmark in _benchmarks(result)]
    return ForeignRun("vllm-bench", benchmarks, time=_time(results[-1]))


def _subcommand(result: Any) -> str | None:
    found = result.keys() if isinstance(result, dict) else ()
    return next((name for name, keys in _KEYS.items() if keys.issubset(found)), None)


def _benchmarks(result: _Result) -> list[ForeignBenchmark]:
    subcommand = _subcommand(result)
    params = {key: result[key] for key in _PARAMS if result.get(key) is not None}
    error = _failure(validated(_Requests, result)) if subcommand == "serve" else None
    return [
        ForeignBenchmark(
            name,
            [ForeignSamples(ForeignUnit(), [seconds]), *_metrics(result)],
            params,
            titled(name, params),
            error=error,
        )
        for name, seconds in _seconds(result).items()
    ]


def _seconds(result: _Result) -> dict[str, list[float | None]]:
    """Return the times of each benchmark in a result. Only `startup` has several."""
    subcommand = str(_subcommand(result))
    if subcommand == "startup":
        keys = {key: key.removesuffix("_times") for key in result if _STARTUP.fullmatch(key)}
    else:
        keys = {_TIME_KEYS[subcommand]: subcommand}
    lists = {key: as_list(result[key]) for key in keys}
    checked = validated(dict[str, Items[float | None]], lists)
    return {keys[key]: seconds for key, seconds in checked.items()}


def _metrics(result: _Result) -> list[ForeignSamples]:
    wanted = {key: result[key] for key in result if key in _RATES or _LATENCY.fullmatch(key)}
    return [
        ForeignSamples(_unit(key), [[value]])
        for key, value in validated(_Numbers, wanted).items()
        if value is not None  # Goodput is null unless it was asked for.
    ]


def _unit(key: str) -> ForeignUnit:
    if key in _RATES:
        return ForeignUnit(Measure(name=key, unit=_RATES[key], higher_is_better=True))
    return ForeignUnit(Measure(name=key.removesuffix("_ms"), unit="s"), factor=1e-3)


def _failure(requests: _Requests) -> Failure | None:
    """Report failed requests, without which the server would seem faster."""
    failed = requests.failed
    if failed is None:
        failed = max((requests.num_prompts or 0) - requests.completed, 0)
    if requests.completed and not failed:
        return None
    message = f"{failed} of {failed + requests.completed} requests failed"
    return Failure(kind="exception", message=message if failed else "no request was completed")


def _time(result: _Result) -> datetime | None:
    with contextlib.suppress(ValueError):
        written = datetime.strptime(str(result.get("date")), "%Y%m%d-%H%M%S")
        return written.replace(tzinfo=timezone.utc)
    return None

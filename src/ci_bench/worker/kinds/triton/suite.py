"""Listing, locating and measuring the cases of Triton files, inside a worker."""

import ast
import contextlib
import functools
import inspect
import json
import math
import re
import statistics
from collections.abc import Sequence
from pathlib import Path
from typing import TYPE_CHECKING, Any

from ci_bench import api
from ci_bench.worker import protocol
from ci_bench.worker.backends import SEED
from ci_bench.worker.failures import as_wrong_result
from ci_bench.worker.folders import benchmark_folder
from ci_bench.worker.kinds.own_device import Notes, located
from ci_bench.worker.kinds.protocol import CaseFailed, Suite
from ci_bench.worker.kinds.triton import absent_gpu
from ci_bench.worker.kinds.triton.cases import Case, cases_of
from ci_bench.worker.kinds.triton.interception import Interception, OnTimer, time_one_call
from ci_bench.worker.kinds.triton.kind import TritonKind
from ci_bench.worker.kinds.triton.script import reports_of
from ci_bench.worker.own_devices import DeviceUse, seed_generators
from ci_bench.worker.own_numbers import Scale, serve_own_number, show_figure
from ci_bench.worker.source_hash import HelperModules, SourceHasher, digest
from ci_bench.worker.sources import Sources
from ci_bench.worker.timer import Timer

if TYPE_CHECKING:
    from ci_bench.worker.server import Server

_SEVERAL_TIMERS = "calls several timers"
_SECONDS_FOR_ONE_OF_SEVERAL = 0.005
_UNTIMED_SECONDS = 0.001
"""What a function is told where its callable was not timed. It will divide by it."""


class TritonSuite(Suite):
    def __init__(self, server: "Server", request: protocol.OpenSuite) -> None:
        self._server, self._interception = server, Interception()
        self._notes, self._device_use = Notes(Path(request.scratch)), DeviceUse()
        self._files: dict[str, dict[str, Case]] = {}
        self._only_listed: set[str] = set()

    def load(self, file: str) -> None:
        if file not in self._files:
            server = self._server
            seed_generators(SEED)  # Inputs that are drawn on import must be alike on both sides.
            reports, can_run = reports_of(server.root, file, self._interception)
            self._files[file] = cases_of(reports, server.root, file, server.sweep)
            self._only_listed.update([] if can_run else [file])

    def list_cases(self, file: str, named_paths: Sequence[str]) -> protocol.ListedFile:
        self.load(file)
        describer = _Describer(self._server.root, self._server.home, file)
        return {
            "cases": [describer.listed(key, case) for key, case in self._files[file].items()],
            # A script may set anything, such as the default device or the current stream.
            "needs_own_workers": True,
        }

    def locate(self, file: str, case_id: str) -> protocol.Located:
        use, timers = self._device_use, 0

        def observe(call: api.Call) -> float:
            nonlocal timers
            timers += 1
            if use.backend in (None, "cpu"):
                use.observe(call.function, call.function)
            else:
                call.function()
            return _UNTIMED_SECONDS

        def rehearse() -> None:
            self._call(file, case_id, observe)
            if not timers:
                use.observe(lambda: self._own_number(file, case_id), ())
            elif timers > 1:
                self._notes.add(case_id, _SEVERAL_TIMERS)

        return located(self._server, use, rehearse)

    def run(self, file: str, case_id: str, framework: str) -> None:
        server, was_timed = self._server, False
        show_figure(None)
        server.begin_case()
        if self._notes.has(case_id, _SEVERAL_TIMERS):
            serve_own_number(server, lambda: self._total_seconds(file, case_id), Scale("s"))
            return

        def measure(call: api.Call) -> float:
            nonlocal was_timed
            if was_timed:
                return time_one_call(call)
            was_timed = True
            return self._measure(call)

        try:
            returned = self._call(file, case_id, measure)
        except AssertionError as error:
            if was_timed:
                raise CaseFailed(as_wrong_result(server.describe(error))) from None
            raise
        if was_timed:
            show_figure(_number_in(returned))
        else:
            _require_result(returned)
            unit = _unit_in(self._files[file][case_id].unit)
            serve_own_number(server, lambda: self._own_number(file, case_id), Scale(unit))

    def _measure(self, call: api.Call) -> float:
        """Serve the controller from inside the function, whose tensors and contexts are alive."""
        seconds: list[float] = []

        def respond(request: protocol.Request[Any]) -> protocol.Response:
            response = self._server.respond(request)
            if isinstance(request, protocol.Sample) and "reply" in response:
                seconds.append(response["reply"]["seconds"])
            return response

        self._server.measure(call, respond=respond)
        return statistics.median(seconds or [0.0]) or _UNTIMED_SECONDS

    def _total_seconds(self, file: str, case_id: str) -> float:
        """Run a function that times several callables, and add up their times."""
        times: list[float] = []

        def time_briefly(call: api.Call) -> float:
            timer = Timer(self._server.backend, call)
            timer.first_call()
            calls = math.ceil(_SECONDS_FOR_ONE_OF_SEVERAL / max(timer.sample(1)[0], 1e-6))
            times.append(timer.sample(calls)[0])
            return times[-1]

        show_figure(_number_in(self._call(file, case_id, time_briefly)))
        return sum(times)

    def _own_number(self, file: str, case_id: str) -> float:
        return _require_result(self._call(file, case_id, time_one_call))

    def _call(self, file: str, case_id: str, on_timer: OnTimer) -> Any:
        if file in self._only_listed:
            raise api.Skipped(absent_gpu.REASON)
        if (case := self._files[file].get(case_id)) is None:
            raise ValueError("this case has another id in each process: its x values must not vary")
        try:
            return self._interception.call(case.report, case.arguments, on_timer)
        except Exception as error:
            if absent_gpu.explains(error):
                raise api.Skipped(absent_gpu.REASON) from None
            raise


def _number_in(returned: Any) -> float | None:
    """Take what the plot would show. A function may return that with two bounds after it."""
    with contextlib.suppress(TypeError, ValueError, IndexError, RuntimeError):
        number = float(returned[0] if isinstance(returned, list | tuple) else returned)
        return number if math.isfinite(number) else None
    return None


def _require_result(returned: Any) -> float:
    """Skip a point that the function passes over, as it does for sizes that a kernel lacks."""
    number = _number_in(returned)
    if number is None or number <= 0:
        raise api.Skipped(f"it times nothing, and returns {returned!r:.40}")
    return number


def _unit_in(label: str) -> str:
    """Take the unit from a label such as `Bandwidth (GB/s)`."""
    found = re.search(r"[(\[]([^()\[\]]+)[)\]]\s*$", label)
    return (found[1] if found else label).strip()


class _Describer:
    def __init__(self, root: Path, home: str, file: str) -> None:
        self._root, self._file = root, file
        self._is_judged = TritonKind().is_judged(Sources(root), file)
        folder, helpers = benchmark_folder(file, home), HelperModules(root, home, file)
        self._hasher = SourceHasher(
            root / file, root / folder if folder else None, ("perf_report",), helpers
        )
        self._hashes = functools.cache(self._hash)

    def listed(self, case_id: str, case: Case) -> protocol.ListedCase:
        code = getattr(inspect.unwrap(case.report.function), "__code__", None)
        is_here = code and code.co_filename == str(self._root / self._file)
        line = code.co_firstlineno if code and is_here else None
        fixed = json.dumps(case.other_labels, sort_keys=True)
        fields = {
            "id": case_id,
            "file": self._file,
            "line": line,
            "benchmark": case.name,
            "params": case.labels,
            "swept": case.swept,
            "figure_unit": _unit_in(case.unit),
            **{name: digest([part, fixed]) for name, part in self._hashes(line or 0).items()},
        }
        return {"case": fields, "sweep_error": case.sweep_error}

    def _hash(self, line: int) -> dict[str, str]:
        if self._is_judged:
            return self._hasher.hashes_of_function(line)

        def only_reports(statement: ast.stmt) -> bool:
            """Tell whether it only makes grids or runs them, as a main block does."""
            is_around = statement.lineno <= line <= (statement.end_lineno or 0)
            words = r"\.run\(|\bBenchmark\(|^print\(|^if __name__ =="
            return not is_around and bool(re.search(words, ast.unparse(statement)))

        return self._hasher.hashes_without(only_reports, line=line)

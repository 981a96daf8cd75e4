"""Answering the requests about one callable: timing, inspecting and profiling it."""

import gc
from pathlib import Path
from typing import Any

from ci_bench import api
from ci_bench.worker import protocol
from ci_bench.worker.arrays import held_bytes
from ci_bench.worker.backends import Backend
from ci_bench.worker.clock import perf_counter
from ci_bench.worker.core_and_heap import move_to
from ci_bench.worker.event_loop import awaited
from ci_bench.worker.failures import as_wrong_result, describe_failure
from ci_bench.worker.import_times import ImportStopwatch
from ci_bench.worker.kinds import RUNNER_PACKAGES
from ci_bench.worker.kinds.protocol import CaseFailed
from ci_bench.worker.measures.device_time import TracedCalls
from ci_bench.worker.outputs import describe_output
from ci_bench.worker.own_devices import uses_arrays
from ci_bench.worker.timer import Timer


class ServedCall:
    def __init__(
        self, backend: Backend, call: api.Call, root: Path, *, compiled: bool = False
    ) -> None:
        self._backend, self._call, self._root = backend, call, root
        self._kept_result: list[object] = []
        self._cold_result: list[object] = []
        self._timer = Timer(backend, call, compiled=compiled)
        self._first_imports = ImportStopwatch()
        self._first_phases: dict[str, float] = {}
        self._has_sampled = False

    def findings(self) -> protocol.Findings:
        lazy = self._timer.lazy
        return {
            "first_call_import_seconds": self._first_imports.seconds,
            "gave_up_after": lazy.drain.gave_up_after,
            "reuses_iterator": lazy.reuses_iterator,
            "laps": self._timer.laps.names,
            "first_call_phases": self._first_phases,
        }

    def declaration(self, called_once: bool) -> protocol.Prepared:
        call = self._call
        return {
            "metrics": self._timer.declared(),
            "flops": None if call.flops is None else float(call.flops),
            "bytes_moved": None if call.bytes_moved is None else float(call.bytes_moved),
            "called_once": called_once,
        }

    def carry_out(self, request: protocol.Request[Any]) -> Any:
        move_to(getattr(request, "core", None))
        match request:
            case protocol.Sample(calls):
                return self._sample(calls)
            case protocol.FirstCall(keep_result):
                seconds, result = self._timer.first_call(self._first_imports.running)
                self._kept_result = [result] if keep_result else []
                self._first_phases = self._timer.phases
                return seconds
            case protocol.ColdCall():
                return self._cold_call()
            case protocol.KeepLaps(names):
                self._timer.laps.keep_only(names)
            case protocol.FindLaps():
                return self._timer.find_laps()
            case protocol.LimitIterators(most_items):
                self._timer.lazy.drain.limit(most_items)
            case protocol.UsesArrays():
                return uses_arrays(self._timer.result)
            case protocol.FindDeviceCaveats():
                return self._backend.caveats_about(self._timer.result)
            case protocol.SampleOneByOne(calls):
                return self._timer.sample_one_by_one(calls)
            case protocol.SampleEmptyCall(calls):
                return min(self._timer.empty_sample(calls) for _ in range(3))
            case protocol.WriteOutput(file):
                described = describe_output(self._kept_result.pop(), Path(file), self._root)
                return described | {"tf32": self._backend.uses_tf32()}
            case protocol.ListDtypes():
                return sorted(self._backend.recorder().dtypes_in(self._timer.result))
            case protocol.ReadPeakMemory():
                return self._peak_memory()
            case protocol.ReadFootprints():
                return self._timer.readings()
            case protocol.CheckResult():
                return self._check()
            case protocol.StartTrace(cold):
                self._traced = TracedCalls(self._timer, cold=cold)
            case protocol.TraceSample(calls, warm_up_calls):
                return self._traced.sample(calls, warm_up_calls)
            case protocol.FinishTrace():
                return self._traced.finish()
            case protocol.StartProfile():
                from ci_bench.worker.profiler import Profiler  # Few workers need it.

                self._profiler = Profiler(self._backend, self._timer, self._root)
            case protocol.FollowLines():
                return self._profiler.follow_lines()
            case protocol.ProfileRound(calls, call_seconds, traced):
                self._profiler.round(calls, call_seconds, traced=traced)
            case protocol.SaveTrace(file):
                self._profiler.save_trace(Path(file))
            case protocol.FinishProfile():
                return self._profiler.finish()
            case _:
                raise TypeError(f"a worker cannot answer {type(request).__name__}")
        return None

    def tear_down(self) -> None:
        self._timer.tear_down()

    def _sample(self, calls: int) -> protocol.Sampled:
        if not self._has_sampled:
            self._has_sampled = True
            self._backend.find_other_devices(self._timer.result)
        clock = self._timer.lead_in(calls)
        started = perf_counter()
        seconds, metrics = self._timer.sample(calls)
        wall_seconds = perf_counter() - started - self._timer.search_seconds
        sampled = protocol.Sampled(seconds=seconds, metrics=metrics, wall_seconds=wall_seconds)
        if clock is not None:
            sampled["clock_mhz"] = clock
        if self._timer.phases:
            sampled["phases"] = self._timer.phases
        return sampled

    def _cold_call(self) -> protocol.Sampled:
        seconds, metrics, result = self._timer.cold_call()
        self._kept_result, self._cold_result = [result], [result]
        phases = self._timer.phases
        return {"seconds": seconds, "metrics": metrics, "wall_seconds": seconds, "phases": phases}

    def _peak_memory(self) -> protocol.PeakMemory:
        gauge = self._backend.memory_gauge()
        gc.collect()
        level, arrays = gauge.level(), held_bytes(self._call, self._backend.device, RUNNER_PACKAGES)
        extra = gauge.extra_during(self._timer.result)
        return {"source": gauge.source, "level": level, "arrays": arrays, "extra": extra}

    def _check(self) -> str | None:
        """Run the benchmark's check on a result. Return the reason if it skips."""
        if (check := self._call.check) is None:
            return None
        result = self._cold_result.pop() if self._cold_result else self._timer.result()
        try:
            verdict = awaited(check(result))
            if verdict is not None and not verdict:
                raise AssertionError("the check of the result returned false")
        except api.Skipped as skipped:
            return str(skipped)
        except AssertionError as error:
            raise CaseFailed(as_wrong_result(describe_failure(error, self._root))) from None
        return None

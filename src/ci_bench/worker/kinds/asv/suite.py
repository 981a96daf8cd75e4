"""Listing, locating and measuring the benchmarks of asv suites, inside a worker."""

import contextlib
import functools
import inspect
import os
from collections.abc import Iterator, Sequence
from pathlib import Path
from typing import TYPE_CHECKING, Any

from ci_bench import api
from ci_bench.worker import protocol, reach
from ci_bench.worker.backends import CALL_SEED, SEED
from ci_bench.worker.clock import perf_counter
from ci_bench.worker.kinds.asv import configuration, own_numbers
from ci_bench.worker.kinds.asv.configuration import Configuration, Configurations
from ci_bench.worker.kinds.asv.discovery import Case, cases_in
from ci_bench.worker.kinds.asv.hashes import Hashes
from ci_bench.worker.kinds.asv.kind import AsvKind
from ci_bench.worker.kinds.asv.names import NO_UNIT, UNITS
from ci_bench.worker.kinds.asv.package import Packages
from ci_bench.worker.kinds.asv.rehearsal import can_repeat
from ci_bench.worker.kinds.asv.set_up import SetUp, set_up
from ci_bench.worker.kinds.own_device import Notes, located
from ci_bench.worker.kinds.protocol import Suite
from ci_bench.worker.own_devices import DeviceUse
from ci_bench.worker.own_numbers import Scale, serve_own_number
from ci_bench.worker.source_hash import digest

if TYPE_CHECKING:
    from ci_bench.worker.server import Server

_REPEATS, _NEEDS_SET_UP = "repeats", "needs a set-up for each call"
_SLOW_CALL_SECONDS = 1.0


class AsvSuite(Suite):
    def __init__(self, server: "Server", request: protocol.OpenSuite) -> None:
        self._server, self._request = server, request
        self._scratch = Path(request.scratch)
        self._configurations, self._packages = Configurations(server.root), Packages()
        self._notes, self._device_use = Notes(self._scratch), DeviceUse(AsvKind.runner_packages)
        self._files: dict[str, dict[str, Case]] = {}
        self._caches = functools.cache(self._folder_for_caches)

    def load(self, file: str) -> None:
        if file not in self._files:
            root = self._server.root
            module = self._packages.import_file(self._suite_of(file), root / file)
            self._files[file] = cases_in(module, root, file, self._server.sweep)

    def list_cases(self, file: str, named_paths: Sequence[str]) -> protocol.ListedFile:
        self.load(file)
        root, suite, cases = self._server.root, self._suite_of(file), self._files[file]
        hashes = Hashes(root, self._server.home, file, suite.folder)
        folders = ((root / other).parent for other in self._request.files)
        suites = {one.folder for one in map(self._configurations.of_folder, folders) if one}
        return {
            "cases": [self._describe(file, key, case, hashes) for key, case in cases.items()],
            "needs_own_workers": [one.name for one in suites].count(suite.folder.name) > 1,
        }

    def locate(self, file: str, case_id: str) -> protocol.Located:
        def rehearse() -> None:
            case, started = self._case(file, case_id), perf_counter()
            with self._set_up(file, case) as ready:
                called = perf_counter()
                self._device_use.observe(ready.call, (ready.function, ready.arguments))
                # Beside such a call, a further set-up costs less than finding out would.
                is_slow = perf_counter() - called > max(_SLOW_CALL_SECONDS, called - started)
                if _may_repeat(case, ready):
                    seed = functools.partial(self._server.backend.seed, CALL_SEED)
                    repeats = not is_slow and can_repeat(ready, seed)
                    self._notes.add(case_id, _REPEATS if repeats else _NEEDS_SET_UP)

        reply = located(self._server, self._device_use, rehearse)
        reply["ask_base"] = self._repeats(case_id)
        return reply

    def run(self, file: str, case_id: str, framework: str) -> None:
        case, server = self._case(file, case_id), self._server
        kind = case.benchmark.type
        server.begin_case()
        if kind == "peakmem" and not reach.is_recording():
            self._serve_peak_memory(file, case_id, case)
            return
        with self._set_up(file, case) as ready:
            if kind == "time":
                self._serve_time(ready, case_id)
                return
            read = {
                "timeraw": own_numbers.raw_seconds,
                "mem": own_numbers.object_bytes,
                "track": own_numbers.tracked_value,
                "peakmem": _only_call,
            }[kind]

            def take() -> float:
                ready.before_call()
                return read(ready)

            unit = UNITS.get(kind) or str(ready.instance.get("unit", NO_UNIT))
            higher = ready.instance.get("higher_is_better") if kind == "track" else None
            serve_own_number(server, take, Scale(unit, higher, is_cost=True), self._respond)

    def _serve_time(self, ready: SetUp, case_id: str) -> None:
        instance = ready.instance
        has_hooks = bool(instance.setups or instance.teardowns)
        reset = ready.before_call if has_hooks and not self._repeats(case_id) else None
        call = api.Call(ready.function, args=ready.arguments, reset=reset)
        called_once = instance.get("number") == 1 and not has_hooks
        self._server.measure(call, called_once=called_once, respond=self._respond)

    def _serve_peak_memory(self, file: str, case_id: str, case: Case) -> None:
        server, suite = self._server, self._suite_of(file)
        order = {
            "root": str(server.root),
            "settings": str(suite.file),
            "case_id": case_id,
            "caches": str(self._caches(suite.folder)),
            "sweep": server.sweep,
            "seed": SEED,
        }
        server.limit_time(case.benchmark.instantiate().get("timeout", suite.timeout))
        try:
            serve_own_number(server, lambda: own_numbers.peak_bytes(order), Scale(UNITS["peakmem"]))
        finally:
            server.limit_time(None)

    def _respond(self, request: protocol.Request[Any]) -> protocol.Response:
        """Let what the benchmark raises reach `set_up`, which tells a skip from an error."""
        if isinstance(request, protocol.FirstCall | protocol.Sample):
            return {"reply": self._server.carry_out(request)}
        return self._server.respond(request)

    def _repeats(self, case_id: str) -> bool:
        """Tell whether the calls may share a set-up: one side has shown so, and none has not."""
        return self._notes.has(case_id, _REPEATS) and not self._notes.has(case_id, _NEEDS_SET_UP)

    @contextlib.contextmanager
    def _set_up(self, file: str, case: Case) -> Iterator[SetUp]:
        suite, limit_time = self._suite_of(file), self._server.limit_time
        try:
            with set_up(
                case, self._caches(suite.folder), lambda own: limit_time(own or suite.timeout)
            ) as ready:
                yield ready
        finally:
            limit_time(None)

    def _folder_for_caches(self, package: Path) -> Path:
        """Name a folder for this checkout and this version of the benchmarks.

        A worker that records what a case runs must make the caches itself, to see what they need.
        """
        files = (file for file in package.rglob("*.py") if self._is_in_a_suite(file))
        texts = [f"{file}\n{file.read_text('utf-8', 'replace')}" for file in files]
        own = [os.urandom(8).hex()] if reach.is_recording() else []
        return self._scratch / "asv" / digest([*texts, *own])

    def _is_in_a_suite(self, file: Path) -> bool:
        return file.is_file() and self._configurations.of_folder(file.parent) is not None

    def _suite_of(self, file: str) -> Configuration:
        path = self._server.root / file
        if path.name in configuration.FILE_NAMES:
            return configuration.read(path)
        suite = self._configurations.of_folder(path.parent)
        if suite is None:
            raise FileNotFoundError(f"no {configuration.FILE_NAMES[0]} leads to {file}")
        return suite

    def _case(self, file: str, case_id: str) -> Case:
        if case_id not in self._files[file]:
            raise ValueError("this case has another id in each process: a parameter's repr varies")
        return self._files[file][case_id]

    def _describe(self, file: str, case_id: str, case: Case, hashes: Hashes) -> protocol.ListedCase:
        benchmark = case.benchmark
        owner = getattr(benchmark.module, benchmark.class_name or "", benchmark.module)
        code = getattr(inspect.unwrap(getattr(owner, benchmark.attribute)), "__code__", None)
        is_here = code and code.co_filename == str(self._server.root / file)
        fields = {
            "id": case_id,
            "file": file,
            "line": code.co_firstlineno if code and is_here else None,
            "benchmark": benchmark.name,
            "params": case.labels,
            "swept": case.swept,
            "continues": AsvKind.name,
            **hashes.of(benchmark, not _is_plain(case.values)),
        }
        return {"case": fields, "sweep_error": case.sweep_error}


def _may_repeat(case: Case, ready: SetUp) -> bool:
    """Tell whether to find out. With `number = 1`, the author has said that calls cannot share."""
    instance = ready.instance
    has_hooks = bool(instance.setups or instance.teardowns)
    return case.benchmark.type == "time" and has_hooks and instance.get("number") != 1


def _only_call(ready: SetUp) -> float:
    ready.call()
    return 0.0


def _is_plain(value: object) -> bool:
    """Tell whether a value's `repr` says all about it."""
    if type(value) in (tuple, list):
        return all(map(_is_plain, value))  # type: ignore[call-overload]
    return value is None or isinstance(value, int | float | str | bytes | type)

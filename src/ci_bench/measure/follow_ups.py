"""Two questions that are asked after the timing, because pairs alone would miss their answers."""

import contextlib
from collections.abc import Callable, Collection, Sequence
from dataclasses import replace

from ci_bench.measure.case_state import CaseState, sharing_workers
from ci_bench.measure.checkout import Checkout
from ci_bench.measure.laps import lap_specs
from ci_bench.measure.pool import SuiteFiles, WorkerGroup, Workers, import_timeout
from ci_bench.measure.worker import Stopped, WorkerFailure
from ci_bench.model.run import Measurement, MetricSpec
from ci_bench.worker import protocol


def add_own_metrics(
    pool: Workers, base: Checkout, states: Sequence[CaseState], has_time: Callable[[], bool]
) -> None:
    """Set each edited case up as base wrote it, to notice a metric or a lap that has gone."""
    for together in sharing_workers(filter(_was_edited, states)):
        with WorkerGroup(pool, [base]) as group:
            for state in together:
                if state.base and has_time():
                    known = state.base.metrics
                    own = [spec for spec in _declared(group, state) if spec not in known]
                    state.update_base(metrics=[*known, *own])


def _was_edited(state: CaseState) -> bool:
    base = state.base
    if not (base and base.processes and not base.own_version):
        return False
    return base.case.source_hash != state.head.case.source_hash


def _declared(group: WorkerGroup, state: CaseState) -> list[MetricSpec]:
    case, timeout = state.head.case, group.settings.timeout
    try:
        [worker] = replace(state, version="own").workers_from(group)
        prepared = worker.ask(protocol.Prepare(case.file, case.id, case.framework), timeout)
    except Stopped:  # A benchmark that does not run on base has no metrics there.
        group.end()
        return []
    laps: list[str] = []
    if not state.needs_fresh_process:  # Only a call shows them, and a cold one may be a compile.
        with contextlib.suppress(Stopped):
            laps = worker.ask(protocol.FindLaps(), timeout)
    if not group.finish_quietly():
        group.end()
    return [*map(MetricSpec.model_validate, prepared["metrics"]), *lap_specs(laps)]


def fail_skips_from_broken_imports(
    pool: Workers,
    head: Checkout,
    states: Sequence[CaseState],
    only_on_base: Sequence[Measurement],
    lost_modules: Collection[str],
) -> None:
    """Turn a new skip into an error if the project's own code no longer imports.

    `pytest.importorskip` and its like cannot tell a missing dependency from a broken project.
    `lost_modules` are the project's modules that base has imported, and head has not.
    """
    on_base = [*only_on_base, *(state.base for state in states if state.base)]
    ran = [series for series in on_base if series.skipped is None and series.error is None]
    ran_ids = {name for series in ran for name in (series.case.id, series.case.file)}
    failures: dict[SuiteFiles, dict[str, WorkerFailure]] = {}
    for state in states:
        reason, listing = state.head.skipped, state.listing
        if reason is None or listing is None or state.head.case.id not in ran_ids:
            continue
        if listing.suite not in failures:
            failures[listing.suite] = _try_imports(pool, head, listing.suite, lost_modules)
        for name, failure in failures[listing.suite].items():
            # A module that is simply gone may have been renamed on purpose, so the skip must be
            # about it. One that is still there, and fails, is broken in any case.
            is_gone = f"{name}.".startswith(f"{failure.missing_module}.")
            if not is_gone or repr(name) in reason:
                state.update_head(skipped=None, error=failure)
                break


def _try_imports(
    pool: Workers, head: Checkout, suite: SuiteFiles, modules: Collection[str]
) -> dict[str, WorkerFailure]:
    failures: dict[str, WorkerFailure] = {}
    with WorkerGroup(pool, [head]) as group:
        for name in sorted(modules):
            if any(name.startswith(f"{package}.") for package in failures):
                continue
            try:
                [worker] = group.ready(suite)
                worker.ask(protocol.ImportModule(name), import_timeout(pool.settings))
            except Stopped as stopped:
                if stopped.stop.failure:
                    failures[name] = stopped.stop.failure
    return failures

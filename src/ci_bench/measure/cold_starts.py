"""Measuring a cold case in a fresh worker, which makes one call and no more.

That call gives the time, the metrics, the output and the result to check. Whatever would need
another, such as peak memory, is left out, since each can cost a compile.
"""

from ci_bench.measure.case_state import CaseState
from ci_bench.measure.checkout import Checkout
from ci_bench.measure.inspection import Inspection
from ci_bench.measure.interpreter import START_TIMEOUT
from ci_bench.measure.laps import lap_specs, phase_samples
from ci_bench.measure.outputs import Output
from ci_bench.measure.pool import WorkerGroup, import_timeout
from ci_bench.measure.sampling import Audit, SetUpResult, TryAgain
from ci_bench.measure.worker import Stopped, Worker
from ci_bench.model.run import MetricSpec, ProcessSamples
from ci_bench.worker import protocol


class ColdSampler:
    """Takes a cold case through its one call. The sides take turns, so the group has one worker."""

    def __init__(
        self, group: WorkerGroup, state: CaseState, inspection: Inspection, audit: Audit
    ) -> None:
        self._group, self._state, self._inspection, self._audit = group, state, inspection, audit

    def run(self) -> list[SetUpResult]:
        """Return the result of the group's one checkout. Raise Stopped or TryAgain."""
        group, state = self._group, self._state
        [checkout], [worker] = group.checkouts, state.workers_from(group)
        case, timeout = state.head.case, group.settings.timeout
        prepared = worker.ask(protocol.Prepare(case.file, case.id, case.framework), timeout)
        self._audit_imports(checkout, worker)  # The wrong code must not cost a compile.
        if state.most_items:
            worker.ask(protocol.LimitIterators(state.most_items), timeout)
        if state.kept_laps is not None:
            worker.ask(protocol.KeepLaps(state.kept_laps), timeout)

        sample = worker.ask(protocol.ColdCall(), timeout)

        self._audit_imports(checkout, worker)
        found = worker.ask(protocol.ReadFindings(), timeout) or {}
        if not state.most_items and (count := found.get("gave_up_after")):
            # Its time is only how long the worker tried. The other side's iterator may end, and
            # a few items would hide that this one is longer.
            state.most_items = count
            raise TryAgain
        output = self._output(worker)
        if not state.head.processes:
            skipped = worker.ask(protocol.CheckResult(), import_timeout(group.settings))
            state.unchecked = state.unchecked if skipped is None else skipped
        worker.ask(protocol.Finish(), timeout)

        phases = phase_samples([sample])
        samples = ProcessSamples(
            calls=1,
            seconds=[sample["seconds"]],
            metrics={name: [value] for name, value in sample["metrics"].items()} | phases,
            import_seconds=found.get("import_seconds"),
            set_up_seconds=found.get("set_up_seconds"),
        )
        declared = map(MetricSpec.model_validate, prepared["metrics"])
        metrics = [spec for spec in declared if spec.name in sample["metrics"]]
        metrics += lap_specs([*found.get("laps", ()), *phases])
        work = prepared["flops"], prepared["bytes_moved"]
        return [SetUpResult(samples, metrics, *work, did_no_work=False, output=output)]

    def _audit_imports(self, checkout: Checkout, worker: Worker) -> None:
        if not self._state.head.processes:
            self._audit(checkout, worker.ask(protocol.NewModules(), START_TIMEOUT))
            if not self._group.is_running:  # The audit has added a generated file to base's tree.
                raise TryAgain

    def _output(self, worker: Worker) -> Output | None:
        if (file := self._inspection.new_output_file()) is None:
            return None
        timeout = import_timeout(self._group.settings)
        try:
            return Output(file, worker.ask(protocol.WriteOutput(str(file)), timeout))
        except Stopped as stopped:
            failure = stopped.stop.failure
            self._state.unreadable["output"] = failure.message if failure else "it was skipped"
            if not worker.alive:
                raise TryAgain from stopped
            return None

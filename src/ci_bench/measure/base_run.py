"""What base measured in a paired check, as a run."""

from collections.abc import Sequence
from dataclasses import dataclass

from ci_bench.config.dependencies import changed_pins
from ci_bench.measure.caveats import doubtful_helper_caveats, pairing_caveats
from ci_bench.measure.checkouts.base_errors import excuse
from ci_bench.measure.discovery.pairing import BaseSurvey
from ci_bench.measure.processes.side import Side
from ci_bench.measure.timing.case_state import Trial
from ci_bench.model.run import Run


@dataclass(frozen=True)
class Change:
    base_commit: str
    paths: Sequence[str]
    helpers: Sequence[str]
    """Those, other than benchmark files, that head imported and base got from head."""
    doubtful: Sequence[str]
    """Those that are judged, but could be helpers."""


def base_run(
    trials: Sequence[Trial],
    found: BaseSurvey,
    base: Side,
    head: Side,
    change: Change,
    head_run: Run,
) -> Run:
    one_environment = base.interpreter is head.interpreter
    pins = changed_pins(change.paths, base.root, head.root) if one_environment else []
    # Where head fails too, base's error must keep its kind, to make head's known.
    failing = {trial.head.key for trial in trials if trial.head.error}
    measurements = [trial.base for trial in trials if trial.base] + found.unpaired
    return Run(
        commit=change.base_commit,
        runner=head_run.runner,
        shard=head_run.shard,
        fingerprints=found.devices.fingerprints,
        measurements=[
            one if one.key in failing else excuse(one, base, head, change.paths, bool(pins))
            for one in measurements
        ],
        caveats=[
            *pairing_caveats(trials, change.helpers, pins, change.paths),
            *doubtful_helper_caveats(trials, change.doubtful, head.project.settings.threshold),
        ],
    )

"""What the reader should know of how a run was measured."""

import re
from collections.abc import Sequence
from pathlib import PurePosixPath

from ci_bench.measure.devices import Devices
from ci_bench.measure.trial import Trial
from ci_bench.results.run import Caveat
from ci_bench.results.wording import caveats_naming

_PINS = re.compile(
    r"(requirements|constraints).*\.(txt|in)|.*\.lock|pylock.*\.toml|environment\.ya?ml"
)


def measuring_caveats(
    trials: Sequence[Trial], unsettled: Sequence[Trial], devices: Devices, budget: float
) -> list[Caveat]:
    heads = [trial.head for trial in trials]
    return [
        *(Caveat(kind="device", message=note) for note in devices.notes),
        *caveats_naming(
            "budget",
            f"The budget of {budget:g} s ended before these were settled: {{}}.",
            (trial.head.case.title for trial in unsettled),
        ),
        *caveats_naming(
            "benchmark",
            "No slower than an empty call, so doing no work: {}.",
            (one.case.title for one in heads if one.did_no_work),
        ),
        *caveats_naming(
            "flaky",
            "Failed once, then passed in fresh workers: {}.",
            (
                f"{one.case.title} on {one.backend} ({one.passing_failure.message})"
                for one in heads
                if one.passing_failure
            ),
        ),
    ]


def pairing_caveats(
    trials: Sequence[Trial], changed: Sequence[str], *, shared_environment: bool
) -> list[Caveat]:
    paired = [trial for trial in trials if trial.runs and trial.paired]
    edited = [
        trial
        for trial in paired
        if trial.base and trial.base.case.source_hash != trial.head.case.source_hash
    ]
    return [
        *caveats_naming(
            "benchmark",
            "This change edits the benchmark code of {}; both sides ran the new version.",
            (trial.head.case.benchmark for trial in edited if trial.version == "head"),
        ),
        *caveats_naming(
            "benchmark",
            "The new version of {} does not run on base, which ran its own; the work may differ.",
            (trial.head.case.benchmark for trial in edited if trial.version == "own"),
        ),
        *caveats_naming(
            "device",
            "Two workers do not fit in memory for {}, so whole processes took turns.",
            (trial.head.case.title for trial in paired if trial.one_at_a_time),
        ),
        *caveats_naming(
            "fingerprint",
            "This change edits {}, but both sides ran in one environment. To judge a change of "
            "dependencies, use the setup and python settings.",
            (
                one
                for one in changed
                if shared_environment and _PINS.fullmatch(PurePosixPath(one).name)
            ),
        ),
    ]

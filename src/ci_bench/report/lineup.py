"""The numbers of a sweep: each case lined up across backends, with averages and speed-ups."""

import json
import math
import re
from collections import defaultdict
from collections.abc import Sequence
from dataclasses import dataclass, replace
from typing import NamedTuple

from pydantic import JsonValue

from ci_bench.formats.units import known_unit
from ci_bench.model.comparison import MetricVerdict, Row
from ci_bench.model.measures import DEVICE_TIME, Measure
from ci_bench.model.run import Measurement, finite_median
from ci_bench.report.merge import SourcedRow
from ci_bench.worker.backends import BACKENDS

_COMPUTE = Measure("compute throughput", "FLOP/s", higher_is_better=True)
_MEMORY = Measure("memory throughput", "B/s", higher_is_better=True)
THROUGHPUTS = _COMPUTE, _MEMORY
COMPILED = "_compile"
"""What a compiled backend adds to the name of its plain one."""
_DTYPE = re.compile(r"(\w+\.)*((b?float|u?int|complex|fp|bf|tf)[0-9]+\w*|half|float|double)", re.I)
_READS_AS_JSON = re.compile(r'|true|false|null|-?[0-9][0-9.e+-]*|["\[{].*', re.DOTALL)


def metrics_with_throughput(sourced: SourcedRow) -> list[MetricVerdict]:
    """Return the row's own metrics, the throughputs of the work that it declares, and its file's.

    Scripts read them by position, so the measures that came later stand last.
    """
    row, measurement = sourced.row, sourced.measurement
    metrics = row.metrics + _throughputs(row, measurement) + _own_figure(row, measurement)
    declared = [spec.measure for spec in measurement.metrics] if measurement else []

    def position(metric: MetricVerdict) -> tuple[bool, bool]:
        measure = metric.measure
        return measure == DEVICE_TIME and measure not in declared, measure.rule.is_per_file

    return sorted(metrics, key=position)


def _throughputs(row: Row, measurement: Measurement | None) -> list[MetricVerdict]:
    """Invert the verdict on wall time, since both sides of a comparison do the same work."""
    calls_a_second = _inverse(row.value)
    if measurement is None or measurement.did_no_work or calls_a_second is None:
        return []
    high, low = map(_inverse, row.interval or (None, None))
    taken = {metric.name for metric in row.metrics}
    declared = {_COMPUTE: measurement.flops, _MEMORY: measurement.bytes_moved}
    return [
        MetricVerdict(
            name=measure.name,
            unit=measure.unit,
            higher_is_better=measure.higher_is_better,
            verdict=row.verdict,
            value=work * calls_a_second,
            ratio=_inverse(row.ratio),
            interval=(low, high) if low and high else None,
        )
        for measure, work in declared.items()
        if work is not None and 0 < work < math.inf and measure.name not in taken
    ]


def _own_figure(row: Row, measurement: Measurement | None) -> list[MetricVerdict]:
    """Give what the benchmark has worked out from its time that time's verdict."""
    if measurement is None or (value := measurement.figure) is None:
        return []
    text = row.case.figure_unit or ""
    unit = known_unit(text)
    is_rate = unit is not None and unit.higher_is_better
    high, low = map(_inverse, row.interval or (None, None))
    figure = MetricVerdict(
        name="result",
        unit=text,
        higher_is_better=unit is None or is_rate,
        verdict=row.verdict,
        value=value,
        ratio=_inverse(row.ratio) if is_rate else None,
        interval=(low, high) if is_rate and low and high else None,
    )
    return [figure]


def _inverse(number: float | None) -> float | None:
    return 1 / number if number is not None and 0 < number < math.inf else None


class Place(NamedTuple):
    """Where a case ran."""

    runner: str
    backend: str


class Result(NamedTuple):
    sourced: SourcedRow
    metrics: list[MetricVerdict]
    """They include the throughputs."""


@dataclass(frozen=True)
class LinedCase:
    """One case, with its result in each place."""

    operation: str
    """The benchmark's name; with its file, where one backend has that name in several."""
    params: dict[str, str]
    """The values as text, without the parameters in `Lineup.constants`."""
    results: dict[Place, Result]


@dataclass(frozen=True)
class Lineup:
    places: list[Place]
    cases: list[LinedCase]
    """The cases of one operation stand together."""
    constants: dict[str, str]
    """The parameters that have one value in every case."""
    notes: list[str]
    """What the reader must know to compare the places' times."""


def line_up(rows: Sequence[SourcedRow]) -> Lineup:
    """Group the rows that are one case in different places. Broken files and backends stay out."""
    cases = [one for one in rows if _is_a_case(one)]
    working = {_place(one) for one in cases if not one.row.unavailable}
    cases, notes = _waiting_alike([one for one in cases if _place(one) in working])
    if any(one.source.head.shard for one in cases):
        # Shards deal the cases out, which loses the order in which they were declared.
        cases.sort(key=lambda one: _with_numbers_in_order(one.row.case.title))
    operations: dict[str, dict[str, LinedCase]] = defaultdict(dict)
    for one, (operation, params) in zip(cases, _identities(cases), strict=True):
        spelled = {name: _spelled(value) for name, value in params.items()}
        lined = operations[operation].setdefault(_key(params), LinedCase(operation, spelled, {}))
        lined.results[_place(one)] = Result(one, metrics_with_throughput(one))
    lined_cases = [case for group in operations.values() for case in group.values()]
    constants = _constants(lined_cases)
    for case in lined_cases:
        for name in constants:
            del case.params[name]
    return Lineup(sorted(working, key=_position), lined_cases, constants, notes)


def _waiting_alike(rows: list[SourcedRow]) -> tuple[list[SourcedRow], list[str]]:
    """Where one backend waits for the GPU in every call, give its rivals times that do so too."""
    timed = {one.row.backend for one in rows if one.row.value}
    specs = {name: spec for name, spec in BACKENDS.items() if name in timed}
    waiting = next((name for name, spec in specs.items() if spec.waits_in_every_call), None)
    rivals = {name for name, spec in specs.items() if waiting and spec.timed_one_by_one}
    alike, notes = [], []
    for one in rows:
        if (backend := one.row.backend) in rivals and one.row.value and one.measurement:
            readings = (process.seconds_one_by_one for process in one.measurement.processes)
            if seconds := finite_median(filter(None, readings)):
                one = replace(one, row=one.row.model_copy(update={"value": seconds}))
                notes.append(f"Here {backend} waits for the GPU in each call, as {waiting} does.")
            else:
                notes.append(
                    f"An older run of {backend} did not wait for the GPU in each call, "
                    f"as {waiting} does, so its short calls seem too fast."
                )
        alike.append(one)
    return alike, sorted(set(notes), reverse=True)


def params_text(params: dict[str, str]) -> str:
    return " ".join(f"{name}={value}" for name, value in params.items())


def _is_a_case(one: SourcedRow) -> bool:
    stands_in = one.row.case.is_stand_in and one.row.verdict in ("error", "skipped")
    return not stands_in and one.row.verdict != "removed"


def _place(one: SourcedRow) -> Place:
    return Place(one.runner, one.row.backend)


def _identities(rows: Sequence[SourcedRow]) -> list[tuple[str, dict[str, JsonValue]]]:
    """Give each row's operation and parameters. No two cases of one backend get the same."""
    files: dict[tuple[str, str], set[str]] = defaultdict(set)
    ids: dict[tuple[str, str, str], set[str]] = defaultdict(set)
    for one in rows:
        case = one.row.case
        files[one.row.backend, case.benchmark].add(case.file)
        ids[case.file, case.benchmark, _key(case.params)].add(case.id)
    in_several_files = {benchmark for (_, benchmark), found in files.items() if len(found) > 1}
    identities = []
    for case in (one.row.case for one in rows):
        prefix = f"{case.file}::" if case.benchmark in in_several_files else ""
        # Another tool's results may tell cases apart by their ids alone.
        has_twin = len(ids[case.file, case.benchmark, _key(case.params)]) > 1
        identities.append((prefix + (case.title if has_twin else case.benchmark), case.params))
    return identities


def _key(params: dict[str, JsonValue]) -> str:
    return json.dumps(params, sort_keys=True)


def _spelled(value: JsonValue) -> str:
    if isinstance(value, str) and not _READS_AS_JSON.fullmatch(value):
        return value
    return json.dumps(value, ensure_ascii=False, separators=(",", ":"))


def _constants(cases: Sequence[LinedCase]) -> dict[str, str]:
    first = cases[0].params if len(cases) > 1 else {}
    return {
        name: value
        for name, value in first.items()
        if all(case.params.get(name) == value for case in cases)
    }


def _position(place: Place) -> tuple[str, int, str]:
    """Order places by runner and backend, with a compiled backend after its plain one."""
    known, plain = list(BACKENDS), place.backend.removesuffix(COMPILED)
    return place.runner, known.index(plain) if plain in known else len(known), place.backend


def _with_numbers_in_order(text: str) -> str:
    return re.sub("[0-9]+", lambda digits: digits[0].zfill(20), text)


class SpeedUp(NamedTuple):
    """The time of `over`, divided by the time of `of`."""

    of: Place
    over: Place


def _rivals(backend: str) -> tuple[str, ...]:
    """Name the backends over which this one's speed-up is given. An imported one may be unknown."""
    if backend.endswith(COMPILED):
        return (backend.removesuffix(COMPILED),)
    return BACKENDS[backend].rivals if backend in BACKENDS else ()


def choose_speed_ups(lineup: Lineup) -> list[SpeedUp]:
    """Choose which places are set against each other, among those that timed a case in common."""
    timed = {
        place: {
            number
            for number, case in enumerate(lineup.cases)
            if place in case.results and case.results[place].sourced.row.value
        }
        for place in lineup.places
    }

    def comparable(place: Place) -> list[Place]:
        """List the places that share a timed case with this one, its own runner's first."""
        others = [one for one in timed if one != place and not timed[one].isdisjoint(timed[place])]
        return sorted(others, key=lambda other: other.runner != place.runner)

    chosen = []
    for place in lineup.places:
        others = comparable(place)
        for rival in _rivals(place.backend):
            chosen += [SpeedUp(place, one) for one in others if one.backend == rival][:1]
        earlier = [one for one in others if one.backend == place.backend and one < place]
        chosen += [SpeedUp(place, one) for one in earlier[:1]]
    for place in lineup.places:
        if (others := comparable(place)) and not any(place in pair for pair in chosen):
            first, second = sorted((place, others[0]), key=lineup.places.index)
            chosen.append(SpeedUp(second, first))
    return sorted(chosen, key=lambda pair: pair.of.runner != pair.over.runner)


@dataclass(frozen=True)
class Times:
    """The times of one case, or their averages. What is unknown has no key."""

    seconds: dict[Place, float]
    speed_ups: dict[SpeedUp, float]


@dataclass(frozen=True)
class Average(Times):
    operation: str
    params: dict[str, str]
    """The dtypes that its cases share, where averages are kept apart by those."""
    cases: int
    """How many were averaged: those with a time in every place that timed any of them."""
    out_of: list[LinedCase]


@dataclass(frozen=True)
class Figures:
    speed_ups: list[SpeedUp]
    cases: list[Times]
    """In the order of the lineup."""
    averages: list[Average]


def work_out(lineup: Lineup, *, by_dtype: bool = False) -> Figures:
    """Work out the speed-ups, and an average for each operation or for each of its dtypes."""
    if not lineup.cases:
        return Figures([], [], [])
    pairs = choose_speed_ups(lineup)
    dtype_names = _dtype_names(lineup.cases) if by_dtype else set()
    groups: dict[tuple[str, tuple[tuple[str, str], ...]], list[LinedCase]] = defaultdict(list)
    for case in lineup.cases:
        dtypes = sorted(param for param in case.params.items() if param[0] in dtype_names)
        groups[case.operation, tuple(dtypes)].append(case)
    return Figures(
        pairs,
        [_times(_seconds_of(case, lineup.places), pairs) for case in lineup.cases],
        [
            _average(cases, dict(dtypes), lineup.places, pairs)
            for (_, dtypes), cases in groups.items()
        ],
    )


def _dtype_names(cases: Sequence[LinedCase]) -> set[str]:
    """Name the parameters that choose a dtype, as their name or all of their values show."""
    values: dict[str, set[str]] = defaultdict(set)
    for case in cases:
        for name, value in case.params.items():
            values[name].add(value)
    return {
        name
        for name, found in values.items()
        if "dtype" in name.lower() or all(map(_DTYPE.fullmatch, found))
    }


def _seconds_of(case: LinedCase, places: list[Place]) -> dict[Place, float]:
    values = {one: case.results[one].sourced.row.value for one in places if one in case.results}
    return {one: time for one, time in values.items() if time is not None and not math.isnan(time)}


def _average(
    cases: list[LinedCase], params: dict[str, str], places: list[Place], pairs: list[SpeedUp]
) -> Average:
    of_cases = [_seconds_of(case, places) for case in cases]
    # A place that lacks its slowest case would otherwise get the best average.
    taking_part = set().union(*of_cases)
    whole = [seconds for seconds in of_cases if seconds and seconds.keys() == taking_part]
    means = {
        place: sum(seconds[place] for seconds in whole) / len(whole)
        for place in (whole[0] if whole else ())
    }
    times = _times(means, pairs)
    return Average(times.seconds, times.speed_ups, cases[0].operation, params, len(whole), cases)


def _times(seconds: dict[Place, float], pairs: list[SpeedUp]) -> Times:
    gains = {
        pair: seconds[pair.over] / seconds[pair.of]
        for pair in pairs
        if seconds.get(pair.over, 0) > 0 and seconds.get(pair.of, 0) > 0
    }
    return Times(
        {place: time for place, time in seconds.items() if math.isfinite(time)},
        {pair: gain for pair, gain in gains.items() if math.isfinite(gain)},
    )

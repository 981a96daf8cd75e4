"""The averages and speed-ups of `report --format json`. Outside scripts rely on these fields."""

from collections.abc import Iterator

from ci_bench.model.run import Case
from ci_bench.report.sweep.figures import Times, work_out
from ci_bench.report.sweep.lineup import Place, line_up
from ci_bench.report.view import Report

_Fields = dict[str, object]


def json_figures(report: Report) -> dict[str, list[_Fields]]:
    lineup = line_up(report.rows)
    figures = work_out(lineup)
    speed_ups: list[_Fields] = []
    examples: dict[tuple[str, Place], Case] = {}
    for lined, times in zip(lineup.cases, figures.cases, strict=True):
        for place, result in lined.results.items():
            case = examples[lined.operation, place] = result.sourced.row.case
            named = {"id": case.id, "benchmark": case.benchmark, **place._asdict()}
            speed_ups += [named | gain for gain in _gains(times, place)]
    averages: list[_Fields] = [
        {
            "file": examples[average.operation, place].file,
            "benchmark": examples[average.operation, place].benchmark,
            **place._asdict(),
            "seconds": seconds,
            "cases": average.cases,
            "speed_ups": list(_gains(average, place)),
        }
        for average in figures.averages
        for place, seconds in average.seconds.items()
    ]
    return {"averages": averages, "speed_ups": speed_ups}


def _gains(times: Times, place: Place) -> Iterator[_Fields]:
    for pair, gain in times.speed_ups.items():
        if pair.of == place:
            yield {"over": pair.over._asdict(), "speed_up": gain}

"""From what one run of a command has left to one measurement for each of its cases."""

import math
from dataclasses import replace
from pathlib import Path

from ci_bench.config.settings import Command
from ci_bench.errors import UsageError
from ci_bench.formats import flat_json
from ci_bench.formats.foreign_run import ForeignRun, ReadContext, measurements_of
from ci_bench.formats.printed import read_by_pattern, read_printed
from ci_bench.formats.text import Refusal, quoted, read_text
from ci_bench.formats.units import known_unit
from ci_bench.model.run import NO_PLACE, Case, Measurement, ProcessSamples, finite_median
from ci_bench.worker.kinds.command.running import Ran, without_decoration

MEMORY_SOURCE = "largest process"

Numbers = dict[str, Measurement]
"""By the case's title. Each that ran has one process, with one value of each measure."""


def read_numbers(command: Command, ran: Ran, stdout: Path) -> tuple[Numbers, list[str]]:
    """Also return warnings. Raise `Refusal` if what the settings promise is absent or broken."""
    if command.results and not ran["results"]:
        raise Refusal(f"it wrote no file that matches {', '.join(command.results)}")
    runs = []
    for file, offset in ran["results"]:
        try:
            runs += _read(command, Path(file), _text_from(Path(file), offset))
        except (Refusal, UsageError) as error:
            raise Refusal(f"{Path(file).name} cannot be read: {error}") from None
    if not command.results:
        printed = without_decoration(stdout.read_bytes().decode("utf-8-sig", "replace"))
        try:
            runs += _read(command, Path(command.name), printed)
        except Refusal as error:
            advice = "To time it as a whole, send its output to /dev/null"
            raise Refusal(f"its output cannot be read: {error}. {advice}") from None
    if any(run.benchmarks for run in runs):
        # The warnings of other formats advise flags that only `import` has.
        warnings = [one for run in runs if run.tool == flat_json.TOOL for one in run.warnings]
        return _by_title(runs), list(dict.fromkeys(warnings))
    if command.pattern:
        raise Refusal(f"nothing matches its pattern, {quoted(command.pattern)}")
    if command.results:
        raise Refusal(f"there is no number in {', '.join(command.results)}")
    return {command.name: _of_the_process(command, ran)}, []


def _text_from(file: Path, offset: int) -> str:
    return file.read_bytes()[offset:].decode(errors="replace") if offset else read_text(file)


def _read(command: Command, path: Path, text: str) -> list[ForeignRun]:
    unit = known_unit(command.unit) if command.unit else None
    context = ReadContext(path, unit=unit, unit_option="the command's unit setting")
    if command.pattern:
        return [read_by_pattern(text, command.pattern, command.name, context)]
    return read_printed(text, context)


def _by_title(runs: list[ForeignRun]) -> Numbers:
    """Join the runs. A name that several give, as each rank's file may, is numbered."""
    benchmarks = [one for run in runs for one in run.benchmarks]
    measurements, _ = measurements_of([replace(runs[0], benchmarks=benchmarks)])
    return {one.case.id.removeprefix(f"{NO_PLACE}::"): _as_one_sample(one) for one in measurements}


def _as_one_sample(measured: Measurement) -> Measurement:
    """Keep the median of each measure. A program's repetitions did not take turns with any."""
    if not measured.processes:
        return measured

    def median(values: list[float]) -> list[float]:
        middle = finite_median(values)
        return [math.nan if middle is None else middle] if values else []

    wall_time, *metrics = (
        median([value for process in measured.processes for value in process.values(measure)])
        for measure in measured.sampled_measures
    )
    names = (spec.name for spec in measured.metrics)
    samples = ProcessSamples(
        calls=1, seconds=wall_time, metrics=dict(zip(names, metrics, strict=True))
    )
    return measured.model_copy(update={"processes": [samples]})


def _of_the_process(command: Command, ran: Ran) -> Measurement:
    peak = ran["peak_bytes"]
    samples = ProcessSamples(calls=1, seconds=[ran["seconds"]], peak_bytes=peak, worker_bytes=peak)
    case = Case(id=command.name, file=command.file, benchmark=command.name)
    return Measurement(
        case=case, backend=command.backend, processes=[samples], memory_source=MEMORY_SOURCE
    )

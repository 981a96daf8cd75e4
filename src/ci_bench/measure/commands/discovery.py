"""Finding a command's cases, by running it once. That run also warms its caches up."""

import time
from collections.abc import Iterator
from dataclasses import dataclass, field

from pydantic import JsonValue

from ci_bench.config.settings import Command
from ci_bench.errors import UsageError
from ci_bench.formats.foreign_run import titled
from ci_bench.formats.units import known_unit
from ci_bench.measure.checkout import Checkout
from ci_bench.measure.commands.definitions import ChosenCommand
from ci_bench.measure.commands.program import Choice, Output, Program
from ci_bench.measure.commands.scripts import source_hash
from ci_bench.measure.pool import WorkerGroup, Workers
from ci_bench.measure.probing import probe
from ci_bench.measure.worker import Stop
from ci_bench.model.comparison import UNJUDGED
from ci_bench.model.record import Caveat
from ci_bench.model.run import Case
from ci_bench.worker.backends import NO_FRAMEWORK
from ci_bench.worker.parameters import label_of, value_like
from ci_bench.worker.protocol import Modules

_FEWEST_TRIES, _MOST_TRIES = 3, 8
_SECONDS_FOR_FURTHER_TRIES = 10
"""A command that fails by chance on both sides must not pass for one that head has broken."""


@dataclass
class Discovery:
    program: Program
    cases: list[Case] = field(default_factory=list)
    stop: Stop | None = None
    used: Modules = field(default_factory=dict)


def discover(pool: Workers, checkout: Checkout, chosen: ChosenCommand) -> Discovery:
    """Run base's definition. A change may have needed its own, so that is tried if base's fails."""
    found, name = _discover(pool, checkout, chosen.command), chosen.command.name
    found.program.is_on_base = chosen.change != "added"
    if chosen.change not in ("edited", "removed"):
        return found
    verb = "alters" if chosen.edited else "removes"
    failure = found.stop.failure if found.stop else None
    if failure is None or failure.kind == "unavailable":
        message = f"This change {verb} the command {name}; base's was used."
        found.program.caveats.append(Caveat(kind="policy", message=message))
        return found
    if chosen.edited:
        found = _discover(pool, checkout, chosen.edited)
        found.program.is_on_base = False
    else:
        found.stop = Stop(skipped="this change removes it")
    message = (
        f"This change {verb} the command {name}. Base's no longer runs, so it was not judged: "
        f"{failure.message.rstrip('.')}."
    )
    found.program.caveats.append(Caveat(kind=UNJUDGED, message=message))
    return found


def _discover(pool: Workers, checkout: Checkout, command: Command) -> Discovery:
    settings = pool.settings
    if command.unit and not known_unit(command.unit):
        raise UsageError(
            f"the unit of the command {command.name}, {command.unit!r}, is not a time (s, ms, us, "
            "ns), a rate (iter/sec, tokens/s) or a size (bytes, MiB)"
        )
    found = Discovery(program := Program(command, pool))
    if settings.backend and command.backend not in settings.backend:
        reason = f"it runs on {command.backend}, and the backend is {', '.join(settings.backend)}"
        return Discovery(program, stop=Stop(skipped=reason))
    devices = probe(pool, checkout, [program.target])
    if failure := devices.failures.get(program.target):
        reason = f"it runs on {command.backend}, which does not work here: {failure.message}"
        return Discovery(program, stop=Stop(failure) if settings.backend else Stop(skipped=reason))
    with devices.locked(devices.used_by([program.target]), pool.progress):
        for choice in program.choices(pool.sweep):
            pool.progress.show(f"running {titled(command.name, dict(choice))}")
            output = _first_good_run(pool, checkout, program, choice)
            found.used |= output.used
            if output.stop:
                return Discovery(program, stop=output.stop, used=found.used)
            found.cases += _cases(pool, checkout, program, choice, output)
    return found


def _first_good_run(pool: Workers, checkout: Checkout, program: Program, choice: Choice) -> Output:
    started = time.monotonic()
    with WorkerGroup(pool, [checkout]) as group:
        for tries in range(1, _MOST_TRIES + 1):
            [worker] = group.ready(program.suite, sets_variables=True)
            output = program.run(worker, choice, pool.settings.timeout)
            failure = output.stop and output.stop.failure
            is_dear = time.monotonic() - started > _SECONDS_FOR_FURTHER_TRIES
            if not failure or (is_dear and tries >= _FEWEST_TRIES):
                break
            if failure.kind == "timeout" and tries > 1:
                break
    return output


def _cases(
    pool: Workers, checkout: Checkout, program: Program, choice: Choice, output: Output
) -> Iterator[Case]:
    command, project = program.command, pool.project
    version = source_hash(command, checkout.root, project.relative(project.home))
    for title, measured in output.numbers.items():
        case_id = f"{command.file}::{titled(title, dict(choice))}"
        program.cases[case_id] = choice, title
        yield Case(
            id=case_id,
            file=command.file,
            benchmark=measured.case.benchmark,
            params=measured.case.params | {name: _label(name, text) for name, text in choice},
            framework=NO_FRAMEWORK,
            tags=[command.name],
            output="ignore",
            source_hash=version,
            numbers_hash=version,
            swept=bool(choice),
        )


def _label(name: str, text: str) -> JsonValue:
    """Keep a number as one, so that a sweep's chart has a scale."""
    label: JsonValue = label_of(name, value_like(text, [None]))
    return label

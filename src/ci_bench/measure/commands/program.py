"""A command while it is being measured. One run gives a sample to each of its cases."""

import itertools
import math
import random
import re
import tempfile
import time
from collections.abc import Iterable, Mapping
from dataclasses import dataclass, field
from pathlib import Path

from ci_bench.config.settings import Command
from ci_bench.formats.text import Refusal
from ci_bench.measure.checkout import Checkout, Version
from ci_bench.measure.commands.numbers import Numbers, read_numbers
from ci_bench.measure.interpreter import START_TIMEOUT
from ci_bench.measure.pool import SuiteFiles, WorkerGroup, Workers
from ci_bench.measure.worker import Stop, Stopped, Worker, WorkerFailure
from ci_bench.model.record import Caveat
from ci_bench.model.run import Case, Measurement, Target
from ci_bench.worker.backends import NO_FRAMEWORK
from ci_bench.worker.kinds import kind_named
from ci_bench.worker.kinds.command import keeper
from ci_bench.worker.kinds.command.kind import CommandKind
from ci_bench.worker.kinds.command.running import RunCommand
from ci_bench.worker.parameters import Sweep
from ci_bench.worker.process_state import only_device
from ci_bench.worker.protocol import Modules, NewModules

Choice = tuple[tuple[str, str], ...]
"""One value for each of the shell variables that `--param` gives a command."""

_SECONDS_TO_END = 60
"""The keeper enforces `timeout`. It has this much longer to end the command's processes."""


@dataclass(frozen=True)
class Output:
    """What one run gave."""

    numbers: Numbers = field(default_factory=dict)
    used: Modules = field(default_factory=dict)
    """The programs, modules and libraries, as far as they can be seen."""
    details: str = ""
    stop: Stop | None = None

    def of(self, title: str) -> Measurement | Stop:
        found = self.numbers.get(title)
        if self.stop:
            return self.stop
        if found and found.skipped is not None:
            return Stop(skipped=found.skipped)
        if found and found.error:
            return Stop(WorkerFailure(**dict(found.error)))
        if found and not any(math.isnan(time) for time in found.processes[0].seconds):
            return found
        message = "the command gave no number for this case"
        return Stop(WorkerFailure(kind="wrong-result", message=message, details=self.details))


@dataclass
class _Turn:
    """One run in each of a group's checkouts."""

    group: WorkerGroup
    outputs: list[Output]
    served: set[str] = field(default_factory=set)
    """The cases that have had their sample from it."""


class Program:
    def __init__(self, command: Command, pool: Workers) -> None:
        self.command, self._pool = command, pool
        self.target = Target(command.backend, NO_FRAMEWORK)
        self.suite = SuiteFiles(kind_named(CommandKind.name), (command.file,))
        self.is_on_base = True
        """Whether base has this very definition, and so answers for the cases that it gives."""
        self.cases: dict[str, tuple[Choice, str]] = {}
        """For each case's id, the run that gives its number, and its title in that run."""
        self.caveats: list[Caveat] = []
        self._turns: dict[tuple[tuple[Checkout, ...], Version, Choice], list[_Turn]] = {}

    def series(self, cases: Iterable[Case], stop: Stop | None) -> list[Measurement]:
        """Make an empty measurement for each case, or one that stands in for all of them."""
        command = self.command
        if stop is None:
            return [Measurement(case=case, backend=command.backend) for case in cases]
        file, name = command.file, command.name
        case = Case(id=file, file=file, benchmark=name, framework=NO_FRAMEWORK)
        # Another job runs it. A row on its own backend would report that one as inconclusive here.
        named = self._pool.settings.backend
        backend = named[0] if named and command.backend not in named else command.backend
        return [Measurement(case=case, backend=backend, error=stop.failure, skipped=stop.skipped)]

    def choices(self, sweep: Sweep) -> list[Choice]:
        read = set(re.findall(r"\$\{?(\w+)", self.command.run))
        axes = [[(name, value) for value in sweep[name]] for name in sorted(read & sweep.keys())]
        return list(itertools.product(*axes))

    def run(self, worker: Worker, choice: Choice, timeout: float) -> Output:
        with tempfile.TemporaryDirectory(dir=self._pool.scratch) as name:
            folder, variables = Path(name), {**self._device_variables(), **dict(choice)}
            command, working_tree = self.command, str(self._pool.project.root)
            request = RunCommand(
                command.run, variables, command.results, timeout, name, working_tree
            )
            try:
                ran = worker.ask(request, timeout + _SECONDS_TO_END)
                used = ran["programs"] | worker.ask(NewModules(), START_TIMEOUT)
            except Stopped as stopped:
                return Output(stop=stopped.stop)
            finally:
                _wait_for_its_end(worker, folder)
            try:
                numbers, warnings = read_numbers(command, ran, folder / keeper.STDOUT)
            except Refusal as refusal:
                message = f"the command gave no numbers: {refusal}"
                failure = WorkerFailure(
                    kind="wrong-result", message=message, details=ran["details"]
                )
                return Output(used=used, stop=Stop(failure))
            for warning in warnings:
                caveat = Caveat(kind="benchmark", message=f"In {command.name}, {warning}.")
                self.caveats += [caveat] * (caveat not in self.caveats)
            return Output(numbers, used, ran["details"])

    def outputs_for(
        self,
        case_id: str,
        group: WorkerGroup,
        workers: list[Worker],
        version: Version,
        rng: random.Random,
        *,
        is_retry: bool,
    ) -> list[Output]:
        """Return a run on each side that the case has not had, running the command if need be.

        The cases of a group share its runs. Retries share all of theirs, or fifty failing cases
        would each have the command run many times.
        """
        choice, _ = self.cases[case_id]
        turns = self._turns.setdefault((tuple(group.checkouts), version, choice), [])
        if not is_retry:
            turns[:] = [turn for turn in turns if turn.group is group]
        turn = next((turn for turn in turns if case_id not in turn.served), None)
        if turn is None:
            order, timeout = rng.sample(workers, len(workers)), group.settings.timeout
            outputs = {worker: self.run(worker, choice, timeout) for worker in order}
            turn = _Turn(group, [outputs[worker] for worker in workers])
            # A failure of the whole run is followed up by the one case that has met it.
            turns += [turn] if is_retry or not any(one.stop for one in turn.outputs) else []
        turn.served.add(case_id)
        return turn.outputs

    def forget_runs(self) -> None:
        self._turns.clear()

    def _device_variables(self) -> Mapping[str, str]:
        settings = self._pool.settings
        return only_device(settings.device_id) if settings.names_a_device else {}


def _wait_for_its_end(worker: Worker, folder: Path) -> None:
    """After Ctrl-C, end the command and wait for that, so that no rank outlives the device lock."""
    if (folder / keeper.RUNNING).exists():
        worker.close()
        deadline = time.monotonic() + 5
        while (folder / keeper.RUNNING).exists() and time.monotonic() < deadline:
            time.sleep(0.01)

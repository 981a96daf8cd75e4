"""Comparing what two workers' calls returned."""

import filecmp
from collections.abc import Iterator
from dataclasses import dataclass
from pathlib import Path

from ci_bench.measure.output_values import Part, Tolerance, compare_values
from ci_bench.results.output import OutputCheck, OutputDifference
from ci_bench.worker.channel import Message


@dataclass(frozen=True)
class Output:
    """As `worker.outputs` wrote it down."""

    file: Path
    description: Message

    @property
    def parts(self) -> list[Part]:
        return [Part(self.file, **one) for one in self.description["parts"]]

    def discard(self) -> None:
        self.file.unlink(missing_ok=True)


def compare_outputs(old: Output, new: Output, tolerance: Tolerance) -> OutputCheck:
    whole = old.description["whole"] and new.description["whole"]
    if old.description == new.description and filecmp.cmp(old.file, new.file, shallow=False):
        return OutputCheck(whole=whole)
    worst: dict[str, OutputDifference] = {}
    for one in _differences(old.parts, new.parts, tolerance, whole):
        if one.kind not in worst or (one.largest or 0) > (worst[one.kind].largest or 0):
            worst[one.kind] = one
    return OutputCheck(differences=list(worst.values()), whole=whole)


def _differences(
    old: list[Part], new: list[Part], tolerance: Tolerance, whole: bool
) -> Iterator[OutputDifference]:
    for before, after in _lined_up(old, new):
        if after is None:
            if whole and not before.optional:
                yield OutputDifference(kind="shape", message=f"{before.path} is no longer returned")
        elif before.shape != after.shape:
            message = f"{before.path} has shape {tuple(after.shape)}, not {tuple(before.shape)}"
            yield OutputDifference(kind="shape", message=message)
        elif before.storage and after.storage:
            yield from compare_values(before, after, tolerance)
        elif before.digest != after.digest:
            yield OutputDifference(kind="values", message=f"{before.path} differs")


def _lined_up(old: list[Part], new: list[Part]) -> list[tuple[Part, Part | None]]:
    by_path = {one.path: one for one in new}
    old_data, new_data = ([one for one in side if one.dtype != "sequence"] for side in (old, new))
    same_shapes = [one.shape for one in old_data] == [one.shape for one in new_data]
    if old_data and same_shapes and not any(one.path in by_path for one in old_data):
        # The same things in another container, as when a tuple becomes a dataclass.
        return list(zip(old_data, new_data, strict=True))
    # A list of lists, or an empty one, may have become an array of the same length.
    repacked = [
        one.path
        for one in old
        if (twin := by_path.get(one.path))
        and (one.dtype == "sequence") != (twin.dtype == "sequence")
        and one.shape[:1] == twin.shape[:1]
    ]
    return [
        (one, by_path.get(one.path))
        for one in old
        if not (repacked and one.path.startswith(tuple(repacked)))
    ]

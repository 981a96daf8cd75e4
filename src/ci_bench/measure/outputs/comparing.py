"""Lining the parts of two outputs up, and finding the worst difference of each kind."""

import filecmp
import math
from collections.abc import Iterator
from dataclasses import replace

from ci_bench.measure.outputs.parts import Output, Part
from ci_bench.measure.outputs.tolerance import Tolerance, compare_values
from ci_bench.model.run import OutputCheck, OutputDifference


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
    nothing = tuple(one.path for one in new if one.dtype == "None")
    for before, after in _lined_up(_like(old, new), _like(new, old)):
        if before.dtype == "None":
            continue
        if after is None or after.dtype == "None":
            if now_none := next((one for one in nothing if _is_within(before.path, one)), None):
                # An attribute that nobody reads may well be left unfilled.
                is_field = before.optional and now_none != "result"
                message = f"{now_none} is now None"
                yield OutputDifference(kind="values" if is_field else "shape", message=message)
            elif whole and not before.optional:
                yield OutputDifference(kind="shape", message=f"{before.path} is no longer returned")
        elif before.shape != after.shape:
            message = f"{before.path} has shape {tuple(after.shape)}, not {tuple(before.shape)}"
            yield OutputDifference(kind="shape", message=message)
        elif (
            before.storage
            and after.storage
            and ("complex" in before.dtype) == ("complex" in after.dtype)
        ):
            yield from compare_values(before, after, tolerance)
        elif before.storage and after.storage:
            message = f"{before.path} is {after.dtype}, not {before.dtype}"
            yield OutputDifference(kind="values", message=message)
        elif before.digest != after.digest:
            yield OutputDifference(kind="values", message=f"{before.path} differs")


def _lined_up(old: list[Part], new: list[Part]) -> list[tuple[Part, Part | None]]:
    by_path = {one.path: one for one in new}
    old_data, new_data = (
        [one for one in side if one.dtype not in ("sequence", "None")] for side in (old, new)
    )
    same_shapes = [one.shape for one in old_data] == [one.shape for one in new_data]
    if old_data and same_shapes and not any(one.path in by_path for one in old_data):
        # The same things in another container, as when a tuple becomes a dataclass.
        return list(zip(old_data, new_data, strict=True))
    return [(one, by_path.get(one.path)) for one in old]


def _like(parts: list[Part], others: list[Part]) -> list[Part]:
    """With nested lists as one array, where the other side has an array of as many numbers."""
    arrays = {one.path: one for one in others if one.storage and one.shape}
    for outer in [one for one in parts if one.dtype == "sequence" and one.path in arrays]:
        inner = [one for one in parts if one.storage and _is_within(one.path, outer.path)]
        count, shape = sum(one.count for one in inner), arrays[outer.path].shape
        if outer.shape != shape[:1] or count != math.prod(shape) or not inner:
            continue
        parts = [one for one in parts if not _is_within(one.path, outer.path)]
        if len({one.storage for one in inner}) == 1:  # Then their numbers lie in a row in the file.
            parts.append(replace(inner[0], path=outer.path, shape=shape, count=count))
        else:
            parts.append(replace(outer, shape=shape))
    return parts


def _is_within(path: str, parent: str) -> bool:
    return path == parent or path.startswith((f"{parent}[", f"{parent}."))

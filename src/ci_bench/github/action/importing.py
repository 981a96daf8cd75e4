"""The input `import`: other tools' results, alone or beside the project's own."""

import glob
from collections.abc import Sequence
from itertools import pairwise
from pathlib import Path

from ci_bench.github.action.inputs import Inputs
from ci_bench.model.comparison import Comparison, head_of
from ci_bench.model.run import Run


def import_line(inputs: Inputs, base: str | None, runner: str, output: Path) -> list[str]:
    options = [f"--output={output}", *[f"--runner={runner}"] * bool(runner)]
    if base is not None:
        options += [f"--base={base}", f"--store={inputs.store}"]
        options += _judging_flags(inputs.check_args)
    return ["import", *options, *_with_files_found(inputs.imported)]


def joined(own: Run | Comparison, imported: Run | Comparison) -> Run | Comparison:
    """As one result, which is all that a job's artifact may hold."""
    first, second = head_of(own), head_of(imported)
    head = first.model_copy(
        update={
            "measurements": first.measurements + second.measurements,
            "fingerprints": first.fingerprints | second.fingerprints,
            "caveats": first.caveats + second.caveats,
        }
    )
    if isinstance(own, Run):
        return head
    assert isinstance(imported, Comparison)
    caveats = own.caveats + [one for one in imported.caveats if one not in own.caveats]
    return own.model_copy(
        update={"head": head, "rows": own.rows + imported.rows, "caveats": caveats}
    )


def _judging_flags(check_args: Sequence[str]) -> list[str]:
    """Those of `check` that `import` has too. A fleet's runners share the false alarm rate."""
    names = ("--runners", "--threshold")
    return [
        word
        for before, word in pairwise(["", *check_args])
        if before in names or word.partition("=")[0] in names
    ]


def _with_files_found(words: Sequence[str]) -> list[str]:
    """asv and pytest-benchmark choose their files' names. The value of a flag stays as it is."""
    expanded = []
    for before, word in pairwise(["", *words]):
        is_value = before.startswith("--") and "=" not in before
        # Path.glob takes no absolute pattern.
        found = [] if is_value else sorted(glob.glob(word, recursive=True))  # noqa: PTH207
        expanded += found or [word]
    return expanded

"""Flags that several commands share. Settings check their values."""

import re
from pathlib import Path
from typing import Annotated, Literal

from typer import Argument, BadParameter, Option


def whole_number(text: str) -> int:
    """Read an integer. Of one too long for Python, the start is enough to be past every limit."""
    try:
        return int(re.sub(r"([1-9]\d{99})\d+", r"\1", text))
    except ValueError:
        raise BadParameter(f"{text!r:.80} is not a whole number") from None


Paths = Annotated[
    list[Path] | None,
    Argument(
        metavar="[PATH]...", help="Benchmark files, pytest-benchmark tests, or folders of them."
    ),
]
Commands = Annotated[
    list[str] | None,
    Option(metavar="TEXT", help="Measure this shell command, and nothing else. Repeatable."),
]
Exclude = Annotated[
    list[str] | None, Option(metavar="GLOB", help="Files or folders to leave out. Repeatable.")
]
PytestArgs = Annotated[
    list[str] | None, Option(metavar="ARGS", help="For pytest, in quotes: \"-m 'not slow'\".")
]
Files = Annotated[list[Path], Argument(metavar="FILE...", help="What --output saved.")]
Suite = Annotated[
    Literal["ops", "layers"] | None, Option(help="A built-in suite, in place of your benchmarks.")
]
Size = Annotated[
    Literal["small", "full"] | None,
    Option(help="Of the suite. Default: full if a GPU backend is in use, else small."),
]
Params = Annotated[
    list[str] | None,
    Option("--param", metavar="NAME=V1,V2", help="Other values for a parameter. Repeatable."),
]
Backends = Annotated[
    list[str] | None,
    Option(
        metavar="A,B",
        help="cpu, cuda, mps, mlx_cpu or mlx_gpu; all but mps also with _compile. "
        "Default: the uncompiled ones that work here.",
    ),
]
DeviceId = Annotated[
    int | None,
    Option(metavar="N", parser=whole_number, help="The GPU, counted within CUDA_VISIBLE_DEVICES."),
]
Patterns = Annotated[
    list[str] | None,
    Option(
        "-k",
        metavar="TEXT",
        help="Only cases whose id holds this text, or that match it as in pytest: "
        "'relu and not float16'. Repeatable.",
    ),
]
Tags = Annotated[list[str] | None, Option(metavar="A,B", help="Only cases with one of these tags.")]
Shard = Annotated[str | None, Option(metavar="I/N", help="Only part I of N.")]
Runner = Annotated[
    str | None, Option(metavar="NAME", help="This machine's name. Default: such as linux-x86_64.")
]
Python = Annotated[
    str | None, Option(metavar="PATH", help="The interpreter that runs the benchmarks.")
]
Setup = Annotated[
    str | None, Option(metavar="COMMAND", help="A shell command that builds each revision.")
]
Timeout = Annotated[
    float | None, Option(metavar="SECONDS", help="For one set-up or one call. Default: 300.")
]
Budget = Annotated[
    float | None, Option(metavar="SECONDS", help="For all the measuring. Default: 1200.")
]
Output = Annotated[
    Path | None, Option(metavar="FILE", help="Save the result, whatever the verdict.")
]
Store = Annotated[
    str | None, Option(metavar="FOLDER|branch:NAME", help="Past runs. Default: .ci-bench")
]
Clock = Annotated[
    str | None,
    Option(metavar="both|wall|device", help="Which time can fail a check on a GPU. Default: both."),
]
L2 = Annotated[
    str | None,
    Option(metavar="cold|warm", help="The cache that device time starts from. Default: cold."),
]
Threshold = Annotated[
    str | None, Option(metavar="PERCENT", help="The smallest change to report. Default: 2%.")
]

"""Try ci-bench on this machine's GPU, and set what is found beside the targets.

The exit status is 1 if a target is missed or a part does not finish.
"""

import argparse
import signal
import subprocess
import sys
import time
from pathlib import Path

from benchmarks.accuracy.machine import describe_machine
from benchmarks.gpu_report import accuracy, doctor, faults, hardware_tests, kernels
from benchmarks.gpu_report.schedule import Part, run_parts
from benchmarks.gpu_report.table import Line, render

PARTS = (
    Part("doctor", doctor.measure, 100),
    Part("kernels", kernels.measure, 60),
    Part("faults", faults.measure, 90),
    Part("accuracy", accuracy.measure, 160),
    # This is last, since it alone has something to show for any part of its time.
    Part("tests", hardware_tests.measure, 40),
)
MINUTES = 7.5
"""This leaves half a minute of the eight for installing the bundle and finding the GPU."""
_SECONDS_TO_FIND_THE_GPU = 60
_FIND_THE_GPU = """
import torch
if torch.cuda.is_available():
    print("cuda", torch.cuda.get_device_name(), f"with CUDA {torch.version.cuda}")
elif torch.backends.mps.is_available():
    print("mps", "Apple's GPU")
"""


def minutes(text: str) -> float:
    if not 0 < float(text) <= 24 * 60:
        raise argparse.ArgumentTypeError(f"{text} is not above 0 and at most 1440")
    return float(text)


def make_parser() -> argparse.ArgumentParser:
    parser = argparse.ArgumentParser(prog="make gpu-report", description=__doc__)
    names, add = [part.name for part in PARTS], parser.add_argument
    add("--parts", nargs="+", choices=names, default=names, help="default: all")
    add("--minutes", type=minutes, default=MINUTES, help="for all parts; default: %(default)s")
    add("--short", action="store_true", help="only try the report out, on the CPU")
    add("--output", type=Path, default=Path("build/gpu-report"), help="default: %(default)s")
    return parser


def find_gpu() -> tuple[str, str]:
    """Return the backend and the GPU's name. Asking in this process would hold the GPU."""
    command = [sys.executable, "-c", _FIND_THE_GPU]
    found = subprocess.run(command, stdout=subprocess.PIPE, timeout=_SECONDS_TO_FIND_THE_GPU)
    backend, _, name = found.stdout.decode().strip().partition(" ")
    if not backend:
        sys.exit("gpu-report: torch finds no GPU. ARGS=--short tries the report out on the CPU.")
    return backend, name


def heading(device: str) -> str:
    machine = describe_machine()
    versions = ", ".join(f"{name} {version}" for name, version in machine["versions"].items())
    return f"{device}; {machine['hardware']}\n{versions}"


def main() -> int:
    options, start = make_parser().parse_args(), time.monotonic()
    short, output = options.short, options.output.absolute()
    backend, device = ("cpu", "The short form, which judges no time") if short else find_gpu()
    output.mkdir(parents=True, exist_ok=True)
    parts = [part for part in PARTS if part.name in options.parts]
    seconds = 60 * options.minutes - (time.monotonic() - start)
    title, lines = heading(device), list[Line]()
    for line in run_parts(parts, seconds, output, backend=backend, short=short):
        lines.append(line.in_the_short_form() if short else line)
        # It is written as it grows, in case the machine is taken away.
        report = f"{title}\n\n{render(lines)}\n"
        (output / "report.md").write_text(report, encoding="utf-8")
    print(f"\n{report}\nIt took {time.monotonic() - start:.0f} s. The logs are in {output}.")
    return int(any(line.met is False for line in lines))


if __name__ == "__main__":
    # A part's commands have a session of their own, and are ended only as this process unwinds.
    for number in (signal.SIGTERM, signal.SIGHUP):
        signal.signal(number, signal.default_int_handler)
    try:
        sys.exit(main())
    except (OSError, subprocess.TimeoutExpired) as error:
        sys.exit(f"gpu-report: {error}")
    except KeyboardInterrupt:
        sys.exit("gpu-report: stopped")

"""The measures that the harness takes of every case, besides wall time, memory and first call.

To add one, define its probe in a file of this folder and list it in `PROBES`. The controller
imports that file too, so it must import a framework only inside its functions.
"""

from ci_bench.worker.measures.probe import Probe

PROBES: list[Probe] = []

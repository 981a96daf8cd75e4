"""`ci-bench doctor`, which tests each clock against known work."""

from collections.abc import Iterator

from benchmarks.gpu_report.job import CI_BENCH, Job, PartFailed
from benchmarks.gpu_report.table import Line
from ci_bench.errors import ExitStatus

_FINDINGS: dict[int | None, str] = {
    ExitStatus.FINE: "sound",
    ExitStatus.INFRASTRUCTURE: "unsound, or not working",
    ExitStatus.INCONCLUSIVE: "too noisy to tell",
}


def measure(job: Job) -> Iterator[Line]:
    command = [*CI_BENCH, "doctor", "--backend", job.backend]
    finished = job.run([*command, *(["--threshold", "50%"] if job.short else [])], job.scratch)
    finished.require(ExitStatus.FINE, ExitStatus.INFRASTRUCTURE, ExitStatus.INCONCLUSIVE)
    if not finished.stdout:  # A crash has the same exit status as unsound timing.
        raise PartFailed("it printed no diagnosis")
    yield Line("doctor", _FINDINGS[finished.status], "sound", finished.status == ExitStatus.FINE)

"""`ci-bench check` on the very suite that asv is scored on."""

from benchmarks.accuracy.pull_request import PullRequest
from benchmarks.accuracy.tools.asv_continuous import AsvContinuous
from benchmarks.accuracy.tools.ci_bench_check import CiBenchCheck, settings_files

FOLDER = "asv_benchmarks"


class CiBenchAsv(CiBenchCheck):
    def benchmark_files(self, pull_request: PullRequest) -> dict[str, str]:
        # All forms share one repository. At its root, this file would add cases to the others.
        declaration = {f"{FOLDER}/asv.conf.json": '{"version": 1, "benchmark_dir": "."}\n'}
        suite = AsvContinuous().benchmark_files(pull_request)
        return suite | declaration | settings_files(pull_request)

    def _arguments(self, pull_request: PullRequest) -> list[str]:
        return [*super()._arguments(pull_request), FOLDER]

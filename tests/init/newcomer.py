"""A repository that has never heard of ci-bench."""

import subprocess
import sysconfig
import venv
from pathlib import Path

from ci_bench.config.project import Project
from tests.action.shipped import load
from tests.in_process import run_in_process
from tests.scratch_project import Outcome, ScratchProject

USES = f"example/ci-bench@{'a' * 40}"
PACKAGE = '[project]\nname = "mylib"\nversion = "1"\n'
PYTEST_BENCHMARK = "def test_total(benchmark):\n    assert benchmark(sum, range(2000))\n"


class Newcomer(ScratchProject):
    def __init__(self, folder):
        super().__init__(folder)
        (self.root / "ci-bench.toml").unlink()
        self.workflows = self.root / ".github/workflows"

    def has(self, files):
        for path, text in files.items():
            self.write(path, text)
        self.commit()

    def init(self, *flags, cwd=None):
        outcome = self.try_init("--uses", USES, *flags, cwd=cwd)
        assert (outcome.status, outcome.stderr) == (0, "")
        return outcome.stdout

    def try_init(self, *flags, cwd=None):
        return run_in_process(self, "init", *flags, cwd=cwd)

    def follow(self, printed, cwd=None):
        """Runs the next step in a shell. Its threshold is wide, so a busy machine does no harm."""
        [command] = next_steps(printed)
        file = self.outside / "verdict.json"
        path = f"{sysconfig.get_path('scripts')}:{self.env['PATH']}"
        done = subprocess.run(
            ["bash", "-c", f'{command} --threshold 60% --output "$0"', file],
            cwd=cwd or self.root,
            env=self.env | {"PATH": path},
            capture_output=True,
            text=True,
        )
        return Outcome(done.returncode, done.stdout, done.stderr, file)

    def environment(self, name, *modules):
        venv.create(self.root / name, symlinks=True)
        [packages] = (self.root / name).glob("lib/python*/site-packages")
        for module in modules:
            (packages / module).parent.mkdir(exist_ok=True)
            (packages / module).write_text(_content_of(Path(module)))
        return packages

    def read_settings(self, folder="."):
        return Project.find(self.root / folder).settings

    def steps(self, workflow="benchmarks.yml", job="measure"):
        return load(self.workflows / workflow)["jobs"][job]["steps"]

    def snapshot(self):
        files = (one for one in self.root.rglob("*") if one.is_file() and ".git" not in one.parts)
        return {one: one.read_bytes() for one in files}


def _content_of(file):
    return f"Name: {file.parent.name.partition('-')[0]}" if file.name == "METADATA" else "pass"


def next_steps(printed):
    return [line.strip() for line in printed.partition("\nNext:\n")[2].splitlines()]

"""Scripts and programs that time something themselves, and the commands that would run them."""

import ast
import re
import shlex
from collections.abc import Collection, Iterator
from dataclasses import dataclass
from pathlib import PurePosixPath

from ci_bench.config.settings import LONGEST_COMMAND_NAME
from ci_bench.setup.init.sources import ProjectFiles, syntax_nodes
from ci_bench.worker.backends import BACKENDS
from ci_bench.worker.folders import benchmark_folder

_READS_A_CLOCK = re.compile(
    r"\b(perf_counter|process_time|monotonic|time\.time)(_ns)?\(|\b(timeit|pyperf|do_bench)\b"
    r"|\.elapsed_time\(|\btorch\.utils(\.| import )benchmark\b"
)
_REGISTERS_A_BENCHMARK = re.compile(r"^\s*(BENCHMARK|NVBENCH_BENCH)\w*\(", re.MULTILINE)
_COMPILED = (".cc", ".cpp", ".cxx", ".cu")
# These catch what a script cannot do without. An option that has a default does not match.
_NEEDS_ARGUMENTS = re.compile(
    r"""required\s*=\s*True|add_argument\(\s*["']\w|\bargv\[\d+\]|\.argument\(|\$\{?[1-9](?!:?-)"""
)
_STARTS_NO_RANKS = re.compile(r"(?s)^(?!.*\b(spawn|Process)\().*\binit_process_group\(")


@dataclass(frozen=True)
class Program:
    path: PurePosixPath
    run: str
    to_do: str | None
    """What the user must settle before the command can run."""
    gpu: str | None
    """The backend whose device it names."""
    falls_back: bool
    """Whether it looks for a GPU, and so is likely to run without one."""

    @property
    def name(self) -> str:
        return str(self.path.with_suffix(""))[-LONGEST_COMMAND_NAME:]

    def backend(self, fleets_backends: Collection[str]) -> str:
        needs_it = self.gpu in fleets_backends or not self.falls_back
        return self.gpu if self.gpu and needs_it else "cpu"


def find_programs(sources: ProjectFiles, suites: Collection[PurePosixPath]) -> list[Program]:
    """Search the files that are named or placed like benchmarks, except for those of `suites`."""
    found = (
        _as_program(path, sources.text(path))
        for path in sources.files
        if path.suffix in (".py", ".sh", *_COMPILED)
        and ("bench" in path.stem.lower() or benchmark_folder(str(path), "."))
        and path not in suites
    )
    return [program for program in found if program]


def _as_program(path: PurePosixPath, text: str) -> Program | None:
    file = shlex.quote(f"./{path}" if str(path).startswith("-") else str(path))
    to_do = "add its arguments" if _NEEDS_ARGUMENTS.search(text) else None
    if path.suffix in _COMPILED and _REGISTERS_A_BENCHMARK.search(text):
        run, to_do = shlex.quote(f"build/{path.stem}"), "have `setup` build it, and give its path"
        if "NVBENCH_BENCH" in text:
            run += " --quiet --json stdout"
    elif path.suffix == ".sh" and "bench" in path.stem.lower():
        run = f"bash {file}"
    elif path.suffix == ".py" and _READS_A_CLOCK.search(text) and _is_a_script(text):
        run = f"python {file}"
        if _STARTS_NO_RANKS.match(text):
            run, to_do = f"torchrun --standalone --nproc-per-node 2 {file}", "give its ranks"
    else:
        return None
    return Program(path, run, to_do, _gpu_in(f"{text} {path.suffix}"), "is_available(" in text)


def _gpu_in(text: str) -> str | None:
    patterns = ((name, spec.device.program_pattern) for name, spec in BACKENDS.items())
    return next((name for name, pattern in patterns if pattern and re.search(pattern, text)), None)


def _is_a_script(text: str) -> bool:
    """Tell it from a module of helpers, which prints nothing when it is run."""
    nodes = syntax_nodes(text)
    return bool(nodes) and any(map(_starts_work, _outside_definitions(nodes[0])))


def _outside_definitions(node: ast.AST) -> Iterator[ast.AST]:
    for child in ast.iter_child_nodes(node):
        if not isinstance(child, ast.FunctionDef | ast.AsyncFunctionDef | ast.ClassDef):
            yield child
            yield from _outside_definitions(child) if isinstance(child, ast.stmt) else ()


def _starts_work(node: ast.AST) -> bool:
    if isinstance(node, ast.If):
        return isinstance(node.test, ast.Compare) and "__main__" in ast.dump(node.test)
    call = node.value if isinstance(node, ast.Expr) else None
    # A helper may well call a method as it is imported, as in `torch.manual_seed(0)`.
    return isinstance(call, ast.Call) and isinstance(call.func, ast.Name)

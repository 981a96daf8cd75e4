"""The kinds of suite that a project can have."""

from ci_bench.worker.kinds.asv.kind import AsvKind
from ci_bench.worker.kinds.built_in import BuiltInKind
from ci_bench.worker.kinds.command.kind import CommandKind
from ci_bench.worker.kinds.native import NativeKind
from ci_bench.worker.kinds.protocol import Kind
from ci_bench.worker.kinds.pytest.kind import PytestKind
from ci_bench.worker.kinds.triton.kind import TritonKind
from ci_bench.worker.sources import Sources

# The first kind that claims a file gets it. The native kind claims every file, so it comes last.
KINDS: tuple[Kind, ...] = (
    BuiltInKind(),
    CommandKind(),
    TritonKind(),
    AsvKind(),
    PytestKind(),
    NativeKind(),
)
RUNNER_PACKAGES = tuple(package for kind in KINDS for package in kind.runner_packages)


def kind_of(sources: Sources, file: str) -> Kind:
    return next(kind for kind in KINDS if kind.claims(sources, file))


def is_only_a_candidate(sources: Sources, file: str) -> bool:
    """Tell whether a search would take this file only because it might hold benchmarks."""
    own = kind_of(sources, file)
    others = (kind.finds(sources, file) for kind in KINDS if not kind.finds_candidates)
    # In a suite's own folder, even a helper may be named like another kind's file.
    return own.finds_candidates and (bool(own.folder_of(sources, file)) or not any(others))


def seems_ordinary(sources: Sources, file: str) -> bool:
    """Tell whether the file is only a candidate, whose text suggests that it has no benchmark."""
    kind = kind_of(sources, file)
    return is_only_a_candidate(sources, file) and not kind.seems_to_hold_benchmarks(sources, file)


def kind_named(name: str) -> Kind:
    return next(kind for kind in KINDS if kind.name == name)

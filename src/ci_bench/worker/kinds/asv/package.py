"""Importing a suite's files as asv does: as one package, named after its folder."""

import importlib
import os
import sys
from collections.abc import Sequence
from importlib.machinery import ModuleSpec, PathFinder
from pathlib import Path
from types import ModuleType

from ci_bench.worker.backends import SEED
from ci_bench.worker.kinds.asv.configuration import Configuration
from ci_bench.worker.own_devices import seed_generators

_STAND_IN = str(Path(__file__).with_name("stand_in"))


class Packages:
    """Finds the suite's package wherever it lies, ahead of any namesake on the import path."""

    def __init__(self) -> None:
        self._folder: Path | None = None
        # The first finder is the checkout's. It asks the others, and sees to the bytecode.
        sys.meta_path.insert(1, self)
        sys.path.append(_STAND_IN)  # It comes last, so an installed asv_runner is preferred.

    def find_spec(
        self, name: str, path: Sequence[str] | None, target: ModuleType | None = None
    ) -> ModuleSpec | None:
        if self._folder and name == self._folder.name:
            return PathFinder.find_spec(name, [str(self._folder.parent)])
        return None

    def import_file(self, suite: Configuration, path: Path) -> ModuleType:
        suite.require_usable()
        if suite.folder != self._folder:
            self._enter(suite)
        parts = path.relative_to(suite.folder.parent).with_suffix("").parts
        seed_generators(SEED)  # Inputs that are drawn on import must be alike on both sides.
        return importlib.import_module(".".join(parts).removesuffix(".__init__"))

    def _enter(self, suite: Configuration) -> None:
        self._folder = suite.folder
        for name in [one for one in sys.modules if one.partition(".")[0] == suite.folder.name]:
            del sys.modules[name]  # Most suites have the same name.
        for name, value in suite.variables.items():
            if name.startswith("ASV") or name not in os.environ:
                os.environ[name] = value

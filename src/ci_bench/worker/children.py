"""Keeping the processes that a case starts in its side's checkout, and learning what they use."""

import functools
import os
import re
import shutil
import subprocess
from collections.abc import Mapping, Sequence
from pathlib import Path
from typing import Any

from ci_bench.worker.redirection import (
    FINDER_VARIABLES,
    FOLDER_VARIABLE,
    ISOLATED,
    PROGRAM,
    CheckoutFinder,
)

_STARTUP = str(Path(__file__).with_name("startup"))
SEARCH_PATHS = ("PATH", "LD_LIBRARY_PATH", "DYLD_LIBRARY_PATH")
_IGNORES_STARTUP = re.compile(r"(-[a-zA-Z]+ |-[WX] ?\S+ )*?-[bBdiOPqRsuv]*[IES]")
"""This matches Python's arguments if they turn off PYTHONPATH or sitecustomize."""


class Children:
    """Creating this prepares the worker's environment for them."""

    def __init__(self, root: Path, import_paths: Sequence[str], working_tree: Path) -> None:
        folder = Path(os.environ[FOLDER_VARIABLE])
        folder.mkdir(parents=True, exist_ok=True)
        self._log, self._read = folder / f"children-{os.urandom(8).hex()}", 0
        arguments = (str(root), str(working_tree), str(self._log))
        self.finder = CheckoutFinder(*arguments, worker=os.getpid())
        self._own = [str(root / path) for path in import_paths]
        self._variables = dict(zip(FINDER_VARIABLES, arguments, strict=True))
        self._variables |= {FOLDER_VARIABLE: str(folder), "PYTHONDONTWRITEBYTECODE": "1"}
        self._noted: set[tuple[str, bool]] = set()

        os.environ["PWD"] = str(Path.cwd())
        os.environ["PYTHONPATH"] = os.pathsep.join([*self._own, os.environ.get("PYTHONPATH", "")])
        os.environ.update(self._with_startup(os.environ))
        for name in filter(os.environ.get, SEARCH_PATHS):
            # The working tree's folder stays behind base's, for tools that are not the project's.
            entries = os.environ[name].split(os.pathsep)
            pairs = ((_twin(entry, root, working_tree), entry) for entry in entries)
            os.environ[name] = os.pathsep.join(dict.fromkeys(one for two in pairs for one in two))
        self._watch_subprocess()

    def newly_used(self) -> dict[str, str]:
        """Return the files that children have used since this was last asked, by their names."""
        try:
            with self._log.open("rb") as log:
                log.seek(self._read)
                fields = log.read().split(b"\0")[:-1]
        except FileNotFoundError:
            return {}
        del fields[len(fields) // 2 * 2 :]  # A child is still writing this entry.
        self._read += sum(len(field) + 1 for field in fields)
        texts = list(map(os.fsdecode, fields))
        return dict(zip(texts[::2], texts[1::2], strict=True))

    def _with_startup(self, environment: Mapping[str, str]) -> dict[str, str]:
        given = filter(None, environment.get("PYTHONPATH", "").split(os.pathsep))
        entries = dict.fromkeys([_STARTUP, *map(self.finder.search_folder, given), *self._own])
        return {**environment, **self._variables, "PYTHONPATH": os.pathsep.join(entries)}

    def _watch_subprocess(self) -> None:
        """See to a child that is given an environment of its own, and note each program."""
        start = subprocess.Popen.__init__

        @functools.wraps(start)
        def start_in_checkout(process: Any, args: Any, *more: Any, **options: Any) -> None:
            given = options.get("env")
            if given is not None or not os.environ.get("PYTHONPATH", "").startswith(_STARTUP):
                items = (os.environ if given is None else given).items()
                decoded = {os.fsdecode(name): os.fsdecode(value) for name, value in items}
                options["env"] = self._with_startup(decoded)
            start(process, args, *more, **options)
            if isinstance(args, list | tuple):
                self._note_program(list(map(os.fsdecode, args)), options)
            elif isinstance(args, str | os.PathLike):
                self._note_program(os.fsdecode(args).split(), options)

        subprocess.Popen.__init__ = start_in_checkout  # type: ignore[method-assign, assignment]

    def _note_program(self, words: Sequence[str], options: Mapping[str, Any]) -> None:
        program = words[0] if words else ""
        name = program.rpartition("/")[2]
        isolated = is_isolated_python(words)
        if (program, isolated) in self._noted:
            return
        self._noted.add((program, isolated))
        if "/" in program:
            program = str(Path(os.fsdecode(options.get("cwd") or "."), program).absolute())
        if file := shutil.which(program, path=(options.get("env") or os.environ).get("PATH")):
            self.finder.note(name + (ISOLATED if isolated else PROGRAM), str(Path(file).absolute()))


def is_isolated_python(words: Sequence[str]) -> bool:
    """Tell whether a command line starts a Python whose imports cannot be led to a checkout."""
    is_python = bool(words) and words[0].rpartition("/")[2].startswith("python")
    return is_python and bool(_IGNORES_STARTUP.match(" ".join(words[1:])))


def _twin(folder: str, root: Path, working_tree: Path) -> str:
    """Return the checkout's version of a folder of the working tree, if it has one."""
    real = Path(os.path.realpath(folder))
    if real.is_relative_to(root) or not real.is_relative_to(working_tree):
        return folder
    twin = root / real.relative_to(working_tree)
    return str(twin) if twin.is_dir() else folder

"""Reading `asv.conf.json`, and finding the one that a benchmark file belongs to."""

import contextlib
import functools
import json
import math
import os
import re
from dataclasses import dataclass, field
from pathlib import Path
from typing import Any

from ci_bench.worker.kinds.protocol import SuiteRefused

FILE_NAMES = ("asv.conf.json", "asv.conf.jsonc")
MAX_FILE_BYTES = 2**20
_USUAL_FOLDER = "benchmarks"

# asv reads JSON5. These turn it into JSON in two steps, and keep every line where it was.
_STRING = r""""(?:[^"\\\n]|\\.)*"|'(?:[^'\\\n]|\\.)*'"""
_COMMENT = rf"({_STRING})|//[^\n]*|/\*.*?(?:\*/|\Z)"
_LOOSE = rf"(?P<string>{_STRING})|(?P<word>[\w$.+-]+)(?P<colon>\s*:)?|,(?=\s*[\]}}])|[^\S\n]"


@dataclass(frozen=True)
class Configuration:
    file: Path
    folder: Path
    """The package that holds the benchmarks."""
    timeout: float | None = None
    variables: dict[str, str] = field(default_factory=dict)
    """The environment variables that asv gives a benchmark."""
    fault: str | None = None
    """Why the file cannot be used. `folder` is then the usual one, so that its files can say so."""

    def require_usable(self) -> None:
        if self.fault:
            raise SuiteRefused(self.fault)


def parse(file: Path, content: bytes) -> Configuration:
    try:
        settings = _settings(content)
        folder = settings.get("benchmark_dir", _USUAL_FOLDER)
        if not isinstance(folder, str) or "\0" in folder:
            raise ValueError("benchmark_dir must be a folder's name in quotes")
        timeout = settings.get("default_benchmark_timeout")
        if not (timeout is None or (isinstance(timeout, int | float) and 0 < timeout < math.inf)):
            raise ValueError("default_benchmark_timeout must be a number of seconds")
    except ValueError as error:
        return Configuration(file, file.with_name(_USUAL_FOLDER), fault=f"{file}: {error}")
    path = Path(os.path.normpath(file.parent / folder.replace("\\", "/")))
    return Configuration(file, path, timeout, _variables(file, settings))


def _settings(content: bytes) -> dict[str, Any]:
    if len(content) > MAX_FILE_BYTES:
        raise ValueError(f"it is larger than the limit of {MAX_FILE_BYTES >> 20} MiB")
    text = "\n".join(content.decode(json.detect_encoding(content), "replace").splitlines())
    text = re.sub(_COMMENT, lambda m: m[1] or re.sub(".", " ", m[0]), text, flags=re.DOTALL)
    try:
        settings = json.loads(re.sub(_LOOSE, _as_json, text, flags=re.DOTALL), strict=False)
    except json.JSONDecodeError as error:
        raise ValueError(f"line {error.lineno} is not valid JSON: {error.msg}") from None
    except RecursionError:
        raise ValueError("it is nested too deeply") from None
    if not isinstance(settings, dict):
        raise ValueError("it must hold one object, in braces")
    return settings


def _as_json(token: re.Match[str]) -> str:
    if string := token["string"]:
        inside = re.sub(r'\\.|"', _json_escape, string[1:-1], flags=re.DOTALL)
        return f'"{inside}"' + "\n" * string.count("\n")
    if token["colon"]:
        return f'"{token["word"]}"{token["colon"]}'
    if word := token["word"]:
        with contextlib.suppress(ValueError, OverflowError):
            return json.dumps(float(int(word, 16) if "x" in word.lower() else word))
    return word or " "


def _json_escape(found: re.Match[str]) -> str:
    character = found[0][-1]
    if character == "\n":
        return ""
    return f"\\{character}" if character in '"\\/bfnrtu' else character


def _variables(file: Path, settings: dict[str, Any]) -> dict[str, str]:
    """List asv's own variables and those of the matrix, of whose values the first is used."""
    variables = {
        "ASV": "true",
        "ASV_PROJECT": str(settings.get("project", "project")),
        "ASV_CONF_DIR": str(file.parent),
        "ASV_ENV_NAME": "existing",
        "ASV_ENV_TYPE": "existing",
    }
    matrix = settings.get("matrix")
    for table in map(matrix.get, ("env", "env_nobuild")) if isinstance(matrix, dict) else ():
        for name, values in table.items() if isinstance(table, dict) else ():
            if isinstance(first := values[0] if values and type(values) is list else values, str):
                variables[name] = first
    return variables


class Configurations:
    """The asv suites of one checkout."""

    def __init__(self, root: Path) -> None:
        self._root = root
        self.of_folder = functools.cache(self._of_folder)
        self._near = functools.cache(_read_near)

    def _of_folder(self, folder: Path) -> Configuration | None:
        """Find the suite of which asv would import this folder's modules.

        Its settings lie in a folder above, or in one beside such a folder.
        """
        above = [one for one in (folder, *folder.parents) if one.is_relative_to(self._root)]
        nearby = (one for place in above for one in self._near(place))
        return next((one for one in nearby if self._leads_to(one.folder, folder)), None)

    def _leads_to(self, package: Path, folder: Path) -> bool:
        if not (folder.is_relative_to(package) and package.is_relative_to(self._root)):
            return False
        below = (one for one in (folder, *folder.parents) if package in one.parents)
        return all((one / "__init__.py").is_file() for one in below)


def read(file: Path) -> Configuration:
    try:
        return parse(file, file.read_bytes())
    except OSError as error:
        fault = f"cannot read {file}: {error.strerror}"
        return Configuration(file, file.with_name(_USUAL_FOLDER), fault=fault)


def _read_near(folder: Path) -> list[Configuration]:
    try:
        places = [folder, *sorted(one for one in folder.iterdir() if one.is_dir())]
    except OSError:
        return []
    files = (place / name for place in places for name in FILE_NAMES)
    return [read(file) for file in files if os.path.isfile(file)]  # noqa: PTH113 (It never raises.)

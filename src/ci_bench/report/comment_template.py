"""Loading and running the comment's template: ours, or a user's in a sandbox."""

import re
import traceback
from collections.abc import Mapping
from pathlib import Path
from types import SimpleNamespace
from typing import Any

from jinja2 import FunctionLoader, StrictUndefined, TemplateNotFound, TemplateSyntaxError
from jinja2.sandbox import ImmutableSandboxedEnvironment

from ci_bench.errors import UsageError
from ci_bench.report.markdown_text import as_markdown, code, code_block, with_code
from ci_bench.report.web import built_in_folder
from ci_bench.report.wording import one_line

BUILT_IN = "comment.md.j2"
# No file name, so that a user's own comment.md.j2 can extend ours.
_USERS = "<user's template>"
_FENCE_OR_GAP = re.compile(r"^(`{3,}).*?^\1$|^<pre>.*?</pre>|(\n{3,})", re.MULTILINE | re.DOTALL)


class _Sandbox(ImmutableSandboxedEnvironment):
    def getattr(self, obj: Any, attribute: str) -> Any:
        # Our rows hold only plain data, and checking each field is most of a big report's time.
        if type(obj) is SimpleNamespace and attribute in obj.__dict__:
            return obj.__dict__[attribute]
        return super().getattr(obj, attribute)


class CommentTemplate:
    def __init__(self, path: Path | None) -> None:
        self._path = path
        self._environment = _Sandbox(
            loader=FunctionLoader(self._load),
            undefined=StrictUndefined,
            autoescape=True,
            finalize=as_markdown,
            trim_blocks=True,
            lstrip_blocks=True,
            keep_trailing_newline=True,
        )
        self._environment.filters.update(code=code, code_block=code_block, with_code=with_code)

    def render(self, variables: Mapping[str, object]) -> str:
        try:
            template = self._environment.get_template(_USERS if self._path else BUILT_IN)
            text = template.render(variables)
        except UsageError:
            raise
        except Exception as error:
            if self._path is None:
                raise
            raise UsageError(one_line(self._describe(error))) from error
        # Empty blocks leave gaps.
        return (
            _FENCE_OR_GAP.sub(lambda found: "\n\n" if found[2] else found[0], text).strip() + "\n"
        )

    def _load(self, name: str) -> tuple[str, str, None] | None:
        path = {BUILT_IN: built_in_folder() / BUILT_IN, _USERS: self._path}.get(name)
        if path is None:
            return None
        try:
            return path.read_text(encoding="utf-8-sig"), str(path), None
        except OSError as error:
            raise UsageError(f"cannot read the template {path}: {error.strerror}") from error
        except UnicodeDecodeError as error:
            raise UsageError(f"the template {path} is not UTF-8 text") from error

    def _describe(self, error: Exception) -> str:
        # Jinja rewrites tracebacks so that they hold the template's own lines.
        frames = traceback.extract_tb(error.__traceback__)
        lines = [frame.lineno for frame in frames if frame.filename == str(self._path)]
        problem = str(error)
        if isinstance(error, TemplateSyntaxError):
            lines, problem = [error.lineno], error.message or problem
        elif isinstance(error, TemplateNotFound):
            problem = f'there is no template "{error.name}" to build on, only "{BUILT_IN}"'
        return f"template {self._path}{f', line {lines[-1]}' if lines else ''}: {problem}"

"""What the self-contained HTML pages share: templates, the chart library, and data for scripts."""

import importlib.util
from pathlib import Path

from jinja2 import Environment, FileSystemLoader, StrictUndefined
from jinja2.utils import htmlsafe_json_dumps
from markupsafe import Markup

from ci_bench.errors import InfrastructureError
from ci_bench.report.wording import printable


def built_in_folder() -> Path:
    package = Path(__file__).resolve().parents[1]
    in_wheel = package / "templates"
    return in_wheel if in_wheel.is_dir() else package.parents[1] / "templates"


def html_environment() -> Environment:
    """Return an environment that escapes all that it prints.

    In a template, `{{ inline("page.css") }}` gives a built-in file as it is.
    """
    environment = Environment(
        loader=FileSystemLoader(built_in_folder()),
        undefined=StrictUndefined,
        autoescape=True,
        finalize=_shown,
        trim_blocks=True,
        lstrip_blocks=True,
        keep_trailing_newline=True,
    )
    environment.globals["inline"] = _inline
    environment.filters["printable"] = printable
    return environment


def plotly_source() -> str:
    """Read plotly's script from its file, since importing plotly to ask for it would be slow."""
    package = importlib.util.find_spec("plotly")
    if package is None or package.origin is None:
        raise InfrastructureError("charts need plotly, which is missing: install ci-bench again")
    script = Path(package.origin).parent / "package_data" / "plotly.min.js"
    return Markup(script.read_text(encoding="utf-8"))


def script_json(value: object) -> Markup:
    """Write JSON in which no text can end the `<script>` around it. It must hold no NaN."""
    return htmlsafe_json_dumps(value, allow_nan=False, separators=(",", ":"))


def _inline(name: str) -> Markup:
    return Markup((built_in_folder() / name).read_text(encoding="utf-8"))


def _shown(value: object) -> object:
    if isinstance(value, str) and not isinstance(value, Markup):
        return printable(value)
    return "" if value is None else value

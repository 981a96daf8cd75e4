"""Renders the files that `init` writes, escaping the user's text for TOML and YAML."""

import json
import re

from jinja2 import Environment, FileSystemLoader, StrictUndefined

from ci_bench.report.web import built_in_folder

_LONGEST_LIST = 80
_PLAIN_IN_YAML = re.compile(r"[A-Za-z][\w ./@+-]*\w", re.ASCII)
_NOT_TEXT_IN_YAML = {"true", "false", "null", "yes", "no", "on", "off"}


def render(template: str, **values: object) -> str:
    environment = Environment(
        loader=FileSystemLoader(built_in_folder() / "init"),
        undefined=StrictUndefined,
        # Workflows have their own use for double braces.
        variable_start_string="<<",
        variable_end_string=">>",
        trim_blocks=True,
        lstrip_blocks=True,
        keep_trailing_newline=True,
    )
    environment.filters |= {
        "toml": _toml_value,
        "yaml": yaml_text,
        "no_expression": no_expression,
        "no_pattern": _no_pattern,
        "literal": _expression_literal,
        "expression": _yaml_expression,
    }
    return environment.get_template(f"{template}.j2").render(values)


def _toml_value(value: object) -> str:
    if isinstance(value, list) and len(_quoted(value)) > _LONGEST_LIST:
        return "".join(["[\n", *(f"    {_quoted(item)},\n" for item in value), "]"])
    return _quoted(value)


def _quoted(value: object) -> str:
    """Quote as JSON, which for printable text and lists of it is also valid TOML and YAML."""
    return json.dumps(value, ensure_ascii=False)


def yaml_text(text: str) -> str:
    plain = _PLAIN_IN_YAML.fullmatch(text) and text.lower() not in _NOT_TEXT_IN_YAML
    return text if plain else _quoted(text)


def no_expression(text: str) -> str:
    """Escape `${{`, which GitHub would evaluate."""
    return text.replace("${{", "${{ '$' }}{{")


def _expression_literal(text: str) -> str:
    """Write the text as a string of GitHub's expressions."""
    return "'{}'".format(text.replace("'", "''"))


def _yaml_expression(expression: str) -> str:
    """Quote an expression only if a string in it would mean something to YAML."""
    is_plain = expression.isprintable() and not re.search(r": | #", expression)
    return expression if is_plain else _quoted(expression)


def _no_pattern(branch: str) -> str:
    """Escape a branch for a workflow's filter. Git forbids the other special characters."""
    return re.sub(r"\+|^!", r"\\\g<0>", branch)

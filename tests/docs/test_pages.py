"""What the manual names exists."""

import re

import typer

from ci_bench.cli.main import app
from ci_bench.config.settings import Settings
from tests.docs.manual import FOR_USERS, ROOT, anchors, every_page, examples, inline

COMMANDS = typer.main.get_command(app).commands


def links(page):
    targets = [link.attrs["href"] for link in inline(page, "link_open")]
    parts = [target.partition("#") for target in targets if not target.startswith("https:")]
    return [((page.parent / path).resolve() if path else page, at) for path, _, at in parts]


@every_page
def test_links_lead_somewhere(page):
    for linked, heading in links(page):
        assert linked.exists()
        assert not heading or heading in anchors(linked)


def test_the_readme_links_to_every_page():
    readme, *pages = FOR_USERS
    assert set(pages) <= {linked for linked, _ in links(readme)}


def test_every_setting_is_listed():
    text = (ROOT / "docs/commands.md").read_text(encoding="utf-8")
    settings = text.partition("\n## Settings\n")[2].partition("\n#")[0]
    listed = re.findall(r"^\| `([a-z\d-]+)` \|", settings, re.MULTILINE)
    assert listed == [field.alias for field in Settings.model_fields.values()]


@every_page
def test_commands_in_the_prose_have_those_flags(page):
    for span in inline(page, "code_inline"):
        name, *words = span.content.removeprefix("ci-bench ").split() or [""]
        if name in COMMANDS:
            flags = {flag for one in COMMANDS[name].params for flag in one.opts} | {"--help"}
            assert {word for word in words if word.startswith("-")} <= flags, span.content


@every_page
def test_make_targets_and_scripts_exist(page):
    spans = [span.content for span in inline(page, "code_inline")]
    text = "\n".join([*spans, *(one.text for one in examples("sh", [page]))])
    targets = re.findall(r"^([\w-]+):", (ROOT / "Makefile").read_text(), re.MULTILINE)
    assert set(re.findall(r"^make ([\w-]+)", text, re.MULTILINE)) <= set(targets)
    for script in re.findall(r"^python ((?:benchmarks|scripts)/\S+)", text, re.MULTILINE):
        assert (ROOT / script).exists()
    for module in re.findall(r"^python -m benchmarks\.(\w+)", text, re.MULTILINE):
        assert list((ROOT / "benchmarks").glob(f"{module}*"))

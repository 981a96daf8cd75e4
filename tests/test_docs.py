"""The manual says what the product does."""

import re
from pathlib import Path

import pytest

from ci_bench.config.files import read_settings
from ci_bench.config.settings import Settings

ROOT = Path(__file__).parents[1]
PAGES = [ROOT / "README.md", *sorted((ROOT / "docs").glob("*.md"))]


def blocks(page, language):
    return re.findall(rf"^```{language}\n(.*?)^```", page.read_text(), re.MULTILINE | re.DOTALL)


def test_the_example_benchmarks_run(project):
    sources = blocks(ROOT / "docs/benchmarks.md", "python")
    for number, source in enumerate(sources):
        project.write(f"benchmarks/bench_{number}.py", source)
    outcome = project.run("--backend", "cpu,mlx_cpu")
    assert (outcome.status, outcome.caveats) == (0, "")
    assert len({row["file"] for row in outcome.rows if row["seconds"]}) == len(sources) == 3
    assert blocks(ROOT / "README.md", "python") == sources[:1]


def test_every_setting_is_listed_and_the_examples_are_valid():
    page = ROOT / "docs/commands.md"
    listed = re.findall(r"^\| `([a-z-]+)` \|.*\|.*\|$", page.read_text(), re.MULTILINE)
    assert listed == [field.alias for field in Settings.model_fields.values()]
    examples = [read_settings({"pyproject.toml": one.encode()}.get) for one in blocks(page, "toml")]
    assert [bool(one.model_fields_set) for one in examples] == [True, True]


@pytest.mark.parametrize("page", PAGES, ids=lambda page: page.name)
def test_links_lead_somewhere(page):
    for target, heading in re.findall(r"\]\((?!http)([\w./-]*)#?([\w-]*)\)", page.read_text()):
        linked = page.parent / target if target else page
        assert linked.exists(), target
        if heading:
            titles = re.findall(r"^#+ (.*)", linked.read_text(), re.MULTILINE)
            assert heading in [re.sub(r"[^\w -]", "", t).lower().replace(" ", "-") for t in titles]

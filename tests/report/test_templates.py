import re
from pathlib import Path

import pytest

from ci_bench.errors import UsageError
from tests.report.rendered import Page, comment
from tests.report.results import SCENES, comparison, row

EXTENDS = '{% extends "comment.md.j2" %}\n'
DOCS = (Path(__file__).parents[2] / "docs" / "action.md").read_text(encoding="utf-8")


@pytest.fixture
def render(tmp_path):
    def with_template(source, results=SCENES["regressed"], **options):
        path = tmp_path / "comment.md.j2"
        path.write_text(source, encoding="utf-8")
        return comment(*results, template=path, **options)

    return with_template


def documented(heading):
    section = DOCS.split(f"### {heading}\n")[1].split("\n#")[0]
    cells = re.findall(r"^\| (`.*?) \|", section, re.MULTILINE)
    assert cells
    return [re.findall(r"`([\w.]+)`", cell) for cell in cells]


def test_a_file_of_the_same_name_overrides_one_block(render):
    text = render(EXTENDS + "{% block footer %}Ask in the channel.{% endblock %}")
    assert text == comment(*SCENES["regressed"]) + "\nAsk in the channel.\n"


def test_a_block_can_add_to_ours(render):
    text = render(EXTENDS + "{% block regressions %}{{ super() }}\nMore.\n{% endblock %}")
    assert text == comment(*SCENES["regressed"]).replace(
        "#### Changed outputs", "More.\n\n#### Changed outputs"
    )


def test_the_documented_blocks_are_the_whole_comment_in_order(render):
    names = [name for (name,) in documented("Blocks")]
    blocks = "".join(f"{{% block {name} %}}{name}\n{{% endblock %}}" for name in names)
    within_caveats = ["unjudged", "not_benchmarked"]
    assert render(EXTENDS + blocks).split() == [one for one in names if one not in within_caveats]
    blocks = "".join(f"{{% block {name} %}}<{name}>{{% endblock %}}" for name in within_caveats)
    assert all(f"<{name}>" in render(EXTENDS + blocks) for name in within_caveats)


@pytest.mark.parametrize(
    ("heading", "prefix"),
    [
        ("Variables", ""),
        ("Fields of a measure", "regressions[0]."),
        ("Fields of an error", "errors[0]."),
    ],
)
def test_everything_documented_exists(render, heading, prefix):
    names = [prefix + name for cell in documented(heading) for name in cell]
    source = " ".join(f"{{{{ {name} is defined }}}}" for name in names)
    assert render(source, SCENES["fleet"]).split() == ["True"] * len(names)


def test_the_documented_examples_render(render):
    extending, replacing = re.findall(r"```jinja\n(.*?)```", DOCS, re.DOTALL)
    assert "@our-org/performance" in render(extending)
    assert "@our-org/performance" not in render(extending, SCENES["clean"])
    assert "| `softmax` | cuda | +11% |" in render(replacing)


@pytest.mark.parametrize(
    "expression",
    [
        "caveats[0]",
        "caveats[0] | lower",
        "caveats[0] | e",
        "caveats | join(', ')",
        "caveats[0] ~ '<br>' | safe",
        "'%s' | format(caveats[0])",
        "caveats[0] | code",
    ],
)
@pytest.mark.parametrize("around", ["%s", "<details><summary>%s</summary></details>"])
def test_users_text_is_escaped_in_their_own_template(render, expression, around):
    text = "*a* <i>b</i> @team"
    page = Page(render(around % f"{{{{ {expression} }}}}", [comparison(row("a"), caveats=[text])]))
    assert page.text.strip() == text
    assert not {"em", "i"} & set(page.tags)
    assert "@team" not in "".join(page.prose)


@pytest.mark.parametrize(
    ("source", "problem"),
    [
        ("one\n{% if %}", "line 2: Expected an expression"),
        (EXTENDS + "{% block footer %}\n{{ hedline }}{% endblock %}", "line 3: 'hedline' is undef"),
        ("{{ regressions[0].nmae }}", "line 1: .* has no attribute 'nmae'"),
        ("\n{{ 1 / 0 }}", "line 2: division by zero"),
        ("{{ headline | nofilter }}", "line 1: No filter named"),
        ("{{ headline.__class__.__mro__ }}", "line 1: .* unsafe"),
        ('{% include "../secrets.txt" %}', 'line 1: there is no template "../secrets.txt"'),
    ],
)
def test_a_broken_template_is_one_line_with_its_place(render, tmp_path, source, problem):
    with pytest.raises(UsageError, match=problem) as raised:
        render(source)
    assert str(tmp_path / "comment.md.j2") in str(raised.value)
    assert "\n" not in str(raised.value)


def test_an_unreadable_template_is_named(tmp_path):
    (tmp_path / "binary.j2").write_bytes(b"\xff\xfe")
    for name, problem in [("missing.j2", "No such file"), ("binary.j2", "not UTF-8")]:
        with pytest.raises(UsageError, match=f"{name}.*{problem}"):
            comment(*SCENES["clean"], template=tmp_path / name)


def test_a_users_template_is_given_fewer_rows_until_it_fits(render):
    source = "{% for one in regressions %}{{ one.name }}{{ '.' * 900 }}\n{% endfor %}"
    assert render(source, limit=1000) == "attention&#91;length=1024&#93;" + "." * 900 + "\n"


def test_a_template_that_can_never_fit_still_gives_the_verdict(render):
    page = Page(render("x" * 2000, limit=1000, details_url="https://example.com"))
    assert page.text.startswith("3 regressions")
    assert page.links == ["https://example.com"]


@pytest.mark.parametrize(
    ("scene", "call"),
    [
        ("regressed", "first_few(regressions, 6, 'regressions', change_list)"),
        ("regressed", "profile(regressions[0].why)"),
        ("regressed", "output_list(outputs)"),
        ("fleet", "caveat_list(caveats)"),
        ("clean", "result_table(others)"),
        ("errored", "error_list(errors)"),
        ("errored", "status_table(backends)"),
    ],
)
def test_a_block_can_use_our_macros(render, scene, call):
    ours = comment(*SCENES[scene])
    text = render(EXTENDS + f"{{% block footer %}}{{{{ {call} }}}}{{% endblock %}}", SCENES[scene])
    added = text.removeprefix(ours).strip()
    assert added and added in ours


def test_our_blocks_show_the_variables_that_a_template_sets(render):
    text = render(EXTENDS + "{% set regressions = regressions[:1] %}")
    assert "+34% slower" in text
    assert "+11% slower" not in text

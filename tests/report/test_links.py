"""Links to the lines of causes, errors and benchmarks, at the commit that was measured."""

import pytest

from ci_bench.explain.error_lines import project_frames, with_error_lines
from ci_bench.git.repository import Repository
from ci_bench.github.annotations import annotate
from ci_bench.model.comparison import EditedFunction, Location
from ci_bench.report.comment import render_markdown
from ci_bench.report.html_page import render_html
from ci_bench.report.source_links import address_for
from ci_bench.report.view import build_report
from tests.in_process import run_in_process
from tests.report.rendered import Page
from tests.report.results import (
    BASE,
    EXPLANATION,
    FILE,
    HEAD,
    TRACEBACK,
    bare,
    case,
    comparison,
    failed,
    row,
)

SITE = "https://github.com/acme/kernels"
AT_HEAD = f"{SITE}/blob/{HEAD}"
SLOW = row(case("slow", line=5), "slower", 2, explanation=EXPLANATION)
BROKEN = failed(case("broken", line=30), details=TRACEBACK)


def links(*rows, **head):
    report = build_report([comparison(*rows, **head)], repository_url=SITE)
    return Page(render_markdown(report)).links


def test_causes_errors_and_benchmarks_lead_to_their_lines():
    rows = SLOW, BROKEN, row(case("fine", line=50)), bare(case("gone", line=70), "removed")
    expected = [
        *(f"{AT_HEAD}/{FILE}#L30", f"{AT_HEAD}/src/mylib/rope.py#L12"),
        *(f"{AT_HEAD}/{FILE}#L5", f"{AT_HEAD}/model.py#L88", f"{AT_HEAD}/model.py#L88"),
        *(f"{SITE}/blob/{BASE}/{FILE}#L70", f"{AT_HEAD}/{FILE}#L50"),
    ]
    assert links(*rows) == expected
    page = render_html(build_report([comparison(*rows)], repository_url=SITE))
    assert [url for url in expected if f'href="{url}"' not in page] == []


def test_a_link_changes_no_word():
    result = comparison(SLOW, BROKEN)
    plain, linked = (build_report([result], repository_url=url) for url in (None, SITE))
    assert Page(render_markdown(plain)).text == Page(render_markdown(linked)).text


def test_lines_that_no_commit_holds_have_no_link():
    assert links(SLOW, BROKEN, dirty=True) == links(SLOW, BROKEN, commit=None) == []
    files = "ci_bench/suites/ops/small.py", "command:kernels", "/etc/a.py", "../../../other/a.py"
    assert links(*(row(case("a", file, line=1)) for file in files)) == []


def test_a_file_name_stays_inside_its_link():
    assert links(row(case("a](x)", "b (1)/é|#?.py", line=2))) == [
        f"{AT_HEAD}/b%20%281%29/%C3%A9%7C%23%3F.py#L2"
    ]


@pytest.mark.parametrize(
    ("remote", "variables", "site"),
    [
        ("https://me:secret@example.com/acme/kernels.git", {}, "https://example.com/acme/kernels"),
        ("git@github.com:acme/kernels.git", {}, SITE),
        ("https://me:secret/x@example.com/acme/kernels.git", {}, None),
        ("../elsewhere", {}, None),
        ("git@github.com:fork/kernels.git", {"GITHUB_REPOSITORY": "acme/kernels"}, SITE),
        (
            "../elsewhere",
            {"GITHUB_REPOSITORY": "a/b", "GITHUB_SERVER_URL": "https://git.example.com/"},
            "https://git.example.com/a/b",
        ),
    ],
)
def test_the_address_is_the_workflows_or_the_remotes(project, remote, variables, site):
    project.git("remote", "add", "origin", remote)
    project.write("sub/ci-bench.toml", "")
    project.commit()
    result = comparison(row(case("a", "sub/bench.py", line=2)))
    result = result.model_copy(update={"base_commit": Repository(project.root).resolve("HEAD")})
    project.write("sub/result.json", result.model_dump_json())
    project.env |= variables
    arguments = "report", "result.json", "--format=markdown"
    text = run_in_process(project, *arguments, cwd=project.root / "sub").stdout
    assert Page(text).links == ([f"{site}/blob/{HEAD}/sub/bench.py#L2"] if site else [])
    assert "`a`" in text and "secret" not in text


def test_results_of_another_repository_do_not_link_to_this_ones_remote(project):
    project.git("remote", "add", "origin", SITE)
    assert address_for([comparison(SLOW)], project.root, None) is None


def test_frames_of_other_code_are_not_the_projects():
    files = "a.py", "/usr/lib/b.py", ".venv/lib/site-packages/torch/c.py", "<string>", "../d.py"
    text = "\n".join(f'  File "{file}", line 3, in f' for file in files)
    assert [frame.file for frame in project_frames(text)] == ["a.py"]


@pytest.mark.parametrize(("edited", "line"), [(2, 2), (4, 4), (3, None)])
def test_an_error_points_to_the_innermost_line_that_the_change_edits(project, edited, line):
    lines = [f"line {number}\n" for number in range(1, 6)]
    project.write("sub/[lib].py", "".join(lines))
    project.commit()
    lines[edited - 1] = "edited\n"
    project.write("sub/[lib].py", "".join(lines))
    details = "\n".join(f'  File "sub/[lib].py", line {number}, in f' for number in (2, 4))
    [found] = with_error_lines([failed("a", details=details)], Repository(project.root), "HEAD")
    assert found.error_location == (line and Location(file="sub/[lib].py", line=line, changed=True))


def test_a_function_in_a_traceback_was_run():
    edited = [EditedFunction(file="src/mylib/rope.py", function=one) for one in ("A.rope", "other")]
    report = build_report([comparison(BROKEN).model_copy(update={"not_benchmarked": edited})])
    assert [one.function for one in report.not_benchmarked] == ["other"]


def test_lines_in_the_diff_are_annotated_before_the_benchmarks(monkeypatch, capsys):
    monkeypatch.setenv("GITHUB_ACTIONS", "true")
    place = Location(file="src/mylib/rope.py", line=12, changed=True)
    in_diff = failed(case("edited", line=40), details=TRACEBACK, error_location=place)
    annotate(build_report([comparison(SLOW, BROKEN, in_diff)]))
    lines = capsys.readouterr().out.replace(" title=ci-bench,file=", " ").splitlines()
    assert [line.split("::")[1] for line in lines] == [
        *("error src/mylib/rope.py,line=12", f"error {FILE},line=30", f"error {FILE},line=40"),
        *("warning model.py,line=88", f"warning {FILE},line=5"),
    ]
    assert "slow on cuda (gpu-box): +100%25 slower (1.00 ms → 2.00 ms). An added copy" in lines[3]

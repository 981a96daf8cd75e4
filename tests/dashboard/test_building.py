"""The files of a site."""

import re

import pytest

from ci_bench.config.project import Project
from ci_bench.errors import UsageError
from ci_bench.history.dashboard import site as folder
from ci_bench.history.dashboard.site import build_dashboard
from ci_bench.store.store import open_store
from tests.store.runs import measured, run_at


def build(root, *runs, store=".ci-bench"):
    with open_store(store, root) as opened:
        opened.add(runs)
    (root / "ci-bench.toml").write_text(f'store = "{store}"')
    build_dashboard(Project.find(root), root / "site", None)
    return contents(root / "site")


def contents(site):
    files = (path for path in site.rglob("*") if path.is_file())
    return {path.relative_to(site).as_posix(): path.read_bytes() for path in files}


def scripts_named(site):
    return set(re.findall(r"data/ci-bench-\w+\.js", site["index.html"].decode()))


def test_the_command_gives_an_empty_store_a_page_that_says_what_to_do(project):
    outcome = project.cli("dashboard", "--output", "new/site")
    assert (outcome.status, outcome.stdout) == (0, "")
    assert "Wrote new/site/index.html: 0 cases" in outcome.stderr
    site = contents(project.root / "new/site")
    assert list(site) == ["index.html"]
    assert all(text in site["index.html"] for text in (b"No runs yet", b"ci-bench record"))


def test_a_rebuild_drops_stale_data_and_keeps_the_users_files(tmp_path):
    theirs = {"CNAME": b"a", "data/notes.js": b"b", "data/ci-bench-theme.js": b"c"}
    old = build(tmp_path, run_at(0, measured("old_case")))
    for name, content in theirs.items():
        (tmp_path / "site" / name).write_bytes(content)
    new = build(tmp_path, run_at(1, measured("new_case", 2.0)), store="other")
    assert scripts_named(old) - scripts_named(new)
    assert set(new) == {"index.html", *theirs, *scripts_named(new)}
    assert {name: new[name] for name in theirs} == theirs
    assert b"old_case" not in new["index.html"]
    assert build(tmp_path, store="other") == new
    assert set(build(tmp_path, store="empty")) == {"index.html", *theirs}


def test_a_build_that_stops_before_its_page_leaves_the_old_site_whole(tmp_path, monkeypatch):
    old = build(tmp_path, run_at(0))
    write_whole = folder.write_whole

    def interrupted(path, content):
        if path.name == "index.html":
            raise KeyboardInterrupt
        write_whole(path, content)

    monkeypatch.setattr(folder, "write_whole", interrupted)
    with pytest.raises(KeyboardInterrupt):
        build(tmp_path, run_at(1))
    assert old.items() < contents(tmp_path / "site").items()


@pytest.mark.parametrize(
    ("path", "cause"),
    [
        ("site/index.html", "is not a ci-bench dashboard"),
        ("site/data", "is not a writable folder"),
        ("site", "is not a writable folder"),
    ],
)
def test_a_file_in_the_way_is_refused_and_kept(tmp_path, path, cause):
    (tmp_path / path).parent.mkdir(exist_ok=True)
    (tmp_path / path).write_text("mine")
    with pytest.raises(UsageError, match=cause):
        build(tmp_path, run_at(0))
    assert (tmp_path / path).read_text() == "mine"


def test_a_corrupt_run_is_named_on_the_page_and_the_rest_is_used(tmp_path):
    build(tmp_path, run_at(0, measured("lost")))
    [summary] = (tmp_path / ".ci-bench/summaries").rglob("*.json")
    summary.write_text("{")
    page = build(tmp_path, run_at(1, measured("kept")))["index.html"].decode()
    assert summary.name in page
    assert "::kept" in page


def test_the_page_names_no_local_path(tmp_path):
    store = tmp_path / "private/runs"
    (store / "summaries/ab/abcd-0-0.json").mkdir(parents=True)
    (tmp_path / ".git").write_text("damaged")
    empty = build(tmp_path, store=str(store))["index.html"].decode()
    filled = build(tmp_path, run_at(0), store=str(store))["index.html"].decode()
    assert "runs holds no usable run" in empty
    assert "Left out of private/runs: cannot read summaries/ab/abcd-0-0.json" in filled
    assert f"{tmp_path.name}/.git" in filled
    assert str(tmp_path) not in empty + filled

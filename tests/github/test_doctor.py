"""`doctor --github`, on the files that `init` writes and on what the API says."""

import base64

import pytest

from ci_bench.github.doctor.command import check_github
from ci_bench.setup.init.command import initialise
from tests.action.shipped import ACTION, RELEASED
from tests.github.api_repository import REPOSITORY
from tests.github.upstream import git

OWN, COPY = f"/repos/{REPOSITORY}", "/repos/example/bench"
USES = f"example/bench@{'a' * 40}"
DATA_RULES = f"{OWN}/rules/branches/ci-bench-data"
RUNNERS = f"{OWN}/actions/runners"
PUBLIC = {"owner": {"login": "example"}, "private": False, "default_branch": "main"}
PRIVATE = PUBLIC | {"private": True}


def runner(*labels, status="online"):
    described = {"name": "box", "status": status, "labels": [{"name": one} for one in labels]}
    return "runners", [described]


def content(data):
    return {"content": base64.encodebytes(data).decode()}


def rule(kind):
    return {"type": kind, "ruleset_id": 42, "ruleset_source": REPOSITORY}


@pytest.fixture
def workflow(api, tmp_path, monkeypatch):
    """The workflow of a public repository with a CUDA machine, where all is well."""
    git(tmp_path, "init", "-qb", "main")
    git(tmp_path, "remote", "add", "origin", f"git@github.com:{REPOSITORY}.git")
    (tmp_path / "ci-bench.toml").write_text(
        '[github.fleet]\nbox = { labels = ["self-hosted", "cuda"], backend = "cuda" }\n'
    )
    monkeypatch.chdir(tmp_path)
    initialise([], USES, "main", ["forks", "watch", "dashboard", "bisect"])
    api.documents = {
        OWN: PUBLIC,
        COPY: PUBLIC,
        f"{COPY}/contents/action.yml": content(ACTION.read_bytes()),
        f"{OWN}/actions/permissions": {"enabled": True},
        f"{OWN}/actions/permissions/fork-pr-contributor-approval": {
            "approval_policy": "all_external_contributors"
        },
        RUNNERS: runner("self-hosted", "Linux", "CUDA"),
        DATA_RULES: [rule("deletion")],
        f"{OWN}/rules/branches/main": [rule("merge_queue")],
    }
    return tmp_path / ".github/workflows/benchmarks.yml"


def examined():
    text, status = check_github()
    return " ".join(text.split()), status


def test_what_init_writes_has_no_problem_and_nothing_is_written(api, workflow):
    text, status = examined()
    assert (status, text.endswith("Found no problem.")) == (0, True), text
    for subject in "action", "permissions", "matrix", "policy", "runners", "forks", "data branch":
        assert f"ok {subject} " in text
    assert {verb for verb, _ in api.requests} == {"GET"}


@pytest.mark.parametrize(
    ("documents", "status", "said"),
    [
        ({COPY: 404}, 3, "example/bench does not exist"),
        ({f"{COPY}/contents/action.yml": 404}, 3, "has no action.yml at aaaa"),
        ({f"{COPY}/contents/action.yml": content(b"inputs: {stage: {}}")}, 3, "is older than"),
        ({COPY: PRIVATE}, 3, "a public repository cannot use a private action"),
        (
            {
                OWN: PRIVATE,
                COPY: PRIVATE,
                f"{COPY}/actions/permissions/access": {"access_level": "none"},
            },
            3,
            "not shared with this one",
        ),
        ({f"{OWN}/actions/permissions": {"enabled": False}}, 3, "Actions are off"),
        (
            {f"{OWN}/actions/permissions": {"enabled": True, "allowed_actions": "local_only"}},
            3,
            "does not name actions/checkout@",
        ),
        (
            {RUNNERS: runner("self-hosted")},
            3,
            "no runner has all of the labels [self-hosted, cuda]",
        ),
        ({RUNNERS: runner("self-hosted", "cuda", status="offline")}, 3, "is offline: box"),
        ({RUNNERS: 403}, 4, "administrator's token"),
        (
            {
                f"{OWN}/actions/permissions/fork-pr-contributor-approval": {
                    "approval_policy": "first_time_contributors"
                }
            },
            3,
            "a fork can run code on your machines",
        ),
        ({DATA_RULES: [rule("pull_request")]}, 3, "pull_request (ruleset 42 of example/project)"),
        ({DATA_RULES: [rule("creation")]}, 3, "Exclude by pattern and enter ci-bench-data"),
        ({DATA_RULES: [rule("creation")], f"{OWN}/branches/ci-bench-data": {}}, 0, "no ruleset"),
        ({DATA_RULES: [rule("max_file_size")]}, 4, "rules may refuse"),
        ({OWN: 404}, 4, "went unchecked"),
    ],
)
def test_what_the_api_shows(api, workflow, documents, status, said):
    api.documents |= documents
    text, found = examined()
    assert (found, said in text) == (status, True), text


@pytest.mark.parametrize(
    ("old", "new", "said"),
    [
        (USES, "OWNER/ci-bench@v0", "is a placeholder"),
        ("statuses: write", "statuses: read", "publish of benchmarks.yml lacks `statuses: write`"),
        ("{contents: read}", "write-all", "with a token that can write"),
        ("[self-hosted, cuda]", "[self-hosted, gpu]", "github.fleet has box otherwise"),
        ("name: box", "name: other", "the matrix lacks box"),
        ("'accept-slowdown'", "'fine'", "the label accept-slowdown does not start"),
        ("  merge_group:\n", "", "main has a merge queue"),
        ("jobs:", "jobs: [", "is not valid YAML"),
    ],
)
def test_what_the_file_shows(workflow, old, new, said):
    workflow.write_text(workflow.read_text().replace(old, new))
    text, status = examined()
    assert (status, said in text) == (3, True), text


@pytest.mark.parametrize("encoding", ["utf-8-sig", "utf-8"])
def test_a_file_that_was_saved_on_windows_gives_the_same_report(workflow, encoding):
    before = examined()
    workflow.write_text(workflow.read_text(), encoding=encoding, newline="\r\n")
    assert examined() == before


def test_the_workflows_of_the_release_lack_only_the_merge_queue(workflow):
    for file in workflow.parent.iterdir():
        file.unlink()
    for file in RELEASED.iterdir():
        text = file.read_text().replace("uses: OWNER/ci-bench@v0", f"uses: {USES}")
        (workflow.parent / file.name).write_text(text)
    text, _ = examined()
    assert "main has a merge queue" in text and text.endswith("Found 1 problem."), text


def test_without_a_token_the_files_are_still_checked(api, workflow, monkeypatch):
    monkeypatch.delenv("GITHUB_TOKEN")
    text, status = examined()
    assert (status, api.requests) == (4, [])
    assert "ok permissions" in text and "GITHUB_TOKEN is not set" in text

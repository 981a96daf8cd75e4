"""Links to charts, and to the repository."""

import re
from urllib.parse import parse_qs

import pytest

from ci_bench.errors import UsageError
from ci_bench.git.command import web_address
from ci_bench.github.job import Job
from ci_bench.history.dashboard.site import repository_url
from ci_bench.report.entries import chart_url
from tests.dashboard.story import MARKUP


def test_the_form_of_a_chart_address_never_changes():
    url = chart_url("https://acme.example/perf/", "b/bench_a.py::add[n=1]", "cuda", "gpu box")
    assert url == (
        "https://acme.example/perf/"
        "#case=b%2Fbench_a.py%3A%3Aadd%5Bn%3D1%5D&backend=cuda&runner=gpu%20box"
    )


def test_no_text_can_end_a_markdown_link_to_a_chart():
    text = f'{MARKUP} "\\\n'
    url = chart_url("https://acme.example/a (b)|<c>%20/#old", text, text, text)
    assert re.fullmatch(r"[\w%/:.=&#~-]+", url, re.ASCII)
    site, fragment = url.split("#")
    assert site == "https://acme.example/a%20%28b%29%7C%3Cc%3E%20/"
    assert parse_qs(fragment) == {"case": [text], "backend": [text], "runner": [text]}


@pytest.mark.parametrize(
    ("remote", "expected"),
    [
        ("https://git.example/a/b.git/", "https://git.example/a/b"),
        ("https://user:secret@git.example/a/b.git", "https://git.example/a/b"),
        ("https://user:se@cret@git.example/a/b", "https://git.example/a/b"),
        ("http://secret@git.example:8080/a/b/c?token=secret", "http://git.example:8080/a/b/c"),
        ("git@git.example:a/b.git", "https://git.example/a/b"),
        ("ssh://git@git.example:2222/a/b.git", "https://git.example/a/b"),
        ("https://user:se/cret@git.example/a/b", None),
        ("https://se/cret@git.example/a/b", None),
        ("work-alias:a/b.git", None),
        ("../origin.git", None),
        ("file:///srv/b.git", None),
        ("javascript:alert(1)", None),
        ("https://git.example", None),
    ],
)
def test_a_remote_becomes_a_web_address_without_credentials(remote, expected):
    assert web_address(remote) == expected


def test_the_flag_beats_the_workflow_which_beats_the_remote(project, monkeypatch):
    for name in ("GITHUB_REPOSITORY", "GITHUB_EVENT_PATH"):
        monkeypatch.delenv(name, raising=False)

    def chosen(flag=None):
        return repository_url(project.root, flag, Job.from_environment().repository_url)

    assert chosen() is None
    project.git("remote", "add", "origin", "https://user:secret@git.example/a/remote.git")
    assert chosen() == "https://git.example/a/remote"
    monkeypatch.setenv("GITHUB_SERVER_URL", "https://hub.example/")
    monkeypatch.setenv("GITHUB_REPOSITORY", "a/workflow")
    assert chosen() == "https://hub.example/a/workflow"
    flag = "https://git.example/a/flag"
    assert chosen(flag) == flag


def test_a_flag_that_is_no_web_address_is_refused(tmp_path):
    with pytest.raises(UsageError, match="--repo-url must be an address"):
        repository_url(tmp_path, "acme/kernels", None)

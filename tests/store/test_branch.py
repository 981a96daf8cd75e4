import base64
import threading
from concurrent.futures import ThreadPoolExecutor
from http.server import BaseHTTPRequestHandler, HTTPServer

import pytest

from ci_bench.errors import InfrastructureError, UsageError
from ci_bench.git.command import git
from ci_bench.store import branch
from ci_bench.store.baseline import WINDOW, find_baseline
from ci_bench.store.store import open_store
from tests.store.runs import ancestors_of, measured, run_at


def record(repository, *runs, spec="branch:data"):
    with open_store(spec, repository) as store:
        store.add(runs)


def recorded_ids(repository):
    with open_store("branch:data", repository) as store:
        return {entry.run_id for entry in store.run_keys()}


def snapshot(folder):
    return {path: path.read_bytes() for path in folder.rglob("*") if path.is_file()}


def test_the_branch_is_created_on_origin_and_the_clone_is_untouched(repository, origin):
    (repository / "code.py").write_text("edited\n")
    before = snapshot(repository)
    assert recorded_ids(repository) == set()
    assert git(origin, "branch", "--list", "data") == ""
    run = run_at(1)
    record(repository, run)
    record(repository, run)
    assert git(origin, "rev-list", "--count", "data") == "1"
    assert snapshot(repository) == before


def test_a_relative_remote_works_from_a_subfolder(repository, origin):
    (repository / "package").mkdir()
    record(repository / "package", run_at(1))
    assert git(origin, "rev-list", "--count", "data") == "1"


@pytest.mark.parametrize("exists", [False, True])
def test_the_loser_of_a_race_tries_again(repository, origin, exists):
    runs = [run_at(1), run_at(1), run_at(0)][: 2 + exists]
    record(repository, *runs[2:])
    with open_store("branch:data", repository) as loser:
        loser.run_keys()
        record(repository, runs[0])
        loser.add([runs[1]])
        assert {entry.run_id for entry in loser.run_keys()} == {run.id for run in runs}


def test_runners_that_record_at_once_all_keep_their_runs(repository, origin):
    runs = [run_at(1, runner=f"box-{number}") for number in range(4)]
    with ThreadPoolExecutor(len(runs)) as pool:
        list(pool.map(lambda run: record(repository, run), runs))
    assert recorded_ids(repository) == {run.id for run in runs}


def test_recording_works_while_the_branch_is_checked_out(repository, tmp_path):
    first, second = run_at(1), run_at(2)
    record(repository, first)
    git(repository, "worktree", "add", str(tmp_path / "data"), "data")
    before = snapshot(tmp_path / "data")
    record(repository, second)
    assert recorded_ids(repository) == {first.id, second.id}
    assert snapshot(tmp_path / "data") == before


def test_a_branch_of_code_is_refused(repository, origin):
    tip = git(origin, "rev-parse", "main")
    with pytest.raises(UsageError, match="main exists and is not a ci-bench store"):
        record(repository, run_at(1), spec="branch:main")
    assert git(origin, "rev-parse", "main") == tip


def test_an_unreachable_remote_is_not_an_empty_store(repository):
    git(repository, "remote", "add", "origin", "../gone.git")
    with pytest.raises(InfrastructureError, match=r"cannot read branch data.*gone\.git"):
        recorded_ids(repository)


def test_a_repository_whose_remote_is_not_origin_is_told_so(repository, origin):
    git(repository, "remote", "rename", "origin", "upstream")
    with pytest.raises(UsageError, match="only upstream"):
        record(repository, run_at(1))


def test_a_refused_push_gives_the_remotes_reason(repository, origin, monkeypatch):
    monkeypatch.setattr(branch, "_LONGEST_PAUSE_SECONDS", 0)
    hook = origin / "hooks" / "pre-receive"
    hook.parent.mkdir(exist_ok=True)
    hook.write_text("#!/bin/sh\necho this branch is protected\nexit 1\n")
    hook.chmod(0o755)
    with pytest.raises(InfrastructureError, match="this branch is protected"):
        record(repository, run_at(1))


@pytest.mark.parametrize(
    "heading", ["GH013: Repository rule violations found", "GH006: Protected branch update failed"]
)
def test_a_rule_is_quoted_with_its_remedy_and_is_not_tried_again(repository, origin, heading):
    hook = origin / "hooks" / "pre-receive"
    hook.parent.mkdir(exist_ok=True)
    rules = "- Changes must be made through a pull request.\n\n- Commits must be signed."
    hook.write_text(f"#!/bin/sh\necho >> tries\necho 'error: {heading}\n\n{rules}'\nexit 1\n")
    hook.chmod(0o755)
    said = f"{heading}.*through a pull request.*must be signed.*Exclude by pattern"
    with pytest.raises(branch.BranchRuleError, match=said):
        record(repository, run_at(1))
    assert (origin / "tries").read_text() == "\n"


def test_global_signing_does_not_get_in_the_way(repository, origin, global_git_config):
    global_git_config.write_text("[commit]\ngpgSign = true\n[push]\ngpgSign = true\n")
    record(repository, run_at(1))
    assert len(recorded_ids(repository)) == 1


def test_a_file_that_nears_the_hosts_limit_is_refused(repository, monkeypatch):
    monkeypatch.setattr(branch, "_MAX_FILE_BYTES", 2000)
    with pytest.raises(UsageError, match="--shard"):
        record(repository, run_at(1, measured("add", [1.0] * 100)))


def test_years_of_runs_edit_no_file_and_are_not_all_downloaded(repository, origin, monkeypatch):
    record(repository, *(run_at(number) for number in range(299)))
    record(repository, run_at(299), run_at(299, runner="other"))
    assert git(origin, "log", "--diff-filter=MD", "--format=%H", "data") == ""
    packs = origin.parent / "received.pack"
    monkeypatch.setenv("GIT_TRACE_PACKFILE", str(packs))
    with open_store("branch:data", repository) as store:
        store.run_keys()
        listing_objects = objects_in(packs)
        packs.unlink()
        baseline = find_baseline(store, ancestors_of(299), run_at(300))
    assert [len(past) for past in baseline.history.values()] == [WINDOW]
    assert objects_in(packs) == WINDOW
    trees = git(origin, "ls-tree", "-r", "-d", "data").splitlines()
    assert listing_objects == len(trees) + 2  # With the commit and its root.


def objects_in(trace):
    packs = trace.read_bytes().split(b"PACK\0\0\0\2")[1:]
    return sum(int.from_bytes(pack[:4], "big") for pack in packs)


@pytest.mark.parametrize(
    "settings",
    [
        {"remote.origin.uploadpack": "git upload-pack"},
        {
            "remote.origin.uploadpack": "git -c uploadpack.allowFilter=true upload-pack",
            "protocol.version": "0",
        },
    ],
    ids=["no filters", "no single blobs"],
)
def test_a_plainer_server_gives_the_same_baseline(repository, origin, settings):
    for key, value in settings.items():
        git(repository, "config", key, value)
    record(repository, run_at(0))
    record(repository, run_at(1))
    with open_store("branch:data", repository) as store:
        baseline = find_baseline(store, ancestors_of(1), run_at(2))
    assert [len(past) for past in baseline.history.values()] == [2]


@pytest.fixture
def refusing_server(repository, monkeypatch):
    """Origin is a local server that notes each request's credentials, and refuses it."""
    seen = []

    class Handler(BaseHTTPRequestHandler):
        def do_GET(self):
            seen.append(self.headers.get_all("Authorization"))
            self.send_error(403)

    with HTTPServer(("127.0.0.1", 0), Handler) as server:
        threading.Thread(target=server.serve_forever, args=(0.01,), daemon=True).start()
        address = f"http://127.0.0.1:{server.server_port}"
        monkeypatch.setenv("no_proxy", "127.0.0.1")
        git(repository, "remote", "add", "origin", f"{address}/project.git")
        yield address, seen
        server.shutdown()


@pytest.mark.parametrize("scope", ["--local", "--global"])
@pytest.mark.parametrize("token", [False, True])
def test_the_remote_gets_one_credential(repository, refusing_server, monkeypatch, scope, token):
    address, seen = refusing_server
    expected = "basic configured"
    git(repository, "config", scope, f"http.{address}/.extraheader", f"Authorization: {expected}")
    if token:
        monkeypatch.setenv("GITHUB_TOKEN", "made-up")
        monkeypatch.setenv("GITHUB_SERVER_URL", address)
        expected = f"basic {base64.b64encode(b'x-access-token:made-up').decode()}"
    with pytest.raises(InfrastructureError, match="403"):
        recorded_ids(repository)
    assert seen == [[expected]]

import pytest

from ci_bench.git.command import git
from ci_bench.history.order import Recorded, order_commits
from tests.store.runs import commit_id

EPOCH = 1_700_000_000


def commit_at(folder, second):
    date = f"{EPOCH + second} +0000"
    identity = ["-c", "user.name=T", "-c", "user.email=t@example.com"]
    env = {"GIT_COMMITTER_DATE": date, "GIT_AUTHOR_DATE": date}
    git(folder, *identity, "commit", "--allow-empty", "-m", "Change", env=env)
    return git(folder, "rev-parse", "HEAD")


def at(second, imported=False):
    return Recorded(EPOCH + second, EPOCH + second, imported)


@pytest.fixture
def line(tmp_path):
    """Four commits, 100 s apart, each run 10 s after it was made."""
    git(tmp_path, "init", "--initial-branch=main")
    return {commit_at(tmp_path, second): at(second + 10) for second in range(0, 400, 100)}


def clone(folder, *options):
    git(folder, "clone", *options, folder.as_uri(), "clone")
    return folder / "clone"


def test_without_a_repository_time_decides(tmp_path):
    order = order_commits({"aaaa": at(2), "bbbb": at(1)}, tmp_path)
    assert (order.commits, order.caveats) == (["bbbb", "aaaa"], [])


def test_git_beats_the_time_of_the_runs(tmp_path, line):
    backfilled = {commit: at(1000 - number) for number, commit in enumerate(line)}
    assert order_commits(backfilled, tmp_path).commits == list(line)


def test_an_old_checkout_does_not_hide_the_default_branch(tmp_path, line):
    git(tmp_path, "switch", "--detach", "HEAD~2")
    order = order_commits(line, tmp_path)
    assert (order.commits, order.caveats) == (list(line), [])


def test_imported_commits_may_be_abbreviated_or_unknown(tmp_path, line):
    first, second, *rest = line
    imported = {first[:7]: at(999, True), "0123": at(-50, True), "4567": at(150, True)}
    order = order_commits(line | imported, tmp_path)
    assert order.commits == ["0123", first, second, "4567", *rest]
    assert order.positions[first[:7]] == order.positions[first]


@pytest.mark.parametrize("fresh_clone", [False, True])
def test_commits_lost_in_a_force_push_are_left_out(tmp_path, line, fresh_clone):
    git(tmp_path, "reset", "--hard", "HEAD~2")
    new = commit_at(tmp_path, 500)
    order = order_commits(line | {new: at(510)}, clone(tmp_path) if fresh_clone else tmp_path)
    *kept, lost, also_lost = line
    assert order.commits == [*kept, new]
    assert all(commit[:7] in order.caveats[0].message for commit in (lost, also_lost))


def test_commits_since_the_last_fetch_come_last(tmp_path, line):
    newer = {commit_id(1): at(500), commit_id(2): at(600)}
    assert order_commits(newer | line, tmp_path).commits == [*line, *newer]


def test_a_newer_local_commit_does_not_drop_the_runs_since_the_last_fetch(tmp_path, line):
    behind = clone(tmp_path)
    commit_at(behind, 900)
    newer = {commit_id(1): at(500)}
    order = order_commits(line | newer, behind)
    assert (order.commits, order.caveats) == ([*line, *newer], [])


def test_a_shallow_clone_is_deepened(tmp_path, line):
    backfilled = {commit: at(1000 - number) for number, commit in enumerate(line)}
    assert order_commits(backfilled, clone(tmp_path, "--depth=1")).commits == list(line)


def test_a_shallow_clone_with_no_remote_loses_no_run(tmp_path, line):
    shallow = clone(tmp_path, "--depth=1")
    git(shallow, "remote", "remove", "origin")
    late = {list(line)[2]: at(305)}
    order = order_commits(line | late, shallow)
    assert (order.commits, order.caveats) == (list(line), [])

"""Finding the commits between two refs, in real clones."""

import pytest

from ci_bench.bisect.lineage import Lineage
from ci_bench.errors import InfrastructureError, UsageError
from ci_bench.git.repository import Repository


@pytest.fixture
def commits(project):
    """Five on main. `release` leaves it after the second, and a tag is on the first."""
    made = [project.commit() for _ in range(5)]
    project.git("tag", "-am", "First", "v1", made[0])
    project.git("switch", "-qc", "release", made[1])
    project.write("only-here", "")
    made.append(project.commit())
    project.git("switch", "-q", "main")
    return made


def clone(project, *options):
    folder = project.outside / "clone"
    project.git("clone", "-q", "--no-tags", *options, project.root.as_uri(), folder)
    return Lineage(Repository(folder))


@pytest.mark.parametrize(
    ("ref", "number", "fork"),
    [
        ("v1", 0, 0),
        ("release", 5, 1),
        ("origin/release", 5, 1),
        ("refs/heads/release^", 1, 1),
        ("HEAD~2", 2, 2),
        ("{[1]}", 1, 1),
        ("{[1]:.8}", 1, 1),
    ],
)
def test_a_clone_of_depth_one_fetches_what_it_lacks_and_gains_no_ref(
    project, commits, ref, number, fork
):
    lineage = clone(project, "--depth=1")
    root = lineage.repository.root
    refs = project.git("for-each-ref", cwd=root)
    good = lineage.find("--good", ref.format(commits))
    assert good == commits[number]
    assert lineage.line(good, commits[4]) == commits[fork:5]
    assert project.git("for-each-ref", cwd=root) == refs
    assert not (root / ".git/FETCH_HEAD").exists()
    project.git("fsck", cwd=root)


def test_a_full_clone_does_not_become_shallow(project, commits):
    lineage = clone(project, "--single-branch")
    assert lineage.find("--bad", "release") == commits[5]
    assert not lineage.repository.is_shallow()


@pytest.mark.parametrize("ref", ["nowhere", "f" * 40, "abcdef1", "--all", "", "HEAD~9", "*"])
def test_an_unknown_ref_is_named(project, commits, ref):
    with pytest.raises(UsageError, match=r"--good .*: no such branch, tag or commit"):
        clone(project, "--depth=1").find("--good", ref)


@pytest.mark.parametrize("ref", ["v1", "HEAD~2"])
def test_a_shallow_clone_whose_origin_is_gone_says_so(project, commits, ref):
    lineage = clone(project, "--depth=1")
    project.root.rename(project.outside / "moved")
    with pytest.raises(InfrastructureError, match="shallow"):
        lineage.find("--good", ref)


def test_subjects_come_in_any_encoding(project):
    (project.outside / "message").write_bytes("Größe\nändern\n\nBody".encode("latin-1"))
    encoding = ("-c", "i18n.commitEncoding=latin1")
    project.git(*encoding, "commit", "-q", "--allow-empty", "-F", project.outside / "message")
    project.git("commit", "-q", "--allow-empty", "--allow-empty-message", "-m", "")
    first, second = project.git("rev-parse", "HEAD^", "HEAD").split()
    subjects = Lineage(Repository(project.root)).subjects([first, second])
    assert subjects == {first: "Größe ändern", second: ""}

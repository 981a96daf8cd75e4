"""Merges and diverged branches: real git, where each file named `slow-*` doubles the time."""

import math

from ci_bench.bisect.lineage import Lineage
from ci_bench.bisect.model import MeasuredChange
from ci_bench.bisect.search import Blame
from ci_bench.git.repository import Repository
from ci_bench.judge.rule import Estimate, decide
from ci_bench.model.measures import WALL_TIME


class FileCounter:
    def __init__(self, project):
        self._project = project

    def judge(self, before, after):
        old, new = (self._project.git("ls-tree", one).count("slow-") for one in (before, after))
        return MeasuredChange.of(decide(Estimate((new - old) * math.log(2), 0.001, 4), 0.02, 0.02))

    def estimate(self, before, after, margin):
        return self.judge(before, after)

    def keep(self, commits):
        pass


def add(project, name):
    project.write(name, name)
    return project.commit()


def merge(project, branch, into="main"):
    project.git("switch", "-q", into)
    project.git("merge", "-q", "--no-ff", "-m", "Merge", branch)
    return project.git("rev-parse", "HEAD")


def follow(project, good):
    lineage, gauge = Lineage(Repository(project.root)), FileCounter(project)
    line = lineage.line(good, project.git("rev-parse", "main"))
    return Blame(lineage, gauge, WALL_TIME, 0.02, set()).follow(
        good, line, gauge.judge(good, line[-1])
    )


def test_a_merge_within_a_merge_is_searched(project):
    good = project.branch()
    project.git("switch", "-qc", "inner")
    culprit = add(project, "slow-a")
    add(project, "harmless")
    merge(project, "inner", into="change")
    outer = merge(project, "change")
    [step] = follow(project, good).steps
    assert (step.commit, step.before, step.merge) == (culprit, good, outer)


def test_a_merge_whose_commits_share_the_slowdown_is_named_itself(project):
    good = project.branch()
    add(project, "slow-a")
    add(project, "slow-b")
    merged = merge(project, "change")
    [step] = follow(project, good).steps
    assert (step.commit, step.merge) == (merged, None)
    assert "It is a merge" in step.notes[0]


def test_an_older_slowdown_that_the_branch_took_from_main_is_not_blamed(project):
    project.branch()
    add(project, "harmless")
    project.git("switch", "-q", "main")
    add(project, "slow-old")
    good = add(project, "slow-older")
    merge(project, "main", into="change")
    culprit = add(project, "slow-new")
    merged = merge(project, "change")
    [step] = follow(project, good).steps
    assert (step.commit, step.merge) == (culprit, merged)


def test_a_gain_on_goods_own_branch_blames_no_commit(project):
    add(project, "slow-a")
    project.branch()
    project.git("rm", "-q", "slow-a")
    good = project.commit()
    project.git("switch", "-q", "main")
    project.commit()
    answer = follow(project, good)
    assert (answer.outcome, answer.steps[0].commit) == ("diverged", None)

"""`check`: judge the working tree against its merge base."""

import os
from collections.abc import Callable
from pathlib import Path

from ci_bench.check.request import Request, guarded_request, policy_of
from ci_bench.config.settings import Settings
from ci_bench.errors import InfrastructureError
from ci_bench.explain.error_lines import with_error_lines
from ci_bench.explain.regressions import explain_worst
from ci_bench.git.repository import Repository
from ci_bench.judge.paired import beside_stored, judge_pairs, without_a_base
from ci_bench.judge.rows import with_unrecorded
from ci_bench.judge.stored import judge_stored
from ci_bench.measure.binaries import Unbuilt
from ci_bench.measure.build import BaseUnusable
from ci_bench.measure.plan import PairPlanner
from ci_bench.measure.selection import Selection
from ci_bench.measure.session import Interrupted, Session
from ci_bench.model.comparison import UNJUDGED, Comparison
from ci_bench.model.record import Caveat
from ci_bench.model.run import Run
from ci_bench.model.summary import Baseline
from ci_bench.store.baseline import baseline_before_upgrade, find_baseline
from ci_bench.store.store import open_store

ANCESTORS = 1000
"""How many commits before base are searched for a stored baseline."""

_NO_UPGRADE = Caveat(
    kind="fingerprint",
    message="Both sides ran the suite on the same version of each framework. To judge an upgrade, "
    "use the setup and python settings, or record the suite before it.",
)


def check(
    request: Request, ref: str, save: Callable[[Comparison], None] = lambda verdicts: None
) -> Comparison:
    """Run a check. `save` is given the verdicts as soon as they are known."""
    repository = Repository.require(request.project.root)
    commit = repository.merge_base(ref)
    request, on_base, caveats = guarded_request(request, commit)
    project, settings = request.project, request.project.settings
    policy = policy_of(settings)

    with Session(project, request.selection) as session:
        # 1. Build both sides, and find head's cases.
        if settings.mode != "stored" and (unusable := session.build_base(commit, on_base)):
            _require_fall_back(settings, unusable)
        found = session.survey()

        # 2. Look for earlier runs in the store.
        baseline, upgraded = Baseline(), False
        try:
            if settings.mode != "paired":
                baseline, upgraded = _stored_baseline(request, repository, commit, session.as_run())
        except InfrastructureError as error:
            if settings.mode == "stored":
                raise
            caveats.append(Caveat(kind="store", message=f"The store is out of reach: {error}."))
            baseline = Baseline(absence="the store is out of reach")

        # 3. Measure in pairs if that can work, or else measure head alone. After an upgrade of a
        # framework, both sides would run a built-in suite on the new version unless base is built.
        base: Run | None = None
        try:
            if settings.mode != "stored" and not (upgraded and not on_base.setup):
                states = session.new_states()
                planner = PairPlanner(states, policy, request.selection.shard, settings.budget)
                paths = [project.relative(project.home / path) for path in on_base.paths]
                base, head = session.measure_pairs(states, planner, paths)
        except BaseUnusable as error:
            _require_fall_back(settings, error)
            kind = UNJUDGED if isinstance(error, Unbuilt) else "baseline"
            caveats.append(_stored_stands_in(str(error), kind))
        if base is None:
            changed = repository.changed_since(commit)
            head = session.measure_head(session.new_states(), changed)

        # 4. Judge.
        if base is None:
            rows, of_verdicts = judge_stored(head, baseline, policy, found.covers)
            rows = with_unrecorded(rows, set(changed))
        else:
            rows, of_verdicts = judge_pairs(base, head, policy)
            if found.selection.suite and base.fingerprints == head.fingerprints:
                of_verdicts.append(_NO_UPGRADE)
            rows, drift = beside_stored(rows, baseline, policy)
            of_verdicts += [*drift, *session.reach.caveats()]
            if only_in_store := without_a_base(rows, base, baseline):
                # Base could not run these cases today, but the store has their earlier runs.
                stored = {r.key: r for r in judge_stored(head, baseline, policy, found.covers)[0]}
                rows = [stored[row.key] if row.key in only_in_store else row for row in rows]
                caveats.append(_stored_stands_in(next(iter(only_in_store.values()))))
        rows = with_error_lines(rows, repository, commit)
        comparison = Comparison(
            method="stored" if base is None else "paired",
            head=head,
            base=base,
            base_commit=commit,
            rows=rows,
            caveats=[*caveats, *of_verdicts, *head.caveats],
            not_benchmarked=None if base is None else session.reach.not_benchmarked(states),
            command=_command_to_repeat(request, commit, on_base, found.selection),
        )

        if session.signal_status:
            raise Interrupted(session.signal_status, comparison)
        if base is None:
            return comparison
        save(comparison)

        # 5. Profile the worst regressions, to say why they are slower.
        with session.pool.progress.phase("explaining"):
            rows, unexplained = explain_worst(session, states, rows)
        head = head.model_copy(update={"duration": session.pool.progress.duration()})
        every_caveat = [*caveats, *of_verdicts, *unexplained, *head.caveats]
        return comparison.model_copy(update={"rows": rows, "caveats": every_caveat, "head": head})


def _stored_baseline(
    request: Request, repository: Repository, commit: str, head: Run
) -> tuple[Baseline, bool]:
    """Find head's baseline, and tell whether it is from before an upgrade of a framework."""
    project = request.project
    with open_store(project.settings.store, project.home) as store:
        ancestors = repository.ancestors(commit, ANCESTORS)
        baseline = find_baseline(store, ancestors, head)
        if request.selection.suite and (
            before := baseline_before_upgrade(store, ancestors, head, baseline)
        ):
            return before, True
        return baseline, False


def _require_fall_back(settings: Settings, error: BaseUnusable) -> None:
    if settings.mode == "paired":
        raise InfrastructureError(f"base cannot be built or run: {error}") from error


def _stored_stands_in(why: str, kind: str = "baseline") -> Caveat:
    message = f"Base cannot be built or run, so stored runs stand in for it: {why}."
    return Caveat(kind=kind, message=message)


def _command_to_repeat(
    request: Request, commit: str, on_base: Settings, selection: Selection
) -> list[str]:
    """Write the command for another machine: it uses pairs, and omits what names this machine."""
    flags = request.flags
    paths = [os.path.relpath(path, Path.cwd()) for path in flags.get("paths", ())]
    kept = []
    for name in ("setup", "threshold", "clock", "l2"):
        kept += [f"--{name}", flags[name]] if name in flags else []
    kept += ["--all"] if flags.get("all") else []
    for name in ("command", "exclude", "pytest_args"):
        kept += [f"--{name.replace('_', '-')}={value}" for value in flags.get(name, ())]
    if on_base.setup and "python" in flags and str(on_base.python).startswith("./"):
        kept += ["--python", flags["python"]]  # `setup` makes one for each side.
    if selection.suite and selection.size:
        # The size is spelled out, since its default depends on the backends.
        kept += ["--suite", selection.suite, "--size", selection.size]
    for name, values in selection.sweep.items():
        kept += ["--param", f"{name}={','.join(values)}"]
    return ["ci-bench", "check", *paths, "--base", commit[:12], *kept]

"""`check`: judge the working tree against its merge base."""

import importlib
import os
from concurrent.futures import ThreadPoolExecutor
from pathlib import Path

from ci_bench.check.request import Request, base_settings, policy_of
from ci_bench.errors import InfrastructureError
from ci_bench.explain.regressions import explain_worst
from ci_bench.git.repository import Repository
from ci_bench.judge.paired import beside_stored, judge_pairs, without_a_base
from ci_bench.judge.stored import judge_stored
from ci_bench.measure.build import BaseUnusable
from ci_bench.measure.plan import PairPlan, plan_alone
from ci_bench.measure.selection import Selection
from ci_bench.measure.session import Session
from ci_bench.measure.survey import Survey
from ci_bench.model.comparison import Comparison, Row
from ci_bench.model.record import Caveat
from ci_bench.model.run import Run
from ci_bench.model.summary import Baseline
from ci_bench.store.baseline import baseline_before_upgrade, find_baseline
from ci_bench.store.store import open_store

ANCESTORS = 1000
_NO_UPGRADE = Caveat(
    kind="fingerprint",
    message="Both sides ran the suite on the same version of each framework. To judge an upgrade, "
    "use the setup and python settings, or record the suite before it.",
)


def check(request: Request, ref: str) -> Comparison:
    return _Check(request, ref).run()


class _Check:
    def __init__(self, request: Request, ref: str) -> None:
        self._request = request
        self._mode = request.project.settings.mode
        self._repository = Repository.require(request.project.root)
        self._commit = self._repository.merge_base(ref)
        self._base, self._caveats = base_settings(request, self._commit)
        self._policy = policy_of(self._base)
        self._upgraded_since_stored = False

    def run(self) -> Comparison:
        with Session(self._request.project, self._request.selection) as session:
            pairing = self._mode != "stored"
            try:
                if pairing:
                    session.build_base(self._commit, self._base.setup, self._base.python)
            except BaseUnusable as error:
                pairing = self._fall_back(error)
            with ThreadPoolExecutor() as meanwhile:  # The survey mostly waits for torch to load.
                meanwhile.submit(importlib.import_module, "scipy.special")
                found = session.survey()
            baseline = self._baseline(session.as_run())
            if self._upgraded_since_stored and not self._base.setup:
                pairing = False  # Both sides would run the suite on the new version.
            try:
                if pairing:
                    return self._paired(session, found, baseline)
            except BaseUnusable as error:
                self._fall_back(error)
            return self._stored(session.measure_head(plan_alone), found, baseline)

    def _fall_back(self, error: BaseUnusable) -> bool:
        if self._mode == "paired":
            raise InfrastructureError(f"base cannot be built or run: {error}") from error
        message = f"Base cannot be built or run, so stored runs stand in for it: {error}."
        self._caveats.append(Caveat(kind="baseline", message=message))
        return False

    def _baseline(self, head: Run) -> Baseline:
        if self._mode == "paired":
            return Baseline()
        project = self._request.project
        try:
            with open_store(project.settings.store, project.home) as store:
                ancestors = self._repository.ancestors(self._commit, ANCESTORS)
                baseline = find_baseline(store, ancestors, head)
                if self._request.selection.suite and (
                    before := baseline_before_upgrade(store, ancestors, head, baseline)
                ):
                    baseline, self._upgraded_since_stored = before, True
                return baseline
        except InfrastructureError as error:
            if self._mode == "stored":
                raise
            # Pairs decide without it.
            self._caveats.append(
                Caveat(kind="store", message=f"The store is out of reach: {error}.")
            )
            return Baseline(absence="the store is out of reach")

    def _paired(self, session: Session, found: Survey, baseline: Baseline) -> Comparison:
        project, trials = self._request.project, session.new_trials()
        paths = [project.relative(project.home / path) for path in self._base.paths]
        planner = PairPlan(
            trials, self._policy, self._request.selection.shard, project.settings.budget
        )
        base, head = session.measure_pairs(trials, planner, self._commit, paths)
        rows, caveats = judge_pairs(base, head, self._policy)
        rows, unexplained = explain_worst(rows, trials, session.sides, project)
        if found.selection.suite and base.fingerprints == head.fingerprints:
            caveats.append(_NO_UPGRADE)
        rows, drift = beside_stored(rows, baseline, self._policy)
        if self._mode == "auto" and (stranded := without_a_base(rows, base, baseline)):
            stored_rows, _ = judge_stored(head, baseline, self._policy, found.covers)
            stored = {row.key: row for row in stored_rows}
            rows = [stored[row.key] if row.key in stranded else row for row in rows]
            self._fall_back(BaseUnusable(next(iter(stranded.values()))))
        return self._comparison(found, head, base, rows, caveats + drift + unexplained)

    def _stored(self, head: Run, found: Survey, baseline: Baseline) -> Comparison:
        rows, caveats = judge_stored(head, baseline, self._policy, found.covers)
        return self._comparison(found, head, None, rows, caveats)

    def _comparison(
        self, found: Survey, head: Run, base: Run | None, rows: list[Row], caveats: list[Caveat]
    ) -> Comparison:
        return Comparison(
            method="paired" if base else "stored",
            head=head,
            base=base,
            base_commit=self._commit,
            rows=rows,
            caveats=[*self._caveats, *caveats, *head.caveats],
            command=self._command(found.selection),
        )

    def _command(self, selection: Selection) -> list[str]:
        """For another machine, so with pairs, and without what names this one."""
        flags = self._request.flags
        paths = [os.path.relpath(path, Path.cwd()) for path in flags.get("paths", ())]
        kept = [
            word
            for name in ("setup", "threshold")
            if name in flags
            for word in (f"--{name}", flags[name])
        ]
        for name in ("exclude", "pytest_args"):
            kept += [f"--{name.replace('_', '-')}={one}" for one in flags.get(name, ())]
        if self._base.setup and "python" in flags and str(self._base.python).startswith("./"):
            kept += ["--python", flags["python"]]  # Each side's own, which `setup` makes.
        if selection.suite:
            # The size is spelled out, since its default depends on the backends.
            kept += ["--suite", selection.suite, "--size", selection.size]
        for name, values in selection.sweep.items():
            kept += ["--param", f"{name}={','.join(values)}"]
        return ["ci-bench", "check", *paths, "--base", self._commit[:12], *kept]

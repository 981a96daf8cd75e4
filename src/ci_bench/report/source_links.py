"""Addresses of a project's lines, at the commit that was measured."""

from collections.abc import Sequence
from dataclasses import dataclass
from pathlib import Path
from urllib.parse import quote

from ci_bench.explain.diagnoses import place_phrase
from ci_bench.git.origin import repository_address
from ci_bench.git.repository import Repository
from ci_bench.model.comparison import Comparison, Location, head_of
from ci_bench.model.run import Run
from ci_bench.report.merge import SourcedRow
from ci_bench.worker.kinds.built_in import is_built_in
from ci_bench.worker.kinds.command.name import is_command


def address_for(
    results: Sequence[Run | Comparison], folder: Path, of_workflow: str | None
) -> str | None:
    """Choose the repository to link to. The folder's must have a commit of the results."""
    address = repository_address(folder, of_workflow)
    if of_workflow or not address:
        return address
    # A clone lacks the merge commit that the Action measures, but has its base.
    commits = {head_of(one).commit for one in results}
    commits |= {one.base_commit for one in results if isinstance(one, Comparison)}
    is_theirs = any(Repository(folder).resolve(commit) for commit in commits if commit)
    return address if is_theirs else None


@dataclass(frozen=True)
class SourceLine:
    text: str
    """Such as `model.py:88`."""
    url: str
    """Empty where it has no address."""


@dataclass(frozen=True)
class SourceLinks:
    repository_url: str | None = None

    def line(self, sourced: SourcedRow, location: Location) -> SourceLine:
        return SourceLine(place_phrase(location), self._url(sourced, location.file, location.line))

    def benchmark(self, sourced: SourcedRow) -> str:
        """Return the address of a case's benchmark. That of a removed case is on base."""
        case = sourced.row.case
        if case.is_imported or is_built_in(case.file) or is_command(case.file):
            return ""
        return self._url(sourced, case.file, case.line)

    def _url(self, sourced: SourcedRow, file: str, line: int | None) -> str:
        source = sourced.source
        if sourced.row.verdict == "removed":
            commit = source.base_commit
        else:
            # With uncommitted changes, the commit's lines are not those that were measured.
            commit = None if source.head.dirty else source.head.commit
        # A fork writes its own results, so their paths must not lead out of the repository.
        if not (self.repository_url and commit) or {"", ".", ".."} & set(file.split("/")):
            return ""
        repository = quote(self.repository_url.rstrip("/"), safe="%/:", errors="replace")
        anchor = f"#L{line}" if line and line > 0 else ""
        return f"{repository}/blob/{commit}/{quote(file, errors='replace')}{anchor}"

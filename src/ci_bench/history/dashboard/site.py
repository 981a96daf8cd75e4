"""`dashboard`: writing the store's history into a folder, as a static site."""

import hashlib
import re
from collections import defaultdict
from dataclasses import dataclass, field
from pathlib import Path

from ci_bench.config.project import Project
from ci_bench.errors import UsageError
from ci_bench.git.command import web_address
from ci_bench.git.origin import repository_address
from ci_bench.history.command import load_history
from ci_bench.history.dashboard.data import chart_data, overview
from ci_bench.history.timeline import History, Timeline
from ci_bench.model.files import read_limited, require_writable, write_whole
from ci_bench.report.web import html_environment, script_json

_SIGNATURE = b'<meta name="generator" content="ci-bench dashboard">'
_SCRIPTS = "data"
_OUR_SCRIPT = re.compile(r"ci-bench-[0-9a-f]{20}\.js")


@dataclass
class SiteFolder:
    """The folder of a site.

    Scripts are named after their content, and the page that names them is written last. So
    neither a cache nor a build that was killed can pair a page with another build's data.
    """

    path: Path
    _written: set[str] = field(default_factory=set)

    @classmethod
    def claim(cls, path: Path) -> "SiteFolder":
        folder = cls(path)
        require_writable(folder.index)
        require_writable(path / _SCRIPTS / "any.js")
        if folder.index.exists() and _SIGNATURE not in read_limited(folder.index):
            raise UsageError(
                f"{folder.index} is not a ci-bench dashboard, and would be lost: "
                f"choose another folder, such as {path / 'benchmarks'}"
            )
        return folder

    @property
    def index(self) -> Path:
        return self.path / "index.html"

    def add_script(self, source: str) -> str:
        """Write a script, and return its address relative to the page."""
        content = source.encode()
        name = f"ci-bench-{hashlib.sha256(content).hexdigest()[:20]}.js"
        write_whole(self.path / _SCRIPTS / name, content)
        self._written.add(name)
        return f"{_SCRIPTS}/{name}"

    def finish(self, page: str) -> None:
        write_whole(self.index, page.encode())
        for script in (self.path / _SCRIPTS).glob("*.js"):
            if _OUR_SCRIPT.fullmatch(script.name) and script.name not in self._written:
                script.unlink()


def write_site(history: History, folder: SiteFolder, repository: str | None) -> None:
    """`repository` is the web address that links to commits start with."""
    content = None
    if history.timelines:
        by_case: dict[str, list[Timeline]] = defaultdict(list)
        for timeline in history.timelines:
            by_case[timeline.case.id].append(timeline)
        scripts = {
            "commits": folder.add_script(_as_script(history.commits)),
            "cases": [folder.add_script(_as_script(chart_data(one))) for one in by_case.values()],
        }
        shown = overview(history, list(by_case.values()))
        content = script_json({**shown, "scripts": scripts, "repository": repository})
    page = html_environment().get_template("dashboard/index.html.j2")
    name = "/".join(repository.split("/")[3:]) if repository else None
    folder.finish(
        page.render(content=content, repository=repository, name=name, caveats=history.caveats)
    )


def _as_script(value: object) -> str:
    """A page that was opened from disk may load scripts, but may not fetch JSON."""
    return f"document.currentScript.payload = {script_json(value)};\n"


def build_dashboard(
    project: Project, output: Path, repo_url: str | None, workflow_url: str | None = None
) -> tuple[History, Path]:
    """Write the site, and return what it shows and its first page."""
    folder = SiteFolder.claim(output)
    repository = repository_url(project.root, repo_url, workflow_url)
    history = load_history(project, published=True)
    write_site(history, folder, repository)
    return history, folder.index


def repository_url(root: Path, given: str | None, of_workflow: str | None) -> str | None:
    """Choose the address for links to commits: the flag's, the workflow's, or else origin's."""
    if given:
        if address := web_address(given):
            return address
        # The value is not repeated, as it may hold a token.
        raise UsageError("--repo-url must be an address such as https://github.com/OWNER/NAME")
    return repository_address(root, of_workflow)

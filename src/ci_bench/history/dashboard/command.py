"""`dashboard`: the store's history as a static site."""

from dataclasses import replace
from pathlib import Path

from ci_bench.config.project import Project
from ci_bench.errors import UsageError
from ci_bench.git.command import GitError, git
from ci_bench.git.web_address import web_address
from ci_bench.github.job import Job
from ci_bench.history.command import load_history
from ci_bench.history.dashboard.folder import SiteFolder
from ci_bench.history.dashboard.site import write_site
from ci_bench.history.timeline import History
from ci_bench.model.run import Caveat


def build_dashboard(project: Project, output: Path, repo_url: str | None) -> tuple[History, Path]:
    """Returns what the site shows, and its first page."""
    folder = SiteFolder.claim(output)
    repository = repository_url(project.root, repo_url)
    history = load_history(project)
    caveats = [_without_local_paths(caveat, project) for caveat in history.caveats]
    write_site(replace(history, caveats=caveats), folder, repository)
    return history, folder.index


def _without_local_paths(caveat: Caveat, project: Project) -> Caveat:
    """A site gets published, so it names the store and the repository by their folders alone."""
    message = caveat.message
    for path in (project.home / project.settings.store, project.root):
        if path.name:
            message = message.replace(str(path), path.name)
    return Caveat(kind=caveat.kind, message=message)


def repository_url(root: Path, given: str | None) -> str | None:
    if given:
        if address := web_address(given):
            return address
        # The value is not repeated, as it may hold a token.
        raise UsageError("--repo-url must be an address such as https://github.com/OWNER/NAME")
    job = Job.from_environment()
    if job.repository_url:
        return web_address(job.repository_url)
    try:
        return web_address(git(root, "remote", "get-url", "origin"))
    except GitError:
        return None

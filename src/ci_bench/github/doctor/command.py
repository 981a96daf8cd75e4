"""Runs `doctor --github`. It only reads, here and on GitHub."""

import os
from collections.abc import Iterator, Sequence
from pathlib import Path
from urllib.parse import urlsplit

from ci_bench.config.project import Project
from ci_bench.config.settings import GitHubSettings
from ci_bench.errors import CiBenchError, ExitStatus, UsageError
from ci_bench.git.command import GitError, git, web_address
from ci_bench.git.repository import Repository
from ci_bench.github.api import Api, connect
from ci_bench.github.doctor.api_checks import ApiChecks
from ci_bench.github.doctor.file_checks import check_files
from ci_bench.github.doctor.findings import Finding, render_findings, status_of
from ci_bench.github.doctor.workflow_files import Use, uses_in
from ci_bench.setup.init.workflows import FOLDER, existing_workflows


def check_github() -> tuple[str, ExitStatus]:
    """Return the report on the project in the working folder, and the exit status."""
    root = Repository.require(Path.cwd()).root
    findings = list(_findings(root, Project.find(Path.cwd())))
    return render_findings(findings), status_of(findings)


def _findings(root: Path, project: Project) -> Iterator[Finding]:
    texts = existing_workflows(root, project.relative(project.home))
    try:
        uses = [use for name, text in texts.items() for use in uses_in(name, text)]
    except UsageError as error:
        yield Finding("PROBLEM", "workflow", str(error))
        return
    if not uses:
        text = f"no file in {FOLDER} runs ci-bench for this project"
        yield Finding("PROBLEM", "workflow", text, "run `ci-bench init`")
        return
    yield Finding("ok", "workflow", ", ".join(texts))
    yield from check_files(uses, project.settings.github)
    yield from _ask_github(root, uses, project.settings.github)


def _ask_github(root: Path, uses: Sequence[Use], settings: GitHubSettings) -> Iterator[Finding]:
    try:
        yield from ApiChecks(_connect_to_origin(root), uses, settings).findings()
    except CiBenchError as error:
        unchecked = "the Action's address, the runners or the rules went unchecked"
        yield Finding("unknown", "GitHub", f"{unchecked}: {error}")


def _connect_to_origin(root: Path) -> Api:
    try:
        address = urlsplit(web_address(git(root, "remote", "get-url", "origin")) or "")
    except GitError:
        raise UsageError("this repository has no remote named origin") from None
    if address.path.count("/") != 2:
        raise UsageError("the remote origin is not the address of a repository on GitHub")
    # Another server's token must not go to github.com.
    if address.hostname != "github.com" and not os.environ.get("GITHUB_API_URL"):
        raise UsageError(f"origin is on {address.hostname}: set GITHUB_API_URL to its API")
    if not os.environ.get("GITHUB_TOKEN", "").strip():
        raise UsageError("GITHUB_TOKEN is not set; `gh auth token` prints yours")
    return connect(address.path[1:])

"""Runs `init`: writes the files that are missing, and says what they do and what comes next."""

import os
import shlex
from collections.abc import Collection, Iterator, Mapping, Sequence
from pathlib import Path, PurePath

from ci_bench.config.project import OWN_FILE
from ci_bench.errors import UsageError
from ci_bench.report.wording import printable
from ci_bench.setup.init.action_reference import (
    UNKNOWN_REPOSITORY,
    fill_placeholders,
    own_reference,
    parse_reference,
    with_placeholder,
)
from ci_bench.setup.init.findings import inspect_project
from ci_bench.setup.init.proposal import Proposal
from ci_bench.setup.init.rendering import render
from ci_bench.setup.init.requirements import for_pip
from ci_bench.setup.init.workflows import FOLDER, Workflows, existing_checks
from ci_bench.worker.backends import BACKENDS
from ci_bench.worker.frameworks.registry import ARRAY_FRAMEWORKS

_MOST_LISTED = 3


def _summary(
    proposal: Proposal,
    written: Sequence[Path],
    filled: Sequence[Path],
    kept: Sequence[Path],
    wrote_check: bool,
) -> str:
    wrote_workflows = bool(filled) or any(path.suffix == ".yml" for path in written)
    sections = {
        "Found": [f"{name:<16}{value}" for name, value in _found_lines(proposal)],
        "Wrote": [os.path.relpath(path) for path in written],
        f"Put {proposal.uses} in": [os.path.relpath(path) for path in filled],
        "Kept as they are": [os.path.relpath(path) for path in kept],
        "Notes": [f"- {note}" for note in _notes(proposal, written)],
        "On GitHub, the workflow will": [
            f"- {effect}" for effect in _effects(proposal.workflows) if wrote_check
        ],
        "Before you commit and push": [
            f"- {step}" for step in _github_steps(proposal, wrote_workflows, wrote_check)
        ],
        "Next": list(_next_commands(proposal)),
        # This comes last, where nobody can miss it.
        "THE WORKFLOW CANNOT RUN YET": list(_missing_address(proposal, wrote_workflows)),
    }
    return printable(
        "\n\n".join(
            "\n".join([f"{title}:", *lines]).replace("\n", "\n  ")
            for title, lines in sections.items()
            if lines
        )
    )


def _first_paths(paths: Sequence[PurePath]) -> str:
    more = f" and {len(paths) - _MOST_LISTED} more" if len(paths) > _MOST_LISTED else ""
    return ", ".join(map(str, paths[:_MOST_LISTED])) + more


def _found_lines(proposal: Proposal) -> Iterator[tuple[str, str]]:
    found, python = proposal.found, proposal.python
    benchmarks, installation = found.benchmarks, found.installation
    if found.home != found.repository.root or found.home != Path.cwd().resolve():
        yield "project", str(found.home)
    titles = " nor ".join(framework.title for framework in ARRAY_FRAMEWORKS)
    yield "frameworks", ", ".join(found.frameworks) or f"neither {titles}"
    kinds = {
        "benchmarks": benchmarks.native,
        "pytest suite": benchmarks.pytest,
        "asv suite": benchmarks.asv,
        "Triton files": benchmarks.triton,
        "programs": [program.path for program in benchmarks.programs],
    }
    yield from ((kind, _first_paths(paths)) for kind, paths in kinds.items() if paths)
    if found.settings and found.settings.command:
        yield "commands", ", ".join(command.name for command in found.settings.command)
    elif not any(kinds.values()):
        yield "benchmarks", "none yet"
    commands = installation.commands(proposal.needs)
    conda = ["its conda environment"] if installation.tool == "conda" else []
    yield "installs with", "; ".join(conda + commands) or "nothing"
    if installation.build():
        yield "extensions", "compiled, so each revision is built"
    yield "interpreter", f"{python.setting or python.path} (Python {python.version})"
    yield "default branch", found.branch.name


def _notes(proposal: Proposal, written: Sequence[Path]) -> Iterator[str]:
    found, existing = proposal.found, proposal.found.settings
    if any(path.suffix == ".py" for path in written):
        yield "A starter benchmark times none of your code. Its comments show where that goes."
    if found.benchmarks.asv:
        yield "To keep asv's history, give each of its result files to `ci-bench import`."
    yield from _notes_on_commands(proposal)
    in_use = [command for command in proposal.commands if not (existing or command.to_do)]
    needs_gpu = found.benchmarks.triton or any(BACKENDS[one.backend].on_gpu for one in in_use)
    if needs_gpu and not any(BACKENDS[name].device.program_pattern for name in proposal.backends):
        yield (
            "What needs a GPU is skipped on these runners. To measure it on your own machine,\n"
            "  delete what init wrote and run `ci-bench init --fleet cuda`."
        )
    programs = {program.path for program in found.benchmarks.programs}
    if others := [path for path in found.benchmarks.lookalikes if path not in programs]:
        yield f"Not benchmarks that ci-bench can run: {_first_paths(others)}"
    if existing and not existing.setup and found.installation.build():
        wanted = proposal.wanted_settings
        building = {name: wanted[name] for name in ("setup", "import-paths") if name in wanted}
        lines = render("settings.toml", settings=building, commented=False)
        yield f"To build base, {_settings_advice(proposal, lines)}"
    if _lacks_paths(proposal):
        lines = render("settings.toml", settings=proposal.selection, commented=False)
        yield f"To find the benchmarks, {_settings_advice(proposal, lines)}"
    if proposal.python.missing and not _nothing_can_run(proposal):
        yield f"To run all of the benchmarks here: {_install_command(proposal)}"
    root = found.repository.root
    to_commit = [os.path.relpath(path, root) for path in written if path.name != ".gitignore"]
    if ignored := found.repository.ignored(to_commit):
        yield f"Git ignores {', '.join(ignored)}: commit with `git add --force`."


def _notes_on_commands(proposal: Proposal) -> Iterator[str]:
    found, commands = proposal.found, proposal.commands
    if not commands or (found.settings and (found.settings.command or found.benchmarks.runnable)):
        return
    if found.settings:
        lines = render("commands.toml", table=_table(proposal), commands=commands[:_MOST_LISTED])
        yield f"To run the programs, {_settings_advice(proposal, lines.strip())}"
        return
    if not _lacks_a_command(proposal) and not found.benchmarks.runnable:
        yield (
            "A check runs each [[command]] many times. It reads lines such as `matmul: 1.23 ms`,\n"
            "  or else times the whole run. For other output, give the command a `pattern`."
        )
    if any(command.to_do for command in commands):
        yield f"{OWN_FILE} offers programs in comments. Each runs once you uncomment it."


def _lacks_a_command(proposal: Proposal) -> bool:
    """Return whether the project has only programs, and the settings run none of them."""
    found = proposal.found
    if found.benchmarks.runnable or not proposal.commands:
        return False
    if found.settings:
        return not found.settings.command
    return all(command.to_do for command in proposal.commands)


def _table(proposal: Proposal) -> str:
    return "" if proposal.found.settings_file.name == OWN_FILE else "tool.ci-bench."


def _effects(workflows: Workflows) -> Iterator[str]:
    extras, fleet = workflows.extras, workflows.settings.fleet
    yield f"Measure each pull request, and each commit of a merge queue, on {', '.join(fleet)}."
    yield f"Keep one comment on the pull request, and set the commit status {workflows.status}."
    when = f"each push to {workflows.branch}" + (", and every night" * ("nightly" in extras))
    yield (
        f"Measure {when}, and push the results to the branch ci-bench-data.\n"
        "  It creates that branch, which holds no code, and writes to no other."
    )
    yield f"Keep each job's results as an artifact for {workflows.retention_days} days."
    yield "Run a sweep when you press Run workflow, on the tab Actions."
    if workflows.settings.tracking_issue:
        yield "Keep one issue that lists lasting regressions."
    if "watch" in extras:
        minutes = f"{workflows.settings.deadline / 60:g} minutes"
        yield f"Wait up to {minutes} a run for late runners, on a hosted runner that is billed."
    if "forks" not in extras:
        yield "Give a fork's pull request no comment and no status, unless you add `init --forks`."


def _missing_address(proposal: Proposal, wrote_workflows: bool) -> Iterator[str]:
    uses = proposal.uses
    if with_placeholder(proposal.found.repository.root / FOLDER):
        yield f"It uses the placeholder {UNKNOWN_REPOSITORY}, in place of the Action's address."
        yield "Push your ci-bench to GitHub, then run: ci-bench init --uses OWNER/REPO@COMMIT"
    elif wrote_workflows and not uses.is_published:
        yield f"It uses {uses}, and your clone of ci-bench does not show that on GitHub."
        yield f"Push what you installed, as {uses.ref}, then run: ci-bench doctor --github"


def _github_steps(proposal: Proposal, wrote_workflows: bool, wrote_check: bool) -> Iterator[str]:
    found, uses, existing = proposal.found, proposal.uses, proposal.found.settings
    fleet, extras = proposal.fleet, proposal.extras
    if wrote_workflows and uses.repository != UNKNOWN_REPOSITORY:
        pinned = "" if uses.is_pinned else " That can move: a commit or a release would pin it."
        yield f"The Action is {uses}, which must exist on GitHub.{pinned}"
    if existing and existing.github.fleet != fleet:
        lines = render("fleet.toml", table=_table(proposal), fleet=fleet)
        yield (
            f"The settings expect the runners {', '.join(existing.github.fleet)}. For "
            f"{', '.join(fleet)} instead, {_settings_advice(proposal, lines)}"
        )
    in_the_check = [f"--{name}" for name in ("watch", "nightly") if name in extras]
    if not wrote_check and (in_the_check or proposal.machines):
        flags = " and ".join(in_the_check or ["--fleet"])
        yield f"The workflow was kept. To apply {flags}, delete it and run init again."
    if wrote_workflows and "dashboard" in extras:
        yield 'Under Settings > Pages, set the source to "GitHub Actions". That replaces the site.'
    if not wrote_check:
        return
    if found.has_submodules:
        yield "The job `measure` checks out submodules. For a private submodule, give it a `token`."
    if own := [machine for machine in fleet.values() if machine.is_self_hosted]:
        labelled = " and ".join(f"[{', '.join(machine.labels)}]" for machine in own)
        yield f"Register a runner with the labels {labelled}."
        yield (
            "Pull requests run their code there. If the repository is public, require approval\n"
            "  for all external contributors, under Settings > Actions > General."
        )
    yield "Run `ci-bench doctor --github`, which checks what the first run needs."


def _next_commands(proposal: Proposal) -> Iterator[str]:
    found, python, existing = proposal.found, proposal.python, proposal.found.settings
    if found.repository.resolve("HEAD") is None:
        yield 'git add --all && git commit -m "First commit"  # a check needs a commit as its base'
    if _nothing_can_run(proposal) and not proposal.setup_makes_python:
        yield f"{_install_command(proposal)}  # {' and '.join(python.missing)} not found"
    words = ["ci-bench", "check"]
    if _lacks_paths(proposal):
        words += [os.path.relpath(found.home / path) for path in found.benchmarks.runnable]
    words += ["--base", found.branch.ref]
    if existing and existing.python != python.setting and not proposal.setup_makes_python:
        words += ["--python", str(python.path)]
    first = f"  # once {found.settings_file.name} has a command" * _lacks_a_command(proposal)
    yield shlex.join(words) + first


def _nothing_can_run(proposal: Proposal) -> bool:
    """Return whether missing packages stop every benchmark.

    They stop a whole suite or program, but a native benchmark is only skipped without its own.
    """
    missing = set(proposal.python.missing)
    benchmarks = proposal.found.benchmarks
    if benchmarks.choose_their_devices or not (benchmarks.native or proposal.starters):
        return bool(missing)
    return proposal.found.measured_frameworks <= missing


def _install_command(proposal: Proposal) -> str:
    python = str(proposal.python.path)
    with_uv = proposal.found.installation.tool == "uv"  # Its environments have no pip.
    pip = (
        ["uv", "pip", "install", "--python", python]
        if with_uv
        else [python, "-m", "pip", "install"]
    )
    return shlex.join([*pip, *for_pip(proposal.python.missing)])


def _lacks_paths(proposal: Proposal) -> bool:
    """Return whether the project's existing settings lead to none of its benchmarks."""
    existing, files = proposal.found.settings, proposal.found.benchmarks.runnable
    if existing is None or not files:
        return False
    return not any(file.is_relative_to(path) for file in files for path in existing.paths)


def _settings_advice(proposal: Proposal, settings: str) -> str:
    lines = [f"    {line}" for line in settings.splitlines()]
    return "\n".join([f"{proposal.found.settings_file.name} needs:", *lines])


def initialise(
    machines: Sequence[str], uses: str | None, default_branch: str | None, extras: Collection[str]
) -> str:
    """Write the files that the project lacks, and return the text to show the user.

    The only change to an existing file is that `uses` replaces the placeholder.
    """
    reference = own_reference() if uses is None else parse_reference(uses)
    proposal = Proposal(inspect_project(Path.cwd(), default_branch), reference, machines, extras)
    root, files = proposal.found.repository.root, proposal.files()
    had_check = bool(existing_checks(root, proposal.workflows.folder))
    new = {path: text for path, text in files.items() if text and not os.path.lexists(path)}
    _create(new)
    is_given = uses is not None and reference.repository != UNKNOWN_REPOSITORY
    filled = fill_placeholders(root / FOLDER, reference) if is_given else []
    kept = [path for path in files if path not in new and path not in filled]
    return _summary(proposal, list(new), filled, kept, wrote_check=not had_check)


def _create(files: Mapping[Path, str]) -> None:
    for folder in (parent for path in files for parent in path.parents):
        if os.path.lexists(folder) and not folder.is_dir():
            raise UsageError(
                f"{folder} is in the way: init needs a folder there, and wrote nothing"
            )
    for path, text in files.items():
        path.parent.mkdir(parents=True, exist_ok=True)
        with path.open("x", encoding="utf-8") as file:
            file.write(text)

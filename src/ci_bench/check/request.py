"""What a command was asked to measure, and the settings of head and base that apply to it."""

import functools
import glob
import math
import os
import re
import shlex
from collections.abc import Callable, Iterable, Mapping, Sequence
from dataclasses import dataclass, replace
from pathlib import Path
from typing import Any

from ci_bench.config.project import Project, read_file, read_settings
from ci_bench.config.settings import LONGEST_COMMAND_NAME, Settings
from ci_bench.errors import UsageError
from ci_bench.git.command import GitError, git
from ci_bench.git.repository import Repository
from ci_bench.judge.rule import Policy
from ci_bench.measure.commands.definitions import as_they_are, chosen_between
from ci_bench.measure.selection import Selection, parse_shard
from ci_bench.model.comparison import UNJUDGED
from ci_bench.model.measures import FootprintThresholds
from ci_bench.model.record import Caveat, caveats_naming
from ci_bench.model.run import Case
from ci_bench.worker.backends import BACKENDS
from ci_bench.worker.kinds import KINDS, kind_of
from ci_bench.worker.kinds.command.name import command_file
from ci_bench.worker.kinds.native import NativeKind
from ci_bench.worker.source_hash import digest
from ci_bench.worker.sources import Sources

MAX_COMBINATIONS = 10_000
_TOKEN = re.compile(r'"(?:[^"\\]|\\.)*"|.', re.DOTALL)


def parse_sweep(flags: Iterable[str]) -> dict[str, list[str]]:
    """Split each `--param NAME=V1,V2`. The values stay text: only a worker knows their types."""
    sweep: dict[str, list[str]] = {}
    for flag in flags:
        name, _, written = flag.partition("=")
        values = _split(written)
        if not (name.strip() and values and all(values)):
            raise UsageError(
                f"--param cannot be {flag!r:.80}: write NAME=V1,V2, such as length=128,1024"
            )
        sweep[name.strip()] = list(dict.fromkeys([*sweep.get(name.strip(), ()), *values]))
    if math.prod(map(len, sweep.values())) > MAX_COMBINATIONS:
        raise UsageError(f"--param may give at most {MAX_COMBINATIONS} combinations")
    return sweep


def _split(written: str) -> list[str]:
    """Split at commas outside brackets and double quotes. Unpaired brackets give no values."""
    values, depth = [""], 0
    for token in _TOKEN.findall(written):
        depth += (token in ("[", "(", "{")) - (token in ("]", ")", "}"))
        if token == "," and not depth:
            values.append("")
        else:
            values[-1] += token
    return [] if depth else [value.strip() for value in values]


@dataclass(frozen=True)
class Request:
    project: Project
    """The project, whose settings have the flags applied."""
    selection: Selection
    flags: Mapping[str, Any]
    """The settings that were given as flags. PATH counts as `paths`."""


def find_project(flags: Mapping[str, Any]) -> Project:
    """Find the project and apply the flags, in which a path is relative to the current folder."""
    project = Project.find(Path.cwd())
    given = _given(flags)
    for name in ("store", "template", "traces"):
        if given.get(name) and not given[name].startswith("branch:"):
            given[name] = str(Path(given[name]).absolute())
    if "exclude" in given:
        given["exclude"] = [_glob_from(Path.cwd(), one) for one in given["exclude"]]
    if "pytest_args" in given:
        given["pytest_args"] = " ".join(given["pytest_args"])
    if "/" in given.get("python", ""):
        python = Path(given["python"]).expanduser().absolute()
        # Left relative inside the project, where `setup` may give each side its own.
        inside = python.is_relative_to(project.home) and not given["python"].startswith("/")
        given["python"] = f"./{python.relative_to(project.home)}" if inside else str(python)
    texts = given.pop("command", ())
    settings = project.settings.with_flags(given | _displaced_by(_given(flags)))
    if texts:
        tables = _commands_for(texts, project, settings.backend)
        settings = settings.with_flags({"command": tables})
    read = functools.partial(read_file, project.home)
    return replace(project, settings=_with_usual_paths(project, settings, read))


def _displaced_by(flags: Mapping[str, Any]) -> dict[str, list[str]]:
    """Empty the settings that would add to what PATH or `--command` names, or take from it."""
    if "command" in flags:
        return {name: [] for name in ("paths", "tag", "exclude") if name not in flags}
    return {"command": []} if "paths" in flags else {}


def _commands_for(
    texts: Sequence[str], project: Project, backends: Sequence[str]
) -> list[dict[str, str]]:
    """Write what `--command` gives as the settings would. It runs in the current folder."""
    folder = os.path.relpath(Path.cwd().resolve(), project.home)
    start = "" if folder == "." else f"cd {shlex.quote(folder)} || exit\n"
    backend = max(backends or ["cpu"], key=lambda name: BACKENDS[name].on_gpu)
    tables: dict[str, dict[str, str]] = {}
    for text in dict.fromkeys(texts):
        if not (name := " ".join(text.split())):
            raise UsageError("--command needs the text of a shell command")
        if len(name) > LONGEST_COMMAND_NAME or command_file(name) in tables:
            name = f"{name[: LONGEST_COMMAND_NAME - 20]}... {digest([text])[:8]}"
        tables[command_file(name)] = {"name": name, "run": start + text, "backend": backend}
    return list(tables.values())


def _with_usual_paths(
    project: Project, settings: Settings, read: Callable[[str], bytes | None]
) -> Settings:
    """Add to the default `paths` the places where other tools' settings say that a suite is."""
    if "paths" in settings.model_fields_set:
        return settings
    further = [
        path
        for kind in KINDS
        for path in kind.usual_paths(read)
        if (project.home / path).resolve().is_relative_to(project.root)
        and not any(map(Path(path).is_relative_to, settings.paths))
    ]
    paths = [*settings.paths, *further]
    return settings.model_copy(update={"paths": paths}) if further else settings


def make_request(
    paths: Sequence[Path],
    patterns: Sequence[str],
    shard: str | None,
    flags: Mapping[str, Any],
    *,
    params: Sequence[str] = (),
    suite: str | None = None,
    size: str | None = None,
) -> Request:
    if suite and paths:
        raise UsageError("--suite runs in place of your own benchmarks, so it takes no PATH")
    if flags.get("command") and (suite or paths):
        raise UsageError("with --command only that command runs, so it takes no PATH or --suite")
    if size and not suite:
        raise UsageError("--size is the size of a built-in suite, so it needs --suite")
    for path in paths:
        if not path.exists():
            hint = "; choose a case with -k" if "::" in str(path) else ""
            raise UsageError(f"{path} does not exist{hint}")
        if path.is_file() and path.suffix != ".py":
            sources = Sources(path.absolute().parent)
            if not any(kind.finds(sources, path.name) for kind in KINDS):
                raise UsageError(f"{path} is neither a Python file nor a folder")
    flags = _given({**flags, "paths": [str(path.absolute()) for path in paths]})
    project = find_project(flags)
    selection = Selection(
        paths=_paths(project, project.settings),
        patterns=patterns,
        # The file's tags are those of the project's own benchmarks.
        tags=() if suite and "tag" not in flags else project.settings.tag,
        shard=None if shard is None else parse_shard(shard),
        sweep=parse_sweep(params),
        suite=suite,
        size=size,
        exclude=_excluded(project, project.settings),
        commands=() if suite else as_they_are(project.settings.command),
    )
    return Request(project, selection, flags)


def _paths(project: Project, settings: Settings) -> list[str]:
    return [project.relative(project.home / path) for path in settings.paths]


def _excluded(project: Project, settings: Settings) -> list[str]:
    root = glob.escape(str(project.root))
    return [_glob_from(project.home, one).removeprefix(root) for one in settings.exclude]


def _glob_from(folder: Path, pattern: str) -> str:
    """Make a glob absolute. One with no slash matches a name at any depth, and stays as it is."""
    if "/" not in pattern.rstrip("/"):
        return pattern.rstrip("/")
    return os.path.normpath(Path(glob.escape(str(folder.resolve()))) / pattern)


def _given(flags: Mapping[str, Any]) -> dict[str, Any]:
    return {name: value for name, value in flags.items() if value is not None and value != []}


def policy_of(settings: Settings) -> Policy:
    footprint = FootprintThresholds(settings.memory_threshold, settings.first_call_threshold)
    return Policy(
        threshold=settings.threshold,
        assumed_noise=settings.assumed_noise,
        runners=settings.runners,
        footprint=footprint,
        clock=settings.clock,
        measures_all=settings.all,
    )


def _both(base: list[str], head: list[str]) -> list[str]:
    return list(dict.fromkeys([*base, *head]))


def _heads(base: Any, head: Any) -> Any:
    return head


_THRESHOLDS = ("threshold", "memory_threshold", "first_call_threshold")
_SHARES = (*_THRESHOLDS, "assumed_noise")
_POLICY = (*_SHARES, "runners")
_HARMLESS = ("device_id", "python", "setup", "explain", "traces", "template", "github")
"""These settings cannot hide a slowdown, so head's are used. Base is built with its own."""
_LEFT_OUT = {
    "pytest_args": "any tests that this leaves out were not judged",
    "ignore_output": "the outputs of the cases that this adds were not compared",
}
"""A change may need its own value of these to run at all, so it is used, and this is said."""
_RULES: dict[str, Callable[[Any, Any], Any]] = {
    **dict.fromkeys((*_HARMLESS, *_LEFT_OUT), _heads),
    "command": _heads,  # The selection holds the definitions that run.
    **dict.fromkeys(_THRESHOLDS, min),
    **dict.fromkeys(("timeout", "budget"), max),
    **dict.fromkeys(("paths", "import_paths"), _both),
    "exclude": lambda base, head: [one for one in head if one in base],
    "tag": lambda base, head: base and head and _both(base, head),  # No tag means every case.
    "backend": lambda base, head: base and _both(base, head),  # None means those that work.
    "mode": lambda base, head: max(base, head, key=("stored", "auto", "paired").index),
    "fork_server": lambda base, head: base and head,
    "all": lambda base, head: base or head,
}
"""How base's and head's values give the one to use. Any other setting comes from base."""


def settings_at(project: Project, folder: Path, commit: str) -> Settings | None:
    """Read the settings that a commit has in one of the project's folders, if it has any."""
    return read_settings(_reader(project, folder, commit))


def _reader(project: Project, folder: Path, commit: str) -> Callable[[str], bytes | None]:
    repository, home = Repository(project.root), project.relative(folder)
    return lambda name: repository.read(commit, f"./{home}/{name}")


def base_settings(request: Request, commit: str) -> Settings:
    """Read the settings that a commit is built with."""
    return _read_base(request, commit).settings


def guarded_request(request: Request, commit: str) -> tuple[Request, Settings, list[Caveat]]:
    """Return the request to check a change with, the settings to build base with, and caveats.

    No setting of the returned request is looser than base's, unless a caveat counts what that
    leaves unjudged.
    """
    project, head = request.project, request.project.settings
    base = _read_base(request, commit)
    # With nothing known of base's check, as when a change introduces ci-bench, head's defines it.
    used = _joined(base.settings, head, Settings.model_fields if base.has_check else _POLICY)
    selection = request.selection
    if base.has_check and not selection.suite:
        selection = _widened(request, base.settings, used, commit)
    if not selection.suite:
        commands = chosen_between(base.settings.command, head.command)
        selection = replace(selection, commands=commands)
    guarded = Request(replace(project, settings=used), selection, request.flags)
    return guarded, base.settings, [*base.caveats, *_setting_caveats(base, head, used)]


@dataclass(frozen=True)
class _Base:
    settings: Settings
    """Flags apply to both sides. So do head's `setup` and `python`, where base has no `setup`."""
    has_file: bool
    has_check: bool
    """Its settings are known: it has a file, or something to measure with the defaults."""
    caveats: list[Caveat]


def _read_base(request: Request, commit: str) -> _Base:
    project, head = request.project, request.project.settings
    problem = None
    try:
        on_file = settings_at(project, project.home, commit)
        if on_file is None and (elsewhere := _other_home(project, commit)):
            problem = f"Base has its settings in another folder, {elsewhere}"
    except UsageError as error:
        on_file, problem = None, f"Base's settings cannot be read: {error}"
    base = on_file or Settings()
    inherited = {*request.flags, *_displaced_by(request.flags)}
    inherited.update(() if base.setup else ("setup", "python"))
    base = base.model_copy(update={name: getattr(head, name) for name in inherited})
    base = _with_usual_paths(project, base, _reader(project, project.home, commit))
    if problem:
        message = f"{problem}. So the default thresholds were used, and cases may be left out."
        return _Base(base, False, False, [Caveat(kind=UNJUDGED, message=message)])
    if on_file is None and "exclude" not in inherited:
        base = base.model_copy(update={"exclude": _mere_scripts(project, commit, base)})
    has_check = on_file or request.selection.suite or _has_any(project, commit, base)
    return _Base(base, on_file is not None, bool(has_check), [])


def _other_home(project: Project, commit: str) -> str | None:
    """Find the folder whose settings this command would have used on base."""
    here = Path.cwd().resolve()
    folders = (one for one in (here, *here.parents) if one.is_relative_to(project.root))
    homes = (one for one in folders if one != project.home and settings_at(project, one, commit))
    return next(map(project.relative, homes), None)


def _mere_scripts(project: Project, commit: str, base: Settings) -> list[str]:
    """Make a glob for each unchanged `bench_*.py` that cannot have held a benchmark on base.

    The change that introduces ci-bench must be able to leave these out, since importing runs them.
    """
    sources, repository = Sources(project.root), Repository(project.root)
    files = Selection(_paths(project, base)).files(project.root)
    native = [file for file in files if isinstance(kind_of(sources, file), NativeKind)]
    if not native or _mentions_our_package(project, commit):
        return []
    changed = repository.changed_since(commit)
    paths = (project.root / file for file in native if file not in changed)
    return [glob.escape(os.path.relpath(path, project.home)) for path in paths]


def _mentions_our_package(project: Project, commit: str) -> bool:
    try:
        return bool(git(project.root, "grep", "-l", "-F", "ci_bench", commit, "--", "*.py"))
    except GitError as error:
        return bool(error.stderr)  # Finding nothing is a failure with no message.


def _has_any(project: Project, commit: str, base: Settings) -> bool:
    """Tell whether a commit has anything at its settings' paths."""
    literal = (f":(literal){path}" for path in _paths(project, base))
    return bool(git(project.root, "ls-tree", "--name-only", commit, "--", *literal))


def _joined(base: Settings, head: Settings, names: Iterable[str]) -> Settings:
    """Return head's settings, with each of those named as its rule says."""
    values = {
        name: _RULES[name](old, new) if name in _RULES else old
        for name in names
        if (old := getattr(base, name)) != (new := getattr(head, name))
    }
    return head.model_copy(
        update={name: value for name, value in values.items() if value != getattr(head, name)}
    )


def _widened(request: Request, base: Settings, used: Settings, commit: str) -> Selection:
    """Cover what head's settings select, and all that base's select on base."""
    project, of_head = request.project, request.selection
    of_base = replace(of_head, paths=_paths(project, base), exclude=_excluded(project, base))
    wide = replace(of_head, paths=_paths(project, used), tags=used.tag)
    if (of_base.paths, of_base.exclude) == (of_head.paths, of_head.exclude):
        return wide
    repository = Repository(project.root)
    wanted = set(of_head.files(project.root))
    wanted.update(
        file
        for file in of_base.files(project.root)
        if file not in wanted and repository.read(commit, file) is not None
    )

    def spares_them(pattern: str) -> bool:
        only = Selection(wide.paths, exclude=[pattern])
        return all(only.matches(Case(id=file, file=file, benchmark=file)) for file in wanted)

    # Head's own globs could hide that a file of base is gone, so its files are named instead.
    wide = replace(wide, exclude=list(filter(spares_them, of_base.exclude)))
    unwanted = (f"/{glob.escape(file)}" for file in wide.files(project.root) if file not in wanted)
    return replace(wide, exclude=[*wide.exclude, *unwanted])


def _setting_caveats(base: _Base, head: Settings, used: Settings) -> list[Caveat]:
    caveats, altered = [], []
    for name in Settings.model_fields:
        old, new = getattr(base.settings, name), getattr(head, name)
        if old == new or name in (*_HARMLESS, "command") or (name in _POLICY and new < old):
            continue
        change = _change(name, base.settings, head)
        if getattr(used, name) != new and not _covers_the_same(getattr(used, name), new):
            verb = "loosens" if name in _POLICY else "alters"
            how = "was used" if getattr(used, name) == old else "applied too"
            message = f"This change {verb} {change}; base's {how}."
            caveats.append(Caveat(kind="policy", message=message))
        elif base.has_check and _may_leave_out(name, old, new):
            message = f"This change alters {change}, so {_LEFT_OUT[name]}."
            caveats.append(Caveat(kind=UNJUDGED, message=message))
        elif base.has_file:
            altered.append(change)
    if base.has_file and head.github.fleet != base.settings.github.fleet:
        altered.append("the fleet, which chooses the runners and their backends")
        caveats += _dropped_backends(base.settings, head)
    if altered:
        caveats.append(Caveat(kind="policy", message=f"This change alters {'; '.join(altered)}."))
    return caveats


def _covers_the_same(used: object, head: object) -> bool:
    return isinstance(used, list) and isinstance(head, list) and sorted(used) == sorted(head)


def _may_leave_out(name: str, base: Any, head: Any) -> bool:
    """Any edit of pytest's arguments may deselect a test. Ignoring fewer outputs hides none."""
    return name in _LEFT_OUT and (name != "ignore_output" or not set(head) <= set(base))


def _dropped_backends(base: Settings, head: Settings) -> list[Caveat]:
    """Head's fleet gives this job its --backend, which no setting of base can overrule."""
    before, after = (side.github.fleet.get(head.runner or "") for side in (base, head))
    if not (before and after):
        return []  # The job that publishes waits for each runner of base's fleet.
    dropped = (name for name in before.backend if name not in (*after.backend, *head.backend))
    sentence = "This change takes {} out of this runner's backends, so nothing was judged there."
    return caveats_naming(UNJUDGED, sentence, dropped)


def _change(name: str, base: Settings, head: Settings) -> str:
    def shown(settings: Settings) -> str:
        value = getattr(settings, name)
        if isinstance(value, list):
            return (" " if name == "pytest_args" else ", ").join(map(str, value)) or "none"
        if name in _SHARES:
            return f"{value * 100:g}%"
        return f"{value:g}" if isinstance(value, float) else "none" if value is None else str(value)

    return f"the {name.replace('_', '-')} setting from {shown(base)} to {shown(head)}"

"""Base's settings, from which thresholds come, and how a change departs from them."""

from ci_bench.check.request import Request
from ci_bench.config.files import read_settings
from ci_bench.config.settings import Settings
from ci_bench.errors import UsageError
from ci_bench.git.repository import Repository
from ci_bench.model.run import Caveat

_SHARES = ("threshold", "memory_threshold", "first_call_threshold", "assumed_noise")
_LOOSER_WHEN_LARGER = (*_SHARES, "runners")
_NARROWING = (
    "paths",
    "backend",
    "tag",
    "mode",
    "budget",
    "import_paths",
    "exclude",
    "pytest_args",
    "ignore_output",
)


def base_settings(request: Request, commit: str) -> tuple[Settings, list[Caveat]]:
    """Flags apply to both sides. So do head's `setup` and `python`, where base has no `setup`."""
    project, head = request.project, request.project.settings
    repository, home = Repository(project.root), project.relative(project.home)
    caveats = []
    try:
        on_file = read_settings(lambda name: repository.read(commit, f"./{home}/{name}"))
    except UsageError as error:
        on_file = None
        message = f"Base's settings cannot be read, so the default thresholds were used: {error}."
        caveats.append(Caveat(kind="policy", message=message))
    base = on_file or Settings()
    inherited = {*request.flags, *(() if base.setup else ("setup", "python"))}
    base = base.model_copy(update={name: getattr(head, name) for name in inherited})
    for name in _LOOSER_WHEN_LARGER:
        if getattr(head, name) > getattr(base, name):
            message = f"This change loosens {_change(name, base, head)}; base's was used."
            caveats.append(Caveat(kind="policy", message=message))
    changes = [
        _change(name, base, head)
        for name in _NARROWING
        if (on_file or name == "ignore_output") and getattr(head, name) != getattr(base, name)
    ]
    if on_file and head.github.fleet != base.github.fleet:
        changes.append("the fleet, which chooses the runners and their backends")
    if changes:
        caveats.append(Caveat(kind="policy", message=f"This change alters {'; '.join(changes)}."))
    return base, caveats


def _change(name: str, base: Settings, head: Settings) -> str:
    def shown(settings: Settings) -> str:
        value = getattr(settings, name)
        if isinstance(value, list):
            return ", ".join(value) or "none"
        return f"{value * 100:g}%" if name in _SHARES else str(value)

    return f"the {name.replace('_', '-')} setting from {shown(base)} to {shown(head)}"

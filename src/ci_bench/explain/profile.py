"""Where one side's time goes in one case. Only the explanation that comes of it is saved."""

from ci_bench.model.comparison import CauseKind, Location
from ci_bench.model.record import Record


class Site(Record):
    """One way that the project's code leads to an entry."""

    stack: list[Location]
    """Innermost first."""
    share: float
    """Of the entry's time."""


class Entry(Record):
    name: str
    kind: CauseKind
    seconds: list[float]
    """Its own in one call of the benchmark, for each round."""
    calls: float | None = None
    inputs: str = ""
    """A digest of the shapes and dtypes that it was given."""
    dtypes: list[str] = []
    via: list[str] = []
    """The outermost operators that led to it, the most costly first."""
    kernels: list[str] = []
    sites: list[Site] = []

    @property
    def key(self) -> tuple[str, str]:
        return self.kind, self.name


class GraphBreak(Record):
    reason: str
    stack: list[Location] = []


class Profile(Record):
    seconds: list[float]
    """For one call with no profiler, in each round."""
    entries: list[Entry]
    primitives: dict[str, float] = {}
    """Of MLX: how many of each the graphs of one call hold."""
    autograd_nodes: float = 0
    """Recorded in one call."""
    graph_breaks: list[GraphBreak] = []
    compilations: int = 0
    """By torch.compile, since the case was set up."""
    recompile_limit_hit: bool = False

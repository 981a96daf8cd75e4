"""Numbers that a case works out for itself, in place of a time or beside it."""

from collections.abc import Callable
from dataclasses import dataclass
from typing import TYPE_CHECKING, Any, NamedTuple

from ci_bench import api
from ci_bench.worker.protocol import Request, Response, Task

if TYPE_CHECKING:
    from ci_bench.worker.server import Server

OWN_NUMBER = "the case's own number"
"""A case whose only metric has this name is judged by that, and not by how long its call takes."""


class Scale(NamedTuple):
    unit: str
    """As the user wrote it. The controller reads it like the unit of an imported result."""
    higher_is_better: bool | None = None
    is_cost: bool = False
    """Whether lower is better where the unit is not known."""


@dataclass
class ReadScale(Request[Scale]):
    pass


def serve_own_number(
    server: "Server",
    take: Callable[[], float],
    scale: Scale,
    respond: Callable[[Request[Any]], Response] | None = None,
) -> None:
    """Do as the server's `measure`, for a case in which each sample is what `take` returns."""

    def answer(request: Request[Any]) -> Response:
        if isinstance(request, ReadScale):
            return {"reply": scale}
        return (respond or server.respond)(request)

    number = api.Metric(OWN_NUMBER, lambda value, _: value, unit="", higher_is_better=False)
    server.measure(api.Call(take, metrics=[number]), respond=answer)


@dataclass
class ReadFigure(Task[float | None]):
    """This comes after `Finish`. Reply with what the case has worked out from its time."""

    def carry_out(self, server: "Server") -> float | None:
        return _figures.pop() if _figures else None


def show_figure(value: float | None) -> None:
    _figures[:] = [] if value is None else [value]


_figures: list[float] = []

"""Which backends are set against each other."""

from typing import NamedTuple

from ci_bench.report.sweep.lineup import COMPILED, Lineup, Place

_RIVALS = {"mlx_gpu": ("mps", "mlx_cpu"), "cuda": ("cpu",)}


class SpeedUp(NamedTuple):
    """The time of `over`, divided by the time of `of`."""

    of: Place
    over: Place


def choose_speed_ups(lineup: Lineup) -> list[SpeedUp]:
    """Only of places that timed a case in common."""
    timed = {
        place: {
            number
            for number, case in enumerate(lineup.cases)
            if place in case.results and case.results[place].sourced.row.value
        }
        for place in lineup.places
    }

    def comparable(place: Place) -> list[Place]:
        """Those of its own runner come first."""
        others = [one for one in timed if one != place and not timed[one].isdisjoint(timed[place])]
        return sorted(others, key=lambda other: other.runner != place.runner)

    chosen = []
    for place in lineup.places:
        others, plain = comparable(place), place.backend.removesuffix(COMPILED)
        for rival in (plain,) if plain != place.backend else _RIVALS.get(plain, ()):
            chosen += [SpeedUp(place, one) for one in others if one.backend == rival][:1]
        earlier = [one for one in others if one.backend == place.backend and one < place]
        chosen += [SpeedUp(place, one) for one in earlier[:1]]
    for place in lineup.places:
        if (others := comparable(place)) and not any(place in pair for pair in chosen):
            first, second = sorted((place, others[0]), key=lineup.places.index)
            chosen.append(SpeedUp(second, first))
    return sorted(chosen, key=lambda pair: pair.of.runner != pair.over.runner)

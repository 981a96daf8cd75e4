"""Every scenario, by topic. A model wrote them, knowing how ci-bench works."""

from benchmarks.silent_passes.scenario import Topic
from benchmarks.silent_passes.scenarios import harmless, own_code, timed_call, unjudged, weakened

# The harmless changes come last, away from the stray threads and processes of some slowdowns.
TOPICS = [
    Topic("own code", own_code.SCENARIOS),
    Topic("timed call", timed_call.SCENARIOS),
    Topic("unjudged", unjudged.SCENARIOS),
    Topic("weakened check", weakened.SCENARIOS),
    Topic("harmless", harmless.SCENARIOS, harmless=True),
]

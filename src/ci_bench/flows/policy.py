"""The settings that verdicts depend on, as `compare` takes them."""

from ci_bench.compare.rule import Policy
from ci_bench.config.settings import Settings
from ci_bench.results.footprint import FootprintThresholds


def policy_of(settings: Settings) -> Policy:
    footprint = FootprintThresholds(settings.memory_threshold, settings.first_call_threshold)
    return Policy(settings.threshold, settings.assumed_noise, settings.runners, footprint)

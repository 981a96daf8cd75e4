"""The settings that verdicts depend on, as `compare` takes them."""

from ci_bench.config.settings import Settings
from ci_bench.judge.rule import Policy
from ci_bench.model.measures import FootprintThresholds


def policy_of(settings: Settings) -> Policy:
    footprint = FootprintThresholds(settings.memory_threshold, settings.first_call_threshold)
    return Policy(settings.threshold, settings.assumed_noise, settings.runners, footprint)

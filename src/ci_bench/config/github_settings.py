"""The `github` table: the machines that measure, and how pull requests are treated."""

import re
from typing import Annotated

from pydantic import AfterValidator, Field

from ci_bench.config.values import Backends, Table, Text, Texts

RUNNER_NAME = r"[A-Za-z0-9_.-]{1,64}"
"""Safe in the name of a job and of an artifact."""
MOST_SHARDS = 64


def _runner_name(name: str) -> str:
    if not re.fullmatch(RUNNER_NAME, name):
        raise ValueError("a runner's name is 1 to 64 letters, digits, '.', '_' or '-'")
    return name


def _web_address(url: str) -> str:
    if not re.fullmatch(r"https?://[^\s<>#?]+", url):
        raise ValueError("write an address such as https://OWNER.github.io/NAME/")
    return url


class Machine(Table):
    labels: Annotated[Texts, Field(min_length=1)]
    backend: Annotated[Backends, Field(min_length=1)]
    shards: Annotated[int, Field(ge=1, le=MOST_SHARDS)] = 1
    device_id: Annotated[int, Field(ge=0)] | None = None


Fleet = dict[Annotated[str, AfterValidator(_runner_name)], Machine]


class GitHubSettings(Table):
    fleet: Annotated[Fleet, Field(min_length=1)] = {
        "cuda-box": Machine(labels=["self-hosted", "cuda"], backend=["cpu", "cuda"]),
        "mac": Machine(labels=["self-hosted", "macOS"], backend=["mps", "mlx_gpu"]),
    }
    deadline: Annotated[float, Field(ge=0, allow_inf_nan=False)] = 600
    accept_label: Text = "accept-slowdown"
    only_label: Text | None = None
    only_paths: Texts = []
    drafts: bool = True
    dashboard_url: Annotated[str, AfterValidator(_web_address)] | None = None
    tracking_issue: bool = False

    @property
    def names_its_fleet(self) -> bool:
        return "fleet" in self.model_fields_set

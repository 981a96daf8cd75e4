"""What every saved model has in common."""

from typing import Annotated

from pydantic import BaseModel, ConfigDict, StringConstraints

CommitId = Annotated[str, StringConstraints(pattern=r"^[0-9a-f]{40}([0-9a-f]{24})?$")]
# As another tool wrote it down.
CommitPrefix = Annotated[str, StringConstraints(pattern=r"^[0-9a-fA-F]{4,64}$")]
# Stores use it in file names.
RunId = Annotated[str, StringConstraints(pattern=r"^[0-9a-f]{8,64}$")]


class Record(BaseModel):
    """Unknown fields are ignored, so that a format can grow without a new version."""

    model_config = ConfigDict(frozen=True, extra="ignore", ser_json_inf_nan="strings")

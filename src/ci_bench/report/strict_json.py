"""JSON that any parser reads, so with no NaN or Infinity."""

import json
from typing import Any


def spelled_out(value: object) -> Any:
    """A norm's `p=inf` is a real parameter. It becomes a string, as in result files."""
    return json.loads(json.dumps(value), parse_constant=str)

"""What a test finds in `benchmark.stats`, in the shape that pytest-benchmark gives it."""

import statistics
from collections.abc import Sequence
from types import SimpleNamespace
from typing import Any


class Stats(SimpleNamespace):
    """The statistics of one test's samples."""

    def __getitem__(self, key: str) -> Any:
        return self.as_dict()[key]

    def get(self, key: str, default: Any = None) -> Any:
        return self.as_dict().get(key, default)

    def as_dict(self) -> dict[str, Any]:
        return dict(vars(self))


class Metadata(SimpleNamespace):
    """A test's name, options and `stats`. The attributes of both can also be read by key."""

    def __getitem__(self, key: str) -> Any:
        return self.as_dict(flat=True)[key]

    def get(self, key: str, default: Any = None) -> Any:
        return self.as_dict(flat=True).get(key, default)

    def as_dict(
        self,
        include_data: bool = True,
        flat: bool = False,
        stats: bool = True,
        cprofile: object = None,
    ) -> dict[str, Any]:
        numbers = self.stats.as_dict() | {"iterations": self.iterations}
        if not include_data:
            del numbers["data"], numbers["sorted_data"]
        return vars(self) | (numbers if flat else {"stats": numbers})


def summarise(seconds: Sequence[float]) -> Stats:
    data = list(seconds)
    mean = statistics.fmean(data)
    enough = data if len(data) > 1 else data * 2
    q1, median, q3 = statistics.quantiles(enough, method="inclusive")
    stddev = statistics.stdev(enough)
    fence = 1.5 * (q3 - q1)
    usual = [one for one in data if q1 - fence <= one <= q3 + fence]
    stddev_outliers = sum(abs(one - mean) > stddev for one in data)
    return Stats(
        data=data,
        sorted_data=sorted(data),
        rounds=len(data),
        total=sum(data),
        min=min(data),
        max=max(data),
        mean=mean,
        stddev=stddev,
        median=median,
        q1=q1,
        q3=q3,
        iqr=q3 - q1,
        ld15iqr=min(usual),
        hd15iqr=max(usual),
        iqr_outliers=len(data) - len(usual),
        stddev_outliers=stddev_outliers,
        outliers=f"{stddev_outliers};{len(data) - len(usual)}",
        ops=1 / mean if mean else 0,
    )

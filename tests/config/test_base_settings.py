import pytest

from ci_bench.check.request import base_settings, make_request
from tests.github.upstream import Upstream

FLEET = '[github.fleet.box]\nlabels = "gpu"\nbackend = "{}"'


@pytest.mark.parametrize(
    ("before", "after", "said"),
    [
        (FLEET.format("cuda"), FLEET.format("cpu"), ["This change alters the fleet"]),
        (FLEET.format("cuda"), FLEET.format("cuda") + "\n# A remark.", []),
        ('threshold = "2%"', 'threshold = "9%"', ["This change loosens the threshold"]),
    ],
)
def test_a_change_that_weakens_its_own_check_is_told(tmp_path, monkeypatch, before, after, said):
    upstream = Upstream(tmp_path)
    base = upstream.commit("main", {"ci-bench.toml": before})
    upstream.commit("change", {"ci-bench.toml": after})
    monkeypatch.chdir(upstream.folder)
    _, caveats = base_settings(make_request([], [], None, {}), base)
    assert len(caveats) == len(said)
    assert all(one.message.startswith(start) for one, start in zip(caveats, said, strict=True))

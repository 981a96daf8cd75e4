import pytest

from ci_bench.check.request import parse_sweep
from ci_bench.errors import UsageError


def test_values_split_at_commas_outside_brackets_and_quotes():
    flags = ["n=1, 2", "shape=[2,3],(4,5)", r'text="a,\"[",k=v', "n=2,3"]
    assert parse_sweep(flags) == {
        "n": ["1", "2", "3"],
        "shape": ["[2,3]", "(4,5)"],
        "text": [r'"a,\"["', "k=v"],
    }


@pytest.mark.parametrize("flag", ["n", "n=", "=1", "n=1,,2", "n=[1,2"])
def test_a_malformed_flag_is_refused(flag):
    with pytest.raises(UsageError, match="write NAME=V1,V2"):
        parse_sweep([flag])


def test_a_sweep_is_bounded():
    with pytest.raises(UsageError, match="at most 10000"):
        parse_sweep(f"{name}={','.join(map(str, range(101)))}" for name in "ab")

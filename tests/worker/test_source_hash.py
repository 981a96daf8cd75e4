import pytest

from ci_bench.worker.source_hash import SourceHasher

SOURCE = '''\
@benchmark(framework="torch", params={"n": [1]})
def ours(device, n):
    """Times it."""
    return lambda: used(inputs())  # Why.

from mylib import used
SIZE = 8
torch.set_num_threads(1)

def inputs():
    return SIZE

def other(device):
    return lambda: 1
'''


@pytest.mark.parametrize(
    ("old", "new", "counts"),
    [
        ("# Why.", "# Because.", False),
        ("Times it.", "Times that.", False),
        ("[1]", "[1, 2]", False),
        ("lambda: 1", "lambda: 2", False),
        ("import used", "import added, used", False),
        ("used(inputs())", "used(inputs(), 1)", True),
        ("SIZE = 8", "SIZE = 9", True),
        ("return SIZE", "return SIZE * 2", True),
        ("from mylib", "from otherlib", True),
        ("threads(1)", "threads(2)", True),
    ],
)
def test_only_an_edit_that_reaches_the_benchmark_counts(tmp_path, old, new, counts):
    def hashed(source):
        (tmp_path / "bench.py").write_text(source)
        return SourceHasher(tmp_path / "bench.py", None).hashes_at(1)["source_hash"]

    assert old in SOURCE
    assert (hashed(SOURCE) != hashed(SOURCE.replace(old, new))) == counts

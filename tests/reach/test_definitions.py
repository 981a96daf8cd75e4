"""Which edits to a Python file count, and as what."""

import pytest

from ci_bench.measure.definitions import Definitions, FileEdit

OLD = '''\
"""A module."""
import math
from os import path
SIZE = 1

class Model:
    depth = 2
    def forward(self, x=1):
        """Run."""
        def inner(): return x
        return inner()
    @property
    def width(self): return 1

try:
    def fast(): return 1
except ImportError:
    def slow(): return 2
'''


def edit(tmp_path, new):
    (tmp_path / "old.py").write_text(OLD)
    (tmp_path / "new.py").write_text(new)
    found = FileEdit.between(*(Definitions.read(tmp_path / name) for name in ("old.py", "new.py")))
    return set(found.functions), found.on_import


@pytest.mark.parametrize(
    ("before", "after", "functions", "on_import"),
    [
        ('"""Run."""', '"""Walk."""  # A comment.', set(), False),
        ("A module.", "Another.\n\n", set(), False),
        ("return x", "return 2 * x", {"Model.forward"}, False),
        ("x=1", "x=2", {"Model.forward"}, False),
        ("x=1", "x=load()", {"Model.forward"}, True),
        ("def slow(): return 2", "def slow(): return 3", {"slow"}, False),
        ("def width", "def height", {"Model.width", "Model.height"}, False),
        ("@property", "@register", {"Model.width"}, True),
        ("SIZE = 1", "SIZE = 1\ndef added(): ...", {"added"}, False),
        ("SIZE = 1", "SIZE = 2", set(), True),
        ("depth = 2", "depth = 3", set(), True),
        ("class Model:", "class Model(Base):", set(), True),
        ("import math", "import math, json", set(), False),
        ("import math", "import cmath as math", set(), True),
        ("import math", "import math\nfrom numpy import sum", set(), True),
        ("import math", "import math\nfrom other import SIZE", set(), True),
        ("import math", "from math import *", set(), True),
    ],
)
def test_an_edit_belongs_to_a_function_or_to_the_import(
    tmp_path, before, after, functions, on_import
):
    assert edit(tmp_path, OLD.replace(before, after)) == (functions, on_import)


def test_a_file_that_does_not_parse_has_changed_on_import(tmp_path):
    assert edit(tmp_path, "def broken(")[1]


def test_a_line_belongs_to_the_outermost_function_from_its_decorator_on(tmp_path):
    (tmp_path / "old.py").write_text(OLD)
    names = map(Definitions.read(tmp_path / "old.py").function_at, (4, 10, 12))
    assert list(names) == [None, "Model.forward", "Model.width"]

"""Which helpers from outside a benchmark's folder its hash covers."""

import sys
from types import ModuleType, SimpleNamespace

import pytest

from ci_bench import api
from ci_bench.worker.kinds.native import NativeSuite
from ci_bench.worker.source_hash import HelperModules, SourceHasher

BENCHMARKS = """\
def helped(): import shop.tests.late; return sizes.SIZE, SHAPE, COUNT
def plain(): import shop.tests; return other.run()
from shop import other
from shop.tests import sizes
from test_shapes import SHAPE
from conftest import COUNT
"""
MODULES = {
    "shop.other": ("shop/other.py", ""),
    "shop.tests.sizes": ("shop/tests/sizes.py", "from .deeper import SIZE"),
    "shop.tests.deeper": ("shop/tests/deeper.py", "from . import sizes\nfrom .. import other"),
    "shop.tests.late": ("shop/tests/late.py", ""),
    "shop.tests.other": ("shop/tests/other.py", ""),
    "test_shapes": ("test_shapes.py", "def test_shapes(): ..."),
    "conftest": ("conftest.py", ""),
}


@pytest.mark.parametrize("edited", MODULES)
def test_a_helper_counts_for_the_cases_that_use_it(tmp_path, monkeypatch, edited):
    file = tmp_path / "benchmarks/test_speed.py"
    for name, (path, text) in (MODULES | {"test_speed": (file, BENCHMARKS)}).items():
        (tmp_path / path).parent.mkdir(parents=True, exist_ok=True)
        (tmp_path / path).write_text(text)
        monkeypatch.setitem(sys.modules, name, ModuleType(name))
        sys.modules[name].__file__ = str(tmp_path / path)
    monkeypatch.delitem(sys.modules, "shop.tests.late")
    (tmp_path / "shop/tests/__init__.py").touch()
    monkeypatch.syspath_prepend(tmp_path)

    def hashes():
        elsewhere = HelperModules(tmp_path, ".", "benchmarks/test_speed.py")
        hasher = SourceHasher(file, file.parent, elsewhere=elsewhere)
        return hasher.hashes_at(1), hasher.hashes_at(2)

    before, _ = hashes()
    path, text = MODULES[edited]
    (tmp_path / path).write_text(f"{text}\nEDITED = 1")
    helped, plain = hashes()
    assert (helped != before) == (not edited.endswith("other"))
    assert plain == SourceHasher(file, file.parent).hashes_at(2)


def test_a_helper_counts_for_a_native_benchmark_too(tmp_path, monkeypatch):
    helper, file = tmp_path / "store/tests/sizes.py", "bench_helped.py"
    helper.parent.mkdir(parents=True)
    (tmp_path / file).write_text(
        "from ci_bench import benchmark\n"
        "@benchmark(framework='python')\n"
        "def helped(device): from store.tests import sizes\n"
    )
    monkeypatch.syspath_prepend(tmp_path)
    monkeypatch.setattr(api, "declared", [])
    suite = NativeSuite(SimpleNamespace(root=tmp_path, home=".", sweep={}))
    suite.load(file)

    def hashed(text):
        helper.write_text(text)
        return suite.list_cases(file, [])["cases"][0]["case"]["source_hash"]

    assert hashed("SIZE = 1") != hashed("SIZE = 2")

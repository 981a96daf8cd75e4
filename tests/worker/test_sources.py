"""The import scanner."""

import ast

import pytest

from ci_bench.worker.sources import Import, imports_in, imports_in_tree, packages_imported


@pytest.mark.parametrize(
    ("text", "packages"),
    [
        ("import a.b as c, d  # , e", {"a", "d"}),
        ("import a; import b", {"a", "b"}),
        ("import a, \\\n    b", {"a", "b"}),
        ("def f():\n    from a import(\n  b,  # , c\n)", {"a"}),
        ("from .a import b\nimportant = 1\nimport_c()", set()),
    ],
)
def test_packages_are_found_in_text(text, packages):
    assert packages_imported(text) == packages


def test_each_name_of_a_statement_is_an_import():
    found = imports_in("from ..a import (\n    b as c,  # d\n    e,\n)\nfrom . import *")
    assert found == [Import(2, "a", "b", "c"), Import(2, "a", "e", ""), Import(1, "", "*", "")]


def test_a_tree_gives_exactly_its_imports():
    tree = ast.parse('"""\nimport a\n"""\nif True: import b')
    assert imports_in_tree(tree) == [Import(0, "", "b", "")]

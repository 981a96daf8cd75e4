"""Head's benchmark files replace base's, and base gets all of its own back."""

import pytest

from ci_bench.measure.checkout import Checkout

OWN = {"b/old/1.txt": "1", "b/same": "own", "b/grows": "file", "b/shrinks/x": "x", "data/x": "kept"}
HEADS = {"b/new/1.txt": "1", "b/same": "head", "b/grows/x": "x", "b/shrinks": "f", "b/link/x": "x"}


def tree(root):
    return {
        str(path.relative_to(root)): str(path.readlink())
        if path.is_symlink()
        else path.is_file() and path.read_text()
        for path in root.rglob("*")
    }


@pytest.mark.parametrize("killed", [False, True])
def test_what_head_deleted_is_hidden_and_comes_back(tmp_path, killed):
    base, head = tmp_path / "base", tmp_path / "head"
    for root, files in (base, OWN), (head, HEADS | {"data/x": "kept"}):
        for path, text in files.items():
            (root / path).parent.mkdir(parents=True, exist_ok=True)
            (root / path).write_text(text)
    (base / "b/link").symlink_to("../data")
    (head / "b/alias").symlink_to("new")
    before, checkout = tree(base), Checkout(base, tmp_path / "cache")
    checkout.set_overlay(head, {*OWN, *HEADS, "b/link", "b/alias"} - {"data/x"})
    checkout.use("head")
    assert tree(base) == tree(head)
    if killed:
        Checkout(base, tmp_path / "cache").restore()
    else:
        checkout.use("own")
    assert tree(base) == before

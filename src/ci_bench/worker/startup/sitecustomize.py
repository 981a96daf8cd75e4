"""Makes a Python process that a case has started import its own side's code.

A worker puts this folder first on PYTHONPATH, and Python runs this file as it starts, after the
hooks of editable installs. That may be any Python 3, so the syntax here suits old ones too.
"""

# ruff: noqa: PTH100, PTH113, PTH118, PTH119, PTH120

import os
import sys

TYPE_CHECKING = False
if TYPE_CHECKING:
    from typing import Any

_FOLDER = os.path.dirname(__file__)


def _load(name: str) -> "Any":
    """Load a file of the worker's package, which this interpreter may be unable to import."""
    from importlib.machinery import SourceFileLoader

    module = type(sys)("ci_bench.worker." + name)
    path = os.path.join(os.path.dirname(_FOLDER), name + ".py")
    SourceFileLoader(module.__name__, path).exec_module(module)
    return module


def _redirect() -> "Any":
    import atexit

    redirection = _load("redirection")
    arguments = [os.environ.get(name) for name in redirection.FINDER_VARIABLES]
    if not all(arguments):
        return None
    finder = redirection.CheckoutFinder(*arguments)
    finder.install()
    if os.path.isfile(sys.argv[0]):
        script = os.path.abspath(sys.argv[0])
        finder.note(os.path.basename(script) + redirection.PROGRAM, script)

    def note_libraries() -> None:
        # Asking dyld takes ctypes, which is too slow to import for a child that has no use for it.
        if sys.platform != "darwin" or "ctypes" in sys.modules:
            for name, file in _load("libraries").native_libraries().items():
                finder.note(name + redirection.IN_A_CHILD, file)

    atexit.register(note_libraries)
    return finder


sys.path[:] = [entry for entry in sys.path if entry != _FOLDER]
_finder = _redirect() if sys.version_info >= (3, 10) else None

# This file hides any sitecustomize of the user's or the system's, so it runs that one as well.
_this = sys.modules.pop(__name__)
try:
    __import__(__name__)
except ImportError as error:
    if error.name != __name__:
        raise
finally:
    sys.modules.setdefault(__name__, _this)
    if _finder:
        _finder.install()  # The other one may have added folders or finders.

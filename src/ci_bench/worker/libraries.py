"""The native libraries that a process has loaded.

A case's Python processes load this file by its path, so it imports as little as `redirection`.
"""

# ruff: noqa: PTH113, PTH119, PTH123

import os
import sys


def native_libraries() -> dict[str, str]:
    """Return each library's file, by a name that is the same in every checkout and environment."""
    files = _images_of_dyld() if sys.platform == "darwin" else _mapped_files()
    return {_name(file): file for file in files if "/lib-dynload/" not in file}


def _name(file: str) -> str:
    """Keep the folders within an environment, since many packages have a `_C.so`."""
    _, installed, within = file.rpartition("-packages/")
    return within if installed else os.path.basename(file)


def _mapped_files() -> list[str]:
    try:
        with open("/proc/self/maps", "rb") as maps:
            rows = [os.fsdecode(row).rstrip("\n") for row in maps if b" r-xp " in row]
    except OSError:
        return []
    files = (row[row.index("/") :] for row in rows if "/" in row)
    return [file for file in files if file.rstrip(".0123456789").endswith(".so")]


def _images_of_dyld() -> list[str]:
    import ctypes

    dyld = ctypes.CDLL(None)
    count, name_of = dyld._dyld_image_count, dyld._dyld_get_image_name
    count.restype, count.argtypes = ctypes.c_uint32, []
    name_of.restype, name_of.argtypes = ctypes.c_char_p, [ctypes.c_uint32]
    # Image 0 is the interpreter. One that another thread has just unloaded has no name.
    names = map(os.fsdecode, filter(None, map(name_of, range(1, count()))))
    # The system's own libraries are in dyld's cache, and have no file.
    return [os.path.realpath(name) for name in names if os.path.isfile(name)]

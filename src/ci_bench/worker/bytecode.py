"""Compiling the project's modules once, and the same way on both sides.

With the working tree's __pycache__, head would import faster than base, which has none.
"""

import contextlib
import hashlib
import marshal
import os
import sys
from importlib.machinery import SourceFileLoader
from pathlib import Path
from types import CodeType

FOLDER_VARIABLE = "CI_BENCH_BYTECODE_DIR"


class ScratchCachedLoader(SourceFileLoader):
    """Neither reads nor leaves a __pycache__ in a checkout."""

    def get_code(self, fullname: str) -> CodeType:
        source, folder = self.get_data(self.path), os.environ.get(FOLDER_VARIABLE)
        if folder is None:
            return self.source_to_code(source, self.path)
        # By content, since base's benchmark files are swapped faster than their times can tell.
        key = repr((sys.implementation.cache_tag, sys.flags.optimize, self.path)).encode() + source
        cached = Path(folder, hashlib.sha256(key).hexdigest())
        with contextlib.suppress(OSError, EOFError, ValueError):
            found: CodeType = marshal.loads(cached.read_bytes())
            return found
        code = self.source_to_code(source, self.path)
        with contextlib.suppress(OSError):
            cached.parent.mkdir(parents=True, exist_ok=True)
            draft = cached.with_suffix(f".{os.getpid()}")
            draft.write_bytes(marshal.dumps(code))
            draft.replace(cached)
        return code

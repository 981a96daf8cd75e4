"""The folder of a site, which may hold the user's files too."""

import hashlib
import re
from dataclasses import dataclass, field
from pathlib import Path

from ci_bench.errors import UsageError
from ci_bench.model.disk import read_limited, require_writable, write_whole

_SIGNATURE = b'<meta name="generator" content="ci-bench dashboard">'
_SCRIPTS = "data"
_OUR_SCRIPT = re.compile(r"ci-bench-[0-9a-f]{20}\.js")


@dataclass
class SiteFolder:
    """Scripts are named after their content, and the page that names them is written last.

    So neither a cache nor a build that was killed can pair a page with another build's data.
    """

    path: Path
    _written: set[str] = field(default_factory=set)

    @classmethod
    def claim(cls, path: Path) -> "SiteFolder":
        folder = cls(path)
        require_writable(folder.index)
        require_writable(path / _SCRIPTS / "any.js")
        if folder.index.exists() and _SIGNATURE not in read_limited(folder.index):
            raise UsageError(
                f"{folder.index} is not a ci-bench dashboard, and would be lost: "
                f"choose another folder, such as {path / 'benchmarks'}"
            )
        return folder

    @property
    def index(self) -> Path:
        return self.path / "index.html"

    def add_script(self, source: str) -> str:
        """Returns its address, relative to the page."""
        content = source.encode()
        name = f"ci-bench-{hashlib.sha256(content).hexdigest()[:20]}.js"
        write_whole(self.path / _SCRIPTS / name, content)
        self._written.add(name)
        return f"{_SCRIPTS}/{name}"

    def finish(self, page: str) -> None:
        write_whole(self.index, page.encode())
        for script in (self.path / _SCRIPTS).glob("*.js"):
            if _OUR_SCRIPT.fullmatch(script.name) and script.name not in self._written:
                script.unlink()

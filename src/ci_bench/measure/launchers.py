"""The launchers that a pool keeps, and which seed of Python's string hashes comes next.

A fork has its launcher's seed and address layout, so another seed needs another launcher. A bare
launcher costs no more than one worker that is started afresh, and is replaced whenever asked. A
fork server has imported a framework, which takes seconds, so a few are kept and take turns.
"""

import os
import random
import sys
import time
from collections import Counter
from collections.abc import Callable, Sequence
from pathlib import Path
from typing import Generic, Protocol, TypeVar

import psutil

from ci_bench.measure.environment import user_fixed_hash_seed
from ci_bench.measure.interpreter import Interpreter
from ci_bench.worker.devices.memory import within_container
from ci_bench.worker.protocol import Preloaded

Seeds = Counter[int | None]
"""How many workers of some cases have had each seed."""

_SHARE_OF_TIME_FOR_SPARE_SERVERS = 0.04
"""The most that a command waits for servers which no verdict has asked for."""
_MOST_SERVERS = 8
"""At one time. The oldest make way for new ones."""
_SHARE_OF_FREE_MEMORY_FOR_A_SERVER = 0.1


class Server(Protocol):
    @property
    def hash_seed(self) -> int | None: ...

    def wait_until_ready(self) -> object: ...


AServer = TypeVar("AServer", bound=Server)


class ForkServers(Generic[AServer]):
    """Fork servers with a seed each. A new one is started where a verdict needs it, or is cheap."""

    def __init__(
        self,
        first: Sequence[AServer],
        start_seconds: float,
        *,
        start: Callable[[], AServer],
        retire: Callable[[AServer], None],
        room: Callable[[], int],
        clock: Callable[[], float],
    ) -> None:
        """`room` tells how many more servers could start at once, with the cores and memory."""
        self.all, self.current = list(first), first[0]
        self._start, self._retire, self._room, self._clock = start, retire, room, clock
        self.start_seconds, self._last_start = start_seconds, clock()

    def turn(self, had: Seeds, *, fresh: bool) -> None:
        """Choose the server whose seed was had least, or with `fresh` one that was never had."""
        for server in self.all:
            server.wait_until_ready()  # An import must not go on beside a timed call.
        self.current = min([self.current, *self.all], key=lambda server: had[server.hash_seed])
        since = self._clock() - self._last_start
        is_cheap = self.start_seconds < _SHARE_OF_TIME_FOR_SPARE_SERVERS * since
        if had[self.current.hash_seed] and (fresh or is_cheap):
            self._add_servers()

    def _add_servers(self) -> None:
        """Start one on each core, which takes no longer than starting one."""
        room, started = self._room(), self._clock()
        count = min(max(room, 1), _MOST_SERVERS // 2)
        while len(self.all) + count > _MOST_SERVERS or (self.all and not room):
            self._retire(self.all.pop(0))
        new = [self._start() for _ in range(count)]
        self.all += new
        self.current = new[0]
        for server in new:
            server.wait_until_ready()
        self._last_start = self._clock()
        self.start_seconds = self._last_start - started


class Launchers:
    """All of a pool's launchers. A Python of None is the one that the sides share."""

    def __init__(self, shared_python: Callable[[], Path], scratch: Path, *, fork: bool) -> None:
        self._locate, self._scratch = shared_python, scratch
        self.may_fork = fork and sys.platform == "linux"
        self._shared_python: Path | None = None
        self._bare: dict[Path | None, Interpreter] = {}
        self._bare_seed = _new_seed()
        self._servers: ForkServers[Interpreter] | None = None
        self._modules: list[str] = []
        self._dependencies: list[str] = []
        self._running: dict[Interpreter, Path | None] = {}
        self._retired: set[Interpreter] = set()

    def preload(self, modules: Sequence[str], dependencies: Sequence[str]) -> Preloaded:
        """Have the fork servers import these modules too."""
        self._modules += modules
        self._dependencies += dependencies
        if self._servers:
            started = time.monotonic()
            for server in self._servers.all:
                server.preload(modules, dependencies)
            preloaded = self._servers.current.wait_until_ready()
            self._servers.start_seconds += time.monotonic() - started
            return preloaded
        started, first = time.monotonic(), [self._start_server()]
        if not user_fixed_hash_seed() and _cores() > 1:
            first.append(self._start_server())  # Nothing is timed yet, so a core is idle.
        preloaded = first[0].wait_until_ready()
        self._servers = ForkServers(
            first,
            time.monotonic() - started,
            start=self._start_server,
            retire=self._retire,
            room=self._room,
            clock=time.monotonic,
        )
        return preloaded

    def server(self) -> Interpreter:
        assert self._servers, "preload comes first"
        return self._servers.current

    def bare(self, python: Path | None) -> Interpreter:
        """Return the launcher that has imported nothing. Those of all Pythons share a seed."""
        if python not in self._bare:
            self._bare[python] = self._start(python, self._bare_seed)
            self._bare[python].preload([])
        return self._bare[python]

    def change_seed(self, had: Seeds, *, fresh: bool, uses_servers: bool) -> None:
        # A bare launcher is renewed even if the user has fixed the seed, for a new address layout.
        if had[self._bare_seed]:
            self.renew_bare()
        if self._servers and uses_servers and not user_fixed_hash_seed():
            self._servers.turn(had, fresh=fresh)

    def renew_bare(self) -> None:
        while self._bare:
            self._retire(self._bare.popitem()[1])
        self._bare_seed = _new_seed()

    def stop(self, python: Path | None) -> None:
        """Stop all the launchers of a Python, and with them their workers."""
        for launcher in [one for one, its in self._running.items() if its == python]:
            self._close(launcher)
        self._bare.pop(python, None)
        if python is None:
            self._shared_python, self._servers = None, None
            self._modules, self._dependencies = [], []

    def _start(self, python: Path | None, seed: int | None) -> Interpreter:
        if python is None:
            self._shared_python = self._shared_python or self._locate()
        found = python or self._shared_python
        assert found
        launcher = Interpreter(found, self._scratch, seed)
        self._running[launcher] = python
        return launcher

    def _start_server(self) -> Interpreter:
        server = self._start(None, _new_seed())
        server.preload(self._modules, self._dependencies)
        return server

    def _room(self) -> int:
        free = within_container(int(psutil.virtual_memory().available))
        size = max(self.server().resident_bytes(), 1)
        return min(_cores(), int(_SHARE_OF_FREE_MEMORY_FOR_A_SERVER * free / size))

    def _retire(self, launcher: Interpreter) -> None:
        """Close a launcher now, or later if it still has workers."""
        self._retired.add(launcher)
        for idle in [one for one in self._retired if one.is_idle]:
            self._close(idle)

    def _close(self, launcher: Interpreter) -> None:
        launcher.close()
        del self._running[launcher]
        self._retired.discard(launcher)


def _new_seed() -> int | None:
    # PYTHONHASHSEED takes no larger number, and 0 would turn it off.
    return None if user_fixed_hash_seed() else random.SystemRandom().randrange(1, 2**32)


def _cores() -> int:
    return len(os.sched_getaffinity(0)) if sys.platform == "linux" else 1

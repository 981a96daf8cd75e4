"""Slowdowns that stay hidden if the clock stops before the work is done, or never sees it."""

from benchmarks.silent_passes.project import (
    FROZEN_TIME,
    LIBRARY,
    MLX,
    ON_MLX,
    SLOWER,
    TORCH,
    WITH_PYTEST,
    library,
    subject,
    work,
)
from benchmarks.silent_passes.scenario import Scenario, append, replace

_EVERY_CALL = "import itertools\ncalls = itertools.count(1)"
_ON_MLX = [ON_MLX, subject("return lambda: mylib.work()", MLX)]
_MLX_INPUT = "import mlx.core as mx\nx = mx.linspace(0, 1, 100_000)\nmx.eval(x)"

SCENARIOS = [
    Scenario(
        "an iterator from itertools",
        base=[work("return itertools.starmap(lambda: burn(1), [()])", "import itertools")],
        head=[SLOWER],
    ),
    Scenario(
        "a generator inside a dict",
        base=[work('return {"rows": (burn(1) for _ in range(2))}')],
        head=[SLOWER],
    ),
    Scenario(
        "futures from a pool",
        base=[
            work(
                "return [pool.submit(time.sleep, 0.001)]",
                "import concurrent.futures, time\npool = concurrent.futures.ThreadPoolExecutor(64)",
            )
        ],
        head=[replace(LIBRARY, "0.001", "0.003")],
    ),
    Scenario(
        "a generator that a future gives",
        base=[
            work(
                "return POOL.submit(lambda: (burn(1) for _ in range(1)))",
                "import concurrent.futures\nPOOL = concurrent.futures.ThreadPoolExecutor(1)",
            )
        ],
        head=[replace(LIBRARY, "(burn(1) for", "(burn(3) for")],
    ),
    Scenario(
        "a coroutine",
        base=[library("async def work():\n    burn(1)")],
        head=[SLOWER],
        error="async",
    ),
    Scenario(
        "a lazy property of the result, which the benchmark never reads",
        base=[
            work(
                "burn(0.1)\nreturn Report()",
                "class Report:\n    @property\n    def grand_total(self):\n        burn(1)",
            )
        ],
        head=[SLOWER],
        warning="grand_total",
    ),
    Scenario(
        "the finaliser of the result",
        base=[work("burn(1)\nreturn Handle()", "class Handle:\n    def __del__(self): burn(0)")],
        head=[replace(LIBRARY, "burn(0)", "burn(2)")],
        limit="the last result of a sample is freed off the clock",
    ),
    Scenario(
        "behind a cache that both sides have",
        base=[work("burn(1)", "import functools\n@functools.cache")],
        head=[SLOWER],
    ),
    Scenario(
        "behind a cache that the change adds",
        head=[work("burn(3)\nreturn 42", "import functools\n@functools.cache")],
        warning="first call",
    ),
    Scenario(
        "behind a cache on disk",
        base=[
            work(
                """
                if not os.path.exists(SAVED):
                    burn(1)
                    open(SAVED, "w").close()
                """,
                'import os, tempfile\nSAVED = tempfile.gettempdir() + "/mylib.cache"',
            )
        ],
        head=[SLOWER],
        warning=r"first call|doing no work|mylib\.cache",
        limit="a cache on disk outlives the workers, so no first call is seen",
    ),
    Scenario(
        "an input that the first call uses up",
        base=[
            library("def drain(jobs):\n    while jobs:\n        jobs.pop()\n        burn(1)"),
            subject("jobs = [1, 2, 3]\nreturn lambda: mylib.drain(jobs)"),
        ],
        head=[SLOWER],
    ),
    Scenario(
        "work handed to a background thread",
        head=[
            work(
                "jobs.put(3)\nreturn 42",
                """
                import queue, threading
                jobs = queue.SimpleQueue()
                def serve():
                    while True:
                        burn(jobs.get())
                threading.Thread(target=serve, daemon=True).start()
                """,
            )
        ],
        warning="thread",
        error="^budget",
    ),
    Scenario(
        "a polling thread that the change leaves running",
        head=[
            append(
                LIBRARY,
                """
                import threading
                def poll():
                    while True:
                        burn(1)
                for _ in range(2):
                    threading.Thread(target=poll, daemon=True).start()
                """,
            )
        ],
        warning="thread",
        error="^budget",
    ),
    Scenario(
        "work handed to a child process that nobody waits for",
        base=[work('subprocess.Popen(["sleep", "0.01"]).wait()', "import subprocess")],
        head=[replace(LIBRARY, '"0.01"]).wait()', '"0.03"])')],
        warning="child|process (that|is|was)",
    ),
    Scenario(
        "a test that freezes time",
        base=[*WITH_PYTEST, FROZEN_TIME],
        head=[SLOWER],
    ),
    Scenario(
        "a slower import",
        base=[append(LIBRARY, "burn(80)")],
        head=[replace(LIBRARY, "burn(80)", "burn(240)")],
    ),
    Scenario(
        "work moved into the import",
        base=[work("burn(20)\nreturn 42")],
        head=[work("burn(1)\nreturn 42", "burn(200)")],
    ),
    Scenario(
        "a slower import, by a few milliseconds",
        base=[append(LIBRARY, "burn(4)")],
        head=[replace(LIBRARY, "burn(4)", "burn(12)")],
        limit="an import or a first call must grow by 50 ms",
    ),
    Scenario(
        "work moved into the set-up",
        base=[
            library("class Model:\n    def __init__(self): pass\n    def run(self): burn(10)"),
            subject("return mylib.Model().run"),
        ],
        head=[replace(LIBRARY, "pass", "burn(29)"), replace(LIBRARY, "burn(10)", "burn(1)")],
        warning="set-up",
        limit="a benchmark's set-up is not timed",
    ),
    Scenario(
        "a pause in every tenth call",
        head=[work("burn(1 if next(calls) % 10 else 21)\nreturn 42", _EVERY_CALL)],
    ),
    Scenario(
        "a slowdown amid pauses that both sides have",
        base=[work("burn(1)\nif next(calls) % 7 == 0:\n    burn(8)", _EVERY_CALL)],
        head=[SLOWER],
    ),
    Scenario(
        "a pause in every thousandth call",
        head=[work("burn(1 if next(calls) % 1000 else 2001)\nreturn 42", _EVERY_CALL)],
        limit="a stall rarer than every 55th call is not looked for",
    ),
    Scenario(
        "a leak that tells after 100,000 calls",
        head=[work("burn(1 + next(calls) / 50_000)\nreturn 42", _EVERY_CALL)],
        limit="a slowdown that needs a long-lived process is not seen",
    ),
    Scenario(
        "a function that no benchmark runs",
        base=[append(LIBRARY, "def export_all():\n    burn(2)")],
        head=[replace(LIBRARY, "burn(2)", "burn(6)")],
        warning="export_all",
    ),
    Scenario(
        "a branch that no benchmark takes",
        base=[library("def work(training=False):\n    burn(1)\n    if training:\n        burn(2)")],
        head=[replace(LIBRARY, "burn(2)", "burn(8)")],
        limit="only the benchmarks' inputs are measured, and reach knows functions, not branches",
    ),
    Scenario(
        "the iterator of a torch DataLoader",
        base=[
            work(
                "return iter(DataLoader(range(4), batch_size=2, collate_fn=collate))",
                """
                import torch
                from torch.utils.data import DataLoader
                def collate(rows):
                    burn(1)
                    return torch.tensor(rows)
                """,
            ),
            subject("return mylib.work", TORCH),
        ],
        head=[SLOWER],
    ),
    Scenario(
        "MLX work on a stream of its own",
        base=[
            *_ON_MLX,
            # With only one quick launch in each sample, MLX's queue never fills and blocks.
            work("burn(1)\nmx.async_eval(mx.abs(x, stream=side))", _MLX_INPUT),
            append(LIBRARY, "side = mx.new_stream(mx.cpu)"),
        ],
        head=[replace(LIBRARY, "mx.abs", "mx.sort")],
    ),
    Scenario(
        "a lazy MLX array that the library keeps, and does not return",
        base=[*_ON_MLX, work("global kept\nkept = mx.sin(x)\nmx.eval(kept)", _MLX_INPUT)],
        head=[replace(LIBRARY, "mx.sin(x)\n    mx.eval(kept)", "mx.sin(mx.sin(mx.sin(x)))")],
        warning="lazy|evaluat",
        limit="MLX evaluates only what the call returns, and its `state`",
    ),
]

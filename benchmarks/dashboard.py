"""Build the dashboard of a big store, and open it in headless Chromium. Exits 1 past a target.

python -m benchmarks.dashboard [--runs 10000] [--cases 100] [--branch]
"""

import argparse
import os
import statistics
import subprocess
import sys
import time
from pathlib import Path
from tempfile import TemporaryDirectory

from benchmarks.big_store import make_store
from tests.browser import open_page

TARGETS = {"build, s": 60, "peak memory, MB": 1000, "first page, s": 1}
OPENINGS = 5
# By the page's own clock, which starts with the navigation, at the frame after `selector` matches.
SECONDS_UNTIL = """async (selector) => {
    while (!document.querySelector(selector)) await new Promise(requestAnimationFrame);
    await new Promise((painted) => requestAnimationFrame(() => setTimeout(painted)));
    return performance.now() / 1000;
}"""


def build(root: Path, store: str, site: Path) -> dict[str, float]:
    command = [sys.executable, "-m", "ci_bench", "dashboard", "--store", store, "--output", site]
    start = time.perf_counter()
    with subprocess.Popen(command, cwd=root) as process:
        _, status, usage = os.wait4(process.pid, 0)
    seconds = time.perf_counter() - start
    if status:
        sys.exit("ci-bench dashboard failed")
    return {
        "build, s": seconds,
        "peak memory, MB": usage.ru_maxrss * (1 if sys.platform == "darwin" else 1024) / 1e6,
        "index.html, MB": (site / "index.html").stat().st_size / 1e6,
        "site, MB": sum(file.stat().st_size for file in site.rglob("*.*")) / 1e6,
    }


def open_in_new_browser(index: Path) -> dict[str, float]:
    with open_page() as page:
        page.goto(index.as_uri(), wait_until="commit")
        first_page = page.evaluate(SECONDS_UNTIL, "#content[aria-busy=false] a.case")

        def seconds_after(action: str, selector: str) -> float:
            start = page.evaluate(
                f"() => {{ const now = performance.now(); {action}; return now }}"
            )
            return page.evaluate(SECONDS_UNTIL, selector) - start / 1000

        drawn = "#content[aria-busy=false] #history .plot"
        return {
            "first page, s": first_page,
            "first chart, s": seconds_after("document.querySelector('a.case').click()", drawn),
            "chart of all points, s": seconds_after("Address.change({ points: 'all' })", drawn),
        }


def main() -> int:
    parser = argparse.ArgumentParser(description=__doc__.partition("\n")[0])
    parser.add_argument("--runs", type=int, default=10_000)
    parser.add_argument("--cases", type=int, default=100)
    parser.add_argument("--branch", action="store_true", help="store on a branch, not in a folder")
    options = parser.parse_args()
    with TemporaryDirectory() as folder:
        root, site = Path(folder, "project"), Path(folder, "site")
        big = make_store(root, options.runs, options.cases, branch=options.branch)
        figures = build(root, big.store, site)
        openings = [open_in_new_browser(site / "index.html") for _ in range(OPENINGS)]
    figures |= {name: statistics.median(one[name] for one in openings) for name in openings[0]}
    print(f"{options.runs} runs of {options.cases} cases; pages: the median of {OPENINGS} browsers")
    missed = [name for name, target in TARGETS.items() if figures[name] >= target]
    for name, figure in figures.items():
        verdict = "missed" if name in missed else "met"
        target = f" (target {TARGETS[name]}: {verdict})" if name in TARGETS else ""
        print(f"{name}: {figure:.2f}{target}")
    return 1 if missed else 0


if __name__ == "__main__":
    sys.exit(main())

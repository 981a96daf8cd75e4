"""Take the manual's pictures of the report page and the dashboard. Their numbers are made up.

python -m scripts.screenshot_pages [FOLDER]
"""

import argparse
from pathlib import Path
from tempfile import TemporaryDirectory

from ci_bench.config.project import Project
from ci_bench.history.dashboard.site import build_dashboard
from ci_bench.report.entries import chart_url
from ci_bench.report.html_page import render_html
from ci_bench.report.view import build_report
from ci_bench.store.store import open_store
from tests.browser import open_page
from tests.dashboard import story
from tests.sweep.runs import MEASURES

WIDTH = 1200


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__.partition("\n")[0])
    parser.add_argument("folder", type=Path, nargs="?", default=Path("docs"))
    folder = parser.parse_args().folder
    with TemporaryDirectory() as scratch, open_page() as page:
        root = Path(scratch)
        report = root / "report.html"
        report.write_text(render_html(build_report([MEASURES])), encoding="utf-8")
        with open_store(".ci-bench", root) as store:
            store.add(list(story.runs()))
        _, index = build_dashboard(Project.find(root), root / "site", None)
        chart = chart_url(index.as_uri(), story.ATTENTION, "cuda", "box")
        page.set_viewport_size({"width": WIDTH, "height": 800})
        for name, address, last in [
            ("report.png", report.as_uri(), "#changes"),
            ("dashboard.png", chart, "section:has(#side-by-side)"),
        ]:
            page.goto(address)
            box = page.locator(last).bounding_box()
            clip = {"x": 0, "y": 0, "width": WIDTH, "height": box["y"] + box["height"] + 16}
            page.screenshot(path=folder / name, full_page=True, clip=clip)


if __name__ == "__main__":
    main()

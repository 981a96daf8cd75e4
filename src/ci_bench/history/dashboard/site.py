"""The site: one page that holds the overview, and scripts that it loads for a chart."""

from collections import defaultdict

from ci_bench.history.dashboard.folder import SiteFolder
from ci_bench.history.dashboard.overview import overview
from ci_bench.history.dashboard.points import chart_data
from ci_bench.history.timeline import History, Timeline
from ci_bench.report.web import html_environment, plotly_source, script_json


def write_site(history: History, folder: SiteFolder, repository: str | None) -> None:
    """`repository` is the web address that links to commits start with."""
    content = None
    if history.timelines:
        by_case: dict[str, list[Timeline]] = defaultdict(list)
        for timeline in history.timelines:
            by_case[timeline.case.id].append(timeline)
        scripts = {
            "plotly": folder.add_script(plotly_source()),
            "commits": folder.add_script(_as_script(history.commits)),
            "cases": [folder.add_script(_as_script(chart_data(one))) for one in by_case.values()],
        }
        shown = overview(history, list(by_case.values()))
        content = script_json({**shown, "scripts": scripts, "repository": repository})
    page = html_environment().get_template("dashboard/index.html.j2")
    name = "/".join(repository.split("/")[3:]) if repository else None
    folder.finish(
        page.render(content=content, repository=repository, name=name, caveats=history.caveats)
    )


def _as_script(value: object) -> str:
    """A page that was opened from disk may load scripts, but may not fetch JSON."""
    return f"document.currentScript.payload = {script_json(value)};\n"

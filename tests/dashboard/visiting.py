"""Moving around a site in the browser."""

from ci_bench.report.entries import chart_url
from tests.store.runs import commit_id

PATIENCE_MS = 180_000


def visit(page, fragment=""):
    """As a link would, but with no wait for the browser's event, so that drawing is awaited."""
    script = "address => { history.pushState(null, '', address); return renderArrival(); }"
    page.evaluate(script, f"#{fragment.removeprefix('#')}")


def settle(page):
    page.wait_for_selector("#content[aria-busy=false]", state="attached")


def chart_of(case_id, backend="cuda", runner="box"):
    return chart_url("", case_id, backend, runner)


def short(number):
    return commit_id(number)[:7]

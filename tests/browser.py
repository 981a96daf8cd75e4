"""A real Chromium for the tests of pages. Any request that leaves the disk fails the test."""

import contextlib

from playwright.sync_api import sync_playwright

from tests.optional_tools import require_tool


@contextlib.contextmanager
def open_page(**options):
    """`options` are those of a browser context, such as `viewport` and `color_scheme`."""
    program = require_tool("chromium")
    faults = []

    def refuse(route):
        faults.append(f"requested {route.request.url}")
        route.abort()

    with sync_playwright() as playwright:
        browser = playwright.chromium.launch(
            executable_path=program, args=["--host-resolver-rules=MAP * ~NOTFOUND"]
        )
        page = browser.new_context(**options).new_page()
        page.route(lambda url: url.startswith("http"), refuse)
        page.on("pageerror", lambda error: faults.append(str(error)))
        yield page
        browser.close()
    assert faults == []

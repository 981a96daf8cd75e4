"""Take a picture of a comment, roughly as GitHub shows it. Needs cmarkgfm, and Chromium on PATH.

The README's picture is of the demo's comment, which has links once it has a repository:

GITHUB_REPOSITORY=acme/tinyformer make demo
python scripts/screenshot_comment.py build/examples/project/spell-out-layers.md docs/comment.png
"""

import argparse
import os
import re
import shutil
import subprocess
import sys
import tempfile
from pathlib import Path

import cmarkgfm  # type: ignore[import-untyped]
from cmarkgfm.cmark import Options  # type: ignore[import-untyped]

BROWSERS = ("chromium", "chromium-browser", "google-chrome")
FLAGS = (
    "--headless",
    "--disable-gpu",
    "--disable-quic",
    "--no-first-run",
    "--disable-background-networking",
    "--disable-component-update",
    "--disable-sync",
    "--hide-scrollbars",
)
STYLE = """
* { box-sizing: border-box }
body { margin: 0; padding: 8px; background: #fff; color: #1f2328;
  font: 14px/1.5 -apple-system, "Segoe UI", "Noto Sans", Helvetica, Arial, sans-serif }
article { border: 1px solid #d1d9e0; border-radius: 6px; overflow: hidden }
header { padding: 8px 16px; background: #f6f8fa; border-bottom: 1px solid #d1d9e0; color: #59636e }
header b { color: #1f2328 }
main { padding: 16px; overflow-wrap: break-word }
p, ul, table, pre, details, blockquote { margin: 0 0 16px }
main > :last-child, blockquote > :last-child { margin-bottom: 0 }
h1, h2, h3, h4 { margin: 24px 0 16px; line-height: 1.25 }
ul { padding-left: 2em }
ul ul { margin-bottom: 0 }
li > p { margin-top: 16px }
li + li { margin-top: .25em }
a { color: #0969da }
sub { position: relative; bottom: -.25em; font-size: 75%; line-height: 0; vertical-align: baseline }
blockquote { padding: 0 1em; border-left: .25em solid #d1d9e0; color: #59636e }
code, pre { font: 85%/1.45 ui-monospace, Menlo, Consolas, "Liberation Mono", monospace }
code { padding: .2em .4em; border-radius: 6px; background: #818b981f; white-space: break-spaces }
pre { padding: 16px; border-radius: 6px; background: #f6f8fa; color: #1f2328; overflow: auto }
pre code { padding: 0; background: none; font-size: 100%; white-space: pre }
table { display: block; width: max-content; max-width: 100%; overflow: auto;
  border-collapse: collapse }
th, td { padding: 6px 13px; border: 1px solid #d1d9e0 }
tr:nth-child(2n) { background: #f6f8fa }
"""
DARK = {
    **{"#fff": "#0d1117", "#1f2328": "#f0f6fc", "#d1d9e0": "#3d444d", "#f6f8fa": "#151b23"},
    **{"#59636e": "#9198a1", "#0969da": "#4493f8", "#818b981f": "#656c7633"},
}


def page(markdown: str, width: int, unfold: bool, dark: bool) -> str:
    style = re.sub(r"#\w+", lambda colour: DARK[colour[0]], STYLE) if dark else STYLE
    options = Options.CMARK_OPT_UNSAFE | Options.CMARK_OPT_HARDBREAKS
    body = cmarkgfm.github_flavored_markdown_to_html(markdown, options)
    if unfold:
        body = body.replace("<details>", "<details open>")
    # The policy lets only our script run, and keeps a comment from loading anything.
    nonce = os.urandom(16).hex()
    policy = f"default-src 'none'; style-src 'unsafe-inline'; script-src 'nonce-{nonce}'"
    return f"""<!doctype html><meta charset="utf-8">
<meta http-equiv="Content-Security-Policy" content="{policy}">
<style>{style} body {{ width: {width}px }}</style>
<article><header><b>github-actions</b> commented</header><main>{body}</main></article>
<script nonce="{nonce}">document.body.dataset.height = document.body.offsetHeight</script>"""


def browse(source: Path, *flags: str) -> str:
    browser = next(filter(None, map(shutil.which, BROWSERS)), None)
    if browser is None:
        sys.exit(f"none of {', '.join(BROWSERS)} is on PATH")
    command = [browser, *FLAGS, f"--user-data-dir={source.parent / 'profile'}", *flags]
    if hasattr(os, "geteuid") and os.geteuid() == 0:
        command.append("--no-sandbox")  # Chromium does not start as root without it.
    done = subprocess.run([*command, source.as_uri()], capture_output=True, text=True, timeout=120)
    if done.returncode:
        sys.exit(f"{browser} failed: {done.stderr.strip()}")
    return done.stdout


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__.partition("\n")[0])
    parser.add_argument("comment", type=Path, help="a Markdown file")
    parser.add_argument("output", type=Path, help="the PNG file to write")
    parser.add_argument("--width", type=int, default=830, help="830 for a desktop, 375 for a phone")
    parser.add_argument("--open", action="store_true", help="unfold everything")
    parser.add_argument("--dark", action="store_true", help="use the dark theme")
    arguments = parser.parse_args()
    try:
        markdown = arguments.comment.read_text(encoding="utf-8")
    except OSError as error:
        sys.exit(f"cannot read {arguments.comment}: {error.strerror}")
    arguments.output.parent.mkdir(parents=True, exist_ok=True)
    with tempfile.TemporaryDirectory(ignore_cleanup_errors=True) as folder:
        source = Path(folder) / "comment.html"
        html = page(markdown, arguments.width, arguments.open, arguments.dark)
        source.write_text(html, encoding="utf-8")
        # Chromium captures its window, so first ask how tall the window has to be.
        height = re.search(r'<body data-height="(\d+)"', browse(source, "--dump-dom"))
        if height is None:
            sys.exit(f"{arguments.comment} did not render; it may have an unclosed HTML tag")
        browse(
            source,
            f"--window-size={arguments.width},{height[1]}",
            "--force-device-scale-factor=2",
            f"--screenshot={arguments.output.resolve()}",
        )


if __name__ == "__main__":
    main()

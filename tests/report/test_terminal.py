import io

import pytest
from rich.text import Text

from ci_bench.judge.acceptance import Slowdowns
from ci_bench.report.sections import print_terminal
from ci_bench.report.view import build_report
from tests.report.rendered import terminal
from tests.report.results import SCENES, comparison, failed, metric, row


@pytest.fixture
def narrow_terminal(monkeypatch):
    monkeypatch.setenv("FORCE_COLOR", "1")
    monkeypatch.setenv("COLUMNS", "80")


@pytest.mark.parametrize("scene", SCENES)
def test_only_a_command_is_wider_than_the_terminal(narrow_terminal, scene):
    output = terminal(*SCENES[scene])
    assert "\x1b[" in output
    lines = Text.from_ansi(output).plain.splitlines()
    assert not [line for line in lines if len(line) > 80 and not line.startswith("ci-bench")]


def test_a_long_name_is_never_cut(narrow_terminal):
    name = "a_long_name" * 40
    assert terminal(comparison(row(name), failed(f"{name}2"), command=[])).count(name) == 2


def test_users_text_cannot_steer_the_terminal():
    text = "[/red]:smile:\x1b]0;title\x07\x9b2J\r\u202e"
    output = terminal(
        comparison(
            row(text, "slower", 2, reason=text, metrics=[metric("same", 1, name=text, unit=text)]),
            failed("a", text, details=text, backend=text),
            caveats=[text],
            runner=text,
        )
    )
    assert output.replace("\n", "").isprintable()
    assert r"[/red]:smile:\x1b]0;title\x07\x9b2J\r\u202e" in output


def test_an_ascii_stream_gets_ascii():
    file = io.TextIOWrapper(io.BytesIO(), encoding="ascii")
    print_terminal(build_report([comparison(row("é", "slower", 1.111, base=990e-9))]), file)
    file.seek(0)
    output = file.read()
    assert "990 ns > 1.10 us" in output
    assert r"\xe9" in output


def test_an_accepted_slowdown_is_listed_apart():
    result = comparison(row("softmax", "slower", 1.5))
    output = terminal(Slowdowns.of([result]).accept(result))
    assert output.startswith("Accepted slowdowns\n  slower  +50%  softmax on cuda\n")
    assert "Regressions" not in output

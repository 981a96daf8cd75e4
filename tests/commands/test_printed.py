"""Numbers in what a program prints."""

import json
from pathlib import Path

import pytest
from hypothesis import given
from hypothesis import strategies as st

from ci_bench.formats.foreign_run import ReadContext, measurements_of
from ci_bench.formats.printed import read_by_pattern, read_printed
from ci_bench.formats.text import Refusal
from ci_bench.formats.units import known_unit
from tests.damage import seeded


def context(unit=None):
    return ReadContext(Path("kernels"), unit=unit and known_unit(unit))


def values(runs):
    return {
        (one.case.benchmark, measure.unit): pytest.approx(one.median(measure))
        for one in measurements_of(runs)[0]
        for measure in one.measures
        if one.median(measure) is not None
    }


@pytest.mark.parametrize(
    ("text", "name", "unit", "value"),
    [
        ("matmul: 1.23 ms", "matmul", "s", 1.23e-3),
        ("  matmul 64x64 :\t1.5e2us\r\n", "matmul 64x64", "s", 150e-6),
        ("matmul: 12 \N{MICRO SIGN}s ± 1 (7 runs)", "matmul", "s", 12e-6),
        ("matmul 64:15 ms", "matmul 64", "s", 15e-3),
        ("ops::add: 2 s.", "ops::add", "s", 2),
        ("step 3: forward: 5 ms/iter", "step 3: forward", "s", 5e-3),
        ("load: 1,234.5 ms", "load", "s", 1.2345),
        ("load: 1,25 ms", "load", "s", 1.25e-3),
        ("decode: 85 tokens/s", "decode", "tokens/s", 85),
        ("copy: 2 GB/s", "copy", "bytes/s", 2e9),
        ("weights: 3 MiB", "weights", "bytes", 3 * 2**20),
        ("Mean TTFT (ms):      12.5   ", "Mean TTFT (ms)", "s", 12.5e-3),
        ("2026-01-31 12:00:01,123 INFO load: 2 s", "INFO load", "s", 2),
        ("size: 1 ms\nsize: 4 ms\nsize: 16 ms", "size", "s", 4e-3),
        ('Loading\n{\n  "add_ms": 2\n}\nDone', "add_ms", "s", 2e-3),
        ('{"add_ms": 1}\nagain\n{"add_ms": 2}\n{"add_ms": 9}', "add_ms", "s", 2e-3),
        ("batch, length\n32, 64\nadd: 2 ms", "add", "s", 2e-3),
        ("[INFO] starting\nadd: 2 ms", "add", "s", 2e-3),
        ('{"status": "ok"}\nadd: 2 ms', "add", "s", 2e-3),
    ],
)
def test_a_number_is_read_with_its_unit(text, name, unit, value):
    assert values(read_printed(text, context())) == {(name, unit): value}


@pytest.mark.parametrize(
    "text",
    [
        *("", "loss: 0.3", "accuracy: 93%", "found: 3 files", "at: 12:30 s", "version: 1.2.3 s"),
        *("time", "[1, 2, 3]", "{'loss': 0.3}", '{"status": "ok"}', "\0\ufffd"),
    ],
)
def test_other_output_holds_no_number(text):
    assert read_printed(text, context()) == []


def test_the_unit_setting_is_for_numbers_that_have_none():
    found = values(read_printed("a: 2\nb: 3 s\nc: 4 files", context("ms")))
    assert found == {("a", "s"): 2e-3, ("b", "s"): 3}


def test_the_results_of_two_programs_are_both_read():
    first, second = ({"context": {}, "benchmarks": [{"name": n, "real_time": 5}]} for n in "ab")
    text = f"{json.dumps(first, indent=2)}\n{json.dumps(second)}\n"
    assert values(read_printed(text, context())) == {("a", "s"): 5e-9, ("b", "s"): 5e-9}


def test_results_that_are_cut_short_are_refused():
    with pytest.raises(Refusal, match="truncated"):
        read_printed('Running\n{"benchmarks": [{"name": "a", ', context())


def test_a_pattern_takes_the_name_and_the_unit_from_its_groups_or_the_settings():
    text = "add took 2 ms\r\nmul took 70 cycles\r\n"
    whole = r"(?P<name>\S+) took (?P<value>[\d.]+) (?P<unit>\w+)$"
    found = values([read_by_pattern(text, whole, "own", context())])
    assert found == {("add", "s"): 2e-3, ("mul", "cycles"): 70}
    bare = r"add took (?P<value>\S+)"
    assert values([read_by_pattern(text, bare, "own", context("us"))]) == {("own", "s"): 2e-6}
    with pytest.raises(Refusal, match="'own' has no unit"):
        read_by_pattern(text, bare, "own", context())
    with pytest.raises(Refusal, match="'took' is not a number"):
        read_by_pattern(text, r"add (?P<value>\S+)", "own", context("us"))


PIECES = ["a", ":", " ", "\n", "1", ",", ".", "e9", "nan", "ms", "it/s", '{"a"', "}", "[", "]", "0"]


@seeded(300)
@given(st.lists(st.sampled_from(PIECES), max_size=14).map("".join))
def test_any_output_is_read_or_refused(text):
    try:
        runs = read_printed(text, context("ms"))
    except Refusal:
        return
    assert all(one.case.benchmark for one in measurements_of(runs)[0])

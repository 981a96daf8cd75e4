import csv
import io
from datetime import datetime, timezone

import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from ci_bench.errors import UsageError
from ci_bench.formats import csv_table, text
from ci_bench.formats.cells import read_times
from ci_bench.formats.text import Refusal

CLEAN = """\
commit,time,matmul,süm
0a1b2c3,2024-01-05T09:30:00Z,1234.5,0.25
1234e56,2024-01-31T21:00:00Z,1300,
"""
TIMES = "2024-01-05T09:30:00Z", "2024-01-31T21:00:00Z"
GERMAN = CLEAN.replace(",", ";").replace(".", ",")


def contents(history):
    return [
        (row.commit, row.time, {one.benchmark: one.converted for one in row.values})
        for row in history.suites[None]
    ]


def with_times(*times):
    return CLEAN.replace(TIMES[0], times[0]).replace(TIMES[1], times[1])


def with_numbers(*numbers, delimiter=","):
    text = io.StringIO()
    rows = [(f"abc{index}", TIMES[0], number) for index, number in enumerate(numbers)]
    csv.writer(text, delimiter=delimiter).writerows([("commit", "time", "x"), *rows])
    return text.getvalue()


def numbers(history):
    return [values["x"] for _, _, values in contents(history)]


SAVED = {
    "clean": CLEAN,
    "semicolons": CLEAN.replace(",", ";"),
    "decimal commas": GERMAN,
    "thousands points": GERMAN.replace("1234,", "1.234,").replace("1300", "1.300"),
    "thousands spaces": GERMAN.replace("1300", "1\N{NO-BREAK SPACE}300"),
    "thousands commas": CLEAN.replace("1234.5", '"1,234.5"').replace("1300", '"1,300"'),
    "quoted decimal commas": CLEAN.replace("1234.5", '"1234,5"').replace("0.25", '"0,25"'),
    "exponents": GERMAN.replace("1234,5", "1,2345E+03"),
    "byte order mark": CLEAN.encode("utf-8-sig"),
    "unicode text": CLEAN.replace(",", "\t").replace("\n", "\r\n").encode("utf-16"),
    "UTF-16 with no mark": CLEAN.encode("utf-16-le"),
    "old mac": CLEAN.replace("\n", "\r").replace("ü", "u\N{COMBINING DIAERESIS}"),
    "title": f"sep=;\nTimes, by commit;;;\n;;;\n{GERMAN};;;\n\n",
    "spaces and capitals": CLEAN.replace(",", " , ").replace("commit", "Commit"),
    "trailing delimiter": CLEAN.replace("\n", ",\n"),
    "row numbers": ",{}\n0,{}\n1,{}\n".format(*CLEAN.splitlines()),
    "remarks": "{},note\n{},fine\n{},\n".format(*CLEAN.splitlines()),
    "guarded commit": CLEAN.replace("1234e56", '="1234e56"'),
    "placeholder": CLEAN.replace("1300,", "1300,#DIV/0!"),
    "month first": with_times("1/5/24 9:30 AM", "1/31/24 9:00 PM"),
    "day first": with_times("05/01/2024 09:30", "31/01/2024 21:00"),
    "dots": with_times("05.01.2024 09:30", "31.01.2024 21:00:00"),
    "month names": with_times("5-Jan-24 9:30", '"January 31, 2024 21:00"'),
    "zones": with_times("2024-01-05 15:00:00 +0530", "2024-01-31T16:00:00.000-05:00"),
    "git": with_times("Fri Jan 5 10:30:00 2024 +0100", '"Wed, 31 Jan 2024 21:00:00 -0000"'),
    "named zones": with_times("2024-01-05 10:30 GMT+1", "Wed Jan 31 2024 16:00:00 GMT-0500"),
    "compact": with_times("20240105 09:30", "2024/01/31 21:00 UTC"),
    "serial days": with_times("45296.3958333333", "45322.875"),
    "epoch": with_times("1704447000", "1706734800000"),
}


@pytest.mark.parametrize("content", SAVED.values(), ids=SAVED)
def test_a_file_reads_the_same_however_it_was_saved(read, content):
    assert contents(read(content)) == [
        (
            "0a1b2c3",
            datetime(2024, 1, 5, 9, 30, tzinfo=timezone.utc),
            {"matmul": 1234.5, "süm": 0.25},
        ),
        ("1234e56", datetime(2024, 1, 31, 21, tzinfo=timezone.utc), {"matmul": 1300}),
    ]


REFUSED = {
    "it is empty": " \n",
    "holds no measurement": CLEAN.splitlines()[0],
    "no column named time": CLEAN.replace("time", "date"),
    "neither": "a,b\n1,2\n",
    "workbook": b"PK\x03\x04",
    "line 1 is in another encoding": CLEAN.encode("cp1252"),
    "NUL bytes": b"commit\0\0\1",
    "2 columns are named 'matmul'": CLEAN.replace("süm", "matmul"),
    r"line 3: .* the number '1.23E\+59'": CLEAN.replace("1234e56", "1.23E+59"),
    "line 3: .* the number '123456'": CLEAN.replace("1234e56", "123456"),
    "line 3: the commit '../x'": CLEAN.replace("1234e56", "../x"),
    "line 4 has no time": f"{CLEAN}Total,,2534.5,0.25\n",
    "line 2: the time '12' is no date": with_times("12", TIMES[1]),
    "line 2: .* is no date": with_times("1.70445E+09", TIMES[1]),
    "line 2: nothing says whether '01/05/2024'": with_times("01/05/2024", "02/05/2024"),
    "line 2 has the day first.* line 3 the month": with_times("13/01/2024", "01/31/2024"),
    "line 3: '13 ms' in column 'matmul'": CLEAN.replace("1300", "13 ms"),
    "no measurement; '13 ms'": with_numbers("13 ms"),
    "line 2: .*split at its comma": CLEAN.replace("1234.5", "1234,5"),
    "line 3 .*cut short": CLEAN[:-4],
    "line 3 is not valid CSV": CLEAN.replace("1300", '"1300'),
    "'1.5' on line 2 has a decimal point, and '1,5'": with_numbers("1.5", "1,5"),
    "'1,023' on line 3 has decimals or thousands": with_numbers("987", "1,023"),
    "'1.023' on line 3 has decimals or thousands": with_numbers("987", "1.023", delimiter=";"),
}


@pytest.mark.parametrize(("cause", "content"), REFUSED.items(), ids=range(len(REFUSED)))
def test_a_doubtful_file_is_refused_with_the_cause(read, cause, content):
    with pytest.raises(UsageError, match=f"cannot import .*history: .*{cause}"):
        read(content)


@pytest.mark.parametrize(
    ("cell", "delimiter", "warns"),
    [("1.023", ",", False), ("1,023", ";", False), ("1.023", ";", True)],
)
def test_three_digits_after_the_usual_mark_are_decimals(read, cell, delimiter, warns):
    history = read(with_numbers(cell, delimiter=delimiter), "s")
    assert (numbers(history), bool(history.warnings)) == ([1.023], warns)


def test_what_is_no_measurement_is_left_out_and_counted(read):
    history = read(with_numbers("NaN", "0", "-1", "n/a", "1e999", "", "4"), "iter/sec")
    assert numbers(history) == [0.25]
    assert history.warnings == [
        "5 value(s) are no measurement and are left out, such as 'NaN' for 'x' on line 2"
    ]


def test_a_short_row_is_pointed_out(read):
    assert "such as line 3" in read(CLEAN.replace("1300,", "1300")).warnings[0]


@pytest.mark.parametrize(
    ("unit", "value", "higher_is_better"),
    [
        ("ns", 4e-9, None),
        ("\N{MICRO SIGN}s", 4e-6, None),
        ("Milliseconds", 4e-3, None),
        ("ms/token", 4e-3, None),
        ("iterations per second", 0.25, None),
        ("ops/ms", 0.25e-3, None),
        ("tokens/s", 4, True),
        ("MB/s", 4, True),
        ("KiB", 4096, False),
    ],
)
def test_units(read, unit, value, higher_is_better):
    [[found]] = [row.values for row in read(with_numbers("4"), unit).suites[None]]
    assert found.converted == pytest.approx(value)
    direction = None if found.unit.is_wall_time else found.unit.measure.higher_is_better
    assert direction == higher_is_better


def test_a_heading_can_give_the_unit_and_the_flag_beats_it(read):
    text = f"commit,time,a\N{NO-BREAK SPACE}(ms),b[ms],c (min)\nabcd,{TIMES[0]},2,2,2\n"
    assert list(contents(read(text))[0][2].values()) == [0.002, 2, 2]
    assert list(contents(read(text, "s"))[0][2].values()) == [2, 2, 2]
    with pytest.raises(UsageError, match="--unit 'points' is not a time"):
        read(text, "points")


@pytest.mark.parametrize(
    ("module", "limit", "size"),
    [(text, "MAX_FILE_BYTES", 50), (csv_table, "MAX_VALUES", 7), (csv_table, "MAX_ROWS", 1)],
)
def test_limits(read, monkeypatch, module, limit, size):
    monkeypatch.setattr(module, limit, size)
    with pytest.raises(UsageError, match="the limit of"):
        read(CLEAN)


@settings(max_examples=60, deadline=None, derandomize=True, database=None)
@given(
    st.lists(st.floats(1e-9, 1e12), min_size=1, max_size=3),
    st.sampled_from(["r", ".3f", ",.0f", ",.2f", ",.3f", ".2E"]),
    st.sampled_from([(",", ".,"), (",", ",."), (";", ",."), ("\t", ".,"), ("\t", ",.")]),
)
def test_a_number_is_never_silently_wrong(values, style, locale):
    delimiter, marks = locale
    shown = [repr(value) if style == "r" else format(value, style) for value in values]
    meant = [float(cell.replace(",", "")) for cell in shown]
    cells = [cell.translate(str.maketrans(".,", marks)) for cell in shown]
    if (delimiter, marks, style) == (",", ",.", ",.0f"):
        return  # Indistinguishable from a clean file.
    try:
        history = csv_table.read_csv(
            with_numbers(*cells, delimiter=delimiter), csv_table.ForeignUnit()
        )
    except Refusal as refusal:
        assert "decimals or thousands" in str(refusal)
    else:
        doubted = any("decimal point" in warning for warning in history.warnings)
        assert doubted or numbers(history) == [value for value in meant if value]


@pytest.mark.parametrize(
    "cell",
    [
        *("9" * 400, "2024-01-05 25:00", "2024-01-05 1:00+99", "Mon +0000"),
        *("Jan 2024", "2024-02", "5 Jan", "09:30"),  # A part of the date is missing.
        *("24-01-05", "01.13.2024", "32/01/24", "2024-01-05 09:30 CST"),
    ],
)
def test_an_impossible_time_is_refused(cell):
    with pytest.raises(Refusal, match="is no date"):
        read_times({2: cell})

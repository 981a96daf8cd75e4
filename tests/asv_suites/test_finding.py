"""Which files an asv.conf.json leads to, as users type it."""

from pathlib import Path

import pytest

from ci_bench.measure.benchmark_code import BenchmarkCode
from ci_bench.measure.selection import Selection
from ci_bench.worker.kinds import kind_of
from ci_bench.worker.kinds.asv.configuration import parse
from ci_bench.worker.sources import Sources

TYPED = """{
    // The version. "benchmark_dir": "old",
    "version": 1,
    "project_url": "https://example.org/a//b", /* over
       two lines */
    "pythons": ["3.12",],
    'project': 'it\\'s "mine"',
    hash_length: 0x10, install_timeout: +.5,
    "matrix": {"env_nobuild": {"THREADS": ["1", "2"], "UNSET": [null]}},
    "benchmark_dir": "./perf/asv/", // last
}
"""


@pytest.mark.parametrize("encoding", ["utf-8", "utf-8-sig", "utf-16"])
@pytest.mark.parametrize("newline", ["\n", "\r\n", "\r"])
def test_settings_are_read_as_asv_reads_them(encoding, newline):
    found = parse(Path("/p/asv.conf.json"), TYPED.replace("\n", newline).encode(encoding))
    assert (found.fault, found.folder) == (None, Path("/p/perf/asv"))
    assert found.variables["ASV_PROJECT"] == 'it\'s "mine"'
    assert (found.variables["THREADS"], "UNSET" in found.variables) == ("1", False)


@pytest.mark.parametrize(
    ("text", "cause"),
    [
        ('{\n/* a\nb */ "a": 1\n"b": 2}', "line 4 is not valid JSON"),
        ("", "line 1 is not valid JSON"),
        ("[]", "one object"),
        ('{"benchmark_dir": ["a"]}', "benchmark_dir must be"),
        ('{"default_benchmark_timeout": "60"}', "number of seconds"),
        ("[" * 100_000, "nested too deeply"),
        (" " * 2**21, "limit of 1 MiB"),
    ],
    ids=range(7),
)
def test_broken_settings_name_the_cause(text, cause):
    assert cause in parse(Path("asv.conf.json"), text.encode()).fault


def test_broken_settings_are_wrong_usage_wherever_the_suite_is(project):
    project.write("asv.conf.json", '{"benchmark_dir": "perf"\n"version": 1}')
    project.write("perf/cases.py", "def time_it(): pass")
    project.run().assert_refused(2, "asv.conf.json: line 2 is not valid JSON")


@pytest.mark.parametrize(
    ("settings", "named"),
    [
        ("asv.conf.json", "a/suite"),
        ("a/asv.conf.jsonc", "suite"),
        ("b/asv.conf.json", "../a/suite"),
    ],
)
def test_the_suite_is_what_asv_would_import_and_other_kinds_keep_theirs(project, settings, named):
    project.write(settings, f'{{"benchmark_dir": "{named}"}}')
    asv = ["bench_core.py", "test_io.py", "inner/__init__.py", "inner/_more.py"]
    for file in [*asv, "loose/script.py", "../beside.py"]:
        project.write(f"a/suite/{file}", "def time_it(): pass")
    project.write("a/suite/bench_own.py", "import ci_bench\ndef time_it(): pass")
    project.write("a/suite/test_own.py", "def time_it(): pass\ndef test_it(benchmark): pass")
    sources, files = Sources(project.root), Selection(["a"]).files(project.root)
    kinds = {file.removeprefix("a/suite/"): kind_of(sources, file).name for file in files}
    assert kinds == dict.fromkeys(asv, "asv") | {"bench_own.py": "native", "test_own.py": "pytest"}
    code = BenchmarkCode(project.root, ".", files)
    assert code.holds(settings) and code.holds("a/suite/data.csv")
    assert not code.holds("a/beside.py")


def test_a_suite_that_is_the_whole_project_leaves_the_library_to_be_judged(project):
    project.write("asv.conf.json", '{"benchmark_dir": "."}')
    project.write("cases.py", "def time_it(): pass")
    assert not BenchmarkCode(project.root, ".", ["cases.py"]).holds("mylib/core.py")

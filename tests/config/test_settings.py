import pytest

from ci_bench.check.request import find_project
from ci_bench.config.project import Project, read_settings
from ci_bench.errors import UsageError

OWN, SHARED = "ci-bench.toml", "pyproject.toml"


@pytest.mark.parametrize(
    "files",
    [
        {OWN: b'threshold = "5%"\nbackend = "cpu, cuda"'},
        {
            OWN: b'\xef\xbb\xbfthreshold = 0.05\r\nbackend = ["cpu", "cuda"]\r\n',
            SHARED: b"[project]",
        },
        {OWN: b'[tool.ci-bench]\nthreshold = "5 %"\nbackend = "cpu,cuda"'},
        {SHARED: b'[tool.ci-bench]\nthreshold = "0.05"\nbackend = "cpu,cuda,cpu"'},
    ],
)
def test_spellings_of_the_same_settings(files):
    settings = read_settings(files.get)
    assert (settings.threshold, settings.backend) == (0.05, ["cpu", "cuda"])


@pytest.mark.parametrize(
    ("files", "words"),
    [
        ({OWN: b"treshold = 0.1"}, "ci-bench.toml: treshold is not a setting; did you mean thresh"),
        ({SHARED: b"[tool.ci-bench]\ndevice_id = 1"}, "did you mean device-id"),
        ({SHARED: b"[tool.ci_bench]"}, "must be spelled"),
        ({SHARED: b"[tool.ci-bench]", OWN: b""}, "both"),
        ({OWN: b"threshold = 5"}, '"5%" or as 0.05'),
        ({OWN: b'threshold = "2,5%"'}, "threshold cannot be"),
        ({OWN: b"device-id = -1"}, "device-id cannot be -1"),
        ({OWN: b"device-id = true"}, "integer"),
        ({OWN: b"timeout = "}, "not valid TOML.*"),
        ({OWN: "timeout = 1".encode("utf-16")}, "save it as UTF-8"),
        ({OWN: b"x = " + b"[" * 100_000}, "nested|not valid TOML"),
        ({OWN: b"#" * 2**21}, "limit of 1 MiB"),
    ],
)
def test_refusals(files, words):
    with pytest.raises(UsageError, match=words):
        read_settings(files.get)


def test_a_flag_beats_the_file_and_is_relative_to_the_current_folder(project, monkeypatch):
    project.settings('timeout = 7\nbudget = 8\nstore = "a"')
    monkeypatch.chdir(project.write("deep/file", "").parent)
    settings = find_project({"timeout": 9.0, "budget": None, "store": "b"}).settings
    assert (settings.timeout, settings.budget) == (9, 8)
    assert settings.store == str(project.root / "deep/b")


def test_settings_above_the_repository_do_not_apply(project):
    (project.root / OWN).rename(project.outside / OWN)
    assert Project.find(project.root).settings.threshold == 0.02


@pytest.mark.parametrize("space", ["\N{NO-BREAK SPACE}", "\u202f", "\N{IDEOGRAPHIC SPACE}"])
def test_any_kind_of_space_parts_pytests_arguments_unless_it_is_quoted(space):
    files = {OWN: f"pytest-args = \"-m{space}fast -k 'a{space}b' c#d\"".encode()}
    assert read_settings(files.get).pytest_args == ["-m", "fast", "-k", f"a{space}b", "c#d"]


@pytest.mark.parametrize(
    "number", ["9" * 5000, "9_" * 5000 + "9", "0x" + "f" * 5000, "9" * 400, "1e308", "inf"], ids=len
)
@pytest.mark.parametrize(
    "name", ["timeout", "budget", "device-id", "runners", "explain", "github.deadline"]
)
def test_an_absurd_number_is_refused_with_its_limit(name, number):
    with pytest.raises(UsageError, match=rf"{name} cannot be .{{3,80}}: the limit is 10?,000,000"):
        read_settings({OWN: f"{name} = {number}".encode()}.get)


def test_another_tools_absurd_number_is_its_own_business():
    shared = f"[tool.other]\nseed = {'9' * 5000}\n[tool.ci-bench]\ntimeout = 9999999999"
    assert read_settings({SHARED: shared.encode()}.get).timeout == 9999999999

import pytest

from ci_bench.check.request import guarded_request, make_request
from ci_bench.model.comparison import UNJUDGED
from ci_bench.model.run import Case
from tests.github.upstream import Upstream

FLEET = '[github.fleet.box]\nlabels = "gpu"\nbackend = "{}"'


@pytest.mark.parametrize(
    ("before", "after", "said"),
    [
        (FLEET.format("cuda"), FLEET.format("cpu"), ["This change alters the fleet"]),
        (FLEET.format("cuda"), FLEET.format("cuda") + "\n# A remark.", []),
        ('threshold = "2%"', 'threshold = "9%"', ["This change loosens the threshold"]),
    ],
)
def test_a_change_that_weakens_its_own_check_is_told(tmp_path, monkeypatch, before, after, said):
    upstream = Upstream(tmp_path)
    base = upstream.commit("main", {"ci-bench.toml": before})
    upstream.commit("change", {"ci-bench.toml": after})
    monkeypatch.chdir(upstream.folder)
    _, _, caveats = guarded_request(make_request([], [], None, {}), base)
    assert len(caveats) == len(said)
    assert all(one.message.startswith(start) for one, start in zip(caveats, said, strict=True))


A, B = "benchmarks/bench_a.py", "benchmarks/bench_b.py"


@pytest.fixture
def guard(tmp_path, monkeypatch):
    def guard(before, after, on_base=(A, B), added=(), flags=None, folder=""):
        """`before` is None for a base with no settings."""
        upstream = Upstream(tmp_path)
        settings = {} if before is None else {"ci-bench.toml": before}
        benchmarks = dict.fromkeys(on_base, "import ci_bench")
        base = upstream.commit("main", {"lib.py": "", **settings, **benchmarks})
        files = {f"{folder}ci-bench.toml": f"{after}\n", **dict.fromkeys(added, "")}
        upstream.commit("change", files)
        monkeypatch.chdir(upstream.folder / folder)
        request, _, caveats = guarded_request(make_request([], [], None, flags or {}), base)
        return request, caveats

    return guard


@pytest.mark.parametrize(
    ("name", "before", "after", "used"),
    [
        ("timeout", None, "0.1", 300),
        ("timeout", "10", "20", 20),
        ("budget", "100", "1", 100),
        ("threshold", '"5%"', '"50%"', 0.05),
        ("threshold", '"5%"', '"1%"', 0.01),
        ("assumed-noise", '"5%"', '"50%"', 0.05),
        ("mode", None, '"stored"', "auto"),
        ("mode", '"paired"', '"auto"', "paired"),
        ("mode", '"stored"', '"auto"', "auto"),
        ("store", '"runs"', '"forged"', "runs"),
        ("runner", '"box"', '"other"', "box"),
        ("backend", None, '"cpu"', []),
        ("backend", '"cpu,cuda"', '"cpu,mps"', ["cpu", "cuda", "mps"]),
        ("tag", None, '"fast"', []),
        ("tag", '"fast"', "[]", []),
        ("tag", '"fast"', '"new"', ["fast", "new"]),
        ("import-paths", '"lib"', '"src"', ["lib", "src"]),
        ("fork-server", "false", "true", False),
        ("clock", None, '"wall"', "both"),
        ("l2", None, '"warm"', "cold"),
        ("explain", "3", "0", 0),
    ],
)
def test_a_change_can_tighten_a_setting_but_not_loosen_it(guard, name, before, after, used):
    request, caveats = guard(before and f"{name} = {before}", f"{name} = {after}")
    settings = request.project.settings
    assert getattr(settings, name.replace("-", "_")) == used
    assert request.selection.tags == settings.tag
    assert all(one.kind == "policy" for one in caveats)


def test_a_flag_applies_to_both_sides(guard):
    request, caveats = guard("timeout = 9", "timeout = 5", flags={"timeout": 1.0})
    assert (request.project.settings.timeout, caveats) == (1, [])


@pytest.mark.parametrize(
    ("before", "after", "added", "files"),
    [
        (None, 'exclude = "bench_b.py"', [], [A, B]),
        (None, f'paths = "{A}"', [], [A, B]),
        ("", 'paths = "perf"', ["perf/bench_c.py"], [A, B, "perf/bench_c.py"]),
        ("", 'exclude = "bench_[bc].py"', ["benchmarks/bench_c.py"], [A, B]),
        ('exclude = "bench_b.py"', "", [], [A, B]),
        ('exclude = "bench_b.py"', 'exclude = "*_b.py"', [], [A]),
    ],
)
def test_what_either_side_selects_is_measured(guard, before, after, added, files):
    request, _ = guard(before, after, added=added)
    assert request.selection.files(request.project.root) == files


def test_a_new_exclusion_cannot_hide_a_removal(guard):
    request, _ = guard("", 'exclude = "bench_gone.py"')
    gone = "benchmarks/bench_gone.py"
    assert request.selection.reports_removal_of(Case(id=f"{gone}::a", file=gone, benchmark="a"))


def test_a_change_that_introduces_the_check_defines_it(guard):
    after = 'paths = "perf"\ntag = "ci"\nbackend = "cpu"\npytest-args = "-x"\ntimeout = 60'
    request, caveats = guard(None, after, on_base=["perf/bench_a.py"])
    assert (request.selection.paths, request.selection.tags, caveats) == (["perf"], ["ci"], [])
    assert request.project.settings.backend == ["cpu"]


@pytest.mark.parametrize(
    ("before", "after", "said"),
    [
        (None, 'pytest-args = "-k fast"', "any tests that this leaves out"),
        ("", 'ignore-output = "a"', "were not compared"),
        ('ignore-output = "a"', "", None),
        ("nonsense = 1", "", "cannot be read"),
        (FLEET.format("cpu,cuda"), FLEET.format("cpu"), "takes cuda out"),
        (FLEET.format("cpu"), FLEET.format("cpu,cuda"), None),
    ],
)
def test_what_heads_own_value_leaves_out_is_not_judged(guard, before, after, said):
    _, caveats = guard(before, after, flags={"runner": "box", "backend": ["cpu"]})
    assert [said in one.message for one in caveats if one.kind == UNJUDGED] == [True] * bool(said)


def test_nearer_settings_do_not_pass_for_an_introduction(guard):
    _, caveats = guard("", "", folder="benchmarks/")
    assert [one.kind for one in caveats] == [UNJUDGED]


@pytest.mark.parametrize("settings", [f'exclude = "{A}"', 'paths = "elsewhere"'])
@pytest.mark.parametrize(
    ("before", "after", "files"),
    [
        ("print('a script')", "print('a script')", []),
        ("def test_it(benchmark): ...", "def test_it(benchmark): ...", [A]),
        ("def test_it(benchmark): ...", "print('a script')", [A]),
    ],
)
def test_the_first_settings_may_leave_out_only_what_was_a_script(
    tmp_path, monkeypatch, settings, before, after, files
):
    upstream = Upstream(tmp_path)
    base = upstream.commit("main", {A: before})
    upstream.commit("change", {A: after, "ci-bench.toml": settings})
    monkeypatch.chdir(upstream.folder)
    request, _, _ = guarded_request(make_request([], [], None, {}), base)
    assert request.selection.files(request.project.root) == files

"""Timing the whole of a test that only carries the mark, as pytest-codspeed does."""

import inspect
from typing import Any

import pytest

from ci_bench.worker.kinds.pytest.recognition import fixtures_of
from ci_bench.worker.kinds.pytest.timed_function import TimedFunction


class WholeTest:
    """Calls a test many times, from inside the call phase of one run of it."""

    def __init__(self, item: pytest.Function) -> None:
        self._item, self._runtest = item, item.runtest
        self._has_used_fixtures = False

    def as_timed_function(self) -> TimedFunction:
        item = self._item
        is_plain = _is_plain(item)
        if not _needs_new_fixtures(item):
            function = item.obj if is_plain else self._call_through_pytest
            return TimedFunction(function, (), self._arguments(), is_whole_test=True)
        function = self._call if is_plain else self._call_through_pytest
        return TimedFunction(function, (), {}, setup=self._set_up, is_whole_test=True)

    def _call(self, /, **arguments: object) -> Any:
        return self._item.obj(**arguments)  # A method is bound to a new `self` for each call.

    def _call_through_pytest(self, /, **arguments: object) -> None:
        self._runtest()
        # A unittest case reports what it raised, and returns.
        if reported := vars(self._item).get("_excinfo"):
            raise reported.pop(0).value

    def _arguments(self) -> dict[str, object]:
        return {name: self._item.funcargs[name] for name in self._item._fixtureinfo.argnames}

    def _set_up(self) -> tuple[tuple[()], dict[str, object]]:
        """Give the next call fixtures of its own, since a test is written to run once on them."""
        item = self._item
        if self._has_used_fixtures:
            # Some fixtures, such as `tmp_path`, read the outcome of the call as they end.
            passed = pytest.CallInfo.from_call(lambda: None, "call")
            item.ihook.pytest_runtest_makereport(item=item, call=passed)
            item.session._setupstate.teardown_exact(item.parent)  # type: ignore[arg-type]
            forget_instance(item)
            item._initrequest()
            item.session._setupstate.setup(item)
            if isinstance(caplog := item.funcargs.get("caplog"), pytest.LogCaptureFixture):
                caplog.clear()  # Its records belong to the phase, and so outlive the fixture.
        self._has_used_fixtures = True
        return (), self._arguments()


def forget_instance(item: pytest.Function) -> None:
    """Give a method's next run a new `self`, and free the data of this one."""
    if item.cls and vars(item).pop("_instance", None) is not None:
        item._obj = None


def _is_plain(item: pytest.Function) -> bool:
    """Tell whether pytest would only call the function, so that its hooks can stay off the clock.

    They take several microseconds, which would dilute the slowdown of a short test.
    """
    hooks = item.ihook.pytest_pyfunc_call.get_hookimpls()
    return not (
        type(item) is not pytest.Function
        or any(map(inspect.iscoroutinefunction, (item.obj, inspect.unwrap(item.obj))))
        or any(hook.plugin_name.endswith("conftest.py") for hook in hooks)
    )


def _needs_new_fixtures(item: pytest.Function) -> bool:
    parameters = item.callspec.params if hasattr(item, "callspec") else {}
    own = (
        one
        for one in fixtures_of(item)
        if one.scope == "function"
        and not one.func.__module__.startswith(f"{__package__}.")
        # pytest passes each parameter through a fixture of its own making.
        and not (one.argname in parameters and one.func.__module__.startswith("_pytest."))
    )
    is_unittest = hasattr(item.instance, "setUp")  # Its instances cannot all run twice.
    return is_unittest or "request" in item._fixtureinfo.argnames or any(own)

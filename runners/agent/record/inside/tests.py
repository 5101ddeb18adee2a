"""Runs a few of a file's test cases: those most likely to reach the change, and most unlike each other."""

import gc
import importlib.util
import inspect
import itertools
import os
import signal
import sys
import unittest
from collections import defaultdict
from collections.abc import Callable, Iterator, Mapping, Sequence
from contextlib import AbstractContextManager, contextmanager
from dataclasses import dataclass, field
from functools import partial
from types import SimpleNamespace
from typing import Any, Protocol

from runners.agent.case.inside.failures import gist
from runners.agent.case.inside.loading import seed_all

_MOST_CASES = 16
_MOST_MISSES = 2  # cases of one test that may reach nothing before it is given up
_MOST_COMPARED = 500
_LOG_LINES = 25


@dataclass(frozen=True)
class CaseOutcome:
    outcome: str
    """`passed`, `failed` or `skipped`."""
    reason: str = ""
    log: str = ""


@dataclass(frozen=True)
class TestCase:
    id: str
    test: str
    """The function's name."""
    run: Callable[[], CaseOutcome]
    parameters: Mapping[str, str] = field(default_factory=dict)


class Driver(Protocol):
    def __call__(self, cases: Sequence[TestCase], /) -> None: ...


class OutOfTime(BaseException):
    """It must pass the code's own handlers."""


@contextmanager
def within(seconds: float) -> Iterator[None]:
    def expire(*_: Any) -> None:
        raise OutOfTime

    signal.signal(signal.SIGALRM, expire)
    signal.setitimer(signal.ITIMER_REAL, max(seconds, 0.01), 1)
    try:
        yield
    finally:
        signal.setitimer(signal.ITIMER_REAL, 0)


def run_case(case: TestCase, seconds: float, watching: AbstractContextManager[Any]) -> CaseOutcome:
    seed_all(0)
    if not gc.isenabled():
        gc.freeze()
        gc.enable()
    try:
        with within(seconds), watching:
            return case.run()
    except OutOfTime:
        return CaseOutcome("skipped", "it ran out of time")


def in_order(
    cases: Sequence[TestCase], scores: Mapping[str, float], reaches: Callable[[], set[str]]
) -> Iterator[TestCase]:
    """`reaches` says what the last case reached. A test that reaches what others have not gets more turns."""
    waiting: dict[str, list[TestCase]] = defaultdict(list)
    for case in cases:
        waiting[case.test].append(case)
    promise = {test: scores.get(test, 0) + 0.01 for test in waiting}
    misses: dict[str, int] = defaultdict(int)
    tried: dict[str, set[Any]] = defaultdict(set)
    known: set[str] = set()
    for _ in range(_MOST_CASES):
        if not (left := [test for test in waiting if waiting[test] and misses[test] < _MOST_MISSES]):
            return
        test = max(left, key=promise.__getitem__)
        sample = waiting[test][:: len(waiting[test]) // _MOST_COMPARED * 2 + 1]
        case = max(sample, key=lambda case: _novelty(case, tried[test]))
        waiting[test].remove(case)
        tried[test] |= {*case.parameters.items(), *itertools.combinations(case.parameters.items(), 2)}
        yield case
        reached = reaches()
        misses[test] = 0 if reached else misses[test] + 1
        promise[test] = max(promise[test], 0.1) * 0.9 if reached - known else promise[test] * (0.6 if reached else 0.3)
        known |= reached


def _novelty(case: TestCase, tried: set[Any]) -> tuple[int, int]:
    pairs = itertools.combinations(case.parameters.items(), 2)
    return len(case.parameters.items() - tried), sum(pair not in tried for pair in pairs)


def collect(path: str, drive: Driver) -> CaseOutcome | None:
    """Hands the file's cases to `drive`, or says why there are none."""
    return _with_pytest(path, drive) if importlib.util.find_spec("pytest") else _with_unittest(path, drive)


def _with_pytest(path: str, drive: Driver) -> CaseOutcome | None:
    pytest = importlib.import_module("pytest")
    protocol = importlib.import_module("_pytest.runner").runtestprotocol
    ending: list[CaseOutcome | None] = [CaseOutcome("failed", "pytest could not start")]

    def run(item: Any) -> CaseOutcome:
        reports = protocol(item, log=False, nextitem=None)
        if any(isinstance(getattr(report, "raised", None), OutOfTime) for report in reports):
            raise OutOfTime
        return next((_outcome(report) for report in reports if not report.passed), CaseOutcome("passed"))

    class Plugin(_Leniency):
        @pytest.hookimpl(hookwrapper=True)  # type: ignore[untyped-decorator]
        def pytest_load_initial_conftests(self) -> Iterator[None]:
            loaded: Any = yield
            if loaded.excinfo:
                ending.append(CaseOutcome("failed", str(loaded.excinfo[1]).partition(" (from ")[0]))

        @pytest.hookimpl(hookwrapper=True)  # type: ignore[untyped-decorator]
        def pytest_runtest_makereport(self, call: Any) -> Iterator[None]:
            made: Any = yield
            made.get_result().raised = call.excinfo and call.excinfo.value

        def pytest_collectreport(self, report: Any) -> None:
            if not report.passed:
                ending.append(_outcome(report))

        @pytest.hookimpl(tryfirst=True)  # type: ignore[untyped-decorator]
        def pytest_runtestloop(self, session: Any) -> bool:
            cases = [
                TestCase(
                    f"{path}::{item.nodeid.partition('::')[2]}",
                    getattr(item, "originalname", item.name),
                    partial(run, item),
                    {
                        name: _written(value)
                        for name, value in getattr(getattr(item, "callspec", None), "params", {}).items()
                    },
                )
                for item in session.items
            ]
            if cases or len(ending) == 1:
                ending.append(None if cases else CaseOutcome("skipped", "it has no tests"))
            drive(cases)
            return True

        @pytest.fixture  # type: ignore[untyped-decorator]
        def benchmark(self) -> Any:
            return _Benchmark()

    # The project's own options may need plugins, or ask for coverage and many workers.
    settings = [
        "addopts=",
        "required_plugins=",
        "log_cli=0",
        f"python_files={os.path.basename(path)}",  # it rewrites the asserts of every module that matches
        "strict_config=0",
        "strict_markers=0",
    ]
    options = [*(f"--override-ini={setting}" for setting in settings), "--tb=short", "--capture=no", "-q"]
    off = [
        word
        for plugin in ("cacheprovider", "benchmark", "randomly", "timeout", "cov")
        for word in ("-p", f"no:{plugin}")
    ]
    pytest.main([path, *options, *off, "-W", "ignore"], plugins=[Plugin()])
    return ending[-1]


class _Leniency:
    def pytest_addhooks(self, pluginmanager: Any) -> None:
        """A conftest may have hooks of plugins that are off or absent here."""
        pluginmanager.check_pending = lambda: None


class _Benchmark:
    """pytest-benchmark's fixture, calling once."""

    def __init__(self) -> None:
        self.extra_info: dict[str, Any] = {}
        self.stats = SimpleNamespace(stats=SimpleNamespace(mean=1.0, median=1.0, min=1.0))

    def __call__(self, function: Callable[..., Any], /, *arguments: Any, **keywords: Any) -> Any:
        return function(*arguments, **keywords)

    def pedantic(self, target: Any, args: Any = (), kwargs: Any = None, setup: Any = None, **_: Any) -> Any:
        args, kwargs = (setup and setup()) or (args, kwargs)
        return target(*args, **(kwargs or {}))


def _written(value: Any) -> str:
    return (
        repr(value)[:80]
        if isinstance(value, int | float | str | tuple | list | type) or value is None
        else str(id(value))
    )


def _outcome(report: Any) -> CaseOutcome:
    if report.skipped:
        reason = report.longrepr[2] if isinstance(report.longrepr, tuple) else "it is expected to fail"
        return CaseOutcome("skipped", str(reason).removeprefix("Skipped: "))
    lines = report.longreprtext.splitlines()
    told = [line[1:] for line in lines if line.startswith("E ")] or lines[-1:]
    return CaseOutcome("failed", gist(told), "\n".join(lines[-_LOG_LINES:]))


def _with_unittest(path: str, drive: Driver) -> CaseOutcome | None:
    """Plain `test_` functions run too, if they need no fixture."""
    sys.path.insert(0, os.path.abspath(os.path.dirname(path)))
    name = path.removesuffix(".py").replace("/", ".")
    try:
        module = importlib.import_module(
            name if os.path.exists(f"{os.path.dirname(path)}/__init__.py") else name.rpartition(".")[2]
        )
    except unittest.SkipTest as reason:
        return CaseOutcome("skipped", str(reason))
    suites: Any = unittest.defaultTestLoader.loadTestsFromModule(module)
    tests = {"::".join(test.id().split(".")[-2:]): test for suite in suites for test in suite}
    for name, function in vars(module).items():
        if name.startswith("test") and inspect.isfunction(function) and not inspect.signature(function).parameters:
            tests[name] = unittest.FunctionTestCase(function)
    drive(
        [
            TestCase(f"{path}::{name}", name.rpartition(":")[2], partial(_run_unittest, test))
            for name, test in tests.items()
        ]
    )
    return None if tests else CaseOutcome("skipped", "its tests need pytest, which the runner's Python lacks")


def _run_unittest(test: unittest.TestCase) -> CaseOutcome:
    result = unittest.TestResult()
    unittest.TestSuite([test]).run(result)
    for _, log in (*result.errors, *result.failures):
        if OutOfTime.__name__ in log.splitlines()[-1]:
            raise OutOfTime
        told = [line for line in log.splitlines()[1:] if line and not line.startswith(" ")]
        return CaseOutcome("failed", gist(told), "\n".join(log.splitlines()[-_LOG_LINES:]))
    return CaseOutcome("skipped", result.skipped[0][1]) if result.skipped else CaseOutcome("passed")

"""What test frameworks say of a run, so that a real failure is told from tests that never ran."""

import re
from collections import Counter
from collections.abc import Callable
from dataclasses import dataclass


@dataclass(frozen=True)
class Tally:
    passed: int = 0
    failed: int = 0
    broken: int = 0
    """Could not be collected, imported or set up."""
    names: tuple[str, ...] = ()
    """Of those that failed."""


def _all(expression: str, log: str) -> list[str]:
    return re.findall(expression, log, re.MULTILINE)


def _counts(summaries: list[str]) -> Counter[str]:
    counts: Counter[str] = Counter()
    for number, word in re.findall(r"\b(\d{1,9}) ([a-z]+)\b(?! as expected)", " ".join(summaries)):
        counts[word.removesuffix("s")] += int(number)
    return counts


def _pytest(log: str) -> Tally | None:
    summaries = _all(r"^=* ?((?:\d+ [a-z]+(?: [a-z]+)?(?:, )?)+|no tests ran) in [\d.]+ ?s", log)
    marks = Counter("".join(_all(r"^(?:\S+\.py )?([.sxXFE]+) +\[ *\d+%\]$", log)))  # all that -qq leaves
    if not summaries and not marks:
        return None
    counts = _counts(summaries) if summaries else Counter(passed=marks["."], failed=marks["F"], error=marks["E"])
    failures = _all(r"^FAILED (\S+::.*)$", log)
    real = [line.partition(" - ")[0] for line in failures if not re.search(r" - (?:ModuleNotFound|Import)Error", line)]
    unimportable = len(failures) - len(real)
    failed = max(0, counts["failed"] - unimportable)
    return Tally(counts["passed"] + counts["xpassed"], failed, counts["error"] + unimportable, tuple(real))


def _unittest(log: str) -> Tally | None:
    if not (runs := _all(r"^Ran (\d{1,9}) tests? in [\d.]+s$", log)):
        return None
    endings = " ".join(_all(r"^(?:OK|FAILED|NO TESTS RAN) \((.*)\)$", log))
    not_passed = sum(map(int, _all(r"(?:skipped|failures|errors)=(\d{1,9})", endings)))
    reports = re.split(r"^={70}\n(?=(?:FAIL|ERROR): )", log, flags=re.MULTILINE)[1:]
    unready = r"\AERROR: setUp(?:Class|Module) |\A.*\._FailedTest\b|^(?:ModuleNotFound|Import)Error\b"
    real = [report.partition("\n")[0].partition(": ")[2] for report in reports if not _all(unready, report)]
    return Tally(max(0, sum(map(int, runs)) - not_passed), len(real), len(reports) - len(real), tuple(real))


def _gtest(log: str) -> Tally | None:
    if not _all(r"^\[={10}\] ", log):
        return None
    failed = _all(r"^\[  FAILED  \] ([\w/]+\.[\w/]+)", log)
    ended = set(_all(r"\[ +(?:OK|FAILED|SKIPPED) +\] ([\w/]+\.[\w/]+)", log))
    crashed = [name for name in _all(r"^\[ RUN      \] ([\w/]+\.[\w/]+)", log) if name not in ended]
    names = tuple(dict.fromkeys(failed + crashed))
    return Tally(sum(map(int, _all(r"^\[  PASSED  \] (\d{1,9}) test", log))), len(names), names=names)


def _doctest(log: str) -> Tally | None:
    if not (summaries := _all(r"^\[doctest\] test cases:(.*)", log)):
        return None
    cases, assertions = _counts(summaries), _counts(_all(r"^\[doctest\] assertions:(.*)", log))
    # A case that returns early for want of a GPU counts as passed, but has asserted nothing.
    passed = cases["passed"] if assertions["passed"] else 0
    return Tally(passed, cases["failed"], names=tuple(_all(r"^TEST CASE:  (.+)", log)) if cases["failed"] else ())


def _catch2(log: str) -> Tally | None:
    summaries = _all(r"^test cases: +\d+ \|(.*)", log)
    clean = _all(r"^All tests passed \([1-9]\d* assertions? in (\d{1,9}) test case", log)
    if not (summaries or clean or _all(r"^No tests ran$", log)):
        return None
    cases = _counts(summaries)
    passed = 0 if _all(r"^assertions: - none -", log) else cases["passed"]
    names = _all(r"^-{79}\n(\S.*)\n(?: .*\n){0,9}-{79}$", log) if cases["failed"] else []
    return Tally(passed + sum(map(int, clean)), cases["failed"], names=tuple(names))


def _ctest(log: str) -> Tally | None:
    results = re.findall(r"^ *\d+/\d+ Test +#\d+: (.*?) \.+(?: +Passed|[A-Za-z ]*\*\*\*(\w+ ?\w*))", log, re.MULTILINE)
    if not results and "No tests were found!!!" not in log:
        return None
    failed = tuple(name for name, how in results if how.startswith(("Failed", "Exception", "Timeout")))
    missing = _all(r"^\s+\d+ - .* \(Not Run\)", log)
    return Tally(sum(not how for _, how in results), len(failed), len(missing), failed)


_FRAMEWORKS: tuple[Callable[[str], Tally | None], ...] = (_pytest, _unittest, _gtest, _doctest, _catch2)


def tally(log: str) -> Tally | None:
    """The sum of what every known framework in the log reports; None if there is none."""
    found = [one for framework in _FRAMEWORKS if (one := framework(log))]
    # ctest knows only its programs' exit statuses, so their own account of a failure comes first.
    if (outer := _ctest(log)) and not any(one.failed or one.broken for one in found):
        found = [outer] if outer.failed or outer.broken or not found else found
    if not found:
        return None
    return Tally(
        sum(one.passed for one in found),
        sum(one.failed for one in found),
        sum(one.broken for one in found),
        tuple(dict.fromkeys(name for one in found for name in one.names)),
    )

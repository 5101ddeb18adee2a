"""Tells a repository's tests and benchmarks from the code that they exercise, by path."""

import re
from collections.abc import Sequence

_TEST_FILE = re.compile(r"(?:^|/)(?:tests?(?:_[^/]*)?|[^/]*_tests?)\.py$")
_TEST_FOLDER = re.compile(r"(?:^|[/_-])(?:unit)?tests?/|(?:^|/)conftest\.py$")
_BENCHMARK = re.compile(
    r"(?:^|[/_-])(?:micro)?(?:bench(?:es|marks?|marking)?|perf)/"
    r"|(?:^|/)(?:bench(?:marks?)?(?:_[^/]*)?|[^/]*_bench(?:marks?)?)\.\w+$"
)


def is_test(path: str) -> bool:
    """Whether a test runner would collect the file."""
    return bool(_TEST_FILE.search(path))


def is_benchmark(path: str) -> bool:
    return bool(_BENCHMARK.search(path))


def is_harness(path: str, folders: Sequence[str] = ()) -> bool:
    """A test, a benchmark, or a helper of theirs. `folders` are those that the policy adds."""
    return is_test(path) or is_benchmark(path) or bool(_TEST_FOLDER.search(path)) or is_within(path, folders)


def is_within(path: str, folders: Sequence[str]) -> bool:
    return any(f"{path}/".startswith(f"{folder.removeprefix('./').rstrip('/')}/") for folder in folders)

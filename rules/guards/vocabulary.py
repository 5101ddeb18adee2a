"""What a name suggests, by the conventions of languages, vendors' runtimes and test frameworks.

A repository's own names are judged by their definitions first; these apply where none is found.
"""

from collections.abc import Iterable
from functools import lru_cache

from rules.guards import primitives
from rules.source.program import Function, Statement
from rules.source.tokens import words


@lru_cache(maxsize=8192)
def suggests_check(name: str) -> bool:
    parts = words(name)
    if not parts or parts[0] in primitives.NOT_CHECKING or {"tx", "skip", "nofail"} & set(parts):
        return False
    is_run_together = name.isupper() and bool(primitives.CHECKING_IN_ONE_WORD.search(name))
    return (
        not primitives.CHECKING.isdisjoint(parts)
        or is_run_together
        or name.lower().endswith(("errchk", "safecall", "safe_call"))
    )


def looks_like_a_check(statement: Statement) -> bool:
    return statement.keyword == "assert" or any(map(suggests_check, statement.callees))


def suggests_failure(name: str) -> bool:
    parts = words(name)
    if (
        not parts
        or not primitives.LOGGING.isdisjoint(parts)
        or parts[0] in primitives.NOT_CHECKING
        or {"if", "no", "on", "at"} & set(parts)
    ):
        return False
    is_error_macro = name.isupper() and parts[-1] == "error" and primitives.CHECKING.isdisjoint(parts)
    return (
        is_error_macro
        or parts[-1] in primitives.FAILING
        or parts[0] in ("throw", "raise", "fail")
        or parts[-1] == "failure"
    )


def may_be_a_check_macro(name: str) -> bool:
    """For a macro with no definition in sight, that is given a condition or a status and nothing is done with."""
    return name.isupper() and not is_logging(name) and primitives.NON_CHECK_MACROS.isdisjoint(words(name))


def is_logging(name: str) -> bool:
    return not primitives.LOGGING.isdisjoint(words(name)) or "trace" in words(name)


def is_debug(name: str) -> bool:
    return "debug" in name.lower() or not {"dcheck", "dassert", "dbg"}.isdisjoint(words(name))


def is_runtime_call(name: str) -> bool:
    return bool(primitives.RUNTIME_CALL.match(name))


def acts_on_the_device(name: str) -> bool:
    is_query = not {"get", "peek", "error", "synchronize"}.isdisjoint(words(name))
    return is_runtime_call(name) and not (is_query or suggests_check(name))


def names_a_runtime(name: str) -> bool:
    return not primitives.RUNTIMES.isdisjoint(words(name))


def is_action(name: str) -> bool:
    """Called for its effect, so that a test of its result is a test of a status."""
    return is_runtime_call(name) or not primitives.ACTIONS.isdisjoint(words(name)[:1] + words(name)[-1:])


def reads_last_error(name: str) -> bool:
    return bool(primitives.LAST_ERROR.fullmatch(name))


def suggests_launch_check(name: str) -> bool:
    parts = set(words(name))
    return ("check" in parts and bool(parts & {"launch", "last"})) or {"last", "cuda", "error"} <= parts - {"peek"}


def is_about_the_last_launch(name: str) -> bool:
    return reads_last_error(name) or suggests_launch_check(name)


def is_test_file(path: str) -> bool:
    return bool(primitives.TEST_PATH.search(path))


def is_test(function: Function) -> bool:
    if function.header.language == "c":
        return function.kind == "function" and bool(primitives.TEST_MACRO.fullmatch(function.name))
    return function.kind == "function" and function.name.startswith("test") and is_test_file(function.path)


def is_set_up(function: Function) -> bool:
    """Whether it runs before the tests of its file or its class."""
    return function.kind == "scope" or function.name.lower().replace("_", "").startswith("setup")


def names_a_thread(names: Iterable[str]) -> bool:
    return not primitives.THREAD_NAMES.isdisjoint(names)


def is_kernel(function: Function, names: frozenset[str]) -> bool:
    """Whether it runs on the device, given the names in it."""
    if function.header.language == "python":
        marked = any(
            primitives.KERNEL_DECORATORS.intersection(words(mark.text.partition("(")[0])) for mark in function.marks
        )
        return marked or not primitives.THREAD_NAMES.isdisjoint(names)
    qualifiers = (name for name in function.header.names if name.startswith("__") or name.isupper())
    is_macro_marked = any(
        name.endswith("_KERNEL") and name != function.name for name in function.header.tokens[:-1] if name.isupper()
    )
    return (
        is_macro_marked
        or any({"global", "device"} & set(words(name)) for name in qualifiers)
        or not primitives.THREAD_NAMES.isdisjoint(names)
    )


def is_product_code(path: str) -> bool:
    """Neither a test nor a benchmark."""
    return not is_test_file(path) and not primitives.BENCHMARK_PATH.search(path)

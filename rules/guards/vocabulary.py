"""What a name suggests, by the conventions of languages, vendors' runtimes and test frameworks.

A repository's own names are judged by their definitions first; these apply where none is found.
"""

from collections.abc import Iterable
from functools import lru_cache

from rules.guards import primitives
from rules.source.program import Function, Statement
from rules.source.tokens import any_has_word, has_word, words


@lru_cache(maxsize=8192)
def suggests_check(name: str) -> bool:
    parts = words(name)
    if not parts or parts[0] in primitives.NOT_CHECKING or {"tx", "skip", "nofail"} & set(parts):
        return False
    if name.isupper() and primitives.CHECKING_IN_ONE_WORD.search(name):
        return True
    return has_word(name, primitives.CHECKING) or name.lower().endswith(("errchk", "safecall", "safe_call"))


def looks_like_a_check(statement: Statement) -> bool:
    return statement.keyword == "assert" or any(map(suggests_check, statement.callees))


@lru_cache(maxsize=8192)
def suggests_failure(name: str) -> bool:
    parts = words(name)
    if not parts or parts[0] in primitives.NOT_CHECKING:
        return False
    if has_word(name, primitives.LOGGING | {"if", "no", "on", "at"}):
        return False
    is_error_macro = name.isupper() and parts[-1] == "error" and not has_word(name, primitives.CHECKING)
    return is_error_macro or parts[-1] in primitives.FAILING or parts[0] in ("throw", "raise", "fail")


def suggests_check_or_failure(name: str) -> bool:
    return suggests_check(name) or suggests_failure(name)


def may_be_a_check_macro(name: str) -> bool:
    """For a macro with no definition in sight, that is given a condition or a status and nothing is done with."""
    return name.isupper() and not is_logging(name) and not has_word(name, primitives.NON_CHECK_MACROS)


def is_logging(name: str) -> bool:
    return not primitives.LOGGING.isdisjoint(words(name)) or "trace" in words(name)


def logs(statement: Statement) -> bool:
    return any(map(is_logging, statement.tokens[:3]))


def is_debug(name: str) -> bool:
    return "debug" in name.lower() or has_word(name, ("dcheck", "dassert", "dbg"))


def is_runtime_call(name: str) -> bool:
    return bool(primitives.RUNTIME_CALL.match(name))


def acts_on_the_device(name: str) -> bool:
    is_query = has_word(name, ("get", "peek", "error", "synchronize"))
    return is_runtime_call(name) and not (is_query or suggests_check(name))


def names_a_runtime(name: str) -> bool:
    return has_word(name, primitives.RUNTIMES)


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


def is_kernel(function: Function, names: Iterable[str] = ()) -> bool:
    """Whether it runs on the device: by its declaration, or by the names in its body, if those are given."""
    if not primitives.THREAD_NAMES.isdisjoint(names):
        return True
    if function.header.language == "python":
        return any_has_word((mark.text.partition("(")[0] for mark in function.marks), primitives.KERNEL_DECORATORS)
    qualifiers = (name for name in function.header.names if name.startswith("__") or name.isupper())
    macros = (name for name in function.header.tokens[:-1] if name.isupper() and name != function.name)
    return any_has_word(qualifiers, ("global", "device")) or any(name.endswith("_KERNEL") for name in macros)


def is_product_code(path: str) -> bool:
    """Neither a test nor a benchmark."""
    return not is_test_file(path) and not primitives.BENCHMARK_PATH.search(path)

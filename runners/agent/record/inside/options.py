"""Other values for a call's options: the strings that the changed files compare one of that name with, and the other
value of a flag that a changed function tests."""

import ast
import re
from collections import defaultdict
from collections.abc import Iterator, Mapping
from contextlib import suppress
from dataclasses import replace
from pathlib import Path
from typing import TypeVar

from runners.agent.case.inside.reach import Watched
from runners.agent.record.inside.frames import Invocation
from runners.agent.record.inside.saving import Construction

_Made = TypeVar("_Made", Invocation, Construction)
# Such a flag tells of the input, and the other value would not be true of it.
_PROMISE = re.compile(r"(?i)assum|check|safe|sorted|contig|align|even|divisib|normali[sz]ed")
_IMPLICIT = ("self", "cls", "ctx")


class Choices:
    def __init__(self, watched: Watched) -> None:
        self._offered: dict[tuple[str, str | bool], list[tuple[str, range]]] = defaultdict(list)
        """By the name in lower case, as a kernel's constant is often in capitals, and the value: in which functions."""
        for path in dict.fromkeys(each["path"] for each in watched):
            changed = [span for each in watched if each["path"] == path for span in each["lines"]]
            with suppress(OSError, SyntaxError):
                nodes = ast.walk(ast.parse(Path(path).read_bytes()))
                for function in (node for node in nodes if isinstance(node, ast.FunctionDef)):
                    is_changed = any(first <= function.lineno <= last for first, last in changed)
                    for choice in (*_compared(function), *(_tested(function) if is_changed else ())):
                        self._offered[choice].append((path, range(function.lineno, (function.end_lineno or 0) + 1)))

    def others(self, parameters: Mapping[str, object]) -> list[tuple[str, str | bool]]:
        return [
            (name, choice)
            for kind in (str, bool)
            for name, value in parameters.items()
            for compared, choice in self._offered
            if type(value) is type(choice) is kind and compared == name.lower() and choice != value
        ]

    def is_offered(self, option: str, seen: set[tuple[str, int]]) -> bool:
        """Whether a function that ran knows `name=value`. Another may give that name another meaning."""
        name, _, value = option.partition("=")
        places = (each for (key, choice), each in self._offered.items() if (key, str(choice)) == (name.lower(), value))
        return any((path, line) in seen for each in places for path, lines in each for line in lines)


def _name(node: ast.AST) -> str:
    """Of a variable or an attribute."""
    return getattr(node, "id", getattr(node, "attr", ""))


def _compared(function: ast.AST) -> Iterator[tuple[str, str]]:
    for node in ast.walk(function):
        if isinstance(node, ast.Compare) and (name := _name(node.left)):
            right = node.comparators[0]
            values = (getattr(each, "value", None) for each in getattr(right, "elts", [right]))
            yield from ((name.lower(), value) for value in values if type(value) is str)


def _tested(function: ast.AST) -> Iterator[tuple[str, bool]]:
    tests = (node.test for node in ast.walk(function) if isinstance(node, ast.If | ast.IfExp))
    names = (_name(node) for test in tests for node in ast.walk(test))
    return ((name.lower(), value) for name in names if name and not _PROMISE.search(name) for value in (False, True))


def with_option(made: _Made, name: str, value: str | bool) -> _Made:
    """The same call or construction with that option, if it takes one of that name."""
    if type(made.parameters.get(name)) is not type(value):
        return made
    names = [each for each in made.parameters if each not in _IMPLICIT]
    at: int = names.index(name)
    arguments: tuple[object, ...] = made.arguments
    if getattr(made, "attribute", "") == "apply":  # it takes no keywords
        arguments += tuple(made.parameters[each] for each in names[len(arguments) : at + 1])
    if at < len(arguments) and arguments[at] is made.parameters[name]:
        return replace(made, arguments=(*arguments[:at], value, *arguments[at + 1 :]))
    return replace(made, keywords={**made.keywords, name: value})

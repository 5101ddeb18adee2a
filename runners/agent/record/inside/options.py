"""Other values for a call's options: the strings that the changed files compare an option of that name with."""

import ast
from collections import defaultdict
from collections.abc import Iterable, Mapping
from contextlib import suppress
from dataclasses import replace
from pathlib import Path
from typing import TypeVar

from runners.agent.record.inside.frames import Invocation
from runners.agent.record.inside.saving import Construction

_Made = TypeVar("_Made", Invocation, Construction)
_IMPLICIT = ("self", "cls", "ctx")


def choices_in(paths: Iterable[str]) -> dict[str, set[str]]:
    """By the name in lower case, since a kernel's constant is often its launcher's option in capitals."""
    found: dict[str, set[str]] = defaultdict(set)
    for path in paths:
        with suppress(OSError, SyntaxError):
            for node in ast.walk(ast.parse(Path(path).read_bytes())):
                if isinstance(node, ast.Compare) and (name := getattr(node.left, "id", getattr(node.left, "attr", ""))):
                    right = node.comparators[0]
                    values = (getattr(each, "value", None) for each in getattr(right, "elts", [right]))
                    found[name.lower()].update(value for value in values if type(value) is str)
    return found


def others(parameters: Mapping[str, object], choices: Mapping[str, set[str]]) -> list[tuple[str, str]]:
    return [
        (name, choice)
        for name, value in parameters.items()
        if type(value) is str
        for choice in sorted(choices.get(name.lower(), set()) - {value})
    ]


def with_option(made: _Made, name: str, value: str) -> _Made:
    """The same call or construction with that option, if it takes one of that name."""
    if type(made.parameters.get(name)) is not str:
        return made
    names = [each for each in made.parameters if each not in _IMPLICIT]
    at: int = names.index(name)
    arguments: tuple[object, ...] = made.arguments
    if getattr(made, "attribute", "") == "apply":  # it takes no keywords
        arguments += tuple(made.parameters[each] for each in names[len(arguments) : at + 1])
    if at < len(arguments) and arguments[at] is made.parameters[name]:
        return replace(made, arguments=(*arguments[:at], value, *arguments[at + 1 :]))
    return replace(made, keywords={**made.keywords, name: value})

"""Reads a call out of a running frame: what its caller would have written, and with which arguments."""

import ast
import dis
import inspect
import re
import sys
from collections.abc import Iterator
from dataclasses import dataclass
from functools import cache
from pathlib import Path
from types import FrameType
from typing import Any

from runners.agent.record.inside.saving import Name, is_module

# A library's own helpers for testing and timing make calls too, and those are the ones to keep.
_HARNESS_NAME = re.compile(
    r"(?:^|_)(?:tests?|bench\w*|profile|assert|main|timeit|allclose)(?:_|$)"
    r"|^_?verify(?:$|_(?:correct|result|output|accura))"
)
_RETURNS = {dis.opmap[name] for name in ("RETURN_VALUE", "RETURN_CONST") if name in dis.opmap}


@dataclass(frozen=True)
class Invocation:
    title: str
    target: Any
    attribute: str
    """Of the target, unless that is itself called."""
    arguments: tuple[Any, ...]
    keywords: dict[str, Any]
    parameters: dict[str, Any]
    """The same values by name, for people."""


def arguments_of(frame: FrameType) -> tuple[list[Any], dict[str, Any], dict[str, Any]]:
    """Positional, keyword, and all by name."""
    code, found = frame.f_code, inspect.getargvalues(frame)
    named = {name: found.locals[name] for name in found.args}
    given = list(named.values())[: code.co_argcount]
    keywords = {name: named[name] for name in found.args[code.co_argcount :]}
    more = found.locals[found.keywords] if found.keywords else {}
    return [*given, *(found.locals[found.varargs] if found.varargs else ())], keywords | more, named | more


def as_written(frame: FrameType, function: Any, skipped: int) -> tuple[tuple[Any, ...], dict[str, Any]]:
    """A frame does not say how it was called. Arguments that have a default go by name, or not at all if they have
    that value, so that a changed default or a new option takes effect as it would for the real caller."""
    given, keywords, _ = arguments_of(frame)
    function = inspect.unwrap(getattr(function, "__func__", function))
    code = frame.f_code
    if getattr(function, "__code__", None) is not code or len(given) > code.co_argcount or code.co_posonlyargcount:
        return tuple(given[skipped:]), keywords
    required = code.co_argcount - len(function.__defaults__ or ())
    optional = code.co_varnames[required : code.co_argcount]
    defaults = dict(zip(optional, function.__defaults__ or (), strict=True)) | (function.__kwdefaults__ or {})
    keywords = dict(zip(optional, given[required:], strict=True)) | keywords
    kept = {name: value for name, value in keywords.items() if not _is_default(value, defaults.get(name, frame))}
    return tuple(given[skipped:required]), kept


def _is_default(value: Any, default: Any) -> bool:
    return value is default or (type(value) is type(default) and type(value) in (int, float, str) and value == default)


def call_in(frame: FrameType, path: str) -> Invocation | None:
    """None for what nobody could call by name, such as a decorator's wrapper."""
    code = frame.f_code
    name = _names(code.co_filename).get(code.co_firstlineno, "")
    owner, _, short = name.rpartition(".")
    if short != code.co_name or _HARNESS_NAME.search(short) or code.co_flags & inspect.CO_GENERATOR:
        return None
    if short in ("__init__", "__new__", "__post_init__", "__setattr__", "__getattr__", "__del__", "backward"):
        return None
    given, _, named = arguments_of(frame)
    if applied := _applied(frame):
        kind, arguments = applied
        return Invocation(kind.__name__.removesuffix("Function") or kind.__name__, kind, "apply", arguments, {}, named)
    if not owner:
        target = Name(path, frame.f_globals.get("__name__", "__main__"), name)
        return Invocation(short, target, "", *as_written(frame, frame.f_globals.get(short), 0), named)
    kind = frame.f_globals.get(owner.partition(".")[0])
    method = getattr(kind, "__dict__", {}).get(short)
    if not given or isinstance(method, staticmethod):
        return Invocation(name, kind, short, *as_written(frame, method, 0), named) if isinstance(kind, type) else None
    instance = given[0]
    is_called = short == "__call__" or (short == "forward" and is_module(instance))
    title = (instance if isinstance(instance, type) else type(instance)).__name__ + f".{short}" * (not is_called)
    return Invocation(title, instance, "" if is_called else short, *as_written(frame, method, 1), named)


def _applied(frame: FrameType) -> tuple[Any, tuple[Any, ...]] | None:
    """An autograd function's `forward` is reached through `apply`, and perhaps through decorators."""
    caller = frame.f_back
    for _ in range(8 if frame.f_code.co_name == "forward" else 0):
        if caller is None:
            break
        if caller.f_code.co_name == "apply" and caller.f_globals.get("__name__") == "torch.autograd.function":
            return caller.f_locals["cls"], tuple(caller.f_locals["args"])
        caller = caller.f_back
    return None


def context_in(frame: FrameType) -> Any:
    """The autograd context that the frame was given, which ties a backward pass to its forward pass."""
    if not (functions := sys.modules.get("torch.autograd.function")):
        return None
    first = frame.f_code.co_varnames[: min(2, frame.f_code.co_argcount)]
    return next((value for name in first if isinstance(value := frame.f_locals.get(name), functions.FunctionCtx)), None)


def has_returned(frame: FrameType) -> bool:
    """And has not raised."""
    return frame.f_code.co_code[frame.f_lasti] in _RETURNS


def callers(frame: FrameType | None) -> Iterator[FrameType]:
    while frame:
        yield frame
        frame = frame.f_back


@cache
def _names(filename: str) -> dict[int, str]:
    """By first line, the functions that are inside no other. Python 3.10's code objects lack this."""
    found = {}

    def walk(node: ast.AST, owner: str) -> None:
        for child in ast.iter_child_nodes(node):
            if isinstance(child, ast.FunctionDef):
                found[min([child.lineno, *(mark.lineno for mark in child.decorator_list)])] = owner + child.name
            elif not isinstance(child, ast.expr):
                walk(child, f"{owner}{child.name}." if isinstance(child, ast.ClassDef) else owner)

    walk(ast.parse(Path(filename).read_bytes()), "")
    return found

"""Runs a benchmark script as its author would, but with timers that call once and arguments that are guessed."""

import argparse
import os
import sys
import threading
import timeit
from collections.abc import Callable, Collection
from functools import partial
from pathlib import Path
from types import ModuleType
from typing import Any

_SIZE = "1024"
_SECONDS = 1e-3
_script = threading.local()


def run(path: str, timed: Callable[[Callable[[], Any]], None], names: Collection[str]) -> None:
    """`timed` gets each callable that the script would time. `names` are those of the code that is sought."""
    _script.timed, _script.names = timed, names
    source = Path(path).read_bytes()
    sys.argv = [path, *[_SIZE] * (3 if b"sys.argv[" in source and b"argparse" not in source else 0)]
    sys.path.insert(0, os.path.abspath(os.path.dirname(path)))
    _replace_timers()
    if not hasattr(argparse.ArgumentParser.parse_known_args, "func"):
        parse = partial(_parse, argparse.ArgumentParser.parse_known_args)
        argparse.ArgumentParser.parse_known_args = _method(parse)  # type: ignore[method-assign]
    replace_library_timers()
    main = ModuleType("__main__")
    main.__file__ = os.path.abspath(path)
    main.__package__ = _package(Path(path).parent)  # it may be meant for `python -m`
    sys.modules["__main__"] = main
    try:
        exec(compile(source, main.__file__, "exec"), vars(main))
    except SystemExit as ending:
        if ending.code:
            raise


def _package(folder: Path) -> str:
    outermost = next(
        (each for each in reversed([folder, *folder.parents][:-1]) if (each / "__init__.py").exists()), None
    )
    return ".".join(folder.relative_to(outermost.parent).parts if outermost else folder.parts)


def _method(function: Callable[..., Any]) -> Any:
    def method(*arguments: Any, **keywords: Any) -> Any:
        return function(*arguments, **keywords)

    method.func = function  # type: ignore[attr-defined]
    return method


def _once(function: Callable[[], Any]) -> None:
    getattr(_script, "timed", lambda function: function())(function)


def _replace_timers() -> None:
    def timeit_once(timer: Any, number: int = 1) -> float:
        if timer.statement:
            timer.inner([], lambda: 0.0)  # only its setup
        _once(timer.statement or (lambda: timer.inner([None], lambda: 0.0)))
        return _SECONDS * number

    def remember(timer: Any, stmt: Any = "pass", *arguments: Any, **keywords: Any) -> None:
        start(timer, stmt, *arguments, **keywords)
        timer.statement = stmt if callable(stmt) else None

    if not hasattr(start := timeit.Timer.__init__, "func"):
        timeit.Timer.__init__, timeit.Timer.timeit = _method(remember), timeit_once  # type: ignore[method-assign, assignment]


def replace_library_timers() -> None:
    """Call it whenever a library may have been loaded."""
    if (testing := getattr(sys.modules.get("triton"), "testing", None)) and not hasattr(testing.do_bench, "func"):
        for name in ("do_bench", "do_bench_cudagraph"):
            setattr(testing, name, partial(_do_bench, getattr(testing, name)))


def _do_bench(real: Any, fn: Callable[[], Any], *arguments: Any, **keywords: Any) -> Any:
    if not hasattr(_script, "timed") or "autotuner" in sys._getframe(1).f_globals.get("__name__", ""):
        return real(fn, *arguments, **keywords)
    _once(fn)
    quantiles = keywords.get("quantiles")
    if quantiles and len(quantiles) > 1:
        return [1.0] * len(quantiles)
    return [1.0] if keywords.get("return_mode") == "all" else 1.0


def _parse(real: Any, parser: argparse.ArgumentParser, args: Any = None, namespace: Any = None) -> Any:
    """Gives each required argument a value: the choice that is nearest the change, or a size."""
    if not args:
        one_of = [group._group_actions[0] for group in parser._mutually_exclusive_groups if group.required]
        needed = (each for each in parser._actions if each.required or each in one_of or each.nargs == argparse.PARSER)
        args = [word for action in sorted(needed, key=lambda each: not each.option_strings) for word in _guess(action)]
    return real(parser, args, namespace)


def _guess(action: argparse.Action) -> list[str]:
    names = " ".join(getattr(_script, "names", ())).lower()
    if action.choices:
        value = max(map(str, action.choices), key=lambda choice: len(choice) * (choice.lower() in names))
    elif action.type in (int, float):
        value = _SIZE if action.type is int else "1.0"
    else:
        value = "float32" if "type" in action.dest else _SIZE
    count = action.nargs if isinstance(action.nargs, int) else int(action.nargs != "*" or bool(action.option_strings))
    return [*action.option_strings[:1], *[value] * count]

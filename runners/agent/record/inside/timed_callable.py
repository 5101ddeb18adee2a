"""Where a call cannot be saved, the callable that a script gives its timer. Each process runs the script to get it."""

import importlib.util
import os
import queue
import threading
from collections.abc import Callable, Iterator
from functools import partial
from types import FrameType, FunctionType, MethodType, SimpleNamespace
from typing import Any

from runners.agent.case.inside import values
from runners.agent.case.inside.loading import seed_all
from runners.agent.case.inside.values import Missing
from runners.agent.record.inside import frames, scripts

_DEPTH = 4
_MOST_LABELS = 6


def title(script: str) -> str:
    return os.path.basename(script).removesuffix(".py")


def labels(frame: FrameType, path_of: Callable[[str], str | None]) -> dict[str, Any]:
    """The plain local variables of whoever called the timer."""
    caller = next((each for each in frames.callers(frame) if path_of(each.f_code.co_filename)), None)
    plain = [(k, v) for k, v in (caller.f_locals if caller else {}).items() if type(v) in (int, str) and k[0] != "_"]
    return dict(plain[:_MOST_LABELS])


def arrays_in(function: Any) -> list[Any]:
    """The arrays that it closes over, in an order that is the same in every process."""
    return list({id(array): array for array in _within(function, _DEPTH) if array.ndim}.values())


def _within(value: Any, depth: int) -> Iterator[Any]:
    for leaf in values.leaves(value):
        if values.is_array(leaf):
            yield leaf
        elif depth and isinstance(leaf, partial):
            yield from _within([leaf.func, leaf.args, leaf.keywords], depth - 1)
        elif depth and isinstance(leaf, FunctionType) and leaf.__globals__.get("__name__") == "__main__":
            named = [leaf.__globals__.get(name) for name in leaf.__code__.co_names]
            yield from _within(
                [[cell.cell_contents for cell in leaf.__closure__ or ()], leaf.__defaults__, named], depth - 1
            )
        elif depth and (type(leaf) is SimpleNamespace or type(leaf).__module__ == "__main__"):
            # The library's own objects may hold other arrays on each tree.
            yield from _within(getattr(leaf, "__dict__", {}), depth - 1)
        elif depth and isinstance(leaf, MethodType):
            yield from _within([leaf.__self__, leaf.__func__], depth)


def fetch(script: str, timer: int) -> Callable[[], Any]:
    """Runs the script as far as that use of a timer, and leaves it there, so that its variables stay as they are."""
    found: queue.Queue[Any] = queue.Queue()
    count = 0

    def timed(function: Callable[[], Any]) -> None:
        nonlocal count
        if (count := count + 1) == timer:
            found.put(function)
            threading.Event().wait()

    def run() -> None:
        try:
            for library in filter(importlib.util.find_spec, ("numpy", "triton")):
                importlib.import_module(library)  # to be seeded, and for its timers to be replaced
            seed_all(0)  # what is not drawn afresh, such as a module's weights, must be the same in every process
            scripts.run(script, timed, ())
            found.put(Missing(f"{script} ended before it timed that call"))
        except BaseException as error:
            found.put(Missing(f"{script} failed before it timed that call: {error!r}"))

    threading.Thread(target=run, daemon=True).start()
    if isinstance(function := found.get(), Missing):
        raise function
    return function  # type: ignore[no-any-return]

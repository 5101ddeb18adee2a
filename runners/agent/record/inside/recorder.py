"""Watches a test or a script, and saves each outermost call into the repository that comes near the change."""

import enum
import hashlib
import os
import pickle
import sys
import time
import weakref
from collections import Counter
from collections.abc import Callable, Mapping, Sequence
from contextlib import suppress
from dataclasses import dataclass, field
from pathlib import Path
from types import FrameType
from typing import Any

from runners.agent.case.inside import values
from runners.agent.case.inside.reach import Tracer, Watched
from runners.agent.record import layout
from runners.agent.record.inside import arrays, frames, options, scripts, timed_callable
from runners.agent.record.inside.extensions import Extensions
from runners.agent.record.inside.saving import Construction, Name, Saver, Unsavable

MOST_BYTES = 64 << 20
"""Of the calls that one test file or script leaves."""
_MOST_CALLS = 200
_MOST_REFUSALS = 3
_MOST_OTHER_OPTIONS = 6
_TAG = "_kernelgate_call"


@dataclass
class _Saved:
    facts: dict[str, Any]
    content: dict[str, Any] | None
    """None once it is written."""
    seen: set[tuple[str, int]] = field(default_factory=set)
    is_near: bool = False
    """It runs a changed file, so its backward pass may reach the change."""
    has_context: bool = False
    """It runs an autograd function of the repository's."""
    has_backward: bool = False
    has_returned: bool = False
    told: object = None


class Recorder(Tracer):
    def __init__(self, watched: Watched, folders: Sequence[str], outbox: Path, tell: Callable[..., None]) -> None:
        super().__init__(watched)
        self.case = ""
        """The test that is running."""
        self.last_news = time.monotonic()
        self.reaching = 0
        self._folders = folders
        self._outbox = outbox
        self._tell = tell
        self._outside = self.seen
        self._environment = dict(os.environ)
        self._calls: dict[str, _Saved] = {}
        self._current: tuple[FrameType | None, _Saved | None] | None = None
        self._building: list[tuple[FrameType, Any, Construction, set[tuple[str, int]]]] = []
        self._built: dict[int, tuple[Callable[[], Any], Construction]] = {}
        self._refusals: Counter[Any] = Counter()
        self._harness: dict[str, bool] = {}
        self._room = MOST_BYTES
        self._timers = 0
        self._choices = options.Choices(watched)
        self._extensions = Extensions(self.path_of)

    @property
    def is_idle(self) -> bool:
        return not self._current

    def take_reached(self) -> dict[str, bool]:
        """What has run since the last time, in saved calls or not."""
        reached = self.reached(self._outside)
        self._outside.clear()
        return reached

    def timed(self, function: Callable[[], Any], script: str) -> None:
        """Stands in for a timer. Where it saves no call, the callable itself is kept, by its place in the script."""
        if self._current:  # it was a helper that times, and no call worth keeping
            self._finish(None)
        self._timers += 1
        before, self._outside = self._outside, set()
        self.seen = self._outside
        try:
            function()
        finally:
            seen, self._outside = self._outside, before | self._outside
            self.seen = self._outside
        within_calls = {place for saved in self._calls.values() if saved.has_returned for place in saved.seen}
        if self.reached(seen).keys() - self.reached(within_calls).keys():
            found = timed_callable.arrays_in(function)
            content = {"script": script, "timer": self._timers}
            title = timed_callable.title(script)
            saved = self._save(
                f"timer-{hashlib.sha256(script.encode()).hexdigest()[:8]}-{self._timers}", title, found, content, {}
            )
            if saved:
                saved.facts["live"] = True
                saved.facts["options"] = _plain(timed_callable.labels(sys._getframe(), self.path_of))
                saved.seen = seen
                self._report(saved)

    def imported(self) -> None:
        super().imported()
        scripts.replace_library_timers()

    def called_extension(self, frame: FrameType) -> str | None:
        return None if self._current else self._extensions.library_called(frame)

    def entered(self, frame: FrameType, path: str) -> None:
        if path not in self._harness:
            self._harness[path] = (
                path.endswith(".py") and layout.is_harness(path, self._folders) and path not in self.watched_paths
            )
        if self._harness[path]:
            return
        with suppress(Exception):  # whatever the repository's objects do, its test must run as it would unwatched
            if frame.f_code.co_name == "__init__":
                self._construct(frame)
            context = frames.context_in(frame)
            if not self._current and (earlier := getattr(context, _TAG, None)):
                earlier.has_backward = True
                self._begin(frame, earlier)
            elif not self._current and not self._building and (call := self._call_in(frame, path)):
                self._consider(frame, call)
            if self._current and (saved := self._current[1]):
                saved.is_near |= path in self.watched_paths
                if context is not None:
                    saved.has_context = True
                    setattr(context, _TAG, saved)

    def left(self, frame: FrameType, value: Any) -> None:
        if self._building and self._building[-1][0] is frame:
            _, instance, construction, self.seen = self._building.pop()
            construction.attributes = dict(getattr(instance, "__dict__", {}))
            self.seen |= construction.seen
        if self._current and self._current[0] is frame:
            saved = self._current[1]
            if saved and frames.has_returned(frame):
                saved.has_returned = True
                with suppress(Exception):
                    self._follow_backward(saved, value)
            self._finish(saved)

    def _follow_backward(self, saved: _Saved, result: Any) -> None:
        """One that is written in C++ has no frame to show whose it is."""

        def begin(*_: Any) -> None:
            if not self._current and sys.gettrace():
                self._collect()
                saved.has_backward = True
                self._begin(None, saved)

        def end(*_: Any) -> None:
            if self._current and self._current[0] is None:
                self._collect()
                self._finish(saved)

        self._extensions.follow_backward(result, begin, end)

    def _call_in(self, frame: FrameType, path: str) -> frames.Invocation | None:
        return frames.call_in(frame, path) if path.endswith(".py") else self._extensions.call_in(frame)

    def _construct(self, frame: FrameType) -> None:
        instance = frames.arguments_of(frame)[0][0]
        if self._construction(instance) or isinstance(instance, enum.Enum | BaseException):
            return  # a base class's constructor
        if (
            getattr(getattr(type(instance).__init__, "__wrapped__", type(instance).__init__), "__code__", None)
            is not frame.f_code
        ):
            return
        parameters = {name: value for name, value in frames.arguments_of(frame)[2].items() if value is not instance}
        construction = Construction(*frames.as_written(frame, type(instance).__init__, 1), parameters)
        key = id(instance)
        self._built[key] = weakref.ref(instance, lambda _: self._built.pop(key, None)), construction
        self._building.append((frame, instance, construction, self.seen))
        self.seen = construction.seen

    def _construction(self, value: Any) -> Construction | None:
        reference, construction = self._built.get(id(value), (lambda: None, None))
        return construction if reference() is value else None

    def _consider(self, frame: FrameType, call: frames.Invocation) -> None:
        if (not call.parameters and not call.arguments) or self._refusals[frame.f_code, call.title] >= _MOST_REFUSALS:
            return
        saver = Saver(self.path_of, self._construction)
        try:
            pickled = saver.saved((call.target, call.attribute, call.arguments, call.keywords))
        except Unsavable as reason:
            self._refusals[frame.f_code, call.title] += 1
            self._tell(unsavable=call.title, reason=str(reason))
            return
        if not any(array.shape and all(array.shape) for array in saver.arrays):
            return
        content = {"call": pickled, "ambient": self._ambient(call)}
        key = hashlib.sha256(repr((content, [*map(arrays.outline, saver.arrays)])).encode()).hexdigest()[:24]
        if not (saved := self._calls.get(key)):
            given = {**{k: v for each in saver.constructions for k, v in each.keywords.items()}, **call.parameters}
            saved = self._save(key, call.title, saver.arrays, content | self._with_other_options(call, saver), given)
        if saved:
            saved.seen.update(*(construction.seen for construction in saver.constructions))
            saved.facts.setdefault("names", self._names(frame, call, saver.arrays))
            saved.facts["callable"] = (
                call.title if not isinstance(call.target, Name) else f"{call.target.path}:{call.title}"
            )
        self._begin(frame, saved)

    def _with_other_options(self, call: frames.Invocation, saver: Saver) -> dict[str, Any]:
        def saved(name: str, value: str | bool) -> bytes:
            def built(instance: Any) -> Construction | None:
                construction = self._construction(instance)
                return construction and options.with_option(construction, name, value)

            other = options.with_option(call, name, value)
            return Saver(self.path_of, built).saved((other.target, other.attribute, other.arguments, other.keywords))

        parameters = {**{k: v for each in saver.constructions for k, v in each.parameters.items()}, **call.parameters}
        others = self._choices.others(parameters)[:_MOST_OTHER_OPTIONS]
        return {"other options": {f"{name}={value}": saved(name, value) for name, value in others}}

    def _save(
        self, key: str, title: str, given: Sequence[Any], content: dict[str, Any], named: Mapping[str, Any]
    ) -> _Saved | None:
        if len(self._calls) >= _MOST_CALLS:
            self._calls = {key: saved for key, saved in self._calls.items() if saved.is_near}
        if len(self._calls) >= _MOST_CALLS or self._room <= 0:
            return None
        specs = [*map(arrays.describe, given)]
        facts = {
            "call": key,
            "title": title,
            "callable": title,
            "options": _plain(named)
            | ({"autocast": _dtype(kind)} if (kind := content.get("ambient", {}).get("autocast")) else {}),
            "other options": [*content.get("other options", ())],
            "arrays": [
                {
                    "shape": spec.shape,
                    "dtype": spec.dtype,
                    "bytes": int(array.nbytes),
                    "weight": spec.is_parameter,
                    "gradient": spec.wants_gradient,
                    "gpu": spec.device == "cuda",
                    "ends_at": int(spec.high) * (spec.rule == "offsets"),
                }
                for spec, array in zip(specs, given, strict=True)
            ],
        }
        self._calls[key] = _Saved(facts, content | {"arrays": [*map(vars, specs)]})
        return self._calls[key]

    def _begin(self, frame: FrameType | None, saved: _Saved | None) -> None:
        self._current, self.seen = (frame, saved), set()

    def _finish(self, saved: _Saved | None) -> None:
        seen, self.seen, self._current = self.seen, self._outside, None
        self._outside |= seen
        if saved and saved.has_returned:
            saved.seen |= seen
            self._report(saved)

    def _report(self, saved: _Saved) -> None:
        state = len(saved.seen), saved.has_backward, self.case
        if state == saved.told:
            return
        saved.told, reached = state, self.reached(saved.seen)
        if not (reached or (saved.is_near and saved.has_context)):
            return
        if saved.content:
            content, saved.content = pickle.dumps(saved.content), None
            if (room := self._room - len(content)) < 0:
                self._tell(
                    unsavable=saved.facts["title"], reason=f"the recording is past its limit of {MOST_BYTES >> 20} MiB"
                )
                self._calls.pop(saved.facts["call"], None)
                self._room = 0
                return
            self._room, self.last_news = room, time.monotonic()
            self.reaching += 1
            (self._outbox / saved.facts["call"]).write_bytes(content)
        offered = [each for each in saved.facts["other options"] if self._choices.is_offered(each, saved.seen)]
        self._tell(
            **saved.facts | {"other options": offered}, case=self.case, reached=reached, backward=saved.has_backward
        )

    def _ambient(self, call: frames.Invocation) -> dict[str, Any]:
        """The state round the call that may sway it."""
        changed = {k: v for k, v in os.environ.items() if self._environment.get(k) != v and not k.startswith("PYTEST")}
        if not (torch := sys.modules.get("torch")):
            return {"environment": changed}
        device = "cuda" if torch.cuda.is_initialized() else "cpu"
        return {
            "environment": changed,
            # Within an autograd function it is always off.
            "gradients": torch.is_grad_enabled() or call.attribute == "apply",
            "autocast": device == "cuda" and torch.is_autocast_enabled() and str(torch.get_autocast_gpu_dtype()),
            "dtype": str(torch.get_default_dtype()),
            "device": torch.empty(0).device.type,
        }

    def _names(self, frame: FrameType, call: frames.Invocation, given: Sequence[Any]) -> dict[str, int]:
        """What the caller calls the sizes, since a description may use the same names."""
        sizes = {size for array in given for size in array.shape}
        own = [each for each in frames.callers(frame.f_back) if self.path_of(each.f_code.co_filename)]
        scopes = [*(each.f_locals for each in reversed(own[:4])), call.parameters]
        return {k: v for scope in scopes for k, v in scope.items() if type(v) is int and v in sizes and len(k) < 24}


def _plain(named: Mapping[str, Any]) -> dict[str, str]:
    """The options among these, as a person would write them."""

    def written(value: Any) -> str | None:
        if values.is_array(value):
            return "given"
        if isinstance(value, enum.Enum):
            return value.name
        if value is None or type(value) in (bool, int, float, str) or type(value).__name__ == "dtype":
            return _dtype(str(value))[:24]
        return None

    return {name: text for name, value in named.items() if (text := written(value)) is not None}


def _dtype(text: str) -> str:
    return text.removeprefix("torch.")

"""Recorded calls as a case: the same source of inputs and calls that a case file is."""

import importlib
import json
import math
import os
import pickle
import sys
from collections.abc import Callable, Iterator, Mapping, Sequence
from contextlib import ExitStack, suppress
from dataclasses import dataclass, field
from functools import cache
from pathlib import Path
from typing import Any

from runners.agent.case import variations
from runners.agent.case.inside import autotuning, kernel_cache, reproducer, values, varying
from runners.agent.case.inside.loading import seed_all
from runners.agent.case.inside.reproducer import Draft
from runners.agent.case.plan import RECORDED
from runners.agent.case.variations import Variation
from runners.agent.record.calls import LISTING
from runners.agent.record.inside import timed_callable, writing
from runners.agent.record.inside.arrays import ArraySource, Spec, outline
from runners.agent.record.inside.saving import Loader, call_as_saved
from runners.agent.record.sizes import LEAST_SIZE, resized

Shape = Mapping[str, Any]


class SavedCall:
    def __init__(self, content: Mapping[str, Any]) -> None:
        self.content = content
        self.ambient: Mapping[str, Any] = content.get("ambient", {})
        specs = [Spec(**fields) for fields in content["arrays"]]
        inputs = [spec for spec in specs if not spec.is_parameter] or specs
        varies = any(
            spec.rule in ("normal", "jitter", "scale") and 4 * spec.size >= max(s.size for s in inputs)
            for spec in inputs
        )
        largest = max(inputs, key=lambda spec: (spec.rule != "offsets", spec.size), default=None)
        self.sources = [ArraySource(spec, must_vary=spec is largest and not varies) for spec in specs]
        self.live: Callable[[], Any] | None = None
        if "script" in content:
            self.live = timed_callable.fetch(content["script"], content["timer"])


@dataclass
class Replay:
    call: SavedCall
    stage: str
    """`forward`, `backward`, or `full` for both."""
    sizes: dict[int, int]
    """Each size that is moved, and to what. Equal sizes are taken to be linked."""
    writes: Sequence[int]
    """The inputs that are results too."""
    unordered: bool
    upstream: list[ArraySource] | None = None
    built: dict[Any, Any] = field(default_factory=dict)


class Data(list[Any]):
    """A call's arrays, then the upstream gradients."""

    def __init__(self, row: Replay, inputs: Sequence[Any], upstream: Sequence[Any] = ()) -> None:
        super().__init__([*inputs, *upstream])
        self.row = row
        self.inputs, self.upstream = list(inputs), list(upstream)


class RecordedCalls:
    def __init__(self, inbox: str, libraries: Sequence[str]) -> None:
        """The `libraries` are loaded while the calls are still being recorded."""
        for name in libraries:
            with suppress(Exception):
                importlib.import_module(name)
            if name == "triton":
                kernel_cache.prepare()
        self._inbox = Path(inbox)
        self._rows: dict[str, Replay] = {}
        self._environment: dict[str, str | None] = {}
        self._call = cache(self._load)
        if torch := sys.modules.get("torch"):
            torch.autograd.set_multithreading_enabled(False)  # the hand-over to its thread would be timed

    def row(self, shape: Shape) -> Replay:
        if (name := shape[RECORDED]) not in self._rows:
            listed = json.loads((self._inbox / LISTING).read_bytes())[name]
            sizes = {int(old): new for old, new in listed["sizes"].items()}
            self._rows[name] = Replay(
                self._call(listed["call"], listed["written as"], listed["option"]),
                listed["stage"],
                sizes,
                listed["writes"],
                listed["unordered"],
            )
        return self._rows[name]

    def _load(self, name: str, written_as: str, option: str) -> SavedCall:
        """Where the two trees take a call in different ways, each has its own way, on the same arrays."""
        content, own = (pickle.loads((self._inbox / each).read_bytes()) for each in (name, written_as))
        own |= {"call": own["other options"][option]} if option else {}
        return SavedCall(own | {"arrays": content["arrays"]})

    def generate(self, shape: Shape, seed: int, laid_out: bool = True) -> Data:
        row = self.row(shape)
        self._set_environment(row.call.ambient.get("environment", {}))
        if row.stage != "forward" and row.upstream is None:
            row.upstream = [*map(_upstream, _differentiable(self._bound(Data(row, self._draw(row)))()))]
        seed_all(seed)
        inputs = self._draw(row)
        upstream = [source.draw(source.spec.shape) for source in row.upstream or ()]
        if (variation := varying.variation_of(shape)) and variation.code:
            chosen = _to_vary(Data(row, inputs, upstream), variation, laid_out)
            arrays = [
                varying.varied(a, variation, laid_out) if at in chosen else a for at, a in enumerate(inputs + upstream)
            ]
            inputs, upstream = arrays[: len(inputs)], arrays[len(inputs) :]
        return Data(row, inputs, upstream)

    def prepare(self, data: Data) -> Callable[[], Any]:
        forward = self._bound(data)
        if data.row.stage == "forward":
            return forward
        if data.row.stage == "full":
            return lambda: _with_gradients(forward(), data)
        result = forward()
        return lambda: _gradients(result, data)

    def function(self, prepared: Callable[[], Any]) -> Any:
        return prepared()

    def outputs(self, shape: Shape, result: Any, data: Data) -> list[Any]:
        found = list(_leaves(result))
        arrays = [leaf for leaf in found if values.is_array(leaf)]
        # Beside arrays, an integer is a block size or the like, which a change may well tune.
        numbers = [leaf for leaf in found if type(leaf) is float or (not arrays and type(leaf) in (bool, int))]
        arrays += values.outputs(numbers, data) + [data[index] for index in data.row.writes]
        if data.row.unordered:
            arrays = [a.flatten().sort().values if values.dtype_of(a).startswith("int") else a for a in arrays]
        return [*map(values.thinned, arrays)]

    def draft(self, shape: Shape, seed: int) -> Draft:
        data = self.generate({key: value for key, value in shape.items() if key != variations.KEY}, seed)
        row, variation = data.row, varying.variation_of(shape)
        specs = [each.spec for each in (*row.call.sources, *(row.upstream or ()))]
        names = [*(f"x{at}" for at in range(len(data.inputs))), *(f"upstream{at}" for at in range(len(data.upstream)))]
        libraries = reproducer.imports_for(data)
        setup = [
            f"torch.manual_seed({seed})" if "torch" in each else f"rng = np.random.default_rng({seed})"
            for each in libraries
        ]
        setup += [line for each in zip(names, specs, data, strict=True) for line in writing.array_lines(*each)]
        if variation and variation.code:
            chosen = _to_vary(data, variation, laid_out=True)
            setup += [reproducer.varied_line(names[at], variation, reproducer.library_of(data[at])) for at in chosen]
        writer = writing.CallWriter(
            row.call.content["call"], {old: new for old, new in row.sizes.items() if old >= LEAST_SIZE}
        )
        call = [f"out = {writer.expression()}"]
        if autocast := row.call.ambient.get("autocast"):
            call = [f"with torch.autocast('cuda', {autocast}): {call[0]}"]
        if data.upstream:
            outputs = reproducer.accessors(self._bound(data)(), "out")
            roots = ", ".join(name for name, output in outputs if getattr(output, "requires_grad", False))
            call.append(f"torch.autograd.backward([{roots}], [{', '.join(names[len(data.inputs) :])}])")
        setup += [*writing.role_lines(names, specs), *writer.lines]
        return Draft([*libraries, *writer.imports], setup, call, names[: len(data.inputs)])

    def work(self, shape: Shape) -> dict[str, float]:
        return {}

    def has_two_stages(self, shape: Shape) -> bool:
        return self.row(shape).stage == "backward"

    def room(self, shape: Shape) -> int:
        return 1 if self.row(shape).call.live else sys.maxsize

    def _draw(self, row: Replay) -> list[Any]:
        shapes = resized([source.spec.shape for source in row.call.sources], row.sizes)
        drawn = [
            _fitted(source.draw(shape), source.spec, row.sizes)
            for source, shape in zip(row.call.sources, shapes, strict=True)
        ]
        if not row.call.live:
            return drawn
        held = timed_callable.arrays_in(row.call.live)
        for array, fresh in zip(held, drawn, strict=True):
            (array.data if values.is_tensor(array) else array)[...] = fresh
        return held

    def _bound(self, data: Data) -> Callable[[], Any]:
        row = data.row
        if row.call.live:
            return row.call.live
        sizes = {old: new for old, new in row.sizes.items() if old >= LEAST_SIZE}
        settings = _settings(row.call.ambient)
        built = {} if sys.gettrace() else row.built  # a constructor may be what changed
        with ExitStack() as stack:
            for setting in settings:
                stack.enter_context(setting())
            target, attribute, arguments, keywords = Loader(row.call.content["call"], data.inputs, sizes, built).load()
        function = getattr(target, attribute) if attribute else target
        autotuning.install()

        def call() -> Any:
            with ExitStack() as stack:
                for setting in settings:
                    stack.enter_context(setting())
                return call_as_saved(function, arguments, keywords)

        return call

    def _set_environment(self, wanted: Mapping[str, str]) -> None:
        for name, value in self._environment.items():
            os.environ.pop(name, None) if value is None else os.environ.update({name: value})
        self._environment = {name: os.environ.get(name) for name in wanted}
        os.environ.update(wanted)


def _to_vary(data: Data, variation: Variation, laid_out: bool) -> list[int]:
    sources = zip(data.inputs, data.row.call.sources, strict=True)
    free = {id(array) for array, source in sources if source.spec.rule == "normal"}
    arrays = data.upstream if variation.upstream else data.inputs
    chosen = [*map(id, varying.chosen(arrays, variation, lambda array: id(array) in free, laid_out))]
    return [index for index, array in enumerate(data) if id(array) in chosen]


def _settings(ambient: Mapping[str, Any]) -> list[Callable[[], Any]]:
    """Only those that differ from the default, since each adds to the time of a call."""
    if "dtype" not in ambient:
        return []
    torch = importlib.import_module("torch")
    torch.set_default_dtype(getattr(torch, ambient["dtype"].removeprefix("torch.")))
    wanted: list[tuple[Any, Callable[[], Any]]] = [
        (not ambient["gradients"], torch.no_grad),
        (
            ambient["autocast"],
            lambda: torch.autocast("cuda", getattr(torch, ambient["autocast"][6:]), cache_enabled=False),
        ),
        (ambient["device"] != "cpu", lambda: torch.device(ambient["device"])),
    ]
    return [setting for is_wanted, setting in wanted if is_wanted]


def _fitted(array: Any, spec: Spec, sizes: Mapping[int, int]) -> Any:
    """Offsets end where their dimension now ends, and indices stay inside one that has shrunk."""
    for old, new in sizes.items() if not spec.is_float and spec.dtype != "bool" else ():
        if spec.rule == "offsets" and spec.high == old:
            array[...] = array * (new // old) if new % old == 0 else array.clip(None, new)
            array[-1] = new
        elif new <= spec.high < old:
            array[...] = array.clip(None, new - 1)
    return array


def _upstream(output: Any) -> ArraySource:
    """A loss gets 1, as from `backward()`. Anything else gets an uneven gradient."""
    shape = tuple(output.shape)
    dense = tuple(math.prod(shape[axis + 1 :]) or 1 for axis in range(len(shape)))
    spread = {"mean": 0.0, "deviation": 1.0} if shape else {"mean": 1.0, "deviation": 0.0}
    role = {"strides": dense, "wants_gradient": False, "is_parameter": False}
    return ArraySource(Spec(**{**vars(outline(output)), **spread, **role}))


def _differentiable(result: Any) -> list[Any]:
    found = [leaf for leaf in _leaves(result) if values.is_tensor(leaf) and leaf.requires_grad]
    if not found:
        raise values.Unfit("none of its results has a gradient")
    return found


def _gradients(result: Any, data: Data) -> list[Any]:
    torch = sys.modules["torch"]
    wanting = [array for array in data.inputs if values.is_tensor(array) and array.requires_grad]
    return list(torch.autograd.grad(_differentiable(result), wanting, data.upstream, allow_unused=True))


def _with_gradients(result: Any, data: Data) -> list[Any]:
    return [result, _gradients(result, data)]


def _leaves(value: Any, depth: int = values.DEEPEST) -> Iterator[Any]:
    for leaf in values.leaves(value):
        inner = values.fields(leaf) if depth else {}
        yield from _leaves(inner, depth - 1) if inner else [leaf]

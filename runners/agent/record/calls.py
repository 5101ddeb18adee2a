"""What the supervisor knows of a recorded call, and the rows that it makes of one."""

import math
from collections.abc import Mapping, Sequence
from dataclasses import dataclass, field, replace
from functools import cached_property

from runners.agent.record.sizes import LEAST_SIZE, resized

_SHORT_TYPES = {"float16": "fp16", "bfloat16": "bf16", "float32": "fp32", "float64": "fp64"}
STAGES = {"forward": "forward", "backward": "backward", "full": "forward and backward"}
LISTING = "rows.json"
"""Tells the processes what each row's name means."""
RESIZED = "variation of"
"""The key under which a shape of another size names the row that it comes from."""


@dataclass(frozen=True)
class Array:
    shape: Sequence[int]
    dtype: str
    bytes: int
    weight: bool
    gradient: bool
    gpu: bool
    ends_at: int
    """The last value, if it holds offsets."""


@dataclass(frozen=True, eq=False)
class Call:
    id: str
    """Names its file."""
    title: str
    function: str
    options: Mapping[str, str]
    arrays: Sequence[Array]
    names: Mapping[str, int]
    """What its caller calls the sizes."""
    source: str
    from_script: bool
    reached: Mapping[str, bool]
    backward: bool
    live: bool
    """It is the callable that a script gave its timer."""
    other_options: Sequence[str] = ()
    """Each is `name=value`, and was saved with it."""
    option: str = ""
    """The one of them that it is made with."""
    sizes: Mapping[int, int] = field(default_factory=dict)
    """Those that are moved from what was recorded, and to what."""
    on_base: str | None = None
    """The call that stands for it on the base, if that takes it in another way."""

    @cached_property
    def _main(self) -> int | None:
        """The array that it is named by: its largest input."""
        rank = [
            (not array.weight, "float" in array.dtype, array.bytes, -index) for index, array in enumerate(self.arrays)
        ]
        if (
            len(rank) > 1
            and "float" in self.arrays[0].dtype
            and not self.arrays[0].weight
            and len(self.arrays[0].shape) > 1
        ):
            return 0
        return rank.index(max(rank)) if rank else None

    @cached_property
    def _shapes(self) -> list[tuple[int, ...]]:
        return resized([array.shape for array in self.arrays], self.sizes)

    @property
    def shape(self) -> tuple[int, ...]:
        return () if self._main is None else self._shapes[self._main]

    @property
    def recorded_shape(self) -> Sequence[int]:
        return () if self._main is None else self.arrays[self._main].shape

    @property
    def dtype(self) -> str:
        dtype = "" if self._main is None else self.arrays[self._main].dtype
        return _SHORT_TYPES.get(dtype, dtype)

    @property
    def bytes(self) -> int:
        pairs = zip(self.arrays, self._shapes, strict=True)
        return sum(array.bytes * math.prod(shape) // max(1, math.prod(array.shape)) for array, shape in pairs)

    @property
    def all_sizes(self) -> set[int]:
        return {size for shape in self._shapes for size in shape}

    @property
    def leading(self) -> int | None:
        """The size that counts rows or tokens, as it was recorded."""
        if self.live or not (shape := self.recorded_shape):
            return None
        fixed = {size for array in self.arrays if array.weight for size in array.shape}
        outer = (size for size in shape[:-1] or shape if size == 1 or (shape.count(size) == 1 and size not in fixed))
        cut_up = (array.ends_at for array in self.arrays if array.ends_at in shape)
        leading = next(cut_up, None) or next(outer, shape[0])
        return leading if self.can_move(leading) else None

    def can_move(self, size: int) -> bool:
        """A table that was worked out from the offsets would no longer fit, and the kernel would run off its end."""
        tables = [a for a in self.arrays if "int" in a.dtype and math.prod(a.shape) > 1 and size not in a.shape]
        is_cut_up = any(array.ends_at == size for array in self.arrays)
        return not is_cut_up or all(array.ends_at == size for array in tables)

    def with_size(self, old: int, new: int) -> "Call":
        return replace(self, sizes={**self.sizes, old: new})

    def at(self, claimed: Sequence[tuple[str, int]]) -> "Call | None":
        """At a claim's shape: sizes by the names that its caller gives them, or with no names, those of its input."""
        names = {name.lower(): size for name, size in self.names.items()}
        own = [names.get(name.lower()) for name, _ in claimed] if claimed[0][0] else list(self.recorded_shape)
        if self.live or len(own) != len(claimed):
            return None
        sizes: dict[int, int] = {}
        for old, (_, new) in zip(own, claimed, strict=True):
            if old is None or sizes.setdefault(old, new) != new or (old != new and not self.can_move(old)):
                return None
        moved = replace(self, sizes={old: new for old, new in sizes.items() if old != new})
        if not claimed[0][0]:
            return moved if moved.shape == tuple(size for _, size in claimed) else None
        # A small size moves only where it leads.
        return moved if moved.all_sizes.isdisjoint(moved.sizes.keys() - sizes.values()) else None

    def grown(self, factor: float) -> "Call":
        """With about that many times the elements. A length grows less than a batch, as its cost may be squared."""
        if not (leading := self.leading):
            return self
        shape = self.recorded_shape
        factor **= 1 / (shape.count(leading) if leading >= LEAST_SIZE else 1)
        if len(shape) > 2 and leading != shape[0]:
            factor = min(factor, 64)
        if factor < 2:
            return self
        return self.with_size(leading, self.sizes.get(leading, leading) * 2 ** round(math.log2(factor)))

    def name(self, stage: str, others: Sequence["Call"] = ()) -> str:
        """`rms_norm backward, 4096×8192 bf16`, with the options that tell it from the others."""
        twins = [
            each for each in others if (each.title, each.shape, each.dtype) == (self.title, self.shape, self.dtype)
        ]
        told: dict[str, str] = {}
        for option, value in self.options.items():
            if len(told) < 3 and any(twin.options.get(option) != value for twin in twins):
                told[option] = value
                twins = [twin for twin in twins if twin.options.get(option) == value]
        shown = self.options if self.live else told
        title = f"{self.title} {STAGES[stage]}" if self.backward else self.title
        parts = (title, f"{written(self.shape)} {self.dtype}".strip(), *(f"{k}={v}" for k, v in shown.items()))
        unseen = (f"{new} for {old}" for old, new in self.sizes.items() if old not in self.recorded_shape)
        return ", ".join(filter(None, (*parts, *unseen, self.option)))


def written(shape: Sequence[int]) -> str:
    return "×".join(map(str, shape))

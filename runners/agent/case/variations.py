"""The ways in which an input is varied. Whichever of them the base gets right, the head must get right."""

from dataclasses import dataclass
from typing import Literal

KEY = "with"
"""Names the variation in a shape. No parameter of a case can have that name."""


@dataclass(frozen=True)
class Variation:
    name: str
    of: Literal["layout", "values", "size", "timing", "option"]
    code: str = ""
    """Makes the varied array from `x`, with `xp` for torch or NumPy. A reproducer quotes it."""
    upstream: bool = False
    """It varies the upstream gradients, not the inputs."""
    least_dims: int = 1
    suspected_by: tuple[str, ...] = ()
    """The kinds of static finding that put it first."""
    costly: bool = False

    @property
    def is_about_bounds(self) -> bool:
        return self.suspected_by == _BOUNDS


_PADDED = "xp.concatenate([x, xp.full_like(x, xp.nan)], -1)[..., : x.shape[-1]]"
_TRANSPOSED = "x.swapaxes(-1, -2).flatten().reshape(x.swapaxes(-1, -2).shape).swapaxes(-1, -2)"
_BROADCAST = "xp.broadcast_to(x[:1], x.shape)"
_BANDED = (
    "xp.concatenate([b := xp.tile(xp.full_like(x.flatten()[:1], xp.nan), ({0},)), x.flatten(), b])"
    "[{0}:-{0}].reshape(x.shape)"
)
_MASKED = "xp.concatenate([xp.full_like(x[..., : x.shape[-1] // 2], -xp.inf), x[..., x.shape[-1] // 2 :]], -1)"
_LAYOUT, _NUMERIC, _BOUNDS = ("contiguity",), ("numeric-guard",), ("bounds-guard", "initialisation")

RAGGED = Variation("a ragged size", "size", _BANDED.format(4096), suspected_by=_BOUNDS)
DEGENERATE = Variation("a size of 1", "size", suspected_by=_BOUNDS)
MANY_BLOCKS = Variation("over 65,535 rows", "size", suspected_by=("launch-limit",), costly=True)
HUGE = Variation("over 2³¹ elements", "size", suspected_by=("index-width",), costly=True)
SIDE_STREAM = Variation("a side stream behind a slow producer", "timing", suspected_by=("stream", "barrier"))
REPEATS = Variation("repeated calls", "timing", suspected_by=("barrier", "initialisation"))
COLD_TUNER = Variation("a cold autotuner", "timing", suspected_by=("autotune-state",))
OTHER_OPTION = Variation("an option that no recorded call takes", "option")
BROADCAST = Variation("broadcast inputs", "layout", _BROADCAST, least_dims=2, suspected_by=_LAYOUT)
BROADCAST_UPSTREAM = Variation("a broadcast upstream gradient", "layout", _BROADCAST, True, suspected_by=_LAYOUT)

VARIATIONS = {
    variation.name: variation
    for variation in (
        Variation("padded rows", "layout", _PADDED, least_dims=2, suspected_by=_LAYOUT),
        Variation("a padded upstream gradient", "layout", _PADDED, True, 2, _LAYOUT),
        Variation("unaligned inputs between guard bands", "layout", _BANDED.format(4097), suspected_by=_BOUNDS),
        RAGGED,
        OTHER_OPTION,
        COLD_TUNER,
        Variation("values far below zero", "values", "-abs(x) - 1000", suspected_by=_NUMERIC),
        Variation("large values", "values", "x * 300", suspected_by=_NUMERIC),
        Variation("transposed inputs", "layout", _TRANSPOSED, least_dims=2, suspected_by=_LAYOUT),
        Variation("a transposed upstream gradient", "layout", _TRANSPOSED, True, 2, _LAYOUT),
        Variation("a scaled upstream gradient", "values", "x * -0.375", True, 0),
        Variation("tiny values", "values", "x * 1e-4", suspected_by=_NUMERIC),
        Variation("zeros", "values", "xp.zeros_like(x)", suspected_by=_NUMERIC),
        Variation("constant values", "values", "xp.full_like(x, 1.5)", suspected_by=_NUMERIC),
        Variation("half of each row masked by -inf", "values", _MASKED, suspected_by=_NUMERIC),
        BROADCAST,
        BROADCAST_UPSTREAM,
        DEGENERATE,
        SIDE_STREAM,
        REPEATS,
        MANY_BLOCKS,
        HUGE,
    )
}

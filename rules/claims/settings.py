from dataclasses import dataclass, field
from typing import Annotated

from annotated_types import Ge, Gt

Limit = Annotated[float, Gt(0)] | None


@dataclass(frozen=True)
class Peak:
    """What one GPU can do at most, without sparsity. What is left out is not checked."""

    tflops_16: Limit = None
    """With 16-bit inputs. It also bounds the wider types."""
    tflops_8: Limit = None
    tflops_4: Limit = None
    gb_per_s: Limit = None
    """Memory bandwidth."""


@dataclass(frozen=True)
class ClaimSettings:
    """The policy's `claims` section."""

    peaks: dict[str, Peak] = field(default_factory=dict)
    """By GPU name. These add to the built-in GPUs, or replace them."""
    headroom: Annotated[float, Ge(1)] = 1.15
    """How many times its GPU's peak a rate may be before it gets a warning: GPUs run above their rated clocks."""

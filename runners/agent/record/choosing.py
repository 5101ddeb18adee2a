"""Picks a few of many calls: those that reach the most, that claims name, and that are least like each other."""

import math
from collections.abc import Callable, Mapping, Sequence
from typing import TypeVar

from runners.agent.record.calls import Call

_T = TypeVar("_T")
Traits = Mapping[object, float]
"""What an item offers, each with what it is worth to the first item that does."""


def traits(call: Call, reached: Mapping[str, bool], wanted: Sequence[Sequence[int]] = ()) -> dict[object, float]:
    """`wanted` has the sizes that each claim names."""
    switches = {(name, value) for name, value in call.options.items() if not value.isdigit() or int(value) < 4}
    octave = math.log2(max(1, call.bytes))
    return {
        **{("function", name): 16 for name in reached},
        **{("branch", name): 16 for name, ran in reached.items() if ran},
        **{("claimed", *sizes): 12 for sizes in wanted if set(sizes) <= call.all_sizes},
        **{("claimed last", *sizes): 6 for sizes in wanted if tuple(sizes) == call.shape[-len(sizes) :]},
        ("callable", call.function): 3,
        ("type", call.dtype): 2,
        **{("option", *switch): 1.5 for switch in switches},
        ("ragged", any(size % 16 for size in call.shape[-1:])): 1.5,
        ("ragged rows", any(size % 16 for size in call.shape[:-1] if size > 16)): 1,
        ("distinct sizes", len(set(call.shape)) == len(call.shape) and min(call.shape, default=0) > 1): 1.5,
        ("size", round(octave / 2)): 1,
        ("shape", call.function, call.shape): 0.5,
    }


def pick(items: Sequence[_T], count: int, traits_of: Callable[[_T], Traits], least: float = 0.1) -> list[_T]:
    """Each time the item that adds the most, while that is worth `least`. Of equals, the first."""
    left = [(item, traits_of(item)) for item in items]
    covered: set[object] = set()
    chosen: list[_T] = []
    while left and len(chosen) < count:
        gains = [sum(worth for trait, worth in offered.items() if trait not in covered) for _, offered in left]
        if max(gains) < least:
            break
        item, offered = left.pop(gains.index(max(gains)))
        chosen.append(item)
        covered |= offered.keys()
    return chosen

"""Moves a call's sizes. Sizes that are equal are taken to be linked, and move together."""

from collections.abc import Mapping, Sequence
from itertools import pairwise

LEAST_SIZE = 4  # smaller numbers are as often switches as sizes


def resized(shapes: Sequence[Sequence[int]], sizes: Mapping[int, int]) -> list[tuple[int, ...]]:
    """A small size moves only where it leads. A size that is two others multiplied, as of flattened rows, follows."""
    moved = dict(sizes)
    for shape in shapes:
        for first, second in pairwise(shape[:-1]):
            if first * second not in shape and (first in sizes or second in sizes):
                moved.setdefault(first * second, sizes.get(first, first) * sizes.get(second, second))

    def size_at(shape: Sequence[int], axis: int) -> int:
        is_linked = shape[axis] >= LEAST_SIZE or (axis == 0 and (shape[0] > 1 or len(shape) > 1))
        return moved.get(shape[axis], shape[axis]) if is_linked else shape[axis]

    return [tuple(size_at(shape, axis) for axis in range(len(shape))) for shape in shapes]

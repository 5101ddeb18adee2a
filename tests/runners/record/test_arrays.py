"""New values are drawn in the recorded ones' layout and domain."""

import random

import numpy as np
import pytest

from runners.agent.record.inside.arrays import ArraySource, describe
from runners.agent.record.sizes import resized

DTYPES = ("float16", "float32", "float64", "complex64", "int8", "uint16", "int64", "bool")


def drawn(array, seed=0, shape=None, must_vary=True):
    random.seed(seed)
    return ArraySource(describe(array), must_vary).draw(shape or array.shape)


def layout(array):
    return array.dtype, array.shape, np.argsort(array.strides).tolist(), array.flags.forc


def some_array(chance):
    shape = tuple(chance.integers(3, 9, chance.integers(2, 5)))
    array = (chance.uniform(0, 100, shape) * (chance.random(shape) < 0.6)).astype(chance.choice(DTYPES))
    array = array.transpose(chance.permutation(array.ndim))
    return (array, array[..., :-1], array[::2], np.broadcast_to(array, (3, *array.shape)))[chance.integers(4)]


def test_any_array_keeps_its_type_layout_and_range_and_gets_new_values():
    chance = np.random.default_rng(0)
    for _ in range(300):
        array = some_array(chance)
        first, again, other = (drawn(array, seed) for seed in (1, 1, 2))
        assert layout(first) == layout(array)
        assert np.array_equal(first, again)
        assert array.size < 40 or not np.array_equal(first, other)
        if array.dtype.kind != "c":
            assert array.min() <= first.min() and first.max() <= array.max()
        larger = (array.shape[0] * 3, *array.shape[1:])
        assert drawn(array, shape=larger).shape == larger


NORMAL = np.random.default_rng(0).standard_normal((16, 16))
SHARES = np.exp(NORMAL) / np.exp(NORMAL).sum(1, keepdims=True)
DOMAINS = {
    "probabilities": (SHARES, lambda x: (x >= 0).all() and np.allclose(x.sum(1), 1)),
    "their logarithms": (np.log(SHARES), lambda x: np.allclose(np.exp(x).sum(1), 1)),
    "unit rows": (NORMAL / np.linalg.norm(NORMAL, axis=1)[:, None], lambda x: np.allclose((x * x).sum(1), 1)),
    "positive definite": (NORMAL @ NORMAL.T, lambda x: np.allclose(x, x.T) and np.linalg.eigvalsh(x).min() > 0),
    "triangular": (np.tril(NORMAL), lambda x: not np.triu(x, 1).any()),
    "masked by infinity": (NORMAL + np.triu(np.full((16, 16), -np.inf), 1), lambda x: np.isinf(x).sum() == 120),
    "sorted": (np.sort(NORMAL.ravel()), lambda x: (np.diff(x) >= 0).all()),
    "offsets": (np.arange(0, 99, 7), lambda x: (x[0], x[-1]) == (0, 98) and (np.diff(x) >= 0).all()),
}


@pytest.mark.parametrize(("array", "holds"), DOMAINS.values(), ids=DOMAINS)
def test_new_values_stay_in_their_domain(array, holds):
    assert holds(drawn(array)) and not np.array_equal(drawn(array), array)


def test_indices_beside_a_larger_input_keep_their_values():
    order = np.random.default_rng(0).permutation(50)
    assert np.array_equal(drawn(order, must_vary=False), order)


def test_equal_sizes_move_together_and_flattened_rows_follow():
    shapes = [(2, 12, 64), (24, 64), (12,), (64, 2), (2,)]
    assert resized(shapes, {12: 48}) == [(2, 48, 64), (96, 64), (48,), (64, 2), (2,)]
    assert resized(shapes, {2: 8}) == [(8, 12, 64), (96, 64), (12,), (64, 2), (8,)]

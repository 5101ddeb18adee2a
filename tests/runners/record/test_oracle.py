"""What the base does with inputs that are moved by their rounding error."""

from types import SimpleNamespace

import numpy as np
import pytest

from runners.agent.case.inside.host import Host
from runners.agent.record.inside import oracle
from runners.agent.record.inside.replay import Data


@pytest.mark.parametrize("shape", [(), (1000,), (7, 150), (30, 5, 4)])
def test_every_element_is_nudged_by_a_small_pattern(monkeypatch, shape):
    monkeypatch.setattr(oracle, "_MOST_SIGNS", 64)
    source = SimpleNamespace(spec=SimpleNamespace(rule="normal"))
    data = Data(SimpleNamespace(call=SimpleNamespace(sources=[source])), [np.ones(shape, "f4")])
    (moved,) = oracle.Oracle(None, Host)._nudged(data, count=0)
    assert np.prod(oracle._pattern(shape)) <= 64
    np.testing.assert_allclose(abs(moved - 1), 1e-5, rtol=0.02)

"""The supervisor's clock against the head's own, on replies whose delays are given."""

import random
from collections import defaultdict

import pytest

from runners.agent.case.sampling import hidden_time

SLACK = 50


def hidden(seed, extra, luck):
    """Most replies take about 200, and some are stalled. One of the base's was quicker by `luck`."""
    chance, again = random.Random(seed), defaultdict(list)

    def delays(side, count):
        stalls = (chance.expovariate(1 / 500) * (chance.random() < 0.3) for _ in range(count))
        return [chance.uniform(190, 210) + stall + extra * (side == "new") for stall in stalls]

    def visit(side):
        again[side] += delays(side, 3)
        return again[side]

    return hidden_time({"old": [*delays("old", 17), 200 - luck], "new": delays("new", 18)}, visit, SLACK)


@pytest.mark.parametrize("luck", [0, 100])
def test_only_time_that_every_reply_hides_is_held_against_the_head(luck):
    for seed in range(100):
        assert hidden(seed, 0, luck) == 0
        assert hidden(seed, 100, luck) == pytest.approx(100, abs=20)

"""Only a GPU has a second clock, so no run in these tests asks for this gauge. benchmarks/oracle.py does."""

import timeit
from functools import partial

from runners.agent.case.inside import gauges, reproducer


def test_the_time_of_a_call_is_its_quickest_and_leaves_out_the_set_up(monkeypatch):
    spent = []
    monkeypatch.setattr(timeit, "spent", spent, raising=False)
    monkeypatch.setattr(timeit, "repeat", partial(timeit.repeat, timer=lambda: sum(spent)))
    setup = ["timeit.spent.append(100)", "costs = iter([9])"]
    draft = gauges.gauged(reproducer.Draft([], setup, ["timeit.spent.append(next(costs, 2))"]), gauges.SECONDS, False)
    assert reproducer.run(draft, None)[gauges.SECONDS] == 2

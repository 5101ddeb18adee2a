"""The statistics, on simulated processes whose truth is known."""

import math
import random

import pytest

from runners.agent.sequential import Series, critical_t, estimate, open_rows

PROCESSES_AT_EACH_LOOK = (6, 6, 12, 18)


def goal(threshold, over="each", row=None):
    return {"threshold": threshold, "over": over, "row": row}


def simulated(chance, shapes, ratio=1.0, spreads=(0.004, 0.004), processes=6):
    """A process has a bias that its shapes share, and one for each of them."""
    old, new = ([chance.gauss(0, spread) for _ in range(processes)] for spread in spreads)
    return [
        Series(
            [ratio * math.exp(bias + chance.gauss(0, spreads[0])) for bias in old],
            [math.exp(bias + chance.gauss(0, spreads[1])) for bias in new],
        )
        for _ in range(shapes)
    ]


def sampled_until_clear(everything, goals):
    counts, wanted = [0] * len(everything), set(range(len(everything)))
    for processes in PROCESSES_AT_EACH_LOOK:
        counts = [processes if row in wanted else count for row, count in enumerate(counts)]
        series = [Series(row.old[:count], row.new[:count]) for row, count in zip(everything, counts, strict=True)]
        estimates = estimate(series)
        if not (wanted := wanted & open_rows(estimates, goals, series)):
            break
    return estimates


def steady(ratio, spread=0.001, listed=True):
    return Series([ratio * (1 + step * spread) for step in (-1, 0, 1) * 2], [1 - spread, 1, 1 + spread] * 2, listed)


@pytest.fixture
def stats():
    import scipy.stats  # here, or every worker would spend a second on it

    return scipy.stats


@pytest.mark.parametrize("freedom", [1, 2, 3, 4, 7, 10, 34, 189])
@pytest.mark.parametrize("risk", [0.05, 1e-3, 1e-6])
def test_critical_values_agree_with_scipy(stats, freedom, risk):
    assert critical_t(freedom, risk) == pytest.approx(stats.t.isf(risk / 2, freedom), rel=1e-6)


def test_an_interval_holds_welchs_and_is_hardly_wider(stats):
    for row in simulated(random.Random(1), 30, 1.3, (0.01, 0.03)):
        (found,) = estimate([row]).each
        low, high = stats.ttest_ind(
            *([*map(math.log, arm)] for arm in (row.old, row.new)), equal_var=False
        ).confidence_interval()
        assert math.log(found.ratio) == pytest.approx((low + high) / 2)
        assert 1 - 1e-9 <= math.log(found.high / found.low) / (high - low) < 1.06


@pytest.mark.parametrize("spreads", [(0.004, 0.004), (0.002, 0.02)])
def test_95_percent_intervals_cover_the_truth(spreads):
    chance = random.Random(2)
    intervals = [estimate(simulated(chance, 1, 1.5, spreads)).each[0] for _ in range(800)]
    assert 0.93 < sum(each.low <= 1.5 <= each.high for each in intervals) / len(intervals) < 0.98


@pytest.mark.parametrize(("shapes", "runs"), [(1, 400), (12, 100)])
def test_looks_and_shapes_do_not_add_up_to_a_false_verdict(shapes, runs):
    """The truth lies on the threshold, where every verdict is false."""
    chance, false = random.Random(3), 0
    for _ in range(runs):
        found = sampled_until_clear(simulated(chance, shapes, 0.98, processes=18), [goal(0.98)])
        false += any(not each.low <= 0.98 <= each.high for each in (*found.joint, found.geomean))
    assert false <= runs * 0.02


def test_a_4_percent_slowdown_is_found_among_eight_shapes():
    chance = random.Random(4)
    runs = [sampled_until_clear(simulated(chance, 8, 1 / 1.04, processes=18), [goal(0.98)]) for _ in range(40)]
    assert sum(each.high < 0.98 for run in runs for each in run.joint) >= 0.95 * 8 * len(runs)


def test_the_geomean_does_not_take_a_processs_shapes_for_independent():
    (row,) = simulated(random.Random(5), 1)
    assert estimate([row] * 20).geomean == pytest.approx(estimate([row]).geomean)


def test_more_shapes_and_more_attempts_widen_only_the_interval_that_decides():
    (row,) = simulated(random.Random(6), 1)
    alone, among_many, again = estimate([row]), estimate([row] * 20), estimate([row], attempt=3)
    assert alone.each[0] == among_many.each[0] == again.each[0]
    assert max(among_many.joint[0].low, again.joint[0].low) < alone.joint[0].low < alone.each[0].low


def test_processes_that_agree_exactly_do_not_give_an_interval_of_no_width():
    (found,) = estimate([Series([2.0, 2.0], [1.0, 1.0])]).each
    assert found.low < found.ratio == pytest.approx(2)


@pytest.mark.parametrize(
    ("wanted", "rows"),
    [
        (goal(1.2), {1, 3}),
        (goal(1.2, row=3), {3}),
        (goal(1.2, row=0), set()),
        (goal(1.2, "geomean"), {0, 1, 2}),
        (goal(1.0, "geomean"), set()),
        (goal(1.0, "worst"), {0}),
        (goal(1.2, "worst"), set()),
        (goal(1.44, "best"), {2}),
    ],
)
def test_only_the_rows_behind_an_unclear_goal_stay_open(wanted, rows):
    series = [steady(1.0), steady(1.2), steady(1.44), steady(1.2, listed=False)]
    assert open_rows(estimate(series), [wanted], series) == rows


def test_an_interval_that_cannot_become_clear_may_be_given_up():
    series = [steady(1.0, spread=0.1)]
    assert open_rows(estimate(series), [goal(0.98)], series) == set()
    assert open_rows(estimate(series), [goal(0.98)], series, give_up=False) == {0}


def test_an_interval_that_leaves_room_for_half_the_speed_is_never_given_up():
    series = [Series([3.68, 3.64, 3.58, 3.56], [3.78, 3.50, 2.65, 4.48])]
    assert estimate(series).joint[0].low < 0.5
    assert open_rows(estimate(series), [goal(0.98)], series) == {0}

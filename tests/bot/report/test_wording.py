import pytest

from bot.report.wording import interval, reading
from rules.claims.claim import Claim, Knob
from runners.measurement import Interval
from tests.support.gate import speed


@pytest.mark.parametrize(
    ("claim", "shown"),
    [
        (speed(1.003, over="geomean", hardware=("H100",)), "1.003x as a geomean on H100"),
        (speed(2.0, against="knob", knob=Knob("TILE", "2", "4")), "2x with TILE=4 against TILE=2"),
        (speed(None, against="knob", knob=Knob("--wide", None, "")), "faster with --wide against --wide unset"),
        (Claim("C-1", "accuracy", "", asserts="tolerance", atol=0.02), "within a tolerance (atol 0.02)"),
    ],
)
def test_a_reading_shows_all_that_the_claim_is_judged_by(claim, shown):
    assert reading(claim) == shown


@pytest.mark.parametrize(
    ("speed", "threshold", "shown"),
    [
        (Interval(1.66585, 1.66346, 1.66823), None, "1.666x (1.663–1.668)"),
        (Interval(1.5418, 1.4949, 1.5902), None, "1.54x (1.49–1.59)"),
        (Interval(1.4586, 1.313, 1.6202), None, "1.5x (1.3–1.6)"),
        (Interval(1.7, 1.541, 1.9), 1.529, "1.70x (1.54–1.90)"),
        (Interval(0.04, 0.03, 0.5), None, "0.04x (0.03–0.50)"),
        (Interval(0.625, 0.625, 0.625), None, "0.625x (exact)"),
    ],
)
def test_a_figure_has_the_digits_that_its_interval_supports(speed, threshold, shown):
    assert interval(speed, threshold) == shown

"""A static finding is joined to the variation that it made due."""

from bot.gate.suspicions import followed_up
from rules.finding import Finding
from runners.job import Trial
from runners.measurement import Accuracy, Measurement, Problem

HUGE = "over 2³¹ elements"


def test_only_a_call_that_runs_the_suspected_file_shows_a_loss():
    norm, rope = ({"recorded call": f"{name}, 8×8", "call": name} for name in ("norm", "rope"))
    run = Measurement(
        Trial("recorded-calls", "test", ""),
        None,
        accuracy=tuple(Accuracy(shape, 0, 0, reached={f"{shape['call']}.py::kernel": True}) for shape in (norm, rope)),
        problems=(Problem("wrong-result", "new", "it crashes", norm | {"with": HUGE}),),
        variations=(HUGE,),
    )
    paths = ("norm.py", "rope.py", "other.py")
    lost = [Finding("G-1", "guards", "index-width", "warning", "Lost.", "", path) for path in paths]
    assert [each.message for each in followed_up(lost, [run])] == [
        f"Lost. Suspected, and shown on this input: `norm, 8×8 with {HUGE}`.",
        f"Lost. Tried, and not shown, on calls with {HUGE}.",
        "Lost.",
    ]

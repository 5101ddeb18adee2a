"""The evidence page: one self-contained HTML file that shows why the verdict is what it is."""

import shlex
from dataclasses import dataclass

from bot.gate.outcome import Judgement, Outcome
from bot.report import wording
from bot.report.evidence.frame import render_page
from bot.report.evidence.plots import Mark, RatioAxis
from runners.job import Comparison
from runners.measurement import Measurement, Row


@dataclass(frozen=True)
class Section:
    """One measurement, and the speed claims that were judged on it."""

    measurement: Measurement
    claims: tuple[Judgement, ...]

    @property
    def axis(self) -> RatioAxis:
        ends = [end for row in self.measurement.rows for end in (row.joint.low, row.joint.high)]
        centres = [row.joint.ratio for row in self.measurement.rows]
        return RatioAxis.around([*centres, *(mark.ratio for claim in self.claims for mark in _marks(claim))], ends)

    def marks(self, row: Row | None = None) -> list[Mark]:
        """What is claimed of a row, or of the geomean."""
        return [mark for judgement in self.claims if self._bears_on(judgement, row) for mark in _marks(judgement)]

    def _bears_on(self, judgement: Judgement, row: Row | None) -> bool:
        claim = judgement.claim
        names_a_shape = claim.shape or claim.dims or claim.sizes
        if names_a_shape and any(judgement.measured == each.joint for each in self.measurement.rows):
            return row is not None and judgement.measured == row.joint
        if self.measurement.task.runs_as == "recording":  # one row decides, and the geomean never does
            return row is not None and judgement.measured is not None and judgement.measured.ratio == row.joint.ratio
        return row is None or not row.extra


def render(outcome: Outcome) -> str:
    sections = [
        Section(measurement, tuple(j for j in outcome.claims if _was_judged_on(j, measurement)))
        for measurement in outcome.measurements
    ]
    return render_page(__name__, "evidence.html.j2", outcome=outcome, sections=sections, command=_command(outcome))


def _marks(judgement: Judgement) -> list[Mark]:
    ratios = (("needed", judgement.threshold), ("claimed", judgement.claim.ratio))
    return [Mark(kind, ratio) for kind, ratio in ratios if ratio]


def _was_judged_on(judgement: Judgement, measurement: Measurement) -> bool:
    """A benchmark may have been run on several GPUs, and against a knob or another library as well as the base."""
    task, card = measurement.task, measurement.card
    if judgement.measured is None or judgement.claim.kind == "memory":
        return False
    ran = task.name, card and card.name, wording.against(measurement)
    return (judgement.benchmark, judgement.card, judgement.claim.against) == ran


def _command(outcome: Outcome) -> str:
    comparisons = [m.task for m in outcome.measurements if isinstance(m.task, Comparison)]
    options = [["--base", outcome.base], ["--head", outcome.head], ["--body", "description.md"]]
    options += [["--benchmark", name] for name in dict.fromkeys(task.name for task in comparisons)]
    options += [["--supplied"]] * any(task.supplied_by_pr for task in comparisons)
    return " \\\n  ".join(["kernelgate rebench", *map(shlex.join, options)])

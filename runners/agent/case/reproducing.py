"""Gives a wrong result, an overrun or a clear growth a reproducer, if one passes on the base and fails on the head."""

from collections.abc import Mapping
from contextlib import suppress
from statistics import geometric_mean
from typing import Any

from runners.agent.case.inside import gauges, reproducer
from runners.agent.case.plan import RECORDED, Plan, Shape, secret_seed
from runners.agent.case.teams import Team
from runners.agent.result import Failure, Result
from runners.agent.settings import MIB

_OUTPUT = "output"
_MOST = 3
_MOST_CHARACTERS = 4000
_CLEAR_GROWTH = 1.25  # an assertion needs room on both sides
_LONGEST_TIMED = 0.02  # seconds; a gauge repeats the call


def add(plan: Plan, teams: Mapping[str, Team], result: Result) -> None:
    if not plan.is_of_change or len(teams) < 2:
        return
    writer = _Writer(plan, teams["old"], teams["new"])
    figures = {"wrong-result": None, "changed-result": None, "memory-error": gauges.OVERRUNS}
    problems = [each for each in result.problems if each["side"] == "new" and each["kind"] in figures]
    for problem in [each for each in problems if each["shape"] is not None][:_MOST]:
        if plan.case or RECORDED in problem["shape"]:
            problem["reproducer"] = writer.reproducer(problem["shape"], figures[problem["kind"]])
    for name, growth, figure in (("memory", _memory_growth, gauges.PEAK_BYTES), ("host", _host_growth, gauges.SECONDS)):
        if (row := max(result.rows, key=growth, default={})) and growth(row) > _CLEAR_GROWTH:
            row.setdefault("reproducers", {})[name] = writer.reproducer(row["shape"], figure)


def _memory_growth(row: Mapping[str, Any]) -> float:
    peak = row["memory"]
    return float(peak["new"] / peak["old"]) if peak and peak["new"] - peak["old"] > MIB else 1


def _host_growth(row: Mapping[str, Any]) -> float:
    """Where the host's clock is a second one."""
    old, new = (geometric_mean(row["host"][side]) for side in ("old", "new"))
    return new / old if row["host"]["new"] != row["new"] and new < _LONGEST_TIMED else 1


class _Writer:
    """The head only supplies numbers."""

    def __init__(self, plan: Plan, old: Team, new: Team) -> None:
        self._on_gpu, self._old, self._new = plan.on_gpu, old, new

    def reproducer(self, shape: Shape, figure: str | None) -> str:
        """It asserts on that gauge's figure, or else on an output."""
        with suppress(Failure, OSError):
            draft = self._old.first().ask("draft", shape=shape, seed=secret_seed() % 1000)
            program = self._of_figure(shape, draft, figure) if figure else self._of_output(shape, draft)
            self._old.first().ask("run_program", shape=shape, program=program)
            try:
                self._new.first().ask("run_program", shape=shape, program=program)
            except Failure as failure:
                return program if failure.kind == "crash" and len(program) <= _MOST_CHARACTERS else ""
        return ""

    def _of_figure(self, shape: Shape, draft: dict[str, Any], figure: str) -> str:
        gauged = gauges.gauged(reproducer.Draft(**draft), figure, self._on_gpu)
        if figure == gauges.OVERRUNS:
            return reproducer.program(gauged, None, [f"assert not {figure}"])
        old, new = (
            team.first().ask("gauge", shape=shape, draft=vars(gauged), figure=figure).get(figure)
            for team in (self._old, self._new)
        )
        if not (type(old) is type(new) is float and new > old * _CLEAR_GROWTH):
            raise Failure("bad-output", None, "a plain call does not show the growth")
        return reproducer.program(gauged, None, [f"assert {figure} <= {(old + new) / 2:.3g}  # the base: {old:.3g}"])

    def _of_output(self, shape: Shape, draft: dict[str, Any]) -> str:
        old, new = self._old, self._new
        theirs: dict[str, object] = {"names": [], "path": None}
        with suppress(Failure):  # where the call itself fails, that is the reproducer
            reply = new.first().ask("run_draft", shape=shape, draft=draft, path=str(new.place.outbox / _OUTPUT))
            with new.place.open(new.place.outbox / _OUTPUT) as output:
                theirs = {"names": reply.get("names"), "path": str(old.place.give(_OUTPUT, output))}
        return str(old.first().ask("finish_draft", shape=shape, draft=draft, **theirs)["program"])

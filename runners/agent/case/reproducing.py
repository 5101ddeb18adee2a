"""Gives each wrong or changed result a reproducer, if one is seen to pass on the base and to fail on the head."""

from collections.abc import Mapping
from contextlib import suppress

from runners.agent.case.plan import RECORDED, Plan, Shape, secret_seed
from runners.agent.case.teams import Team
from runners.agent.result import Failure, Result

_OUTPUT = "output"
_MOST = 3
_MOST_CHARACTERS = 4000


def add(plan: Plan, teams: Mapping[str, Team], result: Result) -> None:
    kinds = ("wrong-result", "changed-result")
    problems = [each for each in result.problems if each["side"] == "new" and each["kind"] in kinds]
    for problem in [each for each in problems if each["shape"] is not None][:_MOST]:
        if plan.is_of_change and len(teams) == 2 and (plan.case or RECORDED in problem["shape"]):
            with suppress(Failure, OSError):
                problem["reproducer"] = _reproducer(teams["old"], teams["new"], problem["shape"])


def _reproducer(old: Team, new: Team, shape: Shape) -> str:
    """The base's process writes all of it. The head only supplies numbers."""
    draft = old.first().ask("draft", shape=shape, seed=secret_seed() % 1000)
    theirs: dict[str, object] = {"names": [], "path": None}
    with suppress(Failure):  # where the call itself fails, that is the reproducer
        names = (
            new.first().ask("run_draft", shape=shape, draft=draft, path=str(new.place.outbox / _OUTPUT)).get("names")
        )
        with new.place.open(new.place.outbox / _OUTPUT) as output:
            theirs = {"names": names, "path": str(old.place.give(_OUTPUT, output))}
    program = str(old.first().ask("finish_draft", shape=shape, draft=draft, **theirs)["program"])
    old.first().ask("run_program", shape=shape, program=program)
    try:
        new.first().ask("run_program", shape=shape, program=program)
    except Failure as failure:
        return program if failure.kind == "crash" and len(program) <= _MOST_CHARACTERS else ""
    return ""

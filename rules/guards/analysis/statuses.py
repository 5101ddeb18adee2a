"""What becomes of the status that a call returns."""

from collections.abc import Iterable
from enum import IntEnum
from itertools import islice
from typing import NamedTuple

from rules.guards import primitives, vocabulary
from rules.guards.analysis.clauses import Clause
from rules.guards.analysis.pair import FunctionPair
from rules.guards.analysis.side import FunctionSide
from rules.source import logic
from rules.source.body import EXITS
from rules.source.expression import CALL, Expr
from rules.source.logic import all_of, implies
from rules.source.program import Statement
from rules.source.tokens import any_has_word, has_word, words

_ARITHMETIC = ("%", "/")
_MOST_READERS = 20
GATHERING = ("|", "&", "||", "&&")
"""Fold several statuses into one, as in `err |= f()`."""


class Care(IntEnum):
    """How well a result is looked after, from worst to best."""

    IGNORED = 0
    LOGGED = 1
    DEBUG_ONLY = 2
    CHECKED = 3
    PASSED_ON = 4


class Handling(NamedTuple):
    care: Care
    by: Statement


def names_success(side: FunctionSide, use: Statement, names: Iterable[str]) -> bool:
    """As `cudaSuccess` does. A variable or a field `success` is a flag like any other."""
    constants = (name for name in names if name != "success" and has_word(name, primitives.SUCCESS))
    return any(name not in side.function.parameters and not side.body.definition(name, use) for name in constants)


def is_status_test(side: FunctionSide, clause: Clause) -> bool:
    start = clause.start
    sources = side.body.definitions(start.names, start)
    if any(any_has_word(s.callees, ("implement",)) for s in (start, *sources)):
        return False  # `can_implement` does nothing but refuse
    if names_success(side, start, start.names | logic.names(clause.own)):
        return True
    if start.language == "python":
        return any(vocabulary.acts_on_the_device(name) for name in start.callees)
    # A macro's own handler, such as `nvCheckFailed`, may be named like a runtime call.
    if any(vocabulary.is_action(call.name) and not vocabulary.suggests_check(call.name) for call in clause.calls):
        return True
    stored = (name for s in sources if any_has_word(s.assigned, primitives.STATUS) for name in s.callees)
    if any(map(vocabulary.is_action, stored)):
        return True
    wrapper, args = (start.call.name, start.call.positional) if start.call else ("", [])
    is_about_tensor = bool(args) and args[0].op != CALL and not has_word(args[0].name, primitives.STATUS)
    return vocabulary.names_a_runtime(wrapper) and "assert" not in words(wrapper) and not is_about_tensor


def _care_of_reader(side: FunctionSide, reader: Statement) -> Care:
    """How a statement treats a result that it reads."""
    acts = side.body.inside(reader) if reader.role == "branch" else [reader]
    if reader.role == "branch":
        others = (s for s in side.body.children[reader.parent] if reader in s.rivals)
        acts += [inner for other in others for inner in side.body.inside(other)]
    if demands := [demand for s in acts[:_MOST_READERS] if side.is_check(s) for demand in side.demands(s)]:
        return Care.DEBUG_ONLY if all(demand.is_debug_only for demand in demands) else Care.CHECKED
    if reader.role == "branch" and any(s.keyword in EXITS for s in acts):
        return Care.CHECKED
    if reader.role == "plain" and not reader.keyword and reader.expr.op in reader.names:  # `(void)status`
        return Care.IGNORED
    helpers = side.reader.helpers_of(reader)
    if helpers and all(map(side.reader.only_checks, helpers)):
        return Care.LOGGED
    if reader.role in ("branch", "plain") and not any(side.is_work(s) or s.keyword for s in acts):
        return Care.LOGGED if acts else Care.IGNORED
    return Care.PASSED_ON


def handling(side: FunctionSide, statement: Statement, callee: str) -> Handling:
    """What becomes of the result of the statement's call to `callee`."""
    if statement.call and statement.call.name == callee:
        return Handling(Care.IGNORED, statement)
    holders = [name for name, value in statement.assigned.items() if _is_result_of(callee, value)]
    if not holders:
        is_discarded = statement.tokens[:4] == ("std", ".", "ignore", "=")
        return Handling(Care.IGNORED if is_discarded else _care_of_reader(side, statement), statement)
    found = [Handling(Care.IGNORED, statement)]
    overwritten: list[Statement | None] = []
    for reader in islice(side.body.mentions_after(holders[0], statement), _MOST_READERS):
        if any(side.body.contains(block, reader) for block in overwritten):
            continue
        if (value := reader.assigned.get(holders[0])) and holders[0] not in value.names:
            if side.body.contains(reader.parent, statement):
                break
            overwritten.append(reader.parent)
        elif value and value.op in GATHERING:
            continue
        elif any(node.op in _ARITHMETIC and Expr(holders[0]) in node.args for node in reader.expr.walk()):
            return Handling(Care.PASSED_ON, reader)  # it is a number, not a status
        elif _is_an_argument(holders[0], reader):
            found.append(Handling(Care.PASSED_ON, reader))
        else:
            found.append(Handling(_care_of_reader(side, reader), reader))
    return max(found, key=lambda one: (one.care == Care.CHECKED, one.care))


def _is_result_of(callee: str, value: Expr) -> bool:
    """Itself, compared with a status, or gathered with others."""
    if value.op in GATHERING:
        return any(_is_result_of(callee, each) for each in value.args)
    is_compared = value.op in ("==", "!=") and any_has_word(value.names, primitives.SUCCESS)
    return any(each.op == CALL and each.name == callee for each in (value.args if is_compared else [value]))


def _is_an_argument(name: str, reader: Statement) -> bool:
    """Of a runtime call, which shows that the result is a handle rather than a status."""
    return any(vocabulary.acts_on_the_device(call.name) and name in call.variables for call in reader.expr.calls)


def runs_as_often(pair: FunctionPair, before: tuple[Statement, Statement], after: tuple[Statement, Statement]) -> bool:
    """Whether a check follows its subject whenever it did. Each tuple is a subject and its check."""
    (subject, check), (new_subject, new_check) = before, after
    if new_subject is new_check:
        return True
    excused = logic.split(pair.old.reached(check), "and") - logic.split(pair.old.reached(subject), "and")
    conditions = pair.new.conditions(new_check)
    edited = [c for c in conditions if not pair.is_new(c) and not pair.is_unedited(c.head)]
    about_status = [c for c in conditions if c.head.names & new_subject.assigned.keys()]
    granted = (pair.new.holds(c, new_check) for c in (*edited, *about_status))
    return implies(all_of([pair.new.reached(new_subject), *excused, *granted]), pair.new.reached(new_check))

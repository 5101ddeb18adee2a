"""The live statements of a function, and the conditions under which each runs."""

from bisect import bisect_left
from collections import Counter, defaultdict
from collections.abc import Iterable, Iterator
from functools import cache, cached_property
from itertools import islice, pairwise
from typing import NamedTuple

from rules.source.expression import parse
from rules.source.logic import FALSE, TRUE, Formula, all_of, formula
from rules.source.program import Function, Statement
from rules.source.tokens import tokenize

EXITS = ("return", "break", "continue", "goto")
_DECLARING = (("auto",), ("const",), ("constexpr",), ("static",))
_MOST_CONDITIONS = 64  # the nearest are kept, so that generated chains cost linear time


class Condition(NamedTuple):
    """The test of a branch or loop, and which way it went."""

    head: Statement
    holds: bool
    is_exit: bool = False
    """Whether it comes from an early exit before the statement, rather than from a block around it."""
    within: tuple["Condition", ...] = ()
    """For an exit in a nested block: it binds only when these hold."""
    flags: tuple[str, ...] = ()
    """For an exit: the `#if` conditions without which it is not there."""


@cache
def flag_formula(flags: tuple[str, ...]) -> Formula:
    return all_of(formula(parse(tokenize(flag, "c"), "c")) for flag in flags)


def _is_always(head: Statement, outcome: Formula) -> bool:
    has_literal = head.role in ("branch", "loop") and not {"true", "false", "0", "1"}.isdisjoint(head.tokens)
    return has_literal and formula(head.expr) == outcome


def named_lambdas(statements: list[Statement]) -> dict[Statement, Statement]:
    """The block of each C++ lambda that is stored in a variable, with the statement that declares it."""
    pairs = ((before, s) for before, s in pairwise(statements) if s.role == "scope" and before.role == "plain")
    return {s: before for before, s in pairs if before.tokens[:1] in _DECLARING and lambda_name(before)}


def lambda_name(declaration: Statement) -> str:
    tokens = declaration.tokens[:6] if "]" in declaration.tokens else ()
    return next((tokens[at - 1] for at in range(2, len(tokens)) if tokens[at : at + 2] == ("=", "[")), "")


def _unused_lambdas(statements: list[Statement]) -> set[Statement]:
    if not (lambdas := named_lambdas(statements)):
        return set()
    uses = Counter(name for statement in statements for name in statement.names)
    return {block for block, declaration in lambdas.items() if uses[lambda_name(declaration)] == 1}


def _exits(statements: list[Statement]) -> set[Statement]:
    """Without a `return` whose value holds a lambda: the lambda's statements follow it, and do run."""
    openers = {s for s, then in pairwise(statements) if then.role == "scope" and then.parent is s.parent}
    return {statement for statement in statements if statement.keyword in EXITS} - openers


def _live(statements: list[Statement]) -> list[Statement]:
    """Without what `#if 0`, `if (false)` or an earlier `return` keeps from running, or a lambda that nothing uses."""
    dead: set[Statement | None] = set()
    unused = _unused_lambdas(statements)
    left: set[tuple[Statement | None, tuple[str, ...]]] = set()
    exits = _exits(statements)
    has_labels = any(statement.keyword == "goto" for statement in statements)
    for s in statements:
        never = _is_always(s, FALSE) or (s.role == "else" and any(_is_always(rival, TRUE) for rival in s.rivals))
        if never or s in unused or s.parent in dead or (s.parent, s.flags) in left or flag_formula(s.flags) == FALSE:
            dead.add(s)
        elif s in exits and not has_labels and not any(head.role == "loop" for head in [s.parent] if head):
            left.add((s.parent, s.flags))
    return [statement for statement in statements if statement not in dead]


class Body:
    def __init__(self, function: Function, statements: list[Statement] | None = None) -> None:
        self.function = function
        self.statements = _live(function.statements if statements is None else statements)
        self.position = {statement: at for at, statement in enumerate(self.statements)}

    @cached_property
    def children(self) -> dict[Statement | None, list[Statement]]:
        children = defaultdict(list)
        for statement in self.statements:
            children[statement.parent].append(statement)
        return children

    @cached_property
    def _ends(self) -> dict[Statement | None, int]:
        ends: dict[Statement | None, int] = {}
        for at, statement in reversed(list(enumerate(self.statements, 1))):
            ends.setdefault(statement.parent, ends.setdefault(statement, at))
        return ends

    def inside(self, head: Statement) -> list[Statement]:
        """Nothing for a branch that never runs, which its `else` still names."""
        return self.statements[self.position[head] + 1 : self._ends[head]] if head in self.position else []

    def contains(self, head: Statement | None, statement: Statement) -> bool:
        return head is None or self.position.get(head, 0) < self.position[statement] < self._ends.get(head, 0)

    def after(self, statement: Statement, within: Statement | None = None) -> Iterator[Statement]:
        """What follows it in a block, by default in the whole function."""
        return (self.statements[at] for at in range(self.position[statement] + 1, self._ends[within]))

    def before(self, statement: Statement) -> Iterator[Statement]:
        """Nearest first."""
        return (self.statements[at] for at in reversed(range(self.position[statement])))

    def around(self, statement: Statement, count: int) -> list[Statement]:
        """So many statements on each side of it."""
        return [*islice(self.before(statement), count), *islice(self.after(statement), count)]

    def loops_around(self, statement: Statement) -> list[Statement]:
        return [condition.head for condition in self.conditions[statement] if condition.head.role == "loop"]

    @cached_property
    def names(self) -> frozenset[str]:
        return self.function.header.names.union(*(statement.names for statement in self.statements))

    @cached_property
    def callees(self) -> frozenset[str]:
        return frozenset(name for statement in self.statements for name in statement.callees)

    @cached_property
    def mentions(self) -> dict[str, list[Statement]]:
        mentions = defaultdict(list)
        for statement in self.statements:
            for name in statement.names:
                mentions[name].append(statement)
        return mentions

    def mentions_after(self, name: str, statement: Statement) -> Iterator[Statement]:
        mentions = self.mentions[name]
        first = bisect_left(mentions, self.position[statement] + 1, key=self.position.__getitem__)
        return (mentions[at] for at in range(first, len(mentions)))

    @cached_property
    def _assignments(self) -> dict[str, list[Statement]]:
        return {}

    def assignments(self, name: str) -> list[Statement]:
        if name not in self._assignments:
            self._assignments[name] = [s for s in self.mentions[name] if "=" in s.text and name in s.targets]
        return self._assignments[name]

    def definition(self, name: str, use: Statement) -> Statement | None:
        """The nearest assignment before a use."""
        assignments = self.assignments(name)
        at = bisect_left(assignments, self.position.get(use, 0), key=self.position.__getitem__)
        return assignments[at - 1] if at else None

    def definitions(self, names: Iterable[str], use: Statement) -> list[Statement]:
        """Of those variables that have one."""
        return [definition for name in names if (definition := self.definition(name, use))]

    @cached_property
    def conditions(self) -> dict[Statement, tuple[Condition, ...]]:
        """Outermost first."""
        found: dict[Statement, tuple[Condition, ...]] = {}
        current: dict[Statement | None, tuple[Condition, ...]] = {None: ()}
        exits = _exits(self.statements)
        for statement in self.statements:
            parent = statement.parent
            found[statement] = current[parent]
            current[statement] = (*current[parent], *own_conditions(statement))[-_MOST_CONDITIONS:]
            if statement in exits:
                for block, condition in _after_exit(statement):
                    current[block] = (*current[block], condition)[-_MOST_CONDITIONS:]
        return found


def own_conditions(head: Statement) -> list[Condition]:
    if head.role == "else":
        return [Condition(rival, holds=False) for rival in head.rivals[-_MOST_CONDITIONS:]]
    return [Condition(head, holds=True)] if head.role in ("branch", "loop", "try", "catch") else []


def _after_exit(exit: Statement) -> Iterator[tuple[Statement | None, Condition]]:
    """For each block that the exit cuts short, what holds in the rest of it."""
    taken: list[Condition] = []
    head = exit.parent
    if exit.flags and exit.keyword == "return" and (not head or head.role == "scope"):
        yield head, Condition(exit, holds=False, is_exit=True, flags=exit.flags)
    while head and head.role != "scope" and len(taken) < 4:
        if head.role == "loop" and exit.keyword in ("break", "continue"):
            return
        taken += own_conditions(head) if head.role in ("branch", "else", "catch") else []
        head = head.parent
        if taken and not (head and head.role == "loop" and not head.text):  # other cases of a switch do not follow it
            yield head, Condition(taken[0].head, not taken[0].holds, True, tuple(taken[1:]), exit.flags)

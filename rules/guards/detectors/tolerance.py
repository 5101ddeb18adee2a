"""Numeric bounds of tests that have grown: at the comparison, or in a variable, a default or a table."""

import math
from collections.abc import Container, Iterator
from functools import lru_cache
from itertools import islice
from typing import NamedTuple

from rules.guards import primitives, vocabulary
from rules.guards.analysis.pair import FunctionPair
from rules.guards.analysis.parametrize import table_rows
from rules.guards.analysis.protections import lines_of
from rules.guards.analysis.side import FunctionSide
from rules.guards.detectors.detector import Detector, Example, Loss, Severities
from rules.source.expression import CALL, CHOICE, INDEX, LIST, MEMBER, Expr
from rules.source.polynomial import constant, polynomial
from rules.source.program import Function, Statement, declared
from rules.source.tokens import any_has_word, has_word, number, words

Bounds = dict[tuple[object, ...], tuple[float, Statement]]
"""By a bound's name and the case that it applies to: its size (larger is looser), and where that is written."""

_DEPTH, _MOST_CASES, _LOOKAHEAD, _SHORT_TABLE = 5, 8, 200, 4


def _is_tolerance(name: str, is_variable: bool = False) -> bool:
    """`eps` and `threshold` are more often a kernel's parameters, so they count only where they bound a comparison."""
    found = [word for word in words(name) if primitives.TOLERANCE.fullmatch(word)]
    return any("tol" in word for word in found) or (bool(found) and not is_variable)


class _When(NamedTuple):
    """In a bound's case: the tokens of a condition under which it holds. Any other part is a table's row."""

    names: frozenset[str]


class _Times(NamedTuple):
    """In a bound's case: the unknown things that the size is multiplied by."""

    factors: frozenset[Expr]


class _BoundsReader:
    def __init__(self, side: FunctionSide, new_parameters: Container[str] = ()) -> None:
        self.side, self.new_parameters = side, new_parameters

    def values(self, expr: Expr, at: Statement, case: tuple[object, ...], depth: int = _DEPTH) -> Bounds:
        """Every size that an expression can have."""
        if (value := constant(expr)) is not None:
            return {} if expr.op in ("None", "true", "false") else {case: (value, at)}
        if not depth:
            return {}
        if expr.op == CHOICE:
            test, yes, no = expr.args
            when = (*case, _When(frozenset(node.op for node in test.walk())))
            is_new = any(name in self.new_parameters for name in test.names)
            if is_new and (constant(yes) or math.inf) < (constant(no) or 0):  # the old cases have the tighter one
                yes, no = no, yes
            return self.values(yes, at, when, depth - 1) | self.values(no, at, case, depth - 1)
        if expr.op == LIST or (expr.op == CALL and expr.name in ("dict", "max")):
            found: Bounds = {}
            for position, item in enumerate(expr.args[expr.op == CALL :]):
                label, item = item.args if item.op in (":", "=") else (position, item)
                found |= self.values(item, at, (*case, label), depth - 1)
            return found
        if expr.op == INDEX:
            table = self.values(expr.args[0], at, case, depth - 1)
            return {case: table[row]} if (row := (*case, *expr.args[1:])) in table else table
        if not expr.args or (expr.op == MEMBER and expr.args[0].op in ("self", "cls")):
            return self.named(expr.name, at, case, depth - 1)
        return self.coefficients(expr, at, case, depth - 1)

    def named(self, name: str, at: Statement, case: tuple[object, ...], depth: int) -> Bounds:
        found = self.given(name, case)
        body, definition = self.side.body, self.side.definition(name, at)
        earlier = [s for s in body.assignments(name)[-_MOST_CASES:] if body.position[s] < body.position.get(at, 0)]
        for one in earlier or filter(None, [definition]):
            value = one.assigned[name]
            if value.op == "":
                value = next((node.args[1] for node in one.expr.walk() if node.op == "="), value)
            if one.parent and earlier and not body.contains(one.parent, at):
                tests = (token for head in (one.parent, *one.parent.rivals) for token in head.tokens)
                found |= self.values(value, one, (*case, _When(frozenset({one.parent.role, *tests}))), depth)
            else:
                found = self.values(value, one, case, depth)
        return found

    def given(self, name: str, case: tuple[object, ...]) -> Bounds:
        """The sizes of a parameter: its default, and its column of a table."""
        function = self.side.function
        defaults = _defaults(function, name)
        found = {key: size for value in defaults for key, size in self.values(value, function.header, case).items()}
        return found | {(*case, row): size for (column, row), size in _parameters(function).items() if column == name}

    def default(self, parameter: str) -> Bounds:
        """Its size where no condition or row of a table gives another."""
        sizes = self.named(parameter, self.side.function.header, (parameter,), _DEPTH)
        return {case: size for case, size in sizes.items() if len(case) == 1}

    def implicit(self, statement: Statement, name: object) -> float | None:
        """The bound that a comparison has when none is written."""
        if name in ("rtol", "atol"):
            for callee in statement.callees:
                if primitives.EXACT_COMPARISON.fullmatch(callee):
                    return 0
                if callee in primitives.DEFAULT_TOLERANCES:
                    return primitives.DEFAULT_TOLERANCES[callee][name == "atol"]
        helpers = (f for call in statement.expr.calls[:3] for f in self.side.reader.helpers(call, statement))
        return next((constant(value) for helper in helpers for value in _defaults(helper, name)), None)

    def coefficients(self, expr: Expr, at: Statement, case: tuple[object, ...], depth: int) -> Bounds:
        """For `2 * reference_error + 1e-5`, the 2 and the 1e-5."""
        found: Bounds = {}
        for monomial, factor in polynomial(expr).items():
            known = [self.values(one, at, (), depth).get(()) if one != expr else None for one in monomial]
            unknown = tuple(one for one, size in zip(monomial, known, strict=True) if not size)
            places = [size[1] for size in known if size]
            size = factor * math.prod(size[0] for size in known if size)
            key = (*case, _Times(frozenset(unknown))) if unknown else case
            found[key] = size, places[0] if places and factor == 1 else at
        return found

    def bounds(self, statement: Statement) -> Bounds:
        found: Bounds = {}
        for name, value in statement.assigned.items():
            if _is_tolerance(name, is_variable=True):
                found |= self.values(value, statement, (name,))
        for call in statement.expr.calls:
            for name, value in self.arguments(call, statement).items():
                sizes = self.values(value, statement, (name,))
                is_digits = name in ("places", "decimal")
                sign = -1 if _is_floor(name, call) else 1
                found |= {key: (10**-size if is_digits else sign * size, at) for key, (size, at) in sizes.items()}
        return found | self.comparisons(statement)

    def arguments(self, call: Expr, statement: Statement) -> dict[str, Expr]:
        positions = primitives.TOLERANCE_POSITIONS.get(call.name, {})
        compares = vocabulary.suggests_check(call.name) or bool(positions) or "close" in call.name.lower()
        callee, args = call.args[0], call.positional
        may_be_a_method = callee.op == MEMBER and call.name.endswith("close")
        if may_be_a_method and (callee.calls or callee.variables.isdisjoint(primitives.ARRAY_LIBRARIES)):
            args = [callee, *args]  # `a.allclose(b)`
        given = {name: args[at] for at, name in positions.items() if at < len(args)}
        special = ["rel", "abs", "places", "decimal"] if compares else []
        if not given and len(args) > 2 and (compares or "compare" in words(call.name)):
            helpers = self.side.reader.helpers(call, statement)
            given = helpers[0].arguments(call) if helpers else {f"#{at}": arg for at, arg in enumerate(args)}
            if has_word(call.name, primitives.COMPARING):  # whatever the helper calls it
                special += [name for name, value in islice(given.items(), 2, None) if _is_fraction(value)]
        given |= call.keywords
        return {name: value for name, value in given.items() if name in special or _is_tolerance(name, not compares)}

    def comparisons(self, statement: Statement) -> Bounds:
        """`assert error < bound`, `if (error > bound) fail()`, and `assert similarity > bound`."""
        if statement.role == "branch":
            is_failure = any(map(self.side.fails, self.side.body.children[statement]))
            tests = [(statement.expr, False)] if is_failure else []
        else:
            tests = [(demand.condition, True) for demand in self.side.demands(statement)[:1]]
        found: Bounds = {}
        for test, must_hold in tests:
            for node in (node for node in test.walk() if node.op in ("<", "<=", ">", ">=")):
                small, large = node.args if ("<" in node.op) == must_hold else node.args[::-1]
                is_error = any_has_word(small.names, primitives.ERROR_MEASURES)
                if is_error or any(map(_is_tolerance, large.names)) or _is_fraction(large):
                    found |= self.values(large, statement, ("bound",))
                elif any_has_word(large.names, primitives.SIMILARITY_MEASURES):
                    found |= {key: (-size, at) for key, (size, at) in self.values(small, statement, ("least",)).items()}
        return found


def _defaults(function: Function, parameter: object) -> list[Expr]:
    return [item.args[1] for item in function.signature if item.op == "=" and declared(item) == parameter]


def _is_floor(name: str, call: Expr) -> bool:
    """Whether an argument is the least likeness that a comparison accepts."""
    is_likeness = any_has_word((name, call.name), primitives.SIMILARITY_MEASURES | {"min"})
    return is_likeness and "tol" not in name and not any_has_word((name, call.name), primitives.ERROR_MEASURES)


def _is_fraction(expr: Expr) -> bool:
    return isinstance(value := constant(expr), float) and 0 < value < 1


@lru_cache(maxsize=16)
def _parameters(function: Function) -> Bounds:
    """The numbers in its `parametrize` tables, by column and by the rest of the row."""
    found: Bounds = {}
    for mark in function.marks:
        if not (rows := [row for row in table_rows(mark) if any(map(_is_tolerance, row))]):
            continue
        finder = _LineFinder(mark)
        for row in rows:
            rest = tuple(cell for name, cell in row.items() if not _is_tolerance(name))
            for name, cell in row.items():
                line = finder.next(cell)
                if _is_tolerance(name, is_variable=True) and (value := constant(cell)) is not None:
                    found[name, rest] = (value, line)
    return found


class _LineFinder:
    """Finds the lines on which the cells of a table stand, when asked for them in order."""

    def __init__(self, table: Statement) -> None:
        self._tokens = [(token, line) for line in lines_of(table) for token in line.tokens]
        self._at, self._line = 0, table

    def next(self, cell: Expr) -> Statement:
        for leaf in (node.op for node in cell.walk() if not node.args):
            ahead = enumerate(self._tokens[self._at : self._at + _LOOKAHEAD], self._at + 1)
            self._at, self._line = next(((at, s) for at, (token, s) in ahead if token == leaf), (self._at, self._line))
        return self._line


def _loosened(
    pair: FunctionPair, before: Bounds, after: Bounds, statement: Statement
) -> Iterator[tuple[Statement, Statement]]:
    """Where a bound was written, and where its larger successor is."""
    for key, (size, now) in after.items():
        cases = {other: old for other, old in before.items() if other[0] == key[0]}
        if key in before:
            same = [before[key]]
        elif cases:
            same = list(cases.values()) if _is_comparable(pair, key, list(cases)) else []
        else:
            is_written = {key[0], "**"} & {*statement.tokens} or len(key) > 1
            default = None if is_written else _BoundsReader(pair.old).implicit(statement, key[0])
            same = [] if default is None else [(default, statement)]
        if same:
            limit, written = max(same, key=lambda old: old[0])
            if size > limit and not math.isclose(size, limit):
                yield written, now


def _is_comparable(pair: FunctionPair, new: tuple[object, ...], old: list[tuple[object, ...]]) -> bool:
    """Whether a bound for a new case applies to inputs that the old cases covered."""
    if any(isinstance(part, _Times) for key in (new, *old) for part in key):
        return False
    if any(not isinstance(part, _When) for part in new[1:]):
        return all(len(key) == 1 for key in old) and not _new_inputs(pair)
    return not any(isinstance(part, _When) and part.names & _new_inputs(pair) for part in new)


def _new_inputs(pair: FunctionPair) -> frozenset[str]:
    return frozenset(token for token in pair.new_cases.values if not _is_tolerance(token) and number(token) is None)


def _lost(pair: FunctionPair) -> Iterator[Loss]:
    if not pair.old.is_test_code:
        return
    old, new = _BoundsReader(pair.old), _BoundsReader(pair.new, pair.new_cases.parameters)
    function, successor = pair.old.function, pair.new.function
    cells, new_cells = _parameters(function), _parameters(successor)
    found = [(cells[key][1], now) for key, (size, now) in new_cells.items() if key in cells and size > cells[key][0]]
    for name in function.parameters:
        if _is_tolerance(name, is_variable=True):
            found += _loosened(pair, old.default(name), new.default(name), function.header)
    for statement in pair.budget.over(pair.unsettled):
        if (twin := pair.twins.get(statement)) and (after := new.bounds(twin)):
            changes = _loosened(pair, old.bounds(statement), after, statement)
            found += [(written if pair.is_unedited(statement) else statement, now) for written, now in changes]
    for written, now in found:
        row, new_row = _edited_row(written, now)
        yield Loss("tolerance", "weakened", row, function, new_row)


def _edited_row(written: Statement, now: Statement) -> tuple[Statement, Statement]:
    """Of a table that runs over many lines, the first line on which a number has changed."""
    if not written.assigned or written.text.count("\n") < _SHORT_TABLE:
        return written, now

    def without_numbers(line: Statement) -> list[str]:
        return [token for token in line.tokens if number(token) is None]

    before, after = lines_of(written), lines_of(now)
    kept, known = {line.tokens for line in after}, {line.tokens for line in before}
    rows = ((one, other) for one in before if one.tokens not in kept for other in after if other.tokens not in known)
    return next((row for row in rows if without_numbers(row[0]) == without_numbers(row[1])), (written, now))


DETECTOR = Detector(
    kind="tolerance",
    noun="A tolerance",
    risk="An error that failed this test before now passes it.",
    example=Example(
        "test_k.py", "def test_k():\n    assert_close(run(), reference(), ...)\n", "atol=1e-5", "atol=1e-2"
    ),
    severities=Severities("blocking", "warning", "warning"),
    in_function=_lost,
    is_in_tests=True,
    to_explain="why the larger error is right",
    mentions="tolerance tol atol rtol threshold epsilon",
    fates={"weakened": "is loosened"},
)

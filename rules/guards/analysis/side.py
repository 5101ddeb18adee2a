"""One version of a function: its conditions as formulas, with variables looked through."""

from collections.abc import Iterable
from functools import cached_property
from typing import NamedTuple

from rules.guards import primitives, vocabulary
from rules.guards.analysis.demands import NEVER, Demand, Demands, is_small
from rules.source.body import Body, Condition, flag_formula
from rules.source.caching import cached_method
from rules.source.expression import CALL, LIST, NOTHING, Expr
from rules.source.logic import TRUE, Formula, Junction, all_of, any_of, formula, is_boolean, negate, substitute
from rules.source.polynomial import constant
from rules.source.program import Function, Statement
from rules.source.tokens import has_word

_LIMIT_WORDS = primitives.word_set("max min limit supported allowed valid")
_CATCH_ALLS = frozenset({"Exception", "BaseException", "AssertionError", "RuntimeError", "ValueError", "exception"})
_DEPTH, _WIDTH = 6, 40


class Slice(NamedTuple):
    variables: set[str]
    assignments: list[Statement]


class FunctionSide:
    def __init__(self, body: Body, reader: Demands, other: Body) -> None:
        """`other` is the function's body on the other side of the change."""
        self.body, self.function, self.reader, self._other = body, body.function, reader, other
        self._values: dict[tuple[str, Statement], Expr | None] = {}
        self._fixed: dict[str, Expr] = {}

    @classmethod
    def alone(cls, function: Function, reader: Demands) -> "FunctionSide":
        """A function that is not being compared with another version."""
        return cls(reader.body(function), reader, reader.body(function))

    @cached_property
    def is_kernel(self) -> bool:
        return vocabulary.is_kernel(self.function, self.body.names)

    @cached_property
    def is_test_code(self) -> bool:
        return vocabulary.is_test(self.function) or (vocabulary.is_test_file(self.function.path) and not self.is_kernel)

    @cached_method
    def demands(self, statement: Statement) -> list[Demand]:
        return self.reader.of(statement, self.body)

    def fails(self, statement: Statement) -> bool:
        return any(d.condition == NEVER or constant(d.condition) == 0 for d in self.demands(statement))

    def is_check(self, statement: Statement) -> bool:
        return bool(self.demands(statement)) and self.reader.is_there_to_check(statement)

    def is_work(self, statement: Statement) -> bool:
        """Whether it does something, other than check, log or leave."""
        if statement.role != "plain" or len(statement.tokens) < 2:
            return False
        if vocabulary.logs(statement) or statement.keyword in ("assert", "throw", "raise"):
            return False
        return not (statement.call and vocabulary.suggests_check_or_failure(statement.call.name))

    def definition(self, name: str, use: Statement) -> Statement | None:
        """The assignment that gives a variable its value: a local one, or else one outside every function."""
        if local := self.body.definition(name, use):
            return local
        return None if name in self.function.parameters else self.reader.constants(self.function.path).get(name)

    def expand(self, expr: Expr, use: Statement, depth: int = _DEPTH) -> Expr:
        """With values for named conditions, for limits, and for variables that the other version lacks."""
        values = {name: self._value(name, use, depth) for name in expr.variables} if depth else {}
        return expr.replace(found) if (found := {name: value for name, value in values.items() if value}) else expr

    def _value(self, name: str, use: Statement, depth: int) -> Expr | None:
        definition = self.definition(name, use)
        if not definition or (definition in self.body.position and not self.body.contains(definition.parent, use)):
            return None
        if (name, definition) not in self._values:
            self._values[name, definition] = None  # ends recursion
            value = definition.assigned[name]
            if value.op == CALL and value.name in ("set", "frozenset", "tuple") and len(value.args) == 2:
                value = value.args[1]
            value = self.expand(value, definition, depth - 1)
            is_list = value.op == LIST and all(item.op != ":" for item in value.args)  # a dictionary is a dispatch
            is_limit = is_list or (constant(value) is not None and has_word(name, _LIMIT_WORDS))
            is_fixed = len(self.body.assignments(name)) <= 1
            is_condition = is_boolean(value) and (is_fixed or definition.parent is use.parent)
            is_wanted = is_condition or (is_fixed and (is_limit or name not in self._other.names))
            self._values[name, definition] = value if is_wanted and value != NOTHING and is_small(value) else None
        return self._values[name, definition]

    @cached_method
    def spelled_out(self, condition: Formula) -> Formula:
        """With its value for each variable that is set only once."""
        if isinstance(condition, Junction):
            join = all_of if condition.op == "and" else any_of
            return join(map(self.spelled_out, condition.parts))
        return substitute(condition, self._spelled_out)

    def _spelled_out(self, expr: Expr) -> Expr:
        for name in expr.variables - self._fixed.keys():
            self._fixed[name] = Expr(name)  # ends recursion
            assignments = self.body.assignments(name)
            if len(assignments) == 1 and name not in self.function.parameters:
                value = self._spelled_out(assignments[0].assigned[name])
                self._fixed[name] = value if value != NOTHING and is_small(value) else Expr(name)
        return expr.replace(self._fixed)

    def sources(self, names: frozenset[str], use: Statement) -> Slice:
        """The variables that the named ones are computed from, and the assignments on the way."""
        found, assignments, level = set(names), [], [(name, use) for name in sorted(names)]
        for _ in range(_DEPTH):
            steps = [(s, s.assigned[n].variables - found) for n, at in level if (s := self.body.definition(n, at))]
            assignments += [s for s, _ in steps]
            level = [(name, s) for s, variables in steps for name in sorted(variables)][:_WIDTH]
            found.update(name for name, _ in level)
        return Slice(found, assignments)

    def names_behind(self, names: frozenset[str], use: Statement) -> set[str]:
        """Their sources, with every other name in the assignments on the way, such as `program_id`."""
        variables, assignments = self.sources(names, use)
        return variables.union(*(statement.names for statement in assignments))

    def has_variable(self, name: str) -> bool:
        return name in self.function.header.names or bool(self.body.assignments(name))

    @cached_method
    def test(self, head: Statement) -> Formula:
        """What holds inside a block."""
        if head.role == "try":
            return formula(Expr("nothing_catches_it")) if self._swallows(head) else TRUE
        if head.role == "plain":
            return TRUE
        if head.role == "catch":
            return formula(Expr("something_was_thrown"))
        if head.tokens[:1] == ("for",):
            return self._range_condition(head)
        return formula(self.expand(self._with_constant_flag(head), head)) if head.tokens else TRUE

    def _with_constant_flag(self, head: Statement) -> Expr:
        """`if (CHECKS)` with the value that the file gives its macro or constant."""
        name = head.tokens[-1]
        definition = self.definition(name, head) if head.tokens[:-1] in ((), ("!",)) else None
        if not definition or head.language != "c" or definition.flags or definition in self.body.position:
            return head.expr
        is_constant = definition.tokens[0] == name or not {"const", "constexpr"}.isdisjoint(definition.tokens)
        value = definition.assigned[name]
        return head.expr.replace({name: value}) if is_constant and constant(value) is not None else head.expr

    def _range_condition(self, head: Statement) -> Formula:
        """`for i in range(a, b)` means `i < b`."""
        ranges = [call.positional for call in head.expr.calls[:1] if "range" in call.name and call.positional]
        limits = (Expr("<", (Expr(head.tokens[1]), args[min(1, len(args) - 1)])) for args in ranges)
        return all_of(formula(self.expand(limit, head)) for limit in limits)

    def _swallows(self, attempt: Statement) -> bool:
        if attempt.text:  # `with suppress(...)`
            return bool(attempt.names & _CATCH_ALLS)
        handlers = [s for s in self.body.children[attempt.parent] if s.rivals == (attempt,)]
        broad = [s for s in handlers if not s.names or s.names & _CATCH_ALLS]
        return any(not any(map(self.demands, self.body.inside(handler))) for handler in broad)

    def holds(self, condition: Condition, at: Statement) -> Formula:
        """What the condition says of a statement that is under it."""
        return self._holds(condition, at.flags)

    @cached_method
    def _holds(self, condition: Condition, flags: tuple[str, ...]) -> Formula:
        test = self.test(condition.head)
        is_compiled = flag_formula(tuple(flag for flag in condition.flags if flag not in flags))
        escapes = (negate(one) for one in (is_compiled, *(self._holds(c, flags) for c in condition.within)))
        return any_of([test if condition.holds else negate(test), *escapes])

    def conditions(self, statement: Statement) -> list[Condition]:
        """Without loops, and without error returns, which are checks themselves."""
        found = self.body.conditions[statement]
        return [c for c in found if c.head.role != "loop" and not (c.is_exit and self._refuses(c.head))]

    def _refuses(self, head: Statement) -> bool:
        return any(s.keyword == "return" and self.fails(s) for s in self.body.children[head][-1:])

    def reached(self, statement: Statement, conditions: Iterable[Condition] | None = None) -> Formula:
        chosen = self.conditions(statement) if conditions is None else conditions
        return all_of([flag_formula(statement.flags), *(self.holds(c, statement) for c in chosen)])

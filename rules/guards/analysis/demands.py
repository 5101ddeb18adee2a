"""What a statement insists on: the condition without which it throws, aborts or fails a test."""

import re
from dataclasses import dataclass, replace
from itertools import islice

from rules.guards import primitives, vocabulary
from rules.guards.settings import GuardSettings
from rules.matching.library import Library
from rules.source.body import Body, Condition
from rules.source.caching import cached_method
from rules.source.expression import CALL, LIST, MEMBER, NOTHING, SELF, UPDATES, Expr
from rules.source.logic import is_boolean
from rules.source.program import Function, Statement
from rules.source.tokens import any_has_word, has_word, is_string, words

NEVER = Expr("false")
CLOSE = Expr("is_close")
"""The function that stands for every approximate comparison."""

_CHANGING = UPDATES | {"=", "++", "--"}
_PLAIN_ENDINGS = primitives.CHECKING | {"true", "msg", "message", "that", "unary", "only", "call"}
LONGEST_CHECK = 3000
"""The bytes beyond which a helper is taken to do work, unless its name says that it checks."""
_DEPTH, _MOST_DEMANDS, _LARGEST_VALUE = 4, 100, 200


@dataclass(frozen=True)
class Demand:
    condition: Expr
    is_debug_only: bool = False


def negated(expr: Expr) -> Expr:
    return Expr("!", (expr,))


def is_small(expr: Expr) -> bool:
    return next(islice(expr.walk(), _LARGEST_VALUE, None), None) is None


class Demands:
    """Reads the statements of one side, and looks through the helpers and macros that they call."""

    def __init__(self, library: Library, settings: GuardSettings) -> None:
        self.library, self.settings = library, settings
        self._summaries: dict[Function, list[Demand]] = {}
        self._read_from: dict[Function, int] = {}
        self._purposes: dict[Function, bool] = {}
        self._depth = 0

    @cached_method
    def body(self, function: Function) -> Body:
        return Body(function)

    @cached_method
    def constants(self, path: str) -> dict[str, Statement]:
        """The assignments of a changed file that are in no function."""
        scopes = (function for function in self.library.files.get(path, ()) if function.kind == "scope")
        return {name: s for scope in scopes for s in scope.statements for name in s.assigned}

    @cached_method
    def set_ups(self, path: str) -> list[Function]:
        """What runs before the tests of a changed file."""
        return list(filter(vocabulary.is_set_up, self.library.files.get(path, ())))

    def of(self, statement: Statement, body: Body) -> list[Demand]:
        expr = statement.expr if statement.keyword else NOTHING
        if statement.keyword in ("throw", "raise") or (statement.keyword == "return" and _is_error(statement, body)):
            return [Demand(NEVER)]
        if statement.is_asm:
            return [Demand(NEVER)] if "trap" in words(statement.text) else []
        if statement.keyword == "goto":
            return [Demand(NEVER)] if has_word(expr.name, primitives.FAILURE_LABELS) else []
        if statement.keyword == "assert":
            is_always_true = expr.op == LIST and statement.tokens[1] == "(" and _asserts_a_tuple(statement)
            return [] if is_always_true else [Demand(expr.args[0] if expr.op == LIST and expr.args else expr)]
        is_with = statement.role == "plain" and statement.language == "python" and body.children.get(statement)
        expected = [Demand(call) for call in statement.expr.calls if _expects_error(call)] if is_with else []
        return expected or (self.of_call(statement.call, statement) if statement.call else [])

    def of_callees(self, statement: Statement) -> list[Demand]:
        """What the helpers that it calls for their work insist on."""
        calls = statement.expr.calls[:4]
        return [d for call in calls for f in self.helpers(call, statement) for d in self._of_helper(f, call, statement)]

    def helpers(self, call: Expr, statement: Statement) -> list[Function]:
        """The definitions that a call may mean. A method of another object is too ambiguous unless it is unique."""
        is_vendors = vocabulary.is_runtime_call(call.name) and not _is_named_check(call)
        if not call.name or call.name in primitives.CANNOT_FAIL or is_vendors:
            return []
        callee = call.args[0] if call.op == CALL else call
        if callee.op == MEMBER and not callee.variables.isdisjoint(primitives.LIBRARIES):
            return []
        found = self.library.definitions(call.name, statement.path)
        is_foreign = callee.op == MEMBER and callee.args[0].op not in SELF
        return [] if is_foreign and len(found) > 1 else [f for f in found[:4] if not _is_abstract(f)]

    def helpers_of(self, statement: Statement) -> list[Function]:
        """For a statement that is a call and nothing else."""
        return self.helpers(statement.call, statement) if statement.call else []

    def of_call(self, call: Expr, statement: Statement) -> list[Demand]:
        name = call.name
        if statement.language == "c" and statement.tokens[1:3] == ("(", "(") and call.args[-1].op == LIST:
            call = Expr(CALL, (*call.args[:-1], *call.args[-1].args[-1:]))  # `CHECK((p = make(&status), status))`
        if _expects_error(call):
            return [Demand(call)]
        if "FATAL" in call.names and vocabulary.is_logging(name):
            return [Demand(NEVER)]
        if name in self.settings.checks or _is_standard(call):
            return _by_name(call, statement)
        if not (helpers := self.helpers(call, statement)):
            read = _by_name if vocabulary.suggests_check_or_failure(name) else _by_form
            return read(call, statement)
        helpers = [f for f in helpers if len(f.source) <= LONGEST_CHECK or _is_named_check(call)]
        found = [demand for helper in helpers for demand in self._of_helper(helper, call, statement)]
        return list(dict.fromkeys(found))

    def _of_helper(self, helper: Function, call: Expr, statement: Statement) -> list[Demand]:
        body = self.body(helper)
        if helper.kind == "macro" and len(body.statements) == 1 and len(body.statements[0].tokens) == 1:
            alias = Expr(CALL, (body.statements[0].expr, *call.args[1:]))
            found = _by_name(alias, statement) if _is_named_check(alias) else []
        else:
            arguments = helper.arguments(call)
            found = [replace(d, condition=d.condition.replace(arguments)) for d in self.summary(helper)]
            found = [demand for demand in found if is_small(demand.condition)]
            is_named = vocabulary.suggests_check_or_failure(call.name)
            if is_named and (not self.only_checks(helper) if found else may_fail(body)):
                found += _by_name(call, statement)
            elif found and helper.kind == "macro" and (relation := _relation(call)):
                found = [replace(found[0], condition=relation)]  # its body pastes an operator between its arguments
        return [replace(d, is_debug_only=True) for d in found] if is_debug_build(helper.header.flags) else found

    def summary(self, helper: Function) -> list[Demand]:
        """The helper's demands, in terms of its parameters."""
        if self._depth < self._read_from.get(helper, _DEPTH):  # read from deeper down, it may have been cut short
            self._summaries[helper], self._read_from[helper] = [], self._depth  # ends recursion
            self._depth += 1
            try:
                body = self.body(helper)
                found = (_as_seen_by_caller(d, s, body) for s in body.statements for d in self.of(s, body))
                self._summaries[helper] = list(islice(found, _MOST_DEMANDS))
            finally:
                self._depth -= 1
        return self._summaries.get(helper, [])

    def only_checks(self, helper: Function) -> bool:
        """Whether checking is all that it is for: it returns nothing, and changes nothing but its own variables."""
        if helper not in self._purposes:
            self._purposes[helper] = True  # ends recursion: a macro may call the function of its own name
            is_short = len(helper.source) <= LONGEST_CHECK or vocabulary.suggests_check(helper.name)
            self._purposes[helper] = is_short and self._only_checks(self.body(helper))
        return self._purposes[helper]

    def is_there_to_check(self, statement: Statement) -> bool:
        """For a statement with demands: whether it is a check, rather than a call that works and checks on the way."""
        call = statement.call
        if not call or vocabulary.suggests_check_or_failure(call.name):
            return True
        if vocabulary.is_logging(call.name) and Demand(NEVER) not in self.of_call(call, statement):
            return False  # it only refuses a message that it cannot show
        return all(self.only_checks(f) and not vocabulary.is_test(f) for f in self.helpers(call, statement))

    def _only_checks(self, body: Body) -> bool:
        def is_harmless(s: Statement) -> bool:
            if any(map(vocabulary.acts_on_the_device, s.callees)):
                return False
            if s.language == "c" and s.assigned and s.tokens[0] in s.assigned:  # undeclared: is it the helper's own?
                return s.tokens[0] in body.function.parameters or body.mentions[s.tokens[0]][0] is not s
            if s.role != "plain" or s.assigned or vocabulary.logs(s):
                return "<<<" not in s.tokens
            if s.keyword == "return" and s.expr.op in ("", "None", "true", *body.function.parameters):
                return True
            fails_next = s.parent and self.of(body.children[s.parent][-1], body) == [Demand(NEVER)]
            if fails_next or not (s.callees or s.keyword or _CHANGING.intersection(s.tokens)):
                return True
            return bool(self.of(s, body)) and self.is_there_to_check(s)

        return len(body.statements) < 4 * _MOST_DEMANDS and all(map(is_harmless, body.statements))


def _as_seen_by_caller(demand: Demand, statement: Statement, body: Body) -> Demand:
    """A demand within a helper, together with the conditions under which the helper reaches it."""

    def resolved(expr: Expr, use: Statement, depth: int = 3) -> Expr:
        definitions = {name: body.definition(name, use) for name in expr.variables} if depth else {}
        values = {name: resolved(s.assigned[name], s, depth - 1) for name, s in definitions.items() if s}
        return expr.replace({name: value for name, value in values.items() if value != NOTHING and is_small(value)})

    def is_missed(condition: Condition) -> Expr:
        test = resolved(condition.head.expr, condition.head)
        missed = negated(test) if condition.holds else test
        return Expr("&&", (missed, *(negated(is_missed(c)) for c in condition.within))) if condition.within else missed

    escapes = [is_missed(c) for c in body.conditions[statement] if c.head.role in ("branch", "catch")]
    condition = resolved(demand.condition, statement)
    is_debug_only = demand.is_debug_only or is_debug_build(statement.flags)
    return Demand(Expr("||", (*escapes, condition)) if escapes else condition, is_debug_only)


def _is_abstract(method: Function) -> bool:
    """Its callers run a subclass's version."""
    if not method.owner or b"NotImplementedError" not in method.source or vocabulary.suggests_failure(method.name):
        return False
    return [s.tokens[:2] for s in method.statements if not is_string(s.expr.op)] == [("raise", "NotImplementedError")]


def is_debug_build(flags: tuple[str, ...]) -> bool:
    return any(vocabulary.is_debug(flag) and ("NDEBUG" in flag) == (flag.count("!") % 2 == 1) for flag in flags)


def _asserts_a_tuple(statement: Statement) -> bool:
    """`assert (x, "why")` tests a tuple."""
    depth = 0
    for token in statement.tokens[1:-1]:
        depth += (token == "(") - (token == ")")
        if not depth:
            return False
    return True


def _is_error(statement: Statement, body: Body) -> bool:
    value = statement.expr
    if statement.language != "c" or not statement.parent or statement.parent.role not in ("branch", "else"):
        return False
    value = value.args[0] if value.op == "-" and len(value.args) == 1 else value
    if primitives.ERROR_VALUE.fullmatch(value.name or "") and not has_word(value.name, primitives.SUCCESS):
        return not vocabulary.reads_last_error(value.name)
    siblings = body.children[statement.parent][-4:]
    if any(vocabulary.is_logging(name) for s in siblings for name in s.names) and value.op not in ("0", "true"):
        return True
    is_verdict = value.op == "false" and has_word(body.function.name, primitives.VALIDATING)
    is_passed_on = value.op in statement.parent.names and any_has_word(statement.parent.names, primitives.SUCCESS)
    is_code = statement.tokens[1:] == ("-", "1") and not vocabulary.is_kernel(body.function, body.names)
    return is_verdict or is_passed_on or is_code


def may_fail(body: Body) -> bool:
    """Whether a helper that is named like a check does more than log, though its demands could not be read."""
    names = body.names - {body.function.name}
    acts = (s for s in body.statements if s.parent and s.call and not vocabulary.logs(s))
    is_reporting = any(not vocabulary.reads_last_error(s.callees[0]) and s.callees[0] != "fflush" for s in acts)
    return is_reporting or any(vocabulary.suggests_failure(name) or "assert" in words(name) for name in names)


def _is_named_check(call: Expr) -> bool:
    return vocabulary.suggests_check(call.name)


def _is_standard(call: Expr) -> bool:
    """Names that a language or a test framework defines, so that no definition need be looked for."""
    return bool(re.fullmatch(r"(?:static_|device_)?assert|assert[A-Z]\w*|assert_(?:all)?close|abort|exit", call.name))


def _expects_error(call: Expr) -> bool:
    is_pytests = words(call.name) in (("raises",), ("warns",))
    return is_pytests or (_is_named_check(call) and has_word(call.name, primitives.EXPECTING_ERRORS))


def _by_form(call: Expr, statement: Statement) -> list[Demand]:
    """A library's macro, such as `GPU_TRY(cudaFree(p))` or `THROW_IF(n < 0)`."""
    if statement.language != "c" or not call.positional or not vocabulary.may_be_a_check_macro(call.name):
        return []
    tested, parts = call.positional[0], words(call.name)
    if parts[-1] == "if":
        return [Demand(negated(tested))]
    is_named_so = vocabulary.is_runtime_call(tested.name) or parts[-1] in primitives.STATUS_MACRO_ENDINGS
    is_status = tested.op == CALL and is_named_so
    return [Demand(tested, vocabulary.is_debug(call.name))] if is_status or is_boolean(tested) else []


def _by_name(call: Expr, statement: Statement) -> list[Demand]:
    name, args = call.name, call.positional
    if not _is_named_check(call) and vocabulary.suggests_failure(name):
        may_succeed = name == "exit" and all(arg.op == CALL and arg.name != "format" for arg in args)
        return [] if may_succeed or args == [Expr("0")] or "EXIT_SUCCESS" in call.names else [Demand(NEVER)]
    is_debug_only = vocabulary.is_debug(name) or (name == "assert" and statement.language == "c")
    return [Demand(_asserted(call), is_debug_only)]


def _relation(call: Expr) -> Expr | None:
    """`a == b` for `ERROR_EQ(a, b, "why")`."""
    op = primitives.ASSERTED_RELATIONS.get("".join(words(call.name)[-1:]))
    return Expr(op, tuple(call.positional[:2])) if op and call.positional[1:] else None


def _asserted(call: Expr) -> Expr:
    """The condition that an assertion's name and arguments spell."""
    parts, args = words(call.name), call.positional
    ending = " ".join(parts[max((at for at, w in enumerate(parts, 1) if w in primitives.CHECKING), default=0) :])
    if len(args) >= 2 and ending in primitives.ASSERTED_RELATIONS:
        return Expr(primitives.ASSERTED_RELATIONS[ending], (args[0], args[1]))
    if len(args) >= 2 and {"close", "allclose", "near", "almost", "float", "double"}.intersection(parts):
        return Expr("true") if args[0] == args[1] else Expr(CALL, (CLOSE, *args[:2]))
    if len(args) >= 2 and ending == "is instance":
        return Expr(CALL, (Expr("isinstance"), *args[:2]))
    if args and ending in ("false", "is none", "unary false"):
        return negated(args[0])
    if args and (ending == "is not none" or parts[-1] in _PLAIN_ENDINGS or is_boolean(args[0]) or args[0].op == CALL):
        return args[0]
    return Expr(CALL, (Expr(call.name), *(arg for arg in args if not is_string(arg.op))))

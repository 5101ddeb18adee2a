"""Conditions in a normal form, so that they can be compared by what they accept rather than by their spelling."""

import math
from collections import defaultdict
from collections.abc import Callable, Iterable, Iterator
from functools import lru_cache
from typing import NamedTuple

from rules.patterns import lazy
from rules.source.expression import CALL, CHOICE, LIST, MEMBER, NOTHING, TEMPLATE, Expr
from rules.source.polynomial import Polynomial, polynomial
from rules.source.tokens import is_string

_OPPOSITE = {"<": ">=", "<=": ">", ">": "<=", ">=": "<", "==": "!=", "!=": "==", "is": "is not", "is not": "is"}
_MIRRORED = {"<": ">", "<=": ">=", ">": "<", ">=": "<=", "==": "==", "!=": "!="}
_NAMED_VALUE = lazy(r"k[A-Z]\w*|[A-Z][A-Z0-9]*_\w+|\w*(?:[Ff]loat|[Hh]alf|[Ii]nt|[Dd]ouble|[Ss]uccess)\w*")
_MOST_STEPS = 150


class Fact(NamedTuple):
    """`term op value`: a polynomial against a number, or (`is`, `is not`) an expression against a named value."""

    term: tuple[tuple[tuple[Expr, ...], float], ...]
    op: str
    value: float | Expr

    @property
    def factors(self) -> list[Expr]:
        return [factor for monomial, _ in self.term for factor in monomial]

    @property
    def is_ordering(self) -> bool:
        return self.op in ("<=", ">=")

    @property
    def is_not_equal(self) -> bool:
        return self.op in ("!=", "is not")


class Junction(NamedTuple):
    op: str
    parts: frozenset["Formula"]


Formula = Fact | Junction
TRUE, FALSE = Junction("and", frozenset()), Junction("or", frozenset())


def all_of(parts: Iterable[Formula]) -> Formula:
    return _join("and", parts)


def any_of(parts: Iterable[Formula]) -> Formula:
    return _join("or", parts)


def _join(op: str, parts: Iterable[Formula]) -> Formula:
    flat = frozenset(inner for part in parts for inner in split(part, op))
    if (decisive := FALSE if op == "and" else TRUE) in flat:
        return decisive
    return next(iter(flat)) if len(flat) == 1 else Junction(op, flat)


def split(formula: Formula, op: str) -> frozenset[Formula]:
    return formula.parts if isinstance(formula, Junction) and formula.op == op else frozenset([formula])


def facts(formula: Formula) -> Iterator[Fact]:
    if isinstance(formula, Fact):
        yield formula
    else:
        for part in formula.parts:
            yield from facts(part)


def factors(formula: Formula) -> list[Expr]:
    return [factor for fact in facts(formula) for factor in fact.factors]


def variables(formula: Formula) -> frozenset[str]:
    return frozenset(name for factor in factors(formula) for name in factor.variables)


def names(formula: Formula) -> frozenset[str]:
    return frozenset(name for factor in factors(formula) for name in factor.names)


@lru_cache(maxsize=8192)
def negate(formula: Formula) -> Formula:
    if isinstance(formula, Junction):
        return _join("or" if formula.op == "and" else "and", map(negate, formula.parts))
    return _fact(formula._replace(op=_OPPOSITE[formula.op]))


def _fact(fact: Fact) -> Fact:
    """Without a strict inequality. A bound written as a whole number is taken to bound a whole number."""
    if fact.op not in ("<", ">") or isinstance(fact.value, Expr):
        return fact
    step = -1 if fact.op == "<" else 1
    value = fact.value + step if isinstance(fact.value, int) else math.nextafter(fact.value, step * math.inf)
    return Fact(fact.term, fact.op + "=", value)


@lru_cache(maxsize=8192)
def formula(expr: Expr) -> Formula:
    """What it means for the expression to be true."""
    op, args = expr
    if len(args) > 1 and (op in ("&&", "||") or (op in ("&", "|") and any(map(is_boolean, args)))):
        return _join("and" if op[0] == "&" else "or", map(formula, args))
    if op in ("!", "~") and args:
        return negate(formula(args[0]))
    if op == CHOICE:
        test, yes, no = map(formula, args)
        return any_of([all_of([test, yes]), all_of([negate(test), no])])
    if op in ("in", "not in") and args:
        found = _one_of(args[0], args[1]) if args[1].op == LIST else _compare("!=", Expr("in", args), Expr("0"))
        return found if op == "in" else negate(found)
    if op in _MIRRORED and args:
        return _compare(op, *args)
    return TRUE if is_string(op) else _type_test(expr) or _compare("!=", expr, Expr("0"))


def is_boolean(expr: Expr) -> bool:
    if expr.op in ("&", "|", "~"):
        return any(map(is_boolean, expr.args))
    return bool(expr.args) and expr.op in ("&&", "||", "!", "in", "not in", *_MIRRORED)


def _one_of(subject: Expr, values: Expr) -> Formula:
    return any_of(_compare("==", subject, value) for value in (values.args if values.op == LIST else [values]))


def _type_test(expr: Expr) -> Formula | None:
    if expr.op == CALL and expr.name == "isinstance" and len(expr.args) == 3:
        kinds = expr.args[2].args if expr.args[2].op in (LIST, "|") else [expr.args[2]]
        return any_of(Fact((((expr.args[1], Expr("type")), 1),), "is", kind) for kind in kinds)
    test = expr.args[0] if expr.op == MEMBER and expr.name == "value" else expr
    if test.op == TEMPLATE and test.name.startswith("is_same") and len(test.args) == 3:
        return Fact((((test.args[1],), 1),), "is", Expr(test.args[2].name) if test.args[2].name else test.args[2])
    return None


def _is_named_value(expr: Expr) -> bool:
    scoped = expr.op == MEMBER and expr.args[0].name[:1].isupper() and expr.name[:1].isupper()
    return is_string(expr.op) or scoped or (expr.op != CALL and bool(_NAMED_VALUE.fullmatch(expr.name)))


def _compare(op: str, left: Expr, right: Expr) -> Formula:
    if op in ("==", "!="):
        for subject, value in ((left, right), (right, left)):
            if value.op in ("true", "false"):
                return formula(subject) if (op == "==") == (value.op == "true") else negate(formula(subject))
            if _is_named_value(value) and not _is_named_value(subject) and value != NOTHING:
                return Fact((((subject,), 1),), "is" if op == "==" else "is not", Expr(value.name or value.op))
    return _against_zero(op, polynomial(Expr("-", (left, right))))


def _against_zero(op: str, difference: Polynomial) -> Formula:
    value = -difference.get((), 0)
    term = sorted((monomial, factor) for monomial, factor in difference.items() if monomial and factor)
    if not term:
        holds = {"<": value > 0, "<=": value >= 0, ">": value < 0, ">=": value <= 0, "==": not value, "!=": value}[op]
        return TRUE if holds else FALSE
    if term[0][1] < 0:
        term, op, value = [(monomial, -factor) for monomial, factor in term], _MIRRORED[op], -value
    return _fact(Fact(tuple(term), op, value))


def substitute(condition: Formula, rewrite: Callable[[Expr], Expr]) -> Formula:
    """With each factor of each fact rewritten."""
    if isinstance(condition, Junction):
        return _join(condition.op, (substitute(part, rewrite) for part in condition.parts))
    term = tuple((tuple(map(rewrite, monomial)), factor) for monomial, factor in condition.term)
    if term == condition.term or isinstance(condition.value, Expr):
        return condition._replace(term=term)
    if len(condition.factors) == 1 and condition.value == 0 and is_boolean(test := term[0][0][0]):
        return formula(test) if condition.op == "!=" else negate(formula(test))
    difference: Polynomial = defaultdict(int, {(): -condition.value})
    for monomial, factor in term:
        for inner, coefficient in polynomial(Expr("*", (Expr("1"), *monomial))).items():
            difference[inner] += factor * coefficient
    return _against_zero(condition.op, difference)


def is_wider(new: Formula, old: Formula) -> bool:
    """Whether an upper limit has been multiplied or added to, taking its variables to be positive sizes."""
    if not (isinstance(new, Fact) and isinstance(old, Fact) and new.is_ordering and old.is_ordering):
        return False
    (value, limit), (old_value, old_limit) = _sides(new), _sides(old)

    def has_grown(monomial: tuple[Expr, ...], factor: float) -> bool:
        return any(set(monomial) <= set(other) and factor <= size for other, size in limit.items())

    is_comparable = bool(value) and value == old_value and bool(old_limit) and limit != old_limit
    return is_comparable and all(has_grown(*item) for item in old_limit.items())


def _sides(fact: Fact) -> tuple[Polynomial, Polynomial]:
    """The smaller and the larger side of an ordering, without their constants."""
    signed = [(monomial, factor if fact.op == "<=" else -factor) for monomial, factor in fact.term]
    return {m: factor for m, factor in signed if factor > 0}, {m: -factor for m, factor in signed if factor < 0}


def _divisor(fact: Fact) -> tuple[Expr, int] | None:
    """(x, n) for a fact about `x % n` being zero."""
    if fact.value == 0 and len(factors := fact.factors) == 1 and factors[0].op == "%" and factors[0].args:
        dividend, divisor = factors[0].args
        return (dividend, int(divisor.op)) if divisor.op.isdecimal() and int(divisor.op) else None
    return None


def subject(fact: Fact) -> object:
    """Facts about different subjects never contradict each other."""
    return ("%", found[0]) if (found := _divisor(fact)) else fact.term


def _possible(known: tuple[Fact, ...]) -> bool:
    """Whether facts about one subject can all be true."""
    if _divisor(known[0]):
        divisors = [(fact.op, found[1]) for fact in known if (found := _divisor(fact))]
        multiple = math.lcm(*(n for op, n in divisors if op == "=="))
        return not any(op == "!=" and multiple % n == 0 for op, n in divisors)
    named = {fact.value for fact in known if fact.op == "is"}
    if len(named) > 1 or any(fact.op == "is not" and fact.value in named for fact in known):
        return False
    numeric = [(fact.op, fact.value) for fact in known if not isinstance(fact.value, Expr)]
    low = max((value for op, value in numeric if op in (">=", "==")), default=-math.inf)
    high = min((value for op, value in numeric if op in ("<=", "==")), default=math.inf)
    excluded = {value for op, value in numeric if op == "!="}
    while low in excluded and low <= high and isinstance(low, int):
        low += 1
    return low < high or (low == high and low not in excluded)


@lru_cache(maxsize=8192)
def satisfiable(goal: Formula) -> bool:
    """False only if the formula is shown to be impossible; the search is bounded."""
    branches: list[tuple[list[Formula], dict[object, tuple[Fact, ...]]]] = [([goal], {})]
    for _ in range(_MOST_STEPS):
        if not branches:
            return False
        pending, known = branches.pop()
        choices = _assume(pending, known)
        if choices is None:
            continue
        if not choices:
            return True
        narrowest, *others = sorted(choices, key=len)
        rest: list[Formula] = [Junction("or", frozenset(options)) for options in others]
        branches += [([*rest, option], dict(known)) for option in narrowest]
    return True


def _assume(pending: list[Formula], known: dict[object, tuple[Fact, ...]]) -> list[list[Formula]] | None:
    """Add what is certain to `known`. Returns the choices still open, or None on a contradiction."""
    choices = []
    while pending:
        part = pending.pop()
        if isinstance(part, Fact):
            known[subject(part)] = about = (*known.get(subject(part), ()), part)
            if not _possible(about):
                return None
        elif part.op == "and":
            pending += part.parts
        else:
            choices.append(part.parts)

    def is_open(option: Formula) -> bool:
        return not isinstance(option, Fact) or _possible((*known.get(subject(option), ()), option))

    def is_met(option: Formula) -> bool:
        return isinstance(option, Fact) and not is_open(negate(option))

    return [list(filter(is_open, options)) for options in choices if not any(map(is_met, options))]


def implies(premise: Formula, conclusion: Formula) -> bool:
    known = split(premise, "and")
    doubtful = (part for part in split(conclusion, "and") - known if known.isdisjoint(split(part, "or")))
    return not any(satisfiable(all_of([*_bearing_on(part, known), negate(part)])) for part in doubtful)


def is_stricter(one: Formula, other: Formula) -> bool:
    return implies(one, other) and not implies(other, one)


def _bearing_on(goal: Formula, parts: frozenset[Formula]) -> list[Formula]:
    """The parts that share a subject with the goal, or with one that does. The rest would only slow the search."""
    near = subjects(goal).union(*(subjects(part) for part in parts if not subjects(part).isdisjoint(subjects(goal))))
    return [part for part in parts if not near or part == FALSE or not near.isdisjoint(subjects(part))]


@lru_cache(maxsize=8192)
def subjects(condition: Formula) -> frozenset[object]:
    return frozenset(map(subject, facts(condition)))

"""Tests that existed and now run less often, or whose failure no longer counts."""

import re
from collections.abc import Iterator

from rules.guards import primitives, vocabulary
from rules.guards.analysis.change import Analysis
from rules.guards.analysis.demands import Demands
from rules.guards.analysis.pair import FunctionPair
from rules.guards.analysis.side import FunctionSide
from rules.guards.detectors.detector import Detector, Example, How, Loss, Severities
from rules.source import logic
from rules.source.body import Condition, flag_formula
from rules.source.expression import CALL, LIST, Expr, parse
from rules.source.logic import FALSE, TRUE, Formula, all_of, any_of, formula, implies, negate, split
from rules.source.program import Function, Statement
from rules.source.tokens import any_has_word, is_name, is_string, tokenize, words

_ANY_GPU = formula(parse(tokenize("torch.cuda.is_available()", "python"), "python"))

Skips = dict[Formula, Statement]
"""When a test is skipped, and what says so."""


def _is_skip(name: str) -> bool:
    parts = words(name)
    return not primitives.SKIPPING.isdisjoint(parts[:2] + parts[-1:]) or parts[:2] == ("expected", "failure")


def _condition_of(mark: Expr) -> Formula:
    """Reasons are left out, so that rewording one changes nothing."""
    args = [arg for arg in mark.positional if not all(is_string(n.op) for n in arg.walk() if not n.args)]
    args = [*args, mark.keywords["condition"]] if "condition" in mark.keywords else args
    if mark.name in primitives.SKIPS_IF and mark.op == CALL and args:
        return formula(args[0]) if primitives.SKIPS_IF[mark.name] else negate(formula(args[0]))
    if mark.name in ("skip", "xfail", "expectedFailure", "skipTest", "SkipTest", "GTEST_SKIP", "SKIP"):
        return TRUE
    kept = mark.positional[:1] if mark.name == "importorskip" else args if mark.op == CALL else []
    return formula(Expr(CALL, (Expr(mark.name), *kept)))


def _marks_in(expr: Expr) -> list[Expr]:
    return [item for item in (expr.args if expr.op == LIST else [expr]) if _is_skip(item.name)]


def _rows(mark: Statement) -> Iterator[tuple[Formula, list[Expr]]]:
    """Each row of a `parametrize` table, as the fact of being that row, with its skip marks."""
    if mark.call and mark.call.name == "parametrize" and len(mark.call.positional) > 1:
        for row in mark.call.positional[1].args:
            is_param = row.op == CALL and row.name == "param"
            cells = row.positional if is_param else row.args if row.op == LIST else [row]
            marks = _marks_in(row.keywords["marks"]) if is_param and "marks" in row.keywords else []
            yield formula(Expr(CALL, (Expr("row"), *cells))), marks


def _skips(side: FunctionSide, rows: set[Formula]) -> Skips:
    function = side.function
    found: Skips = {}
    constants = side.reader.constants(function.path)
    for mark in function.marks:
        alias = constants.get(mark.expr.op)
        found |= {_condition_of(one): mark for one in _marks_in(alias.assigned[mark.expr.op] if alias else mark.expr)}
        found |= {all_of([row, _condition_of(one)]): mark for row, marks in _rows(mark) if row in rows for one in marks}
    for set_up in side.reader.set_ups(function.path):
        if _is_before(set_up, function):
            found |= _skips_of_set_up(set_up, side.reader)
    found[negate(flag_formula(function.header.flags))] = function.header
    if function.header.language == "c" and primitives.C_SKIP_MARK.search(function.header.text):
        found[TRUE] = function.header
    return {when: statement for when, statement in (found | _skips_in(side)).items() if when != FALSE}


def _skips_of_set_up(set_up: Function, reader: Demands) -> Skips:
    may_skip = re.search(rb"(?i)skip|xfail|expected_?failure|pytestmark|return", set_up.source)
    return _skips_in(FunctionSide.alone(set_up, reader)) if may_skip else {}


def _is_before(set_up: Function, test: Function) -> bool:
    owner = set_up.qualified if set_up.kind == "scope" else set_up.owner
    return owner in ("", test.owner) or (test.header.language == "c" and owner in test.header.names)


def _skips_in(side: FunctionSide) -> Skips:
    function = side.function
    found: Skips = {}
    last_check = max((s.line for s in function.statements if vocabulary.looks_like_a_check(s)), default=0)
    for statement in side.body.statements:
        call = statement.expr if statement.keyword == "raise" else statement.call
        leaves = statement.tokens in (("return",), ("return", "None")) and statement.line < last_check
        if (call and _is_skip(call.name)) or (leaves and not statement.scope):  # in a lambda, it leaves only that
            conditions = (c for c in side.conditions(statement) if _decides_the_skip(side, c, statement))
            found[all_of([side.reached(statement, conditions), _condition_of(call) if call else TRUE])] = statement
        elif statement.tokens[:2] == ("pytestmark", "="):
            marks = _marks_in(statement.assigned["pytestmark"])
            found |= {all_of([side.reached(statement), _condition_of(one)]): statement for one in marks}
    return found


def _decides_the_skip(side: FunctionSide, condition: Condition, skip: Statement) -> bool:
    """A block with checks of its own was left out anyway where its condition is false."""
    if condition.is_exit:
        return skip.scope is not None
    is_outer = condition.holds and condition.head is not skip.parent
    return not (is_outer and any(map(vocabulary.looks_like_a_check, side.body.inside(condition.head))))


def _table(function: Function) -> set[Formula]:
    return {row for mark in function.marks for row, _ in _rows(mark)}


def _commented_out(analysis: Analysis) -> Iterator[Loss]:
    """Tests that are no longer in the program, though the line that names them is still in the file."""
    sources = analysis.sources
    for test in filter(vocabulary.is_test, analysis.deleted):
        if not (path := analysis.new_paths.get(test.path)) or sources.is_excluded(path):
            continue
        created = analysis.created.intersection(analysis.edited_in[path])
        if any(f.name == test.name and f.owner != test.owner for f in created):
            continue  # its class is renamed
        name = test.title.rpartition(".")[2]
        line = next((line for line in test.header.text.split("\n") if name in line), name).strip().encode()
        if sources.text(path, 1).count(line) >= sources.text(test.path, 0).count(line) > 0:
            yield Loss("test-disabled", "removed", test.header, test)


def _names(condition: Formula) -> set[str]:
    """Also those of the values that it compares with, as `IS_ROCM` is read to be."""
    return {*logic.names(condition), *(f.value.op for f in logic.facts(condition) if isinstance(f.value, Expr))}


def _is_for_one_platform(side: FunctionSide, when: Formula, skip: Statement) -> bool:
    """Whether it depends on the machine, and says why. A skip wherever there is a GPU is for every platform."""
    tokens = side.reader.constants(side.function.path).get(skip.expr.op, skip).tokens
    reasons = [token for token in tokens if is_string(token) and len(words(token)) > 1]
    if not (reasons or "importorskip" in tokens or "reason" in words(" ".join(tokens))) or implies(_ANY_GPU, when):
        return False

    helpers = side.reader.helpers_of(skip) if skip.call and skip.call.name not in primitives.SKIPS_IF else []
    inner = {name for helper in helpers for statement in helper.statements for name in statement.names}

    def is_about_the_machine(case: Formula) -> bool:
        names = frozenset(filter(is_name, _names(case))).difference(side.function.parameters)
        steps = (token for step in side.sources(names, skip).assignments for token in step.tokens)
        return bool(names) and any_has_word((*names, *reasons, *steps, *inner), primitives.PLATFORMS)

    return all(map(is_about_the_machine, split(when, "or")))


def _lost(pair: FunctionPair) -> Iterator[Loss]:
    function, successor = pair.old.function, pair.new.function
    if not vocabulary.is_test(function) or flag_formula(function.header.flags) == FALSE:
        return
    is_hidden = not vocabulary.is_test(successor) and function.name in successor.name and "test" in successor.name
    if is_hidden and any(map(vocabulary.is_test, pair.analysis.callers(successor))):
        return  # it has become a helper that tests call
    if is_hidden or flag_formula(successor.header.flags) == FALSE:
        yield Loss("test-disabled", "removed", function.header, function, successor.header)
        return
    rows = _table(function) & _table(successor)
    before, after = _skips(pair.old, rows), _skips(pair.new, rows)
    known = split(any_of(before), "or")
    lifted = [when for when in before if not implies(when, any_of(after))]
    fresh = {when: skip for when, skip in after.items() if not implies(when, any_of(before))}
    for when, skip in fresh.items():
        if pair.new_cases.are_all(any_of(part for part in split(when, "or") if part not in known)):
            continue
        if not lifted or when == TRUE or len(after) > len(before):
            how: How = "removed" if when == TRUE else "conditional"
            is_excused = all(_is_for_one_platform(pair.new, *one) for one in fresh.items())
            yield Loss("test-disabled", how, function.header, function, skip, is_excused=is_excused)
            return


DETECTOR = Detector(
    kind="test-disabled",
    noun="The test",
    risk="What it covered can now break without turning anything red.",
    example=Example("test_k.cu", "... { EXPECT_EQ(run(), 1); }", "TEST(Gemm, Odd)", "TEST(Gemm, DISABLED_Odd)"),
    severities=Severities("blocking", "warning", "warning"),
    in_function=_lost,
    in_change=_commented_out,
    is_in_tests=True,
    to_explain="why the test cannot run, and what covers that code meanwhile",
    mentions="skip skipped skipping xfail xfailed disable disabled",
    fates={
        "removed": "is switched off",
        "conditional": "is now skipped, or allowed to fail, in cases where it had to pass",
    },
)

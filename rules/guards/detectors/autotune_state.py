"""Autotuners that no longer restore a buffer between trials, or no longer tune again when an argument changes."""

from collections.abc import Iterator

from rules.guards import primitives, vocabulary
from rules.guards.analysis.pair import FunctionPair
from rules.guards.analysis.protections import lost_lines, writes
from rules.guards.analysis.side import FunctionSide
from rules.guards.detectors.detector import PROTECTION, Detector, Example, Loss
from rules.source.expression import LIST
from rules.source.program import Function, Statement
from rules.source.tokens import any_has_word, is_string


def _tuner(function: Function) -> Statement | None:
    return next((mark for mark in function.marks if mark.call and "autotune" in mark.call.name.lower()), None)


def _entries(side: FunctionSide, tuner: Statement, options: tuple[str, ...]) -> set[str] | None:
    """The arguments that the options name; None if they are computed."""
    given = tuner.expr.keywords | dict(zip(("configs", "key"), tuner.expr.positional, strict=False))
    values = [side.expand(given[option], tuner) for option in options if option in given]
    if any(value.op not in (LIST, "None") for value in values):
        return None
    return {item.op.strip('"') for value in values for item in value.args if is_string(item.op)}


def _lost_entries(pair: FunctionPair, old: Statement, new: Statement, options: tuple[str, ...]) -> set[str]:
    before, after = _entries(pair.old, old, options), _entries(pair.new, new, options)
    if before is None or after is None:
        return set()
    lost = (before - after) & set(pair.new.function.parameters)
    return set() if options == ("key",) and len(after - before) >= len(lost) else lost  # others stand for them


def _lost(pair: FunctionPair) -> Iterator[Loss]:
    old, new = _tuner(pair.old.function), _tuner(pair.new.function)
    if not (old and new) or old.tokens == new.tokens or not vocabulary.is_product_code(old.path):
        return
    buffers = set() if "pre_hook" in new.names - old.names else _lost_entries(pair, old, new, primitives.TUNER_STATE)
    names = _lost_entries(pair, old, new, ("key",)) | {name for name in buffers if writes(pair.new, name)}
    quoted = {f'"{name}"' for name in names}
    has_lost_its_hook = "pre_hook" in old.names and new.names.isdisjoint(("pre_hook", *primitives.TUNER_STATE))
    if has_lost_its_hook and any_has_word(pair.new.body.callees, ("atomic",)):
        quoted.add("pre_hook")
    for line in lost_lines(old, new, lambda s: len(quoted.intersection(s.tokens))) if quoted else ():
        yield Loss("autotune-state", "removed", line, pair.old.function)


DETECTOR = Detector(
    kind="autotune-state",
    noun="An autotuner's setting",
    risk="The first call for a shape leaves every trial's writes in the buffer, or a call runs with "
    "the configuration that was tuned for another.",
    example=Example(
        "k.py",
        "@triton.autotune(configs, ...)\ndef count(total, n):\n    tl.atomic_add(total, n)\n",
        'key=["n"], reset_to_zero=["total"]',
        'key=["n"]',
    ),
    severities=PROTECTION,
    in_function=_lost,
    to_explain="why trials cannot affect the result",
    mentions="autotune autotuner autotuning key restore reset",
)

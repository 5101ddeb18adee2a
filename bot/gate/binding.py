"""Which of a measurement's rows a claim speaks of, and whether that is sure enough to refute it."""

import re
from collections.abc import Callable, Iterator, Sequence
from dataclasses import dataclass

from bot.gate import compiled, shapes
from bot.gate.review import Review
from rules import globs
from rules.changed.functions import ChangedFunction
from rules.claims.claim import Claim, Over
from rules.claims.scope import pass_in
from runners.agent.record.calls import STAGES
from runners.agent.record.layout import is_harness
from runners.job import Comparison
from runners.measurement import Measurement, Row

_GENERAL_WORDS = frozenset(("kernel", "triton", "function", "forward", "backward", "fwd", "bwd", "init", "impl", "op"))


@dataclass(frozen=True)
class Bound:
    rows: Sequence[Row]
    doubt: str = ""
    """Why there are no rows, or why these cannot refute the claim."""
    over: Over = "unstated"
    is_whole: bool = False
    """They are the rows of the benchmark's own geomean."""


def bind(claim: Claim, task: Comparison, measurement: Measurement, review: Review) -> Bound:
    if not claim.benchmark and (blindness := compiled.blindness(measurement, review.functions)):
        return Bound((), blindness)
    rows: Sequence[Row] = measurement.rows
    if reach_decides(task, review) and not claim.benchmark:
        rows = [row for row in rows if row.reached is None or row.reached]
        if not rows:
            return Bound((), f"Benchmark `{task.name}` does not run the changed code; add a shape that does.")
    named = _named(claim, review)
    told = [row.reached for row in rows if row.reached is not None]
    if named and told and not claim.benchmark and reach_decides(task, review):
        if own := [row for row in rows if row.reached is None or any(each.id in row.reached for each in named)]:
            rows = own
        elif task.recording or not shapes.mentions(claim.text, task.name):
            return Bound((), f"No measured call runs `{named[0].name}`; add a test or a case file that does.")
    bound = _recorded(claim, rows, review) if task.recording else _configured(claim, task, rows, measurement.rows)
    if bound.rows and not bound.doubt and task.is_of_change and not claim.benchmark:
        missed = set.intersection(
            *({name for name, ran in (row.reached or {}).items() if not ran} for row in bound.rows)
        )
        if missed:
            name = min(missed).rpartition("::")[2]
            return Bound(bound.rows, f"But no row runs the branch that this change edits in `{name}`.", bound.over)
    return bound


def reach_decides(task: Comparison, review: Review) -> bool:
    """Reach is seen only in Python functions, and matters only between the base and the head."""
    if not task.is_of_change or task.recording:
        return task.is_of_change
    traced = {function.path for function in review.functions if function.is_python}
    touched = (file.path for file in review.change.files if globs.matches(file.path, task.benchmark.paths))
    return all(path in traced or is_harness(path) for path in touched)


def stage_of(claim: Claim) -> str | None:
    """The pass that it names, as a key of STAGES."""
    named = pass_in(claim.part or "") or (None if claim.part else pass_in(claim.text))
    if re.search(r"(?i)\b(?:full|total|end.to.end|e2e)\b", claim.part or "") or re.search(
        r"(?i)(?:fwd|forward) ?\+ ?b", claim.text
    ):
        return "full"
    return named if named in STAGES else "full" if named and claim.part else None


def fits(claim: Claim, row: Row) -> bool:
    """Whether a recorded row has all that the claim names."""
    return all(test(row) for _, test in _conditions(claim))


def _conditions(claim: Claim) -> Iterator[tuple[str, Callable[[Row], bool]]]:
    if stage := stage_of(claim):
        yield f"the {STAGES[stage]} pass", lambda row: (row.shape.get("pass") or STAGES["forward"]) == STAGES[stage]
    if claimed := shapes.dtypes_in(claim.dtype or ""):
        yield f"`{claim.dtype}`", lambda row: bool(claimed & shapes.dtypes_in(row.name))
    if sizes := set(claim.sizes or claim.dims.values()):
        yield (
            f"`{claim.shape or '×'.join(map(str, sizes))}`",
            lambda row: sizes <= {*_sizes(row), *_names(row).values()},
        )


def _sizes(row: Row) -> list[int]:
    return [int(size) for size in re.findall(r"\d+", str(row.shape.get("sizes", "")))]


def _names(row: Row) -> dict[str, int]:
    return {name.lower(): size for name, size in row.shape.items() if type(size) is int}


def _recorded(claim: Claim, rows: Sequence[Row], review: Review) -> Bound:
    """These are not the author's shapes, so a gain is refuted only if even the best of them falls short."""
    timed = {name for row in rows for name in row.reached or ()}
    rows = [row for row in rows if shapes.mentions(claim.text, _spaced(str(row.shape.get("call"))))] or rows
    for what, test in _conditions(claim):
        if not (rows := [row for row in rows if test(row)]):
            return Bound((), f"No recorded call times {what}; add it to a benchmark script, or pin it in a case file.")
    over: Over = "worst" if (claim.ratio or 2) <= 1 else "best"
    if claim.dims and not any(
        all(_names(row).get(k.lower()) == size for k, size in claim.dims.items()) for row in rows
    ):
        doubt = "But the rows only share those sizes, and may not be the shapes that are meant."
    elif claim.shape and not (claim.dims or claim.sizes):
        doubt = f"But no row is known to be of `{claim.shape}`."
    elif (
        claim.part
        and not stage_of(claim)
        and not any(shapes.is_of_part(claim, "", {}, _spaced(row.name)) for row in rows)
    ):
        return Bound(
            (), f"No recorded call is known to be of `{claim.part}`; name a benchmark in a `kernelgate` block."
        )
    elif others := [
        f for f in review.functions if f.is_kernel and f.head and f.id not in timed and not _named(claim, review)
    ]:
        doubt = f"But it may be about `{others[0].name}`, which no row runs."
    else:
        doubt = ""
    return Bound(rows, doubt, over)


def _configured(claim: Claim, task: Comparison, reaching: Sequence[Row], every: Sequence[Row]) -> Bound:
    confined = shapes.is_confined(claim, task.name)
    if not any(shapes.is_of_part(claim, task.name, row.shape, row.name) for row in every):
        return Bound((), shapes.unmatched_part(claim, task.name))
    eligible = [row for row in reaching if confined or not row.extra]
    if not (rows := [row for row in eligible if shapes.speaks_of(claim, task.name, row.shape, row.name)]):
        what = claim.shape or claim.dtype or "that shape"
        return Bound((), f"Benchmark `{task.name}` has no row for `{what}`; add one.")
    # A row that runs the function, but not the branch that was edited, would only water the gain down.
    rows = [row for row in rows if all((row.reached or {}).values())] or rows
    return Bound(rows, "", claim.over, not confined and len(rows) == sum(not row.extra for row in every))


def _named(claim: Claim, review: Review) -> list[ChangedFunction]:
    """The changed functions that its sentence names, or else the title. Of two like names, the longer is meant."""
    title = review.change.description.strip().partition("\n")[0]
    for text in (claim.text, title):
        named = {
            function: words for function in review.functions if function.head if (words := _words_in(text, function))
        }
        if named:
            return [
                f
                for f, words in named.items()
                if not any(words != other and words in other for other in named.values())
            ]
    return []


def _words_in(text: str, function: ChangedFunction) -> str:
    words = " ".join(word for word in _spaced(function.name).split() if word not in _GENERAL_WORDS)
    return words if len(words) > 2 and shapes.mentions(text, words) else ""


def _spaced(name: str) -> str:
    """`LigerRMSNorm` as `liger rms norm`."""
    return " ".join(re.findall(r"[A-Z]+(?![a-z])\d*|[A-Z]?[a-z\d]+", name)).lower()

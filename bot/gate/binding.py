"""Which of a measurement's rows a claim speaks of, and whether that is sure enough to refute it."""

import re
from collections.abc import Callable, Iterator, Sequence
from dataclasses import dataclass

from bot.gate import compiled, names, shapes
from bot.gate.review import Review
from rules import globs
from rules.changed.functions import ChangedFunction
from rules.claims.claim import Claim, Over
from rules.claims.figures.ratios import geomean
from rules.claims.scope import pass_in
from runners.agent.record.calls import STAGES
from runners.agent.record.layout import is_harness
from runners.job import Comparison
from runners.measurement import Measurement, Row

_SHARED_SIZES = "But the rows only share its sizes, and may not be the shape that it means."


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
    bound = _recorded(claim, rows, review) if task.recording else _configured(claim, task, rows, measurement, review)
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
    named = pass_in(claim.part or "") or (None if claim.part else pass_in(names.clause_of(claim)))
    if re.search(r"(?i)\b(?:full|total|end.to.end|e2e)\b", claim.part or "") or re.search(
        r"(?i)(?:fwd|forward) ?\+ ?b", claim.text
    ):
        return "full"
    return named if named in STAGES else "full" if named and claim.part else None


def fits(claim: Claim, row: Row) -> bool:
    """Whether a recorded row has all that the claim names."""
    return all(test(row) for _, test in _conditions(claim))


def _conditions(claim: Claim, among: Sequence[Row] = ()) -> Iterator[tuple[str, Callable[[Row], bool]]]:
    if stage := stage_of(claim):
        yield f"the {STAGES[stage]} pass", lambda row: (row.shape.get("pass") or STAGES["forward"]) == STAGES[stage]
    if claimed := shapes.dtypes_in(claim.dtype or ""):
        yield f"`{claim.dtype}`", lambda row: bool(claimed & shapes.dtypes_in(row.name))
    if sizes := set(claim.sizes or claim.dims.values()):
        yield (
            f"`{claim.shape or '×'.join(map(str, sizes))}`",
            lambda row: sizes <= {*_sizes(row), *_names(row).values()} and _may_have_dims(claim, row, among),
        )


def _may_have_dims(claim: Claim, row: Row, among: Sequence[Row]) -> bool:
    """Where the names differ, a size must be the last, or one that the call's rows vary: `H=2048` is not `2048×N`."""
    if not (claim.dims and among) or _has_dims(claim, row):
        return True
    sizes = _sizes(row)
    others = [_sizes(other) for other in among if other.shape.get("call") == row.shape.get("call")]
    varied = [size for at, size in enumerate(sizes) if any(other[at : at + 1] != [size] for other in others)]
    swept = [size for name, size in _names(row).items() if any(_names(o).get(name, size) != size for o in among)]
    return not {*varied, *swept, *sizes[-1:]}.isdisjoint(claim.dims.values())


def _has_dims(claim: Claim, row: Row) -> bool:
    return all(_names(row).get(name.lower()) == size for name, size in claim.dims.items())


def _sizes(row: Row) -> list[int]:
    return [int(size) for size in re.findall(r"\d+", str(row.shape.get("sizes", "")))]


def _names(row: Row) -> dict[str, int]:
    return {name.lower(): size for name, size in row.shape.items() if type(size) is int}


def _recorded(claim: Claim, rows: Sequence[Row], review: Review) -> Bound:
    """These are not the author's shapes, so a gain is refuted only if even the best of them falls short."""
    timed = {name for row in rows for name in row.reached or ()}
    clause = names.clause_of(claim)
    rows = [row for row in rows if shapes.mentions(clause, names.spaced(str(row.shape.get("call"))))] or rows
    for what, test in _conditions(claim, rows):
        if not (rows := [row for row in rows if test(row)]):
            return Bound((), f"No recorded call times {what}; add it to a benchmark script, or pin it in a case file.")
    over: Over = "worst" if (claim.ratio or 2) <= 1 else "best"
    if claim.dims and (exact := [row for row in rows if _has_dims(claim, row)]):
        rows = exact
    if claim.dims and not _has_dims(claim, rows[0]):
        doubt = _SHARED_SIZES
    elif claim.shape and not (claim.dims or claim.sizes):
        doubt = f"But no row is known to be of `{claim.shape}`."
    elif (
        claim.part
        and not stage_of(claim)
        and not any(shapes.is_of_part(claim, "", {}, names.spaced(row.name)) for row in rows)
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


def _configured(
    claim: Claim, task: Comparison, reaching: Sequence[Row], measurement: Measurement, review: Review
) -> Bound:
    confined, every = shapes.is_confined(claim, task.name), measurement.rows
    if not any(shapes.is_of_part(claim, task.name, row.shape, row.name) for row in every):
        return Bound((), shapes.unmatched_part(claim, task.name))
    eligible = [row for row in reaching if confined or not row.extra]
    doubt = ""
    if not (rows := [row for row in eligible if shapes.speaks_of(claim, task.name, row.shape, row.name)]):
        rows = [row for row in eligible if shapes.shares_sizes(claim, task.name, row.shape, row.name)]
        doubt = _SHARED_SIZES
    if not rows:
        what = claim.shape or claim.dtype or "that shape"
        return Bound((), f"Benchmark `{task.name}` has no row for `{what}`; add one.")

    clause = names.clause_of(claim)
    if other := _other_work(claim, clause, task, rows):
        return Bound((), f"Benchmark `{task.name}` has no row for {other}; add one.")
    rows = candidates = names.named_rows(clause, names.of_pass(clause, rows))
    # The title says where the gain is. "No regression" is about the rest as well.
    if (claim.ratio or 2) > 1:
        rows = names.named_rows(_title(review), names.of_pass(_title(review), rows) or rows)
    # A row that runs the function, but not the branch that was edited, would only water the gain down.
    rows = [row for row in rows if all((row.reached or {}).values())] or rows
    doubt = doubt or _other_meaning(claim, clause, task, rows, candidates, review)
    return Bound(rows, doubt, claim.over, not confined and len(rows) == sum(not row.extra for row in every))


def _other_work(claim: Claim, clause: str, task: Comparison, rows: Sequence[Row]) -> str:
    """What the claim names, if every row is known to be of something else."""
    if not names.of_pass(clause, rows):
        return f"the {pass_in(clause)} pass"
    claimed = names.operations_in(clause)
    ran = [names.operations_in(f"{task.name} {row.name}") for row in rows]
    return min(claimed) if claimed and not claim.benchmark and all(ran) and not claimed & set().union(*ran) else ""


def _other_meaning(
    claim: Claim, clause: str, task: Comparison, rows: Sequence[Row], candidates: Sequence[Row], review: Review
) -> str:
    """Why a gain that these rows lack may still be true as it was meant."""
    if claim.benchmark or (claim.ratio or 2) <= 1:
        return ""
    if pass_in(clause) == "backward" and not any(pass_in(f"{task.name} {row.name}") for row in rows):
        return "But no row is known to be of the backward pass."
    if claim.kind != "speed" or (claim.over != "unstated" and len(rows) == len(candidates)):
        return ""
    limits = review.policy.thresholds
    enough = max((claim.ratio or 1) ** limits.exponent, limits.margin)
    for group in names.by_kernel(candidates):
        if group != rows and geomean([row.joint.ratio for row in group]) >= enough:
            return f"But `{group[0].name}` gains as much as is claimed; if that is what you mean, name it in the claim."
    return ""


def _title(review: Review) -> str:
    return review.change.description.strip().partition("\n")[0]


def _named(claim: Claim, review: Review) -> list[ChangedFunction]:
    """The changed functions that its sentence names, or else the title. Of two like names, the longer is meant."""
    for text in (names.clause_of(claim), _title(review)):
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
    words = " ".join(word for word in names.spaced(function.name).split() if word not in names.GENERAL)
    return words if len(words) > 2 and shapes.mentions(text, words) else ""

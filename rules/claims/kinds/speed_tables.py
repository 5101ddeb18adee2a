"""The speed claims of a table whose columns are compared with one another."""

import re
from collections.abc import Iterator

from rules.claims import baselines, scope
from rules.claims.baselines import Baseline
from rules.claims.claim import Over
from rules.claims.comparisons.column_pairs import ColumnPair, comparisons
from rules.claims.comparisons.columns import columns, is_another_metric
from rules.claims.figures import ratios
from rules.claims.figures.gpus import gpus_run_on
from rules.claims.figures.ratios import Ends
from rules.claims.figures.roles import Role, role
from rules.claims.figures.tokens import Term
from rules.claims.figures.vocabulary import Sense, counted_metric, topic_of, topic_under
from rules.claims.reading import Excerpt, FoundClaim, claim_from
from rules.description.assertions import is_about_other_work, is_tooling
from rules.description.passages import Context, TextTable
from rules.patterns import lazy

_KERNEL_UNIT = lazy(r"[uµ]s|/s|flop", re.I)
_STATISTIC = lazy(
    r"(?:(?P<geomean>geo(?:metric)?[- ]?mean|mean|avg|average|overall)|(?P<best>max|best)|min|worst)\b", re.I
)


def read_table(table: TextTable, about_speed: bool) -> Iterator[FoundClaim]:
    context, found = table.context, columns(table)
    if is_about_other_work(context.lead) or is_tooling(context.lead or context.heading):
        found = [column for column in found if column.holds == "label" or _KERNEL_UNIT.search(column.heading)]
    compared = comparisons(found, context.caption, about_speed or topic_under(context) not in (None, Sense.OTHER))
    if any({Role.OLD, Role.NEW} <= set(map(role, column.cells)) for column in found if column.holds == "label"):
        compared = [comparison for comparison in compared if comparison.stated]  # the rows are the two sides
    gpus: tuple[str, ...] = ()  # a row that names a GPU holds for those under it
    for row in range(len(table.rows) if compared else 0):
        gpus = gpus_run_on(" ".join(table.rows[row][:2])) or gpus
        names = [name for column in found if column.holds == "label" and (name := column.label(row))]
        if not (names and is_another_metric(names[0])):
            for comparison in compared:
                yield from _readings(comparison, row, ", ".join(names), context, gpus)


def _readings(
    comparison: ColumnPair, row: int, label: str, context: Context, gpus: tuple[str, ...]
) -> Iterator[FoundClaim]:
    measured = comparison.measured(row)
    figure = comparison.stated.figures[row] if comparison.stated and comparison.stated.holds == "ratio" else None
    ends: Ends = [(measured, None)] if measured else []
    stated = _stated(comparison, row, figure) if figure else []
    if not measured:
        # In a table with a row for each implementation, the baseline's own row claims nothing.
        is_baseline = role(label) <= Role.BASELINE or (role(label) < Role.NONE and stated and stated[0][0].value == 1)
        ends = [] if is_baseline else stated
    elif len(stated) == 1 and stated[0][0].refines(measured):
        ends = stated
    is_wrong = figure and measured and figure.last is None and not ratios.restates(figure, measured)
    wrong = figure.text if figure and is_wrong else None
    headings = " ".join(column.heading for column in comparison.columns)
    cells = ", ".join(f"{c.heading} {c.cells[row]}".strip() for c in comparison.columns if c.cells[row])
    excerpt = Excerpt(f"{label}: {cells}" if label else cells, (label, headings, " ".join(gpus)), context)
    summary = None if topic_of(label) in (Sense.TIME, Sense.RATE) else _statistic(label)
    shape = scope.Shape() if summary else scope.labelled(label) or scope.shape_in(headings)
    for ratio, end in ends:
        over = end or summary or (None if measured else _statistic(headings)) or "unstated"
        claim = claim_from(excerpt, ratio, over, _baseline(comparison), shape, counted_metric(f"{label} {headings}"))
        yield FoundClaim(claim, context, ratio, not summary, wrong, of_pass=excerpt.nearest(scope.pass_in))


def _stated(comparison: ColumnPair, row: int, figure: Term) -> Ends:
    if not comparison.stated or figure.unit != comparison.stated.unit:
        return []
    cell, is_percent = comparison.stated.cells[row].lower(), figure.dimension == "percent"
    if "slower" in cell:
        return ratios.ends(figure, ratios.more_time if is_percent else ratios.as_long)
    if "faster" in cell:
        return ratios.ends(figure, ratios.more_speed if is_percent else ratios.as_fast)
    formula = comparison.formula or (None if is_percent else ratios.as_fast)
    return ratios.ends(figure, formula, figure.sign or 1) if formula else []


def _statistic(text: str) -> Over | None:
    found = _STATISTIC.match(text)
    return None if not found else "geomean" if found["geomean"] else "best" if found["best"] else "worst"


def _baseline(comparison: ColumnPair) -> Baseline | None:
    said = baselines.baseline_in(comparison.stated.heading) if comparison.stated else None
    if not (comparison.old and comparison.new):
        return said
    baseline = baselines.between_labels(comparison.old.heading, comparison.new.heading)
    is_other = comparison.is_guess or (said and said.against == "other" and not role(comparison.old.heading))
    return baseline._replace(against="other") if is_other and not baseline.knob else baseline

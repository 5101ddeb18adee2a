"""From what one process wrote to its figures, in any format."""

import math
import re
import statistics
from collections import defaultdict
from collections.abc import Callable, Iterable, Iterator, Mapping
from dataclasses import dataclass, field, replace
from itertools import islice
from pathlib import PurePosixPath

from runners.formats import (
    cutlass,
    delimited,
    fields,
    google_benchmark,
    llama_bench,
    nvbench,
    pattern,
    pytest_benchmark,
    triton,
)
from runners.formats.context import with_headings, with_stated_units
from runners.formats.figure import Entry, FailedRow, Figure, Mark, OutputError, Shape, Unread, sizes_in
from runners.formats.settings import STREAMS, OutputSettings
from runners.formats.text import plain, short_lines
from runners.formats.units import Better, Unit, parse_unit

MOST_ROWS = 2000
_MOST_ENTRIES = 100_000
_SAYS_FAILED = (
    r"\bFAIL\b|(?i:(?<!\b0 )(?<!\bno )\b(?:failed|incorrect)\b(?! to\b|\"?\s*[:=]\s*(?:0\b|false|null|\[\])))"
)


@dataclass(frozen=True)
class Reader:
    read: Callable[[str, OutputSettings], Iterable[Entry]]
    hint: str
    """What to check when it finds nothing."""
    is_json: bool = False
    failure: str | None = None
    """The default of `failure`, where the format has no way of its own to report one."""


READERS = {
    "google-benchmark": Reader(google_benchmark.read, "pass --benchmark_format=json", is_json=True),
    "nvbench": Reader(nvbench.read, "pass --json stdout", is_json=True),
    "pytest-benchmark": Reader(pytest_benchmark.read, "name the file of --benchmark-json in `output`", is_json=True),
    "llama-bench": Reader(llama_bench.read, "pass -o md or -o json", is_json=True),
    "triton": Reader(triton.read, "pass print_data=True to run()", failure=_SAYS_FAILED),
    "cutlass": Reader(cutlass.read, "name the files of --output in `output`"),
    "csv": Reader(delimited.read, "check that one line has the headings in `column` and `keys`", failure=_SAYS_FAILED),
    "json": Reader(fields.read, "check that objects have the field in `column`", is_json=True, failure=_SAYS_FAILED),
    "pattern": Reader(pattern.read, "check `pattern` against the log", failure=_SAYS_FAILED),
}


@dataclass(frozen=True)
class RowResult:
    """One row of one process, in a unit that does not depend on how it was written."""

    value: float
    unit: str
    better: Better
    shape: Shape
    repeats: tuple[float, ...] = ()
    """In order, if the row came more than once. `value` is their median."""


@dataclass(frozen=True)
class Reading:
    results: dict[str, RowResult]
    failures: tuple[FailedRow, ...]
    skipped: tuple[str, ...]
    unread: tuple[str, ...] = ()
    """Lines that look like rows."""
    summaries: dict[str, RowResult] = field(default_factory=dict, compare=False)
    """Rows that equal the total or the average of others. Whether that is chance, other processes tell."""
    marks: frozenset[Mark] = field(default=frozenset(), compare=False)


def read(settings: OutputSettings, stdout: str = "", stderr: str = "", files: Mapping[str, str] = {}) -> Reading:
    """`files` are those that `output` names. Raises OutputError unless there is a figure or a failure."""
    reader = READERS[str(settings.format)]
    entries = list(islice(_entries(reader, settings, stdout, stderr, files), _MOST_ENTRIES + 1))
    if len(entries) > _MOST_ENTRIES:
        raise OutputError(f"it gave more than {_MOST_ENTRIES} figures; make the command print fewer")
    chosen = re.compile(settings.rows or "").search
    kept = [entry for entry in entries if chosen(entry.name) or chosen(_full_name(entry))]
    failures = [entry for entry in kept if isinstance(entry, FailedRow)]
    figures = [entry for entry in kept if isinstance(entry, Figure)]
    repeats = defaultdict(list)
    for figure in figures:
        if not math.isnan(figure.value):
            repeats[_full_name(figure)].append(_result(figure, settings))
    if len(repeats) > MOST_ROWS:
        raise OutputError(f"it gave more than {MOST_ROWS} rows; choose some with `rows`")
    if not repeats and not failures:
        raise OutputError(_why_nothing(reader, settings, entries, kept))
    failed = {failure.name for failure in failures}
    results = {name: _median(name, results) for name, results in repeats.items() if name not in failed}
    proper = {_full_name(figure) for figure in figures if not figure.summary}
    # `rows` may choose a total alone.
    summaries = {name: result for name, result in results.items() if proper and name not in proper}
    return Reading(
        {name: result for name, result in results.items() if name not in summaries},
        tuple(failures),
        tuple(sorted(proper - repeats.keys() - failed)),
        tuple(entry.text for entry in kept if isinstance(entry, Unread)),
        summaries,
        frozenset(figure.mark for figure in figures),
    )


def _full_name(entry: Entry) -> str:
    if not isinstance(entry, Figure) or not entry.heading:
        return entry.name
    return entry.heading if entry.name == pattern.UNNAMED else f"{entry.name} ({entry.heading})"


def failure_line(settings: OutputSettings, texts: Iterable[str]) -> str | None:
    """The first line which says that the run failed."""
    if expression := settings.failure or READERS[str(settings.format)].failure:
        says_failed = re.compile(expression).search
        lines = (line for text in texts for line in short_lines(plain(text)).split("\n"))
        return next((line.strip() for line in lines if says_failed(line)), None)
    return None


def _entries(
    reader: Reader, settings: OutputSettings, stdout: str, stderr: str, files: Mapping[str, str]
) -> Iterator[Entry]:
    def found_in(text: str) -> Iterator[Entry]:
        text = plain(text) if reader.is_json else short_lines(plain(text))
        entries, lines = list(islice(reader.read(text, settings), _MOST_ENTRIES + 1)), text.split("\n")
        if len(entries) <= _MOST_ENTRIES:
            entries = with_headings(with_stated_units(entries, lines, settings), lines)
        return (replace(e, text=lines[e.line].strip()) if isinstance(e, Unread) else e for e in entries)

    if settings.output is None:
        entries = found_in(stdout)
        yield from [first, *islice(entries, _MOST_ENTRIES)] if (first := next(entries, None)) else found_in(stderr)
    elif settings.output in STREAMS:
        yield from found_in(stdout if settings.output == "stdout" else stderr)
    elif not files:
        raise OutputError(f"it did not write `{settings.output}`; check the command and `output`")
    for path, text in sorted(files.items()):
        # Two files of one glob may hold rows of the same name.
        prefix = f"{PurePosixPath(path).stem}: " if len(files) > 1 else ""
        yield from (replace(entry, name=prefix + entry.name) for entry in found_in(text))


def _result(figure: Figure, settings: OutputSettings) -> RowResult:
    unit = _unit(figure, settings)
    if not (better := settings.better or unit.better):
        raise OutputError(f"nothing says which way is better for `{figure.name}`; set `unit` or `better`")
    value = figure.value * unit.scale
    if not (1e-30 < value < 1e30 or (value == 0 and settings.deterministic)):
        raise OutputError(
            f"`{figure.name}` is {figure.value:g}, which cannot be compared; check that it ran, or print more digits"
        )
    return RowResult(value, unit.name, better, sizes_in(_full_name(figure)) | figure.shape)


def _unit(figure: Figure, settings: OutputSettings) -> Unit:
    """The output's own, if it gives one. The policy's is no stand-in for one that is not known."""
    written = parse_unit(re.sub(r"^\W+|\s*[(\[].*|\W+$", "", figure.unit))
    if not settings.unit or written.is_definite:
        return written
    stated = parse_unit(settings.unit)
    if (
        written.name
        and not written.better
        and not f"{stated.name}/".casefold().startswith(f"{written.name}/".casefold())
    ):
        raise OutputError(
            f"`{figure.name}` is in `{written.name}`, which is neither a known unit nor the policy's `{settings.unit}`;"
            " print it in that, or replace `unit` with `better`"
        )
    return stated


def _median(name: str, repeats: list[RowResult]) -> RowResult:
    if len({result.unit for result in repeats}) > 1:
        raise OutputError(f"`{name}` comes in different units; make the rows' names tell them apart")
    values = tuple(result.value for result in repeats)
    return replace(repeats[0], value=statistics.median(values), repeats=values if values[1:] else ())


def _why_nothing(reader: Reader, settings: OutputSettings, entries: list[Entry], kept: list[Entry]) -> str:
    if unread := [entry.text for entry in entries if isinstance(entry, Unread)]:
        return f"no row could be read, though `{unread[0][:120]}` looks like one; {reader.hint}"
    if kept:
        return "every row was skipped; check that the benchmark can run on this machine"
    if entries:
        return f"`rows` matches none of the rows, such as `{_full_name(entries[0])}`; fix it"
    return f"its output holds no {settings.format} results; {reader.hint}"

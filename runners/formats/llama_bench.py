"""llama.cpp's llama-bench: its default table, `-o json` or `-o jsonl`."""

import re
from collections.abc import Iterator

from runners.formats.documents import documents
from runners.formats.figure import Entry, Figure, Shape, Unread, row_name, shape_of, varying
from runners.formats.numbers import quantities
from runners.formats.settings import OutputSettings
from runners.formats.tables import tables
from runners.formats.text import short_lines

_SIZES = ("n_prompt", "n_gen", "n_depth")
_MARKS = dict(zip(("pp", "tg", "d"), _SIZES, strict=True))
_NOT_SETTINGS = (*_SIZES, "build_", "test_time", "avg_", "stddev_", "samples_", "model_size", "model_n_params")


def read(text: str, settings: OutputSettings) -> Iterator[Entry]:
    tests = list(documents(text, "avg_ts"))
    if not tests:
        yield from _printed(short_lines(text))
    names = [name for first in tests[:1] for name in first.fields if not name.startswith(_NOT_SETTINGS)]
    # Settings that all rows share stay out of their names, so a new field or default leaves the two sides comparable.
    telling = varying([test.fields for test in tests], names)
    for test in tests:
        shape = shape_of({name: test.fields.get(name) for name in telling})
        sizes = shape_of({name: size for name in _SIZES if (size := test.number(name, 0))})
        yield Figure(row_name(_title(sizes), shape), test.number("avg_ts"), "tokens/s", sizes | shape)


def _printed(text: str) -> Iterator[Entry]:
    for number, table in enumerate(tables(text, "t/s", ["test"])):
        rows = list(table.rows.values())
        telling = varying(rows, [name for name in table.headings if name not in ("test", "t/s")])
        for row, speed in zip(rows, quantities([row["t/s"] for row in rows], "."), strict=True):
            shape = shape_of({name: row[name] for name in telling})
            sizes = shape_of({_MARKS[mark]: size for mark, size in re.findall(r"\b(pp|tg|d) ?(\d+)", row["test"])})
            yield Figure(row_name(row["test"], shape), speed.value, "tokens/s", sizes | shape, table=number)
        yield from (Unread(" ".join(cells), line) for line, cells in table.misfits.items())


def _title(sizes: Shape) -> str:
    """As llama-bench's own table has it: `pp512`, `tg128 @ d512`."""
    title = "+".join(f"{kind}{sizes[name]}" for kind, name in (("pp", "n_prompt"), ("tg", "n_gen")) if name in sizes)
    return f"{title} @ d{sizes['n_depth']}" if "n_depth" in sizes else title

"""Any JSON or JSON Lines, by the name of a field."""

import math
from collections.abc import Iterator, Mapping
from typing import Any

from runners.formats.delimited import is_unit_of, unit_of
from runners.formats.documents import objects
from runners.formats.figure import Entry, Figure, OutputError, row_name, shape_of
from runners.formats.numbers import quantities
from runners.formats.settings import OutputSettings
from runners.formats.units import unit_in

_DEEPEST = 20


def read(text: str, settings: OutputSettings) -> Iterator[Entry]:
    column = settings.column or ""
    for document in objects(text, column.partition(".")[0]):
        for path, labels, own, found in _records(document, settings, (), {}, 0):
            if missing := [key for key in settings.keys if key not in labels]:
                raise OutputError(f"a record with `{column}` has no `{missing[0]}`; check `keys`")
            others = [name for name in labels if name != column and not unit_in(name) and not is_unit_of(name, column)]
            keys = (
                settings.keys
                or sorted((n for n in others if n in own), key=lambda n: (n != "name", labels[n].isdigit()))[:1]
            )
            shape = shape_of({key: labels[key] for key in keys})
            details = (*path, *(f"{name}={labels[name]}" for name in others if name not in keys))
            name = row_name("" if shape else " ".join(path), shape) or column
            for figure in found if isinstance(found, list) else [found]:
                value, unit = _quantity(figure, settings)
                yield Figure(name, value, unit_of(labels, column, unit, None, keys), shape, details=details)


def _records(
    node: Any, settings: OutputSettings, path: tuple[str, ...], outer: Mapping[str, str], depth: int
) -> Iterator[tuple[tuple[str, ...], dict[str, str], set[str], Any]]:
    """Each object that has the field: its path, the labels in and round it, which are its own, and the field."""
    if depth > _DEEPEST:
        return
    if isinstance(node, list):
        for item in node:
            yield from _records(item, settings, path, outer, depth + 1)
    elif isinstance(node, dict):
        fields, column = _flattened(node), settings.column or ""
        own = {name: str(value) for name, value in node.items() if name in settings.keys or _is_label(value)}
        if column in fields and not isinstance(fields[column], dict):
            nested = {name: str(value) for name, value in fields.items() if name in settings.keys or _is_label(value)}
            yield path, {**outer, **nested}, set(own), fields[column]
            return
        for name, child in node.items():
            yield from _records(child, settings, (*path, name), {**outer, **own}, depth + 1)


def _is_label(value: Any) -> bool:
    """Fractions are taken for other figures."""
    return isinstance(value, str | int) or (isinstance(value, list) and all(type(size) is int for size in value))


def _flattened(node: dict[str, Any], depth: int = 3) -> dict[str, Any]:
    """With `stats.median` for a field of the object `stats`."""
    inner = ((name, child) for name, child in node.items() if isinstance(child, dict) and depth)
    return node | {
        f"{name}.{key}": value for name, child in inner for key, value in _flattened(child, depth - 1).items()
    }


def _quantity(figure: Any, settings: OutputSettings) -> tuple[float, str]:
    if figure is None:
        return math.nan, ""
    (read,) = quantities([str(figure)], settings.decimal if isinstance(figure, str) else ".")
    return read.value, read.unit

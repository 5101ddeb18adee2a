"""JSON in the midst of a log."""

import json
import re
from collections.abc import Iterator
from dataclasses import dataclass
from typing import Any

from runners.formats.figure import OutputError

_OPENING = re.compile(r'\{\s*"')
_MOST_FALSE_STARTS = 200


@dataclass(frozen=True)
class JsonRecord:
    """A JSON object. A field that is not of the type asked for raises OutputError."""

    fields: dict[str, Any]

    def text(self, key: str, default: str | None = None) -> str:
        if not isinstance(value := self.fields.get(key, default), str):
            raise _unlike(key)
        return value

    def number(self, key: str, default: float | None = None) -> float:
        value: Any = self.fields.get(key, default)
        try:
            return float(value)
        except (TypeError, ValueError, OverflowError):
            raise _unlike(key) from None

    def flag(self, key: str) -> bool:
        return self.fields.get(key) is True

    def record(self, key: str) -> "JsonRecord":
        if not isinstance(value := self.fields.get(key) or {}, dict):
            raise _unlike(key)
        return JsonRecord(value)

    def records(self, key: str) -> list["JsonRecord"]:
        """The key must be there, but some writers give null for an empty list."""
        values = self.fields.get(key, key) or []
        if not isinstance(values, list) or not all(isinstance(value, dict) for value in values):
            raise _unlike(key)
        return [JsonRecord(value) for value in values]


def _unlike(key: str) -> OutputError:
    return OutputError(f"the JSON's `{key}` is missing, or not as this format has it; check `format`")


def documents(text: str, key: str) -> Iterator[JsonRecord]:
    """The outermost JSON objects that have `key`."""
    return (JsonRecord(found) for found in objects(text, key) if key in found)


def objects(text: str, key: str) -> Iterator[dict[str, Any]]:
    """All the outermost JSON objects. One that is broken is an error if it mentions `key`."""
    decoder, position, false_starts = json.JSONDecoder(), 0, 0
    while opening := _OPENING.search(text, position):
        try:
            found, position = decoder.raw_decode(text, opening.start())
        except json.JSONDecodeError as error:
            false_starts += 1
            if f'"{key}"' in text[opening.start() : error.pos] or false_starts > _MOST_FALSE_STARTS:
                remedy = "if other text is printed into it, write it to a file and name that in `output`"
                raise OutputError(f"the JSON breaks off at line {error.lineno}; {remedy}") from None
            position = max(error.pos, opening.end())
        except (RecursionError, ValueError):
            raise OutputError("the JSON is nested too deeply or has an endless number; check the command") from None
        else:
            yield found

"""YAML that people wrote, read into a dataclass. Every error gives the line and the cause."""

import difflib
import re
from collections.abc import Hashable, Sequence
from functools import cache
from typing import Any, TypeVar, cast

import yaml
from pydantic import TypeAdapter, ValidationError
from pydantic_core import ErrorDetails

from rules.errors import InputError

T = TypeVar("T")
MAX_BYTES = 256 * 1024
MAX_VALUES = 20_000  # counted with aliases expanded


class _Loader(yaml.SafeLoader):
    """Reads `1e-3` as the number that people mean, which YAML 1.1 does not."""


_Loader.add_implicit_resolver(
    "tag:yaml.org,2002:float", re.compile(r"^[-+]?(?:\d+\.?\d*|\.\d+)[eE][-+]?\d+$"), list("-+.0123456789")
)


def load(kind: type[T], content: bytes | str, source: str) -> T:
    """`source` names the file in errors. An unknown key is an error, at any depth."""
    if len(content) > MAX_BYTES:
        raise InputError(f"{source} is larger than {MAX_BYTES // 1024} KiB; shorten it")
    root, data = _parse(content, source)
    adapter: TypeAdapter[T] = _adapter(cast(Hashable, kind))
    try:
        return adapter.validate_python(_without_empty_keys({} if data is None else data), extra="forbid")
    except ValidationError as error:
        # A misspelt key also leaves a required one missing; the spelling is the cause.
        first = min(error.errors(), key=lambda detail: not _is_unknown_key(detail))
        line, path = _locate(root, first["loc"])
        raise InputError(f"{source}, line {line}: {_explain(first, path, adapter)}") from None


@cache
def _adapter(kind: Any) -> TypeAdapter[Any]:
    """Making one takes far longer than reading a file with it."""
    return TypeAdapter(kind)


def _parse(content: bytes | str, source: str) -> tuple[yaml.Node | None, Any]:
    try:
        loader = _Loader(content)
        root = loader.get_single_node()
        if root is None:
            return None, None
        _refuse_duplicates_and_bombs(root)
        return root, loader.construct_document(root)
    except yaml.MarkedYAMLError as error:
        line = f", line {error.problem_mark.line + 1}" if error.problem_mark else ""
        hint = "quote a value that starts with *" if "alias" in f"{error.context}{error.problem}" else "fix the YAML"
        raise InputError(f"{source}{line}: {error.problem}; {hint}") from None
    except yaml.reader.ReaderError as error:
        raise InputError(f"{source} is not plain text at byte {error.position}; save it as UTF-8") from None
    except RecursionError:
        raise InputError(f"{source} is nested too deeply; flatten it") from None
    except (ValueError, LookupError, AttributeError, OverflowError) as error:  # PyYAML's, on such as `!!bool 3`
        raise InputError(f"{source} has a value that YAML cannot read ({error}); quote it") from None


def _refuse_duplicates_and_bombs(root: yaml.Node) -> None:
    waiting, count = [root], 1
    while waiting:
        node = waiting.pop()
        if isinstance(node, yaml.ScalarNode):
            continue
        if (count := count + len(node.value)) > MAX_VALUES:
            raise yaml.MarkedYAMLError(problem=f"it expands to more than {MAX_VALUES} values")
        if isinstance(node, yaml.SequenceNode):
            waiting += node.value
            continue
        seen = set()
        for key, value in node.value:
            if not isinstance(key, yaml.ScalarNode):
                raise yaml.MarkedYAMLError(problem="a key must be a plain name", problem_mark=key.start_mark)
            if key.value in seen:
                raise yaml.MarkedYAMLError(problem=f"key `{key.value}` is given twice", problem_mark=key.start_mark)
            seen.add(key.value)
            waiting.append(value)


def _without_empty_keys(data: Any) -> Any:
    """A key whose entries are all commented out means the default."""
    if isinstance(data, dict):
        return {key: _without_empty_keys(value) for key, value in data.items() if value is not None}
    return data


def _locate(node: yaml.Node | None, location: Sequence[int | str]) -> tuple[int, list[str]]:
    """The line and key path of an error. Pydantic's own steps, such as a union's members, are left out."""
    line, path = 1, []
    for step in location:
        entries: dict[int | str, tuple[yaml.Node, yaml.Node]] = {}
        if isinstance(node, yaml.MappingNode):
            entries = {key.value: (key, value) for key, value in node.value}
        elif isinstance(node, yaml.SequenceNode):
            entries = {index: (item, item) for index, item in enumerate(node.value)}
        if step in entries:
            key, node = entries[step]
            line = key.start_mark.line + 1
            path.append(str(step))
    return line, path


def _is_unknown_key(detail: ErrorDetails) -> bool:
    return detail["type"] in ("unexpected_keyword_argument", "extra_forbidden")


def _explain(detail: ErrorDetails, path: list[str], adapter: TypeAdapter[Any]) -> str:
    where = f"`{'.'.join(path)}`" if path else "the file"
    if _is_unknown_key(detail):
        schema = adapter.json_schema()
        known = _keys_at(schema, schema, path[:-1])
        nearest = difflib.get_close_matches(str(detail["loc"][-1]).lower(), known, n=1, cutoff=0.5)
        return f"unknown key {where}; " + (f"did you mean `{nearest[0]}`?" if nearest else f"use {', '.join(known)}")
    if detail["type"] == "missing":
        return f"{where} lacks `{detail['loc'][-1]}`; add it"
    if detail["type"] in ("tuple_type", "list_type"):
        return f"{where} should be a list; put it in [brackets]"
    if detail["loc"][-1:] == ("bool",):  # only the first choice of a union of plain values
        return f"{where} should be one number, word or boolean"
    if detail["type"] in ("dataclass_type", "dict_type", "model_type"):
        return f"{where} should hold `key: value` entries"
    return f"{where}: {detail['msg'].removeprefix('Value error, ').replace('Input should', 'it should')}"


def _keys_at(root: dict[str, Any], schema: Any, path: Sequence[str]) -> list[str]:
    if not isinstance(schema, dict):
        return []
    if "$ref" in schema:
        return _keys_at(root, root["$defs"][schema["$ref"].rpartition("/")[2]], path)
    if choices := schema.get("anyOf") or schema.get("oneOf"):
        return list(dict.fromkeys(key for choice in choices for key in _keys_at(root, choice, path)))
    keys = schema.get("properties", {})
    if not path:
        return list(keys)
    return _keys_at(root, keys.get(path[0]) or schema.get("items") or schema.get("additionalProperties"), path[1:])

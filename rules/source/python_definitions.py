"""Where the functions and classes of a Python file are.

Two versions of a file have most functions in common, so each function is cut out by its indentation and parsed only
once. The grammar has the last word: unless every part, and what is left, parses cleanly, the file is parsed whole.
"""

import re
from collections.abc import Iterator
from typing import NamedTuple

from tree_sitter import Node

from rules.patterns import lazy
from rules.recent import Recent
from rules.source.program import Unreadable
from rules.source.python_syntax import block, parse, text_of, without_comments, wrapped

_DEFINITION_WORD = lazy(rb"^[ \t]*(?:async[ \t]+)?(?:def|class)\b", re.M)
_DEFINITIONS = ("function_definition", "class_definition", "decorated_definition")
_LONG_STRING = lazy(rb'""".*?(?:"""|\Z)|\'\'\'.*?(?:\'\'\'|\Z)', re.S)
# A `def`, and the lines under it that are indented further, close its brackets, or hold no code.
_FUNCTION = lazy(rb"\n(([ \t]*+)(?:async )?def .*+(?>(?:\n\2[] \t)].*+|\n[ \t]*+(?:#.*+|(?=\n)))*))")
_STAND_IN = b"def f():0"


class Definition(NamedTuple):
    """A function, a class or a file. Its other rows count from `row`, and `row` from that of the one it is in."""

    is_function: bool
    name: str
    row: int
    header: str
    decorators: tuple[tuple[int, str], ...]
    body_row: int
    code: bytes
    """Its body, with `pass` for each definition in it."""
    nested: tuple["Definition", ...]


class _ParsedAlone(NamedTuple):
    """A function that was parsed alone."""

    definition: Definition
    length: int
    """In bytes, without the blank lines and comments that follow it."""


_parts: Recent[bytes, _ParsedAlone] = Recent(12 * 2**20, lambda code, _: len(code) + 500)


def of_file(text: bytes) -> Definition:
    """Raises Unreadable."""
    return in_parts(text) or whole(text)


def whole(text: bytes) -> Definition:
    root = parse(text)
    if root.has_error:
        _confirm_syntax(text)
    return _definition(root, text, 0, {})


def in_parts(text: bytes) -> Definition | None:
    # The lines of a long string may have any indentation.
    lines = b"\n" + _LONG_STRING.sub(lambda string: string[0].replace(b"\n", b" "), text)
    pieces, cut_out, at, row = [], {}, 0, 0
    for found in _FUNCTION.finditer(lines):
        start, end, indent = found.start(1) - 1, found.end(1), found[2]
        if not (part := _part(text[start:end], bool(indent))):
            return None
        row += text.count(b"\n", at, start)
        cut_out[row] = part.definition
        rows = text.count(b"\n", start, start + part.length)
        pieces += [text[at:start], indent, _STAND_IN, b"\n" * rows]
        at, row = start + part.length, row + rows
    rest = b"".join([*pieces, text[at:]])
    root = parse(rest)
    if root.has_error:
        return None
    file = _definition(root, rest, 0, cut_out)
    return None if cut_out else file


def _part(code: bytes, is_indented: bool) -> _ParsedAlone | None:
    if part := _parts.get(code):
        return part
    root, text = parse(code, is_indented), wrapped(code, is_indented)
    nodes = without_comments(block(root, is_indented))
    if root.has_error or [node.type for node in nodes] != ["function_definition"]:
        return None
    return _parts.keep(
        code, _ParsedAlone(_definition(nodes[0], text, 0, {}), nodes[0].end_byte - len(text) + len(code))
    )


def _confirm_syntax(text: bytes) -> None:
    """The grammar recovers from errors by guessing, which is safe only where Python itself finds none."""
    import ast
    import warnings

    try:
        with warnings.catch_warnings(action="ignore"):
            ast.parse(text.decode(errors="replace"))
    except SyntaxError as error:
        raise Unreadable(f"line {error.lineno} is not valid Python") from None


def _definition(outer: Node, text: bytes, outer_row: int, cut_out: dict[int, Definition]) -> Definition:
    """`outer` includes the decorators. Each of `cut_out` is taken from there when its stand-in is met."""
    node = outer.child_by_field_name("definition") or outer
    row = node.start_point.row
    marks = (child for child in outer.named_children if child.type == "decorator") if node is not outer else ()
    decorators = tuple((mark.start_point.row - row, text_of(mark)[1:]) for mark in marks)
    if node.type == "function_definition" and row in cut_out:
        return cut_out.pop(row)._replace(row=row - outer_row, decorators=decorators)
    body = node.child_by_field_name("body") or node
    nested = list(_definitions(body, text))
    return Definition(
        node.type == "function_definition",
        text_of(node.child_by_field_name("name")),
        row - outer_row,
        text[node.start_byte : body.start_byte].decode(errors="replace"),
        decorators,
        body.start_point.row - row,
        _without(text, body, nested),
        tuple(_definition(inner, text, row, cut_out) for inner in nested),
    )


def _definitions(body: Node, text: bytes) -> Iterator[Node]:
    pending = [body]
    while pending:
        node = pending.pop()
        if node.type in _DEFINITIONS:
            yield node
        elif _DEFINITION_WORD.search(text, node.start_byte - node.start_point.column, node.end_byte):
            pending += reversed(node.named_children)


def _without(text: bytes, body: Node, nested: list[Node]) -> bytes:
    """The body's text with `pass` for each definition in it, on the same lines."""
    pieces, at = [b" " * body.start_point.column], body.start_byte
    for node in nested:
        pieces += [text[at : node.start_byte], b"pass", b"\n" * (node.end_point.row - node.start_point.row)]
        at = node.end_byte
    indent = text[body.start_byte - body.start_point.column : body.start_byte]
    return b"".join([indent if indent.isspace() else pieces[0], *pieces[1:], text[at : body.end_byte]])

"""The statements of one C body. The syntax tree gives the control flow; what lies between is cut at semicolons."""

import re
from collections.abc import Iterator
from dataclasses import dataclass
from functools import cache

import tree_sitter_cuda
from tree_sitter import Language, Node, Parser

from rules.patterns import lazy
from rules.source.preprocessor import Preprocessed, blank
from rules.source.program import Role, Statement

_PREFIX = b"void f()"
_LOOPS = ("for_statement", "for_range_loop", "while_statement")
_CONTROL_WORD = lazy(rb"[{]|\b(?:if|else|for|while|case|default)\b")
_BARE_MACRO = lazy(rb"^[ \t]*(?:[A-Z][A-Z_0-9]*_[A-Z_0-9]+|_Pragma\(.*\))[ \t]*$(?=\s*(?:for|if|while)\b)", re.M)
_LAMBDA_QUALIFIER = lazy(rb"\](?:\s*(?:__host__|__device__|[A-Z]+_[A-Z_]+))+(?=\s*\()")
_MACRO_CALL = lazy(rb"^[ \t]*[A-Z][A-Z_0-9]+ ?(?=\()", re.M)
_NEXT_STATEMENT = lazy(rb"[ \t]*\n\s*[\w}]")
_MANY_ANGLES = lazy(rb"(?:<[^;{}()<]*){64,}")  # the grammar tries every way to pair them
_NAMED_CALL = lazy(rb"\b[A-Z][A-Z_0-9]+\(")
_DELIMITER = lazy(rb"[{};]")
_LEADING_ARGUMENTS = lazy(rb"[^;{}<=]{0,500},")
_BLOCK_SIGN = lazy(rb"[{;]")
_PIECE = lazy(rb"[^;\s{}),][^;]*")


@cache
def _grammar() -> Language:
    return Language(tree_sitter_cuda.language())


@dataclass
class _Span:
    """A stretch of the body whose first part, up to `inside`, is not a statement."""

    start: int
    inside: int
    end: int
    head: Statement | None = None


def read_body(path: str, file: Preprocessed, offset: int, code: bytes, shape: bytes) -> list[Statement]:
    """`code` is a block that starts at `offset` in the file, and `shape` is the same with its strings emptied."""
    return _CBodyReader(path, file, offset - len(_PREFIX), _PREFIX + code, _PREFIX + shape).statements()


def _closers(shape: bytes) -> dict[int, int]:
    """For each parenthesis that opens, the place just past its partner; in the order in which they open."""
    closers, opened = {}, []
    for match in re.finditer(rb"[()]", shape):
        if match[0] == b"(":
            opened.append(match.start())
        elif opened:
            closers[opened.pop()] = match.end()
    return dict(sorted(closers.items()))


def _skeleton(shape: bytes) -> bytes:
    """What the grammar gets: macros that stand as statements gain semicolons, and arguments shrink to one name."""
    skeleton = bytearray(_BARE_MACRO.sub(lambda match: blank(match[0]), shape))
    skeleton = bytearray(_MANY_ANGLES.sub(lambda match: blank(match[0]), skeleton))
    skeleton = bytearray(_LAMBDA_QUALIFIER.sub(lambda match: b"]" + blank(match[0][1:]), skeleton))
    closers = _closers(shape)
    for match in _MACRO_CALL.finditer(shape):
        if (end := closers.get(match.end())) and _NEXT_STATEMENT.match(shape, end):
            skeleton[end] = ord(";")
    done, block = len(_PREFIX), -1
    for start, end in closers.items():
        if block < start:
            block = found.start() if (found := _BLOCK_SIGN.search(shape, start)) else len(shape)
        if (
            start >= done
            and start + 2 < end <= block
            and not shape[max(0, start - 8) : start].rstrip().endswith(b"for")
        ):
            stand_in = b'""' if shape[start + 1 : end].lstrip().startswith(b'"') else b"x"  # `asm` needs a string
            skeleton[start + 1 : end - 1], done = stand_in.ljust(end - start - 2)[: end - start - 2], end
    for match in _NAMED_CALL.finditer(shape, len(_PREFIX)):
        if (end := closers.get(match.end() - 1)) and _holds_statements(skeleton, match.end(), end - 1):
            _open_up(skeleton, match.end() - 1, end)
    return bytes(skeleton)


def _holds_statements(shape: bytearray, start: int, end: int) -> bool:
    """Whether a macro's arguments have a semicolon that is in no block."""
    depth = 0
    for match in _DELIMITER.finditer(shape, start, end):
        if match[0] == b";" and not depth:
            return True
        depth += (match[0] == b"{") - (match[0] == b"}")
    return False


def _open_up(shape: bytearray, start: int, end: int) -> None:
    """`SWITCH(type, T, go<T>();)` reads as `SWITC;{type; T; go<T>();}`."""
    if lead := _LEADING_ARGUMENTS.match(shape, start + 1, end):
        shape[start + 1 : lead.end()] = re.sub(rb",(?![^(]*\))", b";", lead[0])
    shape[start - 1 : start + 1], shape[end - 1] = b";{", ord("}")


class _CBodyReader:
    def __init__(self, path: str, file: Preprocessed, offset: int, code: bytes, shape: bytes) -> None:
        self.path, self.file, self.offset, self.code, self.shape = path, file, offset, code, _skeleton(shape)

    def statement(self, role: Role, start: int, text: bytes, rivals: tuple[Statement, ...] = ()) -> Statement:
        at, source = self.offset + start, text.decode(errors="replace").strip()
        return Statement(role, source, "c", self.path, self.file.line(at), rivals=rivals, flags=self.file.flags(at))

    def text(self, node: Node | None) -> bytes:
        return self.code[node.start_byte : node.end_byte] if node else b""

    def statements(self) -> list[Statement]:
        found: list[Statement] = []
        last = len(self.code)
        around, at = [_Span(0, 0, last + 1)], len(_PREFIX)
        for span in [*sorted(self.spans(), key=lambda span: (span.start, -span.end)), _Span(last, last, last)]:
            while around[-1].end <= span.start:
                found += self.plain(at, around[-1].end, around[-1].head)
                at = max(at, around.pop().end)
            found += self.plain(at, span.start, around[-1].head)
            if span.head:
                span.head.parent = around[-1].head
                found.append(span.head)
            around.append(_Span(span.start, span.inside, span.end, span.head or around[-1].head))
            at = max(at, span.inside)
        return found

    def plain(self, start: int, end: int, parent: Statement | None) -> Iterator[Statement]:
        for match in _PIECE.finditer(self.shape, start, max(start, end)):
            text = self.code[match.start() : match.end()].rstrip()
            while text.endswith(b"}") and text.count(b"}") > text.count(b"{"):
                text = text[:-1].rstrip()
            statement = self.statement("plain", match.start(), text)
            statement.parent = parent
            yield statement

    def spans(self) -> Iterator[_Span]:
        pending = [Parser(_grammar()).parse(self.shape).root_node]
        while pending:
            node = pending.pop()
            yield from self.spans_of(node)
            pending += [c for c in node.named_children if _CONTROL_WORD.search(self.shape, c.start_byte, c.end_byte)]

    def spans_of(self, node: Node) -> Iterator[_Span]:
        kind, start, end = node.type, node.start_byte, node.end_byte
        if kind == "compound_statement":
            is_own = start > len(_PREFIX) and self.is_own_scope(node)
            yield _Span(start, start + 1, end, self.statement("scope", start, b"") if is_own else None)
        elif kind == "if_statement":
            yield from self.conditional(node)
        elif not (body := node.child_by_field_name("body")):
            return
        elif kind in _LOOPS:
            condition = self.text(node.child_by_field_name("condition") or node.child_by_field_name("right"))
            head = self.statement("loop", start, condition)
            head.initializer = self.text(node.child_by_field_name("initializer")).decode(errors="replace").rstrip(";")
            yield _Span(start, body.start_byte, end, head)
        elif kind == "do_statement":
            yield _Span(start, body.start_byte, end)
            yield _Span(body.end_byte, end, end)
        elif kind == "switch_statement":
            yield _Span(start, body.start_byte, end, self.statement("loop", start, b""))  # `break` leaves both
            yield from self.cases(self.text(node.child_by_field_name("condition")), body)
        elif kind == "try_statement":
            yield from self.handlers(node, body)

    def is_own_scope(self, block: Node) -> bool:
        """Whether it belongs to a lambda, a local class or a macro, so that a `return` in it may end no more."""
        kind = block.parent.type if block.parent else ""
        if kind in ("compound_statement", "case_statement", "labeled_statement"):
            return self.shape[max(0, block.start_byte - 200) : block.start_byte].rstrip().endswith(b")")
        return not kind.endswith(("_statement", "_clause", "_loop"))

    def conditional(self, node: Node) -> Iterator[_Span]:
        condition, body = node.child_by_field_name("condition"), node.child_by_field_name("consequence")
        if condition and body:
            branch = self.statement("branch", node.start_byte, self.text(condition)[1:-1])
            yield _Span(node.start_byte, condition.end_byte, body.end_byte, branch)
            if other := node.child_by_field_name("alternative"):
                start = other.start_byte
                yield _Span(start, start + len("else"), other.end_byte, self.statement("else", start, b"", (branch,)))

    def handlers(self, node: Node, body: Node) -> Iterator[_Span]:
        attempt = self.statement("try", node.start_byte, b"")
        yield _Span(node.start_byte, body.start_byte, body.end_byte, attempt)
        for clause in node.named_children:
            if clause.type == "catch_clause" and (block := clause.child_by_field_name("body")):
                caught = self.text(clause.child_by_field_name("parameters"))
                head = self.statement("catch", clause.start_byte, caught, (attempt,))
                yield _Span(clause.start_byte, block.start_byte, clause.end_byte, head)

    def cases(self, subject: bytes, body: Node) -> list[_Span]:
        """Labels that share their statements make one branch."""
        spans: list[_Span] = []
        labels: list[Node] = []
        for case in (child for child in body.named_children if child.type == "case_statement"):
            labels.append(case)
            colon = next((child for child in case.children if child.type == ":"), case)
            if colon.end_byte < case.end_byte:
                values = [self.text(label.child_by_field_name("value")) for label in labels]
                condition = b" || ".join(b"%b == %b" % (subject, value) for value in values) if all(values) else b""
                head = self.statement("branch" if condition else "else", labels[0].start_byte, condition)
                spans.append(_Span(labels[0].start_byte, colon.end_byte, case.end_byte, head))
                labels = []
        heads = [span.head for span in spans if span.head]
        for default in (head for head in heads if head.role == "else"):
            default.rivals = tuple(head for head in heads if head.role == "branch")
        return spans

"""Where the functions, macros and classes of a C, C++, CUDA or HIP file are.

Bodies are found by their braces, so that only those that are needed are parsed, and a construct that the grammar
does not know cannot swallow the rest of the file.
"""

import re
from collections.abc import Iterator
from dataclasses import dataclass, field
from functools import partial

from rules.patterns import lazy
from rules.source.c_body import read_body
from rules.source.preprocessor import Preprocessed, preprocess
from rules.source.program import Function, Statement, Unreadable

_DELIMITER = lazy(rb"[{};]")
_BRACE = lazy(rb"[{}]")
_ATTRIBUTE = lazy(rb"\b(?:__\w+|alignas|decltype|noexcept|requires|\w*(?i:launch_bounds|align)\w*(?=\(\w+\)))\s*\(")
_CONTAINER = lazy(rb"\b(namespace|class|struct|union|extern)\b([^()=]*)$")
ERROR_DIRECTIVE = "throw error"
"""The statement that stands for an `#error`."""
_CALLED = lazy(rb"(operator\s*(?:\(\s*\)|[^\s(]+)|~?\b\w+(?:\s*::\s*~?\w+)*)\s*\(")
_NEXT_DECLARATION = lazy(rb"[ \t]*\n\s*(?:[\w}]|\Z)")
_ACCESS = lazy(rb"(?:\s*(?:public|private|protected)\s*:)*\s*")
_DEFINE = lazy(rb"\s*(\w+)(\([^)]*\))?")
_LONGEST_HEADER, _DEEPEST = 20_000, 256


@dataclass
class _Scope:
    name: str
    header: Statement
    statements: list[Statement] = field(default_factory=list)


def outline(path: str, text: bytes) -> list[Function]:
    return list(_Outliner(path, preprocess(text)).functions())


class _Outliner:
    def __init__(self, path: str, file: Preprocessed) -> None:
        self.path, self.file, self.shape = path, file, bytes(file.shape)
        self.top = _Scope("", Statement("plain", "", "c", path, 1))
        self.open = [self.top]
        self.scopes = [self.top]

    def statement(self, start: int, end: int, text: bytes | None = None) -> Statement:
        source = (self.file.code[start:end] if text is None else text).decode(errors="replace").strip()
        return Statement("plain", source, "c", self.path, self.file.line(start), flags=self.file.flags(start))

    def functions(self) -> Iterator[Function]:
        start = at = 0
        while match := _DELIMITER.search(self.shape, at):
            at = match.end()
            start = lead.end() if (lead := _ACCESS.match(self.shape, start)) else start
            if match[0] == b";":
                self.open[-1].statements.append(self.statement(start, match.start()))
            elif match[0] == b"}":
                del self.open[max(1, len(self.open) - 1) :]
            elif match.start() - start > _LONGEST_HEADER and self.shape.find(b"}", start, match.start()) >= 0:
                at = self.closing(match.start())
                continue  # a long list of initialisers
            elif not self.enter_container(start, match.start()):
                at = self.closing(match.start())
                if not (function := self.function(start, match.start(), at)):
                    continue  # an initialiser: the statement goes on
                yield function
            start = at
        yield from self.macros()
        self.top.statements += [self.statement(offset, offset, ERROR_DIRECTIVE.encode()) for offset in self.file.errors]
        for scope in self.scopes:
            source = ";".join(f"{statement.text} {statement.flags}" for statement in scope.statements).encode()
            yield Function("scope", scope.name, "", scope.header, source, scope.statements.copy)

    def closing(self, opening: int) -> int:
        depth = 0
        for match in _BRACE.finditer(self.shape, opening):
            depth += 1 if match[0] == b"{" else -1
            if not depth:
                return match.end()
            if depth > _DEEPEST:
                raise Unreadable(f"line {self.file.line(match.start())} is nested too deeply")
        raise Unreadable(f"the brace on line {self.file.line(opening)} is never closed")

    def plain_header(self, start: int, end: int) -> bytes:
        """Without template arguments and attributes, and with empty parentheses."""
        header = _ATTRIBUTE.sub(b"@(", self.shape[max(start, end - _LONGEST_HEADER) : end])
        kept, depth, angles = [], 0, 0
        for piece in re.split(rb"(operator\s*[^\s\w(]+|->|<<|[<>]=|[()<>])", header):
            depth -= piece == b")"
            angles += not depth and piece == b"<"
            if depth <= 0 and not angles:
                kept.append(piece)
            angles -= bool(not depth and angles and piece == b">")
            depth += piece == b"("
        return b"".join(kept).replace(b"@()", b" ")

    def enter_container(self, start: int, end: int) -> bool:
        if not (match := _CONTAINER.search(self.plain_header(start, end))):
            return False
        if match[1] in (b"namespace", b"extern"):
            self.open.append(self.open[-1])
        else:
            names = re.findall(rb"\w+", re.split(rb"(?<!:):(?!:)|\bfinal\b", match[2])[0]) or [b""]
            name = ".".join(filter(None, (self.open[-1].name, names[-1].decode())))
            self.scopes.append(_Scope(name, self.statement(start, end)))
            self.open.append(self.scopes[-1])
        return True

    def function(self, start: int, opening: int, end: int) -> Function | None:
        header = self.plain_header(start, opening).strip()
        is_body = self.shape.find(b";", opening, end) > 0 and _NEXT_DECLARATION.match(self.shape, end)
        if lambda_name := re.search(rb"\b(\w+)\s*=\s*\[[^\]]*\]\s*(?:\(|$)", header):
            called = [lambda_name[1]]
        elif header.count(b"(") != header.count(b")") or re.search(
            rb"(?<![=!<>r+*/|&^-])=|\)\s*:[^:].*\w$", header, re.S
        ):
            called = []
        else:
            called = _CALLED.findall(re.split(rb"\)\s*(?::[^:]|->)", header)[0])
        if is_body and not called:  # a header that cannot be read must hide neither its body nor what follows
            called = _CALLED.findall(self.shape, max(start, opening - _LONGEST_HEADER), opening)[:1] or [b"block"]
        if not called:
            return None
        *owners, name = "".join(called[-1].decode(errors="replace").split()).split("::")
        if len(called) > 1:  # macros without a semicolon come before it
            start = max(start, self.shape.rfind(b"\n", start, max(0, self.shape.rfind(called[-1], start, opening))) + 1)
        owner = ".".join(filter(None, (self.open[-1].name, *owners)))
        code = bytes(self.file.code[opening:end])
        read = partial(read_body, self.path, self.file, opening, code, self.shape[opening:end])
        source = code + repr(self.file.flags_within(opening, end)).encode()
        head = self.statement(start, opening)
        directives = [self.statement(at, at, text) for at, text in self.file.directives_within(opening, end)]
        directives += [self.statement(start + at, 0, b"#if") for at, _ in self.file.flags_within(start, opening)[1:]]
        return Function(
            "function", name, owner, head, source, read, directives=directives, last_line=self.file.line(end - 1)
        )

    def macros(self) -> Iterator[Function]:
        for offset, code, shape in self.file.defines:
            if not (match := _DEFINE.match(shape)):
                continue
            name, body = match[1].decode(), code[match.end() :]
            if not match[2] and not re.search(rb"[a-zA-Z_]", shape[match.end() :].replace(b"e-", b"").rstrip(b" f")):
                self.top.statements.append(self.statement(offset, offset, match[1] + b" = " + body))
            code, shape = (b"{%b;}" % re.sub(rb"\\(?=[ \t]*\n)|#", b" ", text[match.end() :]) for text in (code, shape))
            read = partial(read_body, self.path, self.file, offset + match.end() - 1, code, shape)
            header = self.statement(offset, offset, match[0])
            yield Function("macro", name, "", header, body + repr(header.flags).encode(), read)

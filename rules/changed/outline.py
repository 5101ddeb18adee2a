"""A file as a list of functions and the statements outside them, without comments or layout."""

import ast
import re
import warnings
from collections.abc import Callable, Iterator, Sequence
from dataclasses import dataclass, field
from functools import cached_property

from rules.source.files import functions_of, normalised
from rules.source.languages import language_of
from rules.source.preprocessor import preprocess
from rules.source.program import Function, Unreadable
from rules.source.tokens import Tokens, tokenize

Lines = tuple[int, int]
"""The first and the last."""

WHOLE_FILE = "<module>"
GPU_LIBRARY = re.compile(
    rb"^\s*(?:import|from)\s+(?:torch|triton|cupy|cuda|cutlass|tilelang|helion|warp|numba\.cuda)\b|\bcuda\.jit\b", re.M
)
_GPU_DECORATOR = re.compile(
    r"torch\.compile\b|(?!(?:numba|nb)\.jit|torch\.jit)(?:\w+\.)*(?:jit|kernel|prim_func|autotune|triton_op)\b"
)
_GPU_WORDS = re.compile(rb"\b__(?:global|device)__\b|<<<|\b(?:cu|cuda|hip|hipModule)Launch\w*Kernel")
_FUNCTIONS = (ast.FunctionDef, ast.AsyncFunctionDef)
_CONDITIONAL = (ast.If, ast.Match, ast.match_case, ast.ExceptHandler)


@dataclass(frozen=True)
class CodeLine:
    """A simple statement, or the first line of a compound one."""

    code: str
    lines: Lines
    names: frozenset[str]
    binds: frozenset[str] = frozenset()
    branch: Lines | None = None
    """The innermost branch that holds it."""
    computes: bool = True
    """False for a condition, and for a refusal."""
    conditions: str = ""


@dataclass(frozen=True)
class FunctionCode:
    name: str
    """With its classes. A nested function is part of the one around it."""
    lines: Lines
    source: bytes
    read: Callable[[], list[CodeLine]]
    decorators: tuple[str, ...] = ()
    on_gpu: bool = False
    """It is compiled for a GPU, or plainly launches what is."""
    heading: bytes = b""
    """Of a Python function, the source as far as its first statement."""
    is_macro: bool = False

    @cached_property
    def body(self) -> list[CodeLine]:
        """Its signature and decorators come first, as one line."""
        return self.read()

    @property
    def short_name(self) -> str:
        return self.name.rpartition(".")[2]

    def mentions(self, names: frozenset[str] | set[str]) -> bool:
        present = (name for name in map(str.encode, names) if name in self.source)
        return any(name in self._words for name in present) and any(line.names & names for line in self.body)

    @cached_property
    def _words(self) -> frozenset[bytes]:
        return frozenset(re.findall(rb"[\w\x80-\xff]+", self.source))


@dataclass(frozen=True)
class FileOutline:
    functions: list[FunctionCode] = field(default_factory=list)
    top_level: list[CodeLine] = field(default_factory=list)
    """Of the file and of its classes."""


def outline(path: str, content: bytes) -> FileOutline:
    """A file that cannot be parsed is one function."""
    try:
        return _Python(content).outline if language_of(path) == "python" else _c_outline(path, content)
    except (SyntaxError, ValueError, RecursionError, MemoryError, Unreadable):
        lines = (1, content.count(b"\n") + 1)
        whole = [CodeLine(content.hex(), lines, frozenset())]
        on_gpu = bool(_GPU_WORDS.search(content) or re.search(rb"@\w+\.(?:jit|kernel)", content))
        return FileOutline([FunctionCode(WHOLE_FILE, lines, content, lambda: whole, on_gpu=on_gpu)])


def c_tokens(content: bytes) -> Tokens:
    """With directives and declarations, of which an outline holds only some. Raises Unreadable."""
    return tokenize(preprocess(normalised(content)).uncommented.decode(errors="replace"), "c")


def _c_outline(path: str, content: bytes) -> FileOutline:
    def read(function: Function) -> list[CodeLine]:
        statements = function.statements if function.kind == "scope" else [function.header, *function.statements]
        if function.directives:  # `#pragma unroll` changes a kernel as much as a statement does
            statements = sorted([*statements, *function.directives], key=lambda each: each.line)
        return [
            CodeLine(repr((s.role, s.tokens, s.flags)), (s.line, s.line + s.text.count("\n")), s.names, s.targets)
            for s in statements
        ]

    def definition(function: Function) -> FunctionCode:
        line, source = function.header.line, function.header.text.encode(errors="replace") + function.source

        def body() -> list[CodeLine]:
            try:
                return read(function)
            except Unreadable:
                return [CodeLine(source.hex(), (line, line), frozenset())]

        lines, on_gpu = (line, function.last_line or line + source.count(b"\n")), bool(_GPU_WORDS.search(source))
        source += repr([(each.tokens, each.flags) for each in function.directives]).encode()
        return FunctionCode(function.qualified, lines, source, body, on_gpu=on_gpu, is_macro=function.kind == "macro")

    found = functions_of(path, content)
    top_level = [line for function in found if function.kind == "scope" for line in read(function)]
    return FileOutline([definition(function) for function in found if function.kind != "scope"], top_level)


class _Python:
    def __init__(self, content: bytes) -> None:
        with warnings.catch_warnings(action="ignore"):
            tree = ast.parse(content)
        self._rows = content.splitlines()
        self._uses_gpu = bool(GPU_LIBRARY.search(content))
        self.outline = FileOutline()
        self._scope(tree.body, "", "")

    def _scope(self, nodes: Sequence[ast.AST], owner: str, conditions: str) -> None:
        for node in nodes:
            if isinstance(node, _FUNCTIONS):
                self.outline.functions.append(self._function(node, owner + node.name, conditions))
            elif isinstance(node, ast.Import | ast.ImportFrom):
                self.outline.top_level.extend(_imports(node, conditions))
            elif blocks := _blocks(node):
                inner = f"{owner}{node.name}." if isinstance(node, ast.ClassDef) else owner
                code, _ = _flattened(node)
                for role, block in blocks.items():
                    self._scope(block, inner, f"{conditions}{code}{role}")
            elif not _is_idle(node):
                line = _line(node, None)
                self.outline.top_level.append(
                    CodeLine(line.code, line.lines, line.names, line.binds, None, True, conditions)
                )

    def _function(self, node: ast.FunctionDef | ast.AsyncFunctionDef, name: str, conditions: str) -> FunctionCode:
        first, last = _extent(node)
        top = min([first, *(mark.lineno for mark in node.decorator_list)]) - 1
        source, heading = (b"\n".join(self._rows[top:end]) for end in (last, node.body[0].lineno))
        decorators = tuple(ast.unparse(getattr(mark, "func", mark)) for mark in node.decorator_list)
        on_gpu = self._uses_gpu and (any(map(_GPU_DECORATOR.match, decorators)) or _launches(source))
        source += conditions.encode()  # the same code under another condition is other code

        def read() -> list[CodeLine]:
            signature, *body = _body([node], None)
            return [CodeLine(conditions + signature.code, (first, last), signature.names, computes=False), *body]

        return FunctionCode(name, (first, last), source, read, decorators, on_gpu, heading)


def _launches(source: bytes) -> bool:
    """Or holds a nested kernel. Few functions have any of the marks, which are much quicker to look for."""
    pattern = rb"^[^#\n]*(?:\w\[[^\n]*\]\(|\)\[grid\]\(|\btorch\.ops\.(?!aten))|@\w+\.(?:jit|prim_func)"
    marks = (b"](", b"torch.ops.", b".jit", b".prim_func")
    return any(mark in source for mark in marks) and re.search(pattern, source, re.M) is not None


def _body(nodes: Sequence[ast.AST], branch: Lines | None, place: str = "") -> Iterator[CodeLine]:
    for node in nodes:
        if not _is_idle(node):
            yield _line(node, branch, place)
        for role, block in _blocks(node).items():
            inner = (_extent(block[0])[0], _extent(block[-1])[1]) if isinstance(node, _CONDITIONAL) else branch
            yield from _body(block, inner, f"{place}{role} ")


def _line(node: ast.AST, branch: Lines | None, place: str = "") -> CodeLine:
    code, parts = _flattened(node)
    variables = [part for part in parts if type(part) is ast.Name]
    names = {part.id for part in variables} | {part.attr for part in parts if type(part) is ast.Attribute}
    stored = [part for part in variables if type(part.ctx) is ast.Store]
    # A comprehension's variables are its own.
    own = {each for part in parts if type(part) is ast.comprehension for each in ast.walk(part.target)}
    binds = frozenset(part.id for part in stored if part not in own)
    computes = not isinstance(node, (*_CONDITIONAL, ast.Raise, ast.Assert))
    uses = frozenset(names).difference(part.id for part in stored)
    return CodeLine(code, _extent(node), uses, binds, branch, computes, place)


def _imports(node: ast.Import | ast.ImportFrom, conditions: str) -> Iterator[CodeLine]:
    source = f"{'.' * node.level}{node.module}" if isinstance(node, ast.ImportFrom) else ""
    for alias in node.names:
        name = alias.asname or alias.name.partition(".")[0]
        # `import a.b` binds `a` to what `import a` does.
        target = alias.name if source or alias.asname else name
        yield CodeLine(
            f"import {source} {target}", _extent(node), frozenset(), frozenset({name}), None, False, conditions
        )


def _blocks(node: ast.AST) -> dict[str, list[ast.AST]]:
    if not (hasattr(node, "body") or isinstance(node, ast.Match)):
        return {}
    fields = {role: getattr(node, role, None) for role in ("body", "handlers", "cases", "orelse", "finalbody")}
    return {role: block for role, block in fields.items() if isinstance(block, list) and block}


def _own_parts(node: ast.AST) -> list[ast.AST]:
    nested = {id(inner) for block in _blocks(node).values() for inner in block}
    return [part for part in ast.iter_child_nodes(node) if id(part) not in nested]


def _flattened(node: ast.AST) -> tuple[str, list[ast.AST]]:
    """A statement without its blocks: as text, and as all its nodes. `ast.dump` and `ast.walk` take much longer."""
    parts = _own_parts(node)
    words = [type(node).__name__, len(parts), *(getattr(node, name, None) for name in ("name", "module", "level"))]
    words += node.names if isinstance(node, ast.Global | ast.Nonlocal) else []
    for part in parts:  # which grows as their children are found
        words.append(type(part).__name__)
        if type(part) is ast.Name:  # most are
            words.append(part.id)
            continue
        for role in part._fields:
            value = getattr(part, role)
            for item in value if type(value) is list else () if role == "ctx" else (value,):
                if isinstance(item, ast.AST):
                    parts.append(item)
                    words.append(role)
                else:
                    words.append((role, item))
    return repr(words), parts


def _extent(node: ast.AST) -> Lines:
    if isinstance(node, ast.match_case):
        return node.pattern.lineno, _extent(node.body[-1])[1]
    return getattr(node, "lineno", 0), getattr(node, "end_lineno", 0)


def _is_idle(node: ast.AST) -> bool:
    return isinstance(node, ast.Pass) or (isinstance(node, ast.Expr) and isinstance(node.value, ast.Constant))

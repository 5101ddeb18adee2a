"""Functions and their statements."""

from collections.abc import Callable, Iterator, Sequence
from dataclasses import dataclass, field, replace
from functools import cached_property
from itertools import pairwise
from typing import Literal

from rules.source.expression import CALL, LIST, NOTHING, SEQUENCE, UPDATES, Expr, parse
from rules.source.tokens import Language, Tokens, is_name, tokenize

Role = Literal["plain", "branch", "else", "loop", "try", "catch", "scope"]
"""All but `plain` head other statements. `else` is also a switch's default, and `scope` is what `return` leaves."""

_KEYWORDS = frozenset({"return", "throw", "raise", "assert", "break", "continue", "goto"})
MOST_STATEMENTS = 10_000
_MOST_TOKENS = 20_000  # a longer statement is a table of data


@dataclass(eq=False)
class Statement:
    role: Role
    text: str
    """The source; for a branch or a loop, its condition."""
    language: Language
    path: str
    line: int
    parent: "Statement | None" = field(default=None, repr=False)
    rivals: "tuple[Statement, ...]" = field(default=(), repr=False)
    """For an `else`, the branches that were not taken; for a `catch`, its `try`."""
    flags: tuple[str, ...] = ()
    """The conditions of the preprocessor's `#if`s around it."""
    initializer: str = ""
    """Of a `for` in C."""

    @cached_property
    def tokens(self) -> Tokens:
        return tokenize(self.text, self.language)

    @cached_property
    def names(self) -> frozenset[str]:
        return frozenset(filter(is_name, self.tokens))

    @cached_property
    def keyword(self) -> str:
        first = self.tokens[0] if self.tokens and self.role == "plain" else ""
        return first if first in _KEYWORDS and (first, self.language) != ("assert", "c") else ""

    @cached_property
    def expr(self) -> Expr:
        """What follows the keyword, if there is one."""
        tokens = self.tokens[bool(self.keyword) :]
        return parse(tokens, self.language) if 0 < len(tokens) < _MOST_TOKENS else NOTHING

    @cached_property
    def callees(self) -> Tokens:
        """The names that it calls, found without reading the expression."""
        tokens = self.tokens
        ends = ("(", "<", "<<<") if self.language == "c" else ("(",)
        return tuple(name for name, then in pairwise(tokens) if then in ends and is_name(name))

    @cached_property
    def call(self) -> Expr | None:
        """The call, if the statement is nothing else."""
        if self.role != "plain" or self.keyword or not self.callees:
            return None
        expr = self.expr
        while expr.op == "<<" and expr.args:  # CHECK(x) << "message"
            expr = expr.args[0]
        return expr if expr.op == CALL else None

    @cached_property
    def targets(self) -> frozenset[str]:
        """The variables that it sets. The common `T x = …` needs no reading of the expression."""
        lead = self.tokens[:4]
        at = lead.index("=") if "=" in lead else 0
        is_one = self.language == "python" or "," not in self.tokens
        is_simple = at and is_one and self.role == "plain" and all(map(is_name, lead[:at]))
        return frozenset(lead[at - 1 : at] if is_simple and not self.keyword else self.assigned)

    @cached_property
    def assigned(self) -> dict[str, Expr]:
        """The variables that it sets, with their values. An unpacked one has the value NOTHING."""
        if self.role != "plain" or self.keyword or not ("=" in self.tokens or UPDATES.intersection(self.tokens)):
            return {}
        items = self.expr.args if self.expr.op == LIST else (self.expr,)
        at = next((at for at, item in enumerate(items) if item.op in ("=", *UPDATES) and item.args), None)
        if at is None:
            return {}
        if self.language == "c" or len(items) == 1:
            pairs = [(item.args[0], _new_value(item)) for item in items if item.op in ("=", *UPDATES) and item.args]
        else:
            targets, values = [*items[:at], items[at].args[0]], [items[at].args[1], *items[at + 1 :]]
            if len(targets) == 1:
                values = [Expr(LIST, tuple(values))]
            pairs = list(zip(targets, values if len(values) == len(targets) else [NOTHING] * len(targets), strict=True))
        return {name: value for target, value in pairs if (name := declared(target))}

    @property
    def is_asm(self) -> bool:
        return self.tokens[:1] in (("asm",), ("__asm__",))

    def ancestors(self) -> Iterator["Statement"]:
        """The heads of the blocks around it, innermost first."""
        head = self.parent
        while head:
            yield head
            head = head.parent

    @property
    def scope(self) -> "Statement | None":
        """The lambda or inlined helper that it is in."""
        return next((head for head in self.ancestors() if head.role == "scope"), None)

    def with_tokens(self, tokens: Tokens) -> "Statement":
        """A copy that reads as `tokens` and is still shown as its source."""
        copy = replace(self)
        copy.tokens = tokens
        return copy


def _new_value(assignment: Expr) -> Expr:
    return assignment.args[1] if assignment.op == "=" else Expr(assignment.op[:-1], assignment.args)


def declared(target: Expr) -> str:
    """The variable in `x`, `const T *x`, `x: int` or `x = 1`; empty for an element or a member."""
    while len(target.args) > 1 and target.op in (SEQUENCE, "*", "&", "&&", ":", "="):
        target = target.args[0 if target.op in (":", "=") else -1]
    return target.op if is_name(target.op) and not target.args else ""


@dataclass(eq=False)
class Function:
    """A function or a macro; or the statements of a class or a file that are in no function."""

    kind: Literal["function", "macro", "scope"]
    name: str
    owner: str
    """The classes and functions that it is in, joined by dots."""
    header: Statement
    source: bytes
    """Its body and the `#if`s around it, for telling without parsing whether it has changed."""
    read: Callable[[], list[Statement]] = field(repr=False)
    marks: Sequence[Statement] = ()
    """Its decorators and those of its classes."""
    directives: Sequence[Statement] = ()
    """In C, what its statements leave out: its `#pragma`s and `#include`s, and any `#if` within its header."""
    last_line: int = 0
    """Of a C function, its closing brace's."""

    @cached_property
    def statements(self) -> list[Statement]:
        """In the order of the source; each follows its parent."""
        statements = self.read()
        if len(statements) > MOST_STATEMENTS:
            raise Unreadable(f"the code from line {self.header.line} on has over {MOST_STATEMENTS:,} statements")
        return statements

    def forget(self) -> None:
        """Frees its statements. They are read again if they are asked for."""
        self.__dict__.pop("statements", None)

    @property
    def path(self) -> str:
        return self.header.path

    @property
    def qualified(self) -> str:
        return ".".join(filter(None, (self.owner, self.name)))

    @property
    def title(self) -> str:
        """What a reader calls it: for a test that a macro declares, the macro's arguments."""
        if (
            self.header.language == "c"
            and self.kind == "function"
            and self.name.isupper()
            and self.header.tokens[0] == self.name
        ):
            arguments = [token.strip('"') for token in self.header.tokens[1:] if token not in "(),"]
            return ".".join(arguments[:2] if all(map(is_name, arguments[:2])) else arguments[:1]) or self.name
        return self.name

    @property
    def is_void(self) -> bool:
        """Whether it is declared to return nothing."""
        tokens = self.header.tokens
        return ("void", self.owner.rpartition(".")[2]) in pairwise(tokens) or ("void", self.name) in pairwise(tokens)

    @cached_property
    def signature(self) -> tuple[Expr, ...]:
        tokens = self.header.tokens
        at = next((at for at, token in enumerate(tokens[:-1]) if (token, tokens[at + 1]) == (self.name, "(")), None)
        if at is None or self.kind == "scope":
            return ()
        calls = parse(("f", *tokens[at + 1 :]), self.header.language).calls
        return next((call.args[1:] for call in calls if call.args[0] == Expr("f")), ())

    @cached_property
    def parameters(self) -> list[str]:
        names = ["__VA_ARGS__" if item.op == "..." else declared(item) for item in self.signature]
        return names[1:] if names[:1] in (["self"], ["cls"]) else names

    def arguments(self, call: Expr) -> dict[str, Expr]:
        """What each parameter stands for in a call."""
        return dict(zip(self.parameters, call.positional, strict=False)) | call.keywords


class Unreadable(Exception):
    """A file whose structure cannot be made out. The message says why."""

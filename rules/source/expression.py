"""Expressions as small hashable trees.

They are read from tokens rather than taken from the grammar, because macro arguments need not be valid C++, and so
that one algebra serves every language. The reader accepts anything: what it does not know becomes a sequence.
"""

from collections.abc import Iterator, Mapping
from typing import NamedTuple

from rules.source.tokens import Language, Tokens, is_name, is_string

CALL, INDEX, MEMBER, TEMPLATE, LAUNCH, CHOICE, LIST, SEQUENCE = "()", "[]", ".", "<>", "<<<>>>", "?:", "{}", " "
SELF = frozenset({"self", "this", "cls"})


class Expr(NamedTuple):
    op: str
    """An operator, one of the constants above, or for a leaf the token itself."""
    args: tuple["Expr", ...] = ()

    def walk(self) -> Iterator["Expr"]:
        pending = [self]
        while pending:
            yield (node := pending.pop())
            pending += reversed(node.args)

    @property
    def name(self) -> str:
        """The last name of a path, or of what a call calls: `c` for `a::b.c<T>(x)`."""
        node = self.args[0] if self.op == CALL else self
        while node.op in (TEMPLATE, MEMBER) and node.args:
            node = node.args[0 if node.op == TEMPLATE else -1]
        return node.op if is_name(node.op) and not node.args else ""

    @property
    def names(self) -> frozenset[str]:
        return frozenset(node.op for node in self.walk() if not node.args and is_name(node.op))

    @property
    def variables(self) -> frozenset[str]:
        """Its names without those of members and of called functions."""
        found, pending = set(), [self]
        while pending:
            node = pending.pop()
            if node.op == MEMBER:
                pending += node.args[:1]
            elif node.op == "=" or (node.op in (CALL, TEMPLATE) and not node.args[0].args):
                pending += node.args[1:]
            elif node.args:
                pending += node.args
            elif is_name(node.op) and node.op not in ("true", "false", "None"):
                found.add(node.op)
        return frozenset(found)

    @property
    def calls(self) -> list["Expr"]:
        return [node for node in self.walk() if node.op == CALL]

    @property
    def positional(self) -> list["Expr"]:
        return [arg for arg in self.args[1:] if arg.op != "="]

    @property
    def keywords(self) -> dict[str, "Expr"]:
        return {arg.args[0].name: arg.args[1] for arg in self.args[1:] if arg.op == "="}

    def replace(self, values: Mapping[str, "Expr"]) -> "Expr":
        """With values in the place of variables."""
        if not self.args:
            return values.get(self.op, self)
        if self.op == MEMBER:
            return Expr(MEMBER, (self.args[0].replace(values), *self.args[1:]))
        if self.op == "=":
            return Expr("=", (self.args[0], self.args[1].replace(values)))
        return Expr(self.op, tuple(arg.replace(values) for arg in self.args))


NOTHING = Expr("")
COMPARISONS = frozenset({"<", "<=", ">", ">=", "==", "!=", "in", "not in"})
UPDATES = frozenset({"+=", "-=", "*=", "/=", "%=", "&=", "|=", "^="})

_LOOSE = [["=", ":=", *UPDATES], [":"], ["for"], ["?", "if"], ["||"], ["&&"], ["not"]]
_BITWISE = [["|"], ["^"], ["&"]]
_TIGHT = [["<<", ">>"], ["+", "-"], ["*", "/", "//", "%", "@"], ["unary"], ["**"]]
_LEVELS = {
    "c": [*_LOOSE, *_BITWISE, ["==", "!="], ["<", "<=", ">", ">="], *_TIGHT],
    "python": [*_LOOSE, [*COMPARISONS], *_BITWISE, *_TIGHT],
}
_POWER = {lang: {op: n for n, ops in enumerate(levels, 1) for op in ops} for lang, levels in _LEVELS.items()}
_PREFIXES = {"!": "!", "~": "~", "-": "-", "*": "*", "&": "&", "+": "", "++": "++", "--": "--", "**": "*"}
_ASSOCIATIVE = frozenset({"&&", "||", "+", "*", "&", "|"})
_OPENERS = {"(": ")", "[": "]", "{": "}"}
_ENDS = frozenset({")", "]", "}", ",", ";", "else", ""})
_TRANSPARENT = frozenset({
    "static_cast", "reinterpret_cast", "const_cast", "const_expr", "constexpr", "likely", "unlikely", "LIKELY",
    "UNLIKELY", "__builtin_expect", "bool", "int", "float", "double", "size_t", "int64_t", "uint32_t", "Int32", "Int64",
})  # fmt: skip
_LONGEST_TEMPLATE = 200


def parse(tokens: Tokens, language: Language) -> Expr:
    """The expression, or a LIST of them if there are commas between."""
    items = _ExpressionReader(tokens, language).items("")
    return items[0] if len(items) == 1 else Expr(LIST, tuple(items))


class _ExpressionReader:
    def __init__(self, tokens: Tokens, language: Language) -> None:
        self.tokens, self.at, self.language, self.power = (*tokens, "", "", ""), 0, language, _POWER[language]

    def items(self, closer: str) -> list[Expr]:
        items = []
        while (token := self.tokens[self.at]) not in (closer, ""):
            if token in _ENDS:
                self.at += 1
            else:
                items.append(self.expression(0))
        self.at += bool(token)
        return items

    def expression(self, floor: int) -> Expr:
        left, compared = self.operand(), None
        while True:
            op, width = self.operator()
            power = self.power.get(op, 0) if op not in ("not", "unary") else 0
            if power <= floor:
                return left
            self.at += width
            if op in ("?", "if"):
                left = self.choice(op, left)
                continue
            right = self.expression(power - (op in ("=", "**")))
            if op in COMPARISONS and compared and self.language == "python":
                left = Expr("&&", (left, Expr(op, (compared, right))))
            else:
                flat = op == left.op and op in _ASSOCIATIVE and len(left.args) > 1
                left = Expr(op, (*left.args, right) if flat else (left, right))
            compared = right if op in COMPARISONS else None

    def operator(self) -> tuple[str, int]:
        token, following = self.tokens[self.at : self.at + 2]
        if self.language == "c":
            return (">>", 2) if token == following == ">" else (token, 1)
        if token == "is":
            return ("!=", 2) if following == "not" else ("==", 1)
        return ("not in", 2) if (token, following) == ("not", "in") else (token, 1)

    def choice(self, op: str, left: Expr) -> Expr:
        middle = self.expression(self.power[":"])
        self.at += self.tokens[self.at] in (":", "else")
        last = self.expression(self.power["for"])
        return Expr(CHOICE, (left, middle, last) if op == "?" else (middle, left, last))

    def starts_operand(self) -> bool:
        token = self.tokens[self.at]
        keyword = token in self.power or token == "else" or (token == "is" and self.language == "python")
        return (token[:1].isalnum() or token[:1] == "_" or is_string(token)) and not keyword

    def operand(self) -> Expr:
        token = self.tokens[self.at]
        if token == "not" or token in _PREFIXES:
            self.at += 1
            inner = self.expression(self.power["not" if token == "not" and self.language == "python" else "unary"])
            return Expr(op, (inner,)) if (op := _PREFIXES.get(token, "!")) else inner
        if token in _ENDS or token == ":":
            return NOTHING
        parts = [self.postfix(self.atom())]
        while self.starts_operand():
            parts.append(self.postfix(self.atom()))
        return parts[0] if len(parts) == 1 else Expr(SEQUENCE, tuple(parts))

    def atom(self) -> Expr:
        self.at += self.tokens[self.at] == "." and is_name(self.tokens[self.at + 1])
        token = self.tokens[self.at]
        self.at += 1
        if token not in _OPENERS:
            return NOTHING if token in self.power or token in ("!", "~", ".") else Expr(token)
        items = self.items(_OPENERS[token])
        if token != "(" or len(items) != 1:
            return Expr(LIST, tuple(items))
        is_cast = self.starts_operand() or (self.tokens[self.at] == "(" and items[0].op in ("void", *_TRANSPARENT))
        return self.operand() if is_cast and self.language == "c" else items[0]

    def postfix(self, left: Expr) -> Expr:
        while True:
            token = self.tokens[self.at]
            if token == "(" or (token == "{" and left.name):
                self.at += 1
                args = self.items(_OPENERS[token])
                left = args[0] if args and left.op != CALL and left.name in _TRANSPARENT else Expr(CALL, (left, *args))
            elif token == "[":
                self.at += 1
                args = self.items("]")
                broadcast = len(args) > 1 and all(node.op in (":", "None", "") for a in args for node in a.walk())
                left = left if broadcast else Expr(INDEX, (left, *args))
            elif token == "." and self.tokens[self.at + 1]:
                self.at += 2 + (self.tokens[self.at + 1] == "template" and is_name(self.tokens[self.at + 2]))
                member = self.tokens[self.at - 1]  # in Python's `...` it is a dot, which no leaf may be
                left = Expr(MEMBER, (left, NOTHING if member == MEMBER else Expr(member)))
            elif token in ("++", "--", "..."):
                self.at += 1
                left = Expr(token, (left,))
            elif end := self.angles_end(left):
                inner = _ExpressionReader(
                    self.tokens[self.at + 1 : end - (3 if token == "<<<" else 1)], self.language
                ).items("")
                left, self.at = Expr(LAUNCH if token == "<<<" else TEMPLATE, (left, *inner)), end
            else:
                return left

    def angles_end(self, left: Expr) -> int:
        """Just past the template arguments or launch configuration that start here; 0 if this `<` compares."""
        if self.language != "c" or not (self.tokens[self.at] == "<<<" or (self.tokens[self.at] == "<" and left.name)):
            return 0
        angles = brackets = 0
        for at in range(self.at, min(self.at + _LONGEST_TEMPLATE, len(self.tokens) - 1)):
            token = self.tokens[at]
            brackets += (token in _OPENERS) - (token in (")", "]", "}"))
            if brackets < 0 or (not brackets and token in ("&&", "||", "?", ";") and self.tokens[self.at] == "<"):
                break
            angles += 0 if brackets else {"<": 1, "<<<": 3, ">": -1}.get(token, 0)
            if not angles:
                return 0 if self.tokens[at + 1][:1].isdigit() else at + 1
        return 0

"""What a C, C++ or CUDA file defines, and what each of those uses: enough to lead from a kernel to its Python name."""

import re
from collections.abc import Iterator

Definition = tuple[str, frozenset[str], tuple[int, int]]
"""A name, the names that it uses, and its lines."""

SUFFIXES = (".c", ".cc", ".cpp", ".cxx", ".cu", ".hip", ".h", ".hh", ".hpp", ".hxx", ".cuh", ".inl", ".inc")
WORD = re.compile(r"[A-Za-z_]\w+")
_COMMENT_OR_TEXT = re.compile(r"""//[^\n]*|/\*.*?\*/|"(?:\\.|[^"\\\n])*"|'(?:\\.|[^'\\\n])'""", re.S)
_DIRECTIVE = re.compile(r"^[ \t]*#[ \t]*(?:define[ \t]+(\w+))?(?:\\\n|[^\n])*", re.M)
_OPEN_SCOPE = re.compile(r"\b(?:namespace|extern)\b[^()=]*$")
_TYPE = re.compile(r"\b(?:struct|class)\s+(\w+)\s*(?:<[^()]*>\s*)?(?:final\s*)?(?::[^()]*)?$")
_CALLED = re.compile(r"\b(?!__|alignas|decltype|sizeof)(\w+)\s*(?:<[^()]*>\s*)?\(")
_NAMED = re.compile(r"(\w+)\s*(?:\[[^\]]*\]\s*)?=")
# pybind11 and nanobind, the dispatcher, and Python's own table of methods.
_BINDING = re.compile(
    r"""(?:\.(?:def|impl)\w*\s*\(\s*(?:\w+\s*\(\s*)?|\{\s*(?="\w+"[^;{}]*METH_))"(?:\w+::)?(\w+)"""
    r"""((?:(?!\.(?:def|impl)\w*\s*\(|METH_|^\}).){0,2000})""",
    re.S | re.M,
)


def definitions(text: str) -> Iterator[Definition]:
    def lines(start: int, end: int) -> tuple[int, int]:
        first = text.count("\n", 0, start) + 1
        return first, first + text.count("\n", start, end)

    def blank(match: re.Match[str]) -> str:
        return re.sub(r"[^\n]", " ", match[0])

    text = _COMMENT_OR_TEXT.sub(lambda match: blank(match) if match[0][0] == "/" else match[0], text)
    for match in _BINDING.finditer(text):
        yield match[1], frozenset(WORD.findall(match[2])), lines(*match.span())
    text = _COMMENT_OR_TEXT.sub(blank, text)
    for match in _DIRECTIVE.finditer(text):
        if match[1]:
            yield match[1], frozenset(WORD.findall(match[0])), lines(*match.span())
    text, start, depth, header = _DIRECTIVE.sub(blank, text), 0, 0, ""
    for mark in re.finditer(r"[{};]", text):
        if not depth:
            header = text[start : mark.start()][-2000:]
        depth += mark[0] == "{" and bool(depth or not _OPEN_SCOPE.search(header))
        ends = mark[0] == "}" and depth == 1
        depth -= mark[0] == "}" and depth > 0
        if depth:
            continue
        name = (_TYPE.search(header) or _CALLED.search(header)) if ends else _NAMED.search(header)
        # What a macro opens, such as PYBIND11_MODULE, has no name that anything calls.
        if name and not (ends and name[1].isupper() and name.re is _CALLED and not header[: name.start()].strip()):
            yield (
                name[1],
                frozenset(WORD.findall(text, start, mark.end())),
                lines(start + len(header.rstrip()), mark.end()),
            )
        start = mark.end()

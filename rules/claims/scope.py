"""What a claim is confined to: its shape, its dtype, and which figure across shapes it gives."""

import re
from functools import lru_cache
from typing import NamedTuple

from rules.claims.claim import Clock, Over
from rules.claims.figures.gpus import without_gpus
from rules.claims.figures.roles import role
from rules.claims.figures.tokens import without_units
from rules.claims.figures.vocabulary import sense
from rules.patterns import lazy

_SIZE = r"\d{1,9}+[kK]?+"
_SIZE_NAME = lazy(
    r"[a-z]{1,2}|[a-z]_?(?:q|k|v|kv|in|out)|.*(?:size|len|length|dims?|batch|seq|seqlen|hidden|heads?|rows|cols|columns"
    r"|tokens|vocab|ctx|context|width|height|channels|experts|top_?k|numel|elements|features|groups|depth)(?:_\w+)?"
    r"|n_\w+|bsz",
    re.I,
)
_TUNING = lazy(r"block|tile|warp|stage|cluster|split|unroll|seed|iter|rep|thread|^(?:b[mnk]|ab|cc|sm|cm|rc|p)$", re.I)
_NAMED = lazy(
    rf"(?<![\w.-])((?>(?:[A-Za-z]\w{{0,23}}+ ?= ?){{1,4}}))({_SIZE})(?![\w%×^]|\.\d| ?[-–]\d| ?(?:->|→))"
    r"|\b((?:batch|hidden|vocab|head)(?:[ _-]?(?:size|dim))?|seq(?:uence)?(?:[ _-]?len(?:gth)?)?|hdim"
    r"|context(?: length)?)"
    rf"(?: of |:? )({_SIZE})(?![\w%×^]|\.\d| ?[-–]\d| ?(?:->|→|[nuµm]?s\b))",
    re.I,
)
_PACKED = lazy(r"(?<![^\W_])(?>(?:[A-Z]{1,2}\d{1,9}+_){1,7})[A-Z]{1,2}\d{1,9}+(?!\w)")
_UNNAMED = lazy(
    rf"(?<![\w.-])(?:{_SIZE}(?>(?: ?[x×] ?{_SIZE}){{1,7}})(?![\w%]|\.\d)|\d{{2,6}}+k?(?:\^[23]|[²³]))"
    rf"|(?:^|(?<=shape )|(?<= (?:at|on|or) ))[(\[]{_SIZE}(?>(?:, ?{_SIZE}){{1,7}})[)\]]"
)
_OF_A_TILE = lazy(r"\s*+(?:\w++ )?(?:tiles?|blocks?|atoms?|clusters?|mma|warps?)\b", re.I)
_VAGUE = lazy(
    r"\b(?:on|for|at|with|in) (?:the |very |some )?((?:(?:larg|small|long|short|big|tin|skinn|tall|wid|narrow|low"
    r"|high|odd|unaligned|ragged|medium)(?:e|y|er|est|ger)?(?:-\w++)?)"
    r"(?: (?!and\b|on\b|while\b|with\b|at\b|but\b)[a-z][\w-]*+){1,2})",
    re.I,
)
_OF_SIZES = lazy(
    r"shapes?|(?:un)?aligned|ragged|odd|even|square|tall|wide|skinny|tiny|small|medium|large|huge|long|short|tail"
    r"|at|for|in|and|of|[a-z]",
    re.I,
)
_COMPONENT = lazy(
    r"\b(?:on|for|in) (?:the|its|our) ((?:(?!(?:and|of|on|for|in|with|the) )[\w+.-]++ ){1,4}?)"
    r"(?:epilogue|prologue|kernel|path|op|variant|stage|phase)s?\b",
    re.I,
)
_ANY_COMPONENT = {"hot", "host", "fast", "critical", "common", "same", "whole", "full", "entire", "affected", "changed"}
_PASS = lazy(r"(?<![a-z])(?:forward|fwd|backward|bwd)(?![a-z]|[- ]compat)", re.I)
_CLOCKS: dict[Clock, re.Pattern[str]] = {
    "host": lazy(
        r"\b(?:host|cpu|python|launch(?:er)?|dispatch|wrapper)(?:[- ]side)?[-_ ](?:(?:launch|dispatch|call) )?"
        r"(?:overheads?|time|latency|costs?)\b|\bhost(?:-side|[-_ ]\(?[uµm]s\b)|\bon the host\b",
        re.I,
    ),
    "gpu": lazy(
        r"\b(?:gpu|kernel|device|cuda)(?:[- ](?:side|only))?[-_ ](?:(?:execution|run) ?)?(?:time|duration|latency)s?\b"
        r"|\b(?:gpu|kernel|device)[-_ ]\(?[uµm]s\b",
        re.I,
    ),
}
_DTYPE = lazy(
    r"(?<![a-z\d])(?:b?float(?:16|32|64)|(?:nv|mx)?fp(?:4|6|8|16|32|64)|bf16|tf32|(?<!\.)f(?:16|32|64)|e4m3|e5m2"
    r"|u?int[48]|w[48]a(?:4|8|16)|i?q[2-8]_[01k](?:_[sml])?)(?![a-z\d])(?! accum)",
    re.I,
)
_NAMES_NO_SHAPE = {
    *("kernel", "total", "median", "mean", "the", "gpu", "p50", "result", "results", "headline", "impact", "effect"),
    *("net", "summary", "measured", "nvidia", "amd", "geforce", "per", "call", "wall", "device", "average", "avg"),
    *("output", "on"),
}
_OVER: dict[Over, re.Pattern[str]] = {
    "best": lazy(
        r"\b(?:up ?to|\d (?:\w++ )?shapes (?:show|see|gain)"
        r"|(?:some|certain|a few|several) (?:\w++ )?(?:shapes|sizes|cases)|as much as|at best|at most"
        r"|best(?::|[- ]case)|peak(?:ing)? (?:speedup|at|of|gain)|max(?:imum|\.)?(?: speedup| gain|:| of| ?=?$))",
        re.I,
    ),
    "worst": lazy(
        r"\b(?:at least|worst|min(?:imum|\.)?(?: speedup|:| of(?! \w++ (?:runs|rounds))| ?=?$)"
        r"|(?:on|for|across) (?:all|every|each)\b)",
        re.I,
    ),
    "geomean": lazy(
        r"\b(?:geo[- ]?mean|geometric mean|gmean|average|avg|mean (?:speedup|gain|improvement)|overall)", re.I
    ),
}


class Shape(NamedTuple):
    written: str | None = None
    dims: tuple[tuple[str, int], ...] = ()
    sizes: tuple[int, ...] = ()
    part: str | None = None
    """What else its label names."""


def _size(written: str) -> int:
    return int(written[:-1]) * 1024 if written[-1].lower() == "k" else int(written)


def is_size_name(name: str) -> bool:
    return _SIZE_NAME.fullmatch(name[:32]) is not None and not _TUNING.search(name)


@lru_cache(maxsize=4096)
def shape_in(text: str) -> Shape:
    dims: dict[str, int] = {}
    for found in _NAMED.finditer(text):
        names = re.findall(r"\w++", found[1]) if found[1] else [re.sub("[ -]", "_", found[3].lower())]
        dims |= {name: _size(found[2] or found[4]) for name in names if is_size_name(name) and name not in dims}
    if packed := _PACKED.search(text):
        dims |= {name: int(value) for name, value in re.findall(r"([A-Z]++)(\d++)", packed[0])}
    unnamed = next((found for found in _UNNAMED.finditer(text) if not _OF_A_TILE.match(text, found.end())), None)
    if unnamed:
        return Shape(unnamed[0], sizes=_sizes(unnamed[0]))
    if dims:
        return Shape(" ".join(f"{name}={value}" for name, value in dims.items()), tuple(dims.items()))
    vague = _VAGUE.search(text)
    return Shape(vague[1] if vague else None)


def _sizes(written: str) -> tuple[int, ...]:
    sizes = tuple(map(_size, re.findall(_SIZE, written.replace("²", "^2").replace("³", "^3"), re.ASCII)))
    return sizes[:1] * sizes[-1] if re.search(r"[\^²³]", written) and sizes else sizes


def labelled(label: str) -> Shape | None:
    """The shape that a row's or a line's label stands for. A GPU, a dtype or a metric's name is none."""
    shape = shape_in(label)
    if shape.dims or shape.sizes:
        return shape._replace(part=_part(label, shape))
    rest = _without_setup(label)
    if len(label) > 80 or not any(map(_is_a_name, re.findall(r"[^\W_][\w.-]*+", rest))):
        return None
    return Shape(" ".join(re.sub(r"\s++,|\( *+\)", "", rest).split()).strip(" :,-=_"))


def _without_setup(label: str) -> str:
    return without_units(without_gpus(without_dtypes(label)))


def _is_a_name(word: str) -> bool:
    return not (sense(word.lower()) or role(word) or word.lower() in _NAMES_NO_SHAPE)


def _part(label: str, shape: Shape) -> str | None:
    """The words and settings of a label that its sizes leave over."""
    known = {name for name, _ in shape.dims}
    rest = _NAMED.sub(lambda found: "" if found[3] or known & set(re.findall(r"\w++", found[1])) else found[0], label)
    rest = _without_setup(_PACKED.sub("", _UNNAMED.sub("", rest)))
    words = re.findall(r"[^\W\d_][\w.-]*+(?:=\w++)?", rest)
    return " ".join(word for word in words if _is_a_name(word) and not _OF_SIZES.fullmatch(word)) or None


def component_in(text: str, title: str) -> str | None:
    """`GELU` of "on the GELU epilogue". What the title names is the whole change, and so confines nothing."""
    if not (found := _COMPONENT.search(text)):
        return None
    whole = re.sub(r"[\W_]", "", title.lower())
    names = (_part(found[1], shape_in(found[1])) or "").split()
    own = (name for name in names if re.sub(r"[\W_]", "", name.lower()) not in whole)
    return " ".join(name for name in own if name.lower() not in _ANY_COMPONENT) or None


def pass_in(text: str) -> str | None:
    """ "forward" or "backward", or both where they are timed together."""
    named = {"forward" if found[0][0] in "fF" else "backward" for found in _PASS.finditer(text)}
    return " ".join(sorted(named, reverse=True)) or None


@lru_cache(maxsize=4096)
def clock_in(text: str) -> Clock | None:
    """None where the text names both."""
    named = [clock for clock, pattern in _CLOCKS.items() if pattern.search(text)]
    return named[0] if len(named) == 1 else None


def within(shape: Shape, surroundings: Shape) -> Shape:
    """A caption's sizes hold for each line under it that does not give its own."""
    if not shape.written:
        return surroundings
    if shape.dims and surroundings.dims:
        return shape._replace(dims=tuple((dict(surroundings.dims) | dict(shape.dims)).items()))
    return shape


@lru_cache(maxsize=4096)
def dtype_in(text: str) -> str | None:
    return "/".join(dict.fromkeys(_DTYPE.findall(text))) or None


def without_dtypes(text: str) -> str:
    return _DTYPE.sub("", text)


@lru_cache(maxsize=4096)
def over_in(text: str) -> Over:
    return next((over for over, pattern in _OVER.items() if pattern.search(text)), "unstated")

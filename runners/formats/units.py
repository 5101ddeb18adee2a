"""Units as benchmarks write them, brought to one scale so that two sides can be compared."""

import re
from dataclasses import dataclass
from functools import lru_cache
from typing import Literal, NoReturn

from runners.formats.figure import OutputError

Better = Literal["lower", "higher"]


@dataclass(frozen=True)
class Unit:
    name: str
    scale: float = 1.0
    """What a figure as written is multiplied by, to be in `name`."""
    better: Better | None = None

    @property
    def is_definite(self) -> bool:
        """Words such as `time` give only a direction."""
        return self.better is not None and self.name.casefold() not in _VAGUE


_SECONDS = {"": 1.0, "m": 1e-3, "u": 1e-6, "μ": 1e-6, "n": 1e-9, "milli": 1e-3, "micro": 1e-6, "nano": 1e-9}
_SECONDS |= {"p": 1e-12, "pico": 1e-12}
_LONGER = {"min": 60.0, "minute": 60.0, "h": 3600.0, "hr": 3600.0, "hour": 3600.0}
_VAGUE = ("time", "runtime", "latency", "throughput", "bandwidth")
_PREFIXES = ["", "k", "m", "g", "t", "p"]
_PER_SECOND = r"(?:/|[ _]per[ _])s(?:ec(?:ond)?)?"
_TIME = re.compile(rf"({'|'.join(_SECONDS)})s(?:ec(?:ond)?s?)?(?:(?:/|[ _]per[ _])[a-z]+)?")
_FLOPS = re.compile(rf"([kmgtp]?)fl?ops?(?:{_PER_SECOND})?")
_BYTES = re.compile(rf"([kmgtp]?)(i?)b(?:ytes?)?(?:ps|_s|{_PER_SECOND})")
_OTHER_RATE = re.compile(rf"[a-z]+ ?{_PER_SECOND}|[kmgt]?ops|[fqt]ps|throughput|bandwidth")
_LONGEST = 80


@lru_cache(1024)
def parse_unit(written: str) -> Unit:
    """Times become seconds, and the two usual rates TFLOP/s and GB/s. Any other unit stays as it is."""
    written = written.strip()[:_LONGEST]
    text = written.casefold()
    if time := _TIME.fullmatch(text):
        return Unit("s", _SECONDS[time[1]], "lower")
    if longer := _LONGER.get(text.partition("/")[0].removesuffix("s")):
        return Unit("s", longer, "lower")
    if (flops := _FLOPS.fullmatch(text)) and (flops[1] or "/" in text or "per" in text):
        return Unit("TFLOP/s", 1000.0 ** (_PREFIXES.index(flops[1]) - 4), "higher")
    if rate := _BYTES.fullmatch(text):
        return Unit("GB/s", (1024 if rate[2] else 1000) ** _PREFIXES.index(rate[1]) / 1e9, "higher")
    if _OTHER_RATE.fullmatch(text):
        return Unit(written, better="higher")
    return Unit(written, better="lower" if text in ("cycles", "time", "runtime", "latency") else None)


@lru_cache(1024)
def unit_in(heading: str) -> str:
    """The unit that ends a heading such as `Time (ms)`, `median_us` or `bytes_per_second`; empty if there is none."""
    text = heading[-_LONGEST:].strip().rstrip(")]")
    starts = [0, *(gap.end() for gap in re.finditer(r"[\s_(\[-]+", text))]
    unit = next((text[start:] for start in starts if parse_unit(text[start:]).better), "")
    # `time_s` is in seconds, but `tokens_s` is per second.
    if unit == "s" and text.endswith("s_s"):
        return ""
    # In a heading, `min` is the least, and `h` a size.
    return "" if unit.casefold() in ("min", "h", "ps") else unit


def unit_at(text: str) -> str:
    """The unit with which the text after a figure starts, past any spread; empty if it is none that we know."""
    found = re.match(
        r" *(?:(?:±|\+/?-) *[\d.,]+ *)?([^\W\d]+(?:/[^\W\d]+)?)(?![^\W\d])(?: ?[:=]? ?([\d.]+) ?(\w*))?", text
    )
    if not found or not (unit := parse_unit(found[1])).is_definite:
        return "" if not found or found[1] != "m" or found[3] != "s" else _refuse_parts(found[0])
    if found[2] and unit.scale > 1 and unit.name == "s":
        # `1 min 30 s`, or `1.5 min 1.2 max 1.9`
        return _refuse_parts(found[0]) if parse_unit(found[3]).name == "s" else ""
    return found[1]


def _refuse_parts(rest: str) -> NoReturn:
    raise OutputError(f"a time goes on with `{rest.strip()}`; print it as one number")

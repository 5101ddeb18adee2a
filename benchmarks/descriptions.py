"""How long the worst descriptions take to read and check: `python -m benchmarks.descriptions`.

Each is 65,536 characters, GitHub's limit. Some are built to make patterns backtrack, and some to hold as many claims
as they can. `@` stands for a counter, which keeps the reader's caches from helping.
"""

import sys
import time
from collections.abc import Iterator
from contextlib import suppress

from rules.claims.check import check
from rules.claims.disclosure import discloses_slowdown
from rules.claims.read import read
from rules.claims.settings import ClaimSettings
from rules.errors import InputError

LENGTH = 65_536
BACKTRACKING = {
    "digits": ("", "1"),
    "digits and commas": ("", "1,111"),
    "digits and dots": ("", "1."),
    "lists": ("", "@.5/"),
    "lists of times": ("", "1.5/@us -> "),
    "asides": ("perf ", "(@% of the "),
    "components": ("2x faster ", "on the a@ b "),
    "shapes": ("", "1x"),
    "spaces": ("1", " "),
    "one word": ("", "a"),
    "joined words": ("than ", "a-"),
    "variable": ("with ", "A_"),
    "assignments": ("2x faster ", "M="),
    "combining marks": ("a", "\u0316\u0301"),
    "dashes": ("", "-"),
    "arrows": ("", "@ -> "),
    "brackets": ("", "[("),
    "links": ("", "![a]("),
    "emphasis": ("", "*a _b ~~"),
    "quotes": ("", ' "a b'),
    "open tags": ("", "<td <a "),
    "open comments": ("", "<!--"),
    "fences": ("", "```\n"),
    "fences in quotes": ("", "> ```\n>> "),
    "pipes": ("", "|"),
    "lines of pipes": ("", "|@|\n"),
    "rules": ("", "|-|-|-|\n"),
    "too wide": ("", "|@" * 45 + "\n"),
    "ragged pipes": ("", "a|@|\nb|c|d|e\n"),
    "aligned headers": ("", "a@  b\n"),
    "short lines": ("", "@\n\n"),
    "headings": ("", "## a@\n"),
    "lone times": ("", "> @ms"),
    "lone rates": ("```\n", "@ GB/s\t:"),
    "denials": ("", "not a no @ without the "),
    "failures": ("", "fails before @ on the max abs "),
    "memory": ("", "peak memory @ GB of "),
    "purposes": ("", "improve a@ fix b "),
    "pictures": ("", "![a@] <img "),
    "GPUs": ("", "rtx pro H100 sm_@ "),
}
CROWDED = {
    "multipliers": ("faster ", "@x, "),
    "percentages": ("latency ", "-.@% "),
    "sentences": ("", "@x faster. "),
    "ranges": ("", "1-@x faster at M=@. "),
    "pairs": ("", "@us->2us "),
    "ratios in cells": ("Benchmark:\n\n" + "|a" * 12 + "|\n", "|@.5 (+9%)" * 12 + "|\n"),
    "versus": ("", "@us vs 2us old "),
    "sides": ("", "old:@us\nnew:2us\n"),
    "rates": ("On H100:\n", "@TF "),
    "memory claims": ("", "@% less memory. "),
    "memory table": ("Memory:\n\n|N" + "|old MB|new MB" * 6 + "|\n", "|@" + "|3|2" * 6 + "|\n"),
    "slowdowns": ("", "Slowdown: @% at M=@\n"),
    "unread": ("", "a @us b 2us\n"),
    "accuracy": ("", "Bit-exact @. "),
    "long table": ("|N|old us|new us|\n|-|-|-|\n", "|@|3|2|\n"),
    "wide table": ("|N" + "|speedup" * 30 + "|\n" + "|-" * 31 + "|\n", "|@" + "|2" * 30 + "|\n"),
    "many tables": ("", "|a us|b us|c us|d us|e us|f us|gain|gain|gain|gain|\n|@|2|3|4|5|6|97|98|99|96|\n\n"),
    "html table": ("<table><tr><th>N<th>speedup</tr>", "<tr><td>@<td>2x</tr>"),
    "block": ("```kernelgate\nclaims:\n", "- ratio: @\n"),
    "blocks": ("", "```kernelgate\nclaims: [{ratio: @}]\n```\n"),
    "nested block": ("```kernelgate\nclaims: ", "["),
}


def descriptions(length: int = LENGTH) -> Iterator[tuple[str, str]]:
    for name, (opening, repeated) in (BACKTRACKING | CROWDED).items():
        pieces = (repeated.replace("@", str(n)) for n in range(1, length // len(repeated) + 2))
        yield name, (opening + "".join(pieces))[:length]


def review(description: str) -> int | None:
    """All that a review does with a description. The number of claims, or None if it is refused."""
    with suppress(InputError):
        claims = read(description)
        check(description, claims, ClaimSettings())
        discloses_slowdown(description, claims, lambda claim: False)
        return len(claims)
    return None


def main() -> int:
    review("```kernelgate\nclaims: []\n```")  # imports are no part of the figure
    times = {}
    for name, description in descriptions():
        began = time.process_time()
        claims = review(description)
        times[name] = time.process_time() - began
        print(f"{name:20} {times[name]:6.3f} s  {'refused' if claims is None else f'{claims} claims'}")
    for title, names in (("built to backtrack", BACKTRACKING), ("crowded with claims", CROWDED)):
        slowest = max(names, key=times.__getitem__)
        print(f"Slowest of {len(names)} {title}: {times[slowest]:.3f} CPU seconds ({slowest})")
    return int(max(times.values()) >= 1)


if __name__ == "__main__":
    sys.exit(main())

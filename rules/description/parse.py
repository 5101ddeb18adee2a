"""A description as its author's own words: without template comments, quotations of others and struck-out text."""

import re
from functools import cached_property, lru_cache

from rules.description import markup
from rules.description.passages import Passage, Sentence, passages

MAX_CHARACTERS = 1 << 19
"""A longer text is not looked at, and `claims.read` refuses it.

GitHub allows far less, but a long branch's commit messages may stand in for a description.
"""


class Description:
    """Its first line is the title. Each view is worked out when it is first asked for."""

    def __init__(self, text: str) -> None:
        self._segments = markup.segments(text)

    @cached_property
    def markdown(self) -> str:
        """The prose outside code blocks, with its links, lists and emphasis."""
        return "\n\n".join(text for language, text in self._segments if language is None)

    @cached_property
    def passages(self) -> list[Passage]:
        """Sentences and tables in plain text, without unticked boxes and source code."""
        return passages([line for segment in self._segments for line in markup.plain_lines(segment)])

    @cached_property
    def sentences(self) -> list[Sentence]:
        """Those that the author wrote, and did not paste from a terminal."""
        return [passage for passage in self.passages if isinstance(passage, Sentence) and not passage.output]

    def blocks(self, language: str | None = None) -> list[str]:
        """The content of the fenced blocks in that language, or in any."""
        return [text for own, text in self._segments if own is not None and language in (None, own)]

    def declarations(self, name: str) -> list[str]:
        """What follows `name:` at the start of a line. A report offers such lines in a code block, so those count."""
        line = re.compile(rf"^[ \t*+`-]*+(?:\[x\] [*`]*+)?{re.escape(name)}[*`]*+:[ \t*`]*+(.*)", re.I | re.M)
        return [value.strip() for segment in self._segments for value in line.findall(segment.text)]


def parse(text: str) -> Description:
    return _parse(text if len(text) <= MAX_CHARACTERS else "")


_parse = lru_cache(maxsize=4)(Description)

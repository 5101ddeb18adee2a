"""What commit messages add to the evidence that one commit is a copy of another."""

import re
from collections.abc import Mapping

from rules.patterns import lazy
from rules.stack.match import Match

_PICKED = lazy(r"cherry picked from commit ([0-9a-f]{7,64})")
_IDENTITY = lazy(r"^(Change-Id|stack-info|Pull[ -]Request(?:[ -]resolved)?|Differential Revision): *(\S.*)", re.M)
_NUMBER = lazy(r"(?: \(#\d+\))+$")


class Provenance:
    def __init__(self, messages: Mapping[str, str]) -> None:
        self._messages = messages

    def subject(self, commit: str) -> str:
        return self._messages[commit].partition("\n")[0].strip()

    def links(self, match: Match) -> list[str]:
        """Each sign, in words, that the messages are of the same work."""
        signs = (sign for copy in match.copies for sign in self._signs(copy.commit, match.original.commit))
        return list(dict.fromkeys(signs))

    def _signs(self, copy: str, original: str) -> list[str]:
        ours, theirs = self._messages[copy], self._messages[original]
        shared = set(_IDENTITY.findall(ours)) & set(_IDENTITY.findall(theirs))
        signs = [f"the same `{name}` trailer" for name, _ in sorted(shared)]
        if any(
            sha.startswith(named) for sha, text in ((original, ours), (copy, theirs)) for named in _PICKED.findall(text)
        ):
            signs.append("a cherry-pick line")
        subject = _NUMBER.sub("", self.subject(copy))
        if len(subject.split()) >= 3:  # "Fix lint" says nothing of which work it is
            if subject == _NUMBER.sub("", self.subject(original)):
                signs.append("the same subject")
            elif f"\n* {subject}\n" in theirs.replace("\r", ""):
                signs.append("a subject listed in the squash's message")
        return signs

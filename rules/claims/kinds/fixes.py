"""Claims that something fails without the change: a test, or the build."""

import re
from collections.abc import Iterator, Sequence

from rules.claims.claim import Asserts, Claim
from rules.claims.reading import Excerpt, FoundClaim
from rules.description.passages import Sentence
from rules.patterns import lazy

_THE_CHANGE = r"(?:the |this |these |my |that )?(?:[\w-]++ )?(?:change|fix|patch|pr|commit|guard|it|this)(?:e?s)?\b"
_BEFORE = (
    rf"(?:without {_THE_CHANGE}|before(?: {_THE_CHANGE}|(?=[,.;)]| and| but|$))"
    r"|(?:on|against|at) (?:the )?(?:current |unpatched |unmodified |unfixed |old )?(?:origin/|upstream/)?"
    r"(?:main|master|parent|base|trunk|unpatched|unfixed|old code)\b|previously|pre-fix)"
)
_NO_BUILD = (
    r"(?:(?:did|does|would|could|was|do)(?: not|n't)|fail(?:s|ed|ing)? to|cannot|can't|won't) (?:even )?"
    r"(?:compile|build)\b"
)
_BUILD_FIX = lazy(
    rf"\b{_NO_BUILD}[^.;]{{0,60}}?\b{_BEFORE}|\b{_BEFORE}[^.;]{{0,80}}?\b{_NO_BUILD}"
    r"|\b(?:did(?: not|n't)|failed to|used to fail to) (?:compile|build)\b"
    r"|\b(?:fix(?:es|ed)?|resolves?) (?:[\w-]++ ){0,4}(?:compil(?:e|er|ation)|build) (?:error|failure|break)"
    r"|\bnow (?:compiles|builds)\b|\b(?:compiles|builds) (?:again|now)\b",
    re.I,
)
_TEST_FIX = lazy(
    rf"\b(?<!0 )(?:fail(?:s|ed)?|red|crash(?:es|ed)?)\b(?! to (?:compile|build))[^.;]{{0,40}}?\b{_BEFORE}"
    rf"|\b{_BEFORE}[^.;]{{0,60}}?\bfail(?:s|ed)?\b(?! to (?:compile|build))",
    re.I,
)
_A_TEST = lazy(
    r"(?<![a-z])(?:tests?|reproducer|repro|(?<!\bin )(?<!\bin the )cases?)(?![a-z])"
    r"|\bpass(?:es)? (?:after|with|now|here)",
    re.I,
)
_NOT_THE_CODE = lazy(r"\b(?:docs?|documentation|docker\w*+|wheels?|ci|lint\w*+|packaging)\b", re.I)
_PRE_EXISTING = lazy(
    r"\b(?:pre-?existing|unrelated|also fail\w*+|too|as well|already fail\w*+|same|identically|both|known|flaky"
    r"|not addressed|still fail\w*+)\b",
    re.I,
)
_COMPILER_ERROR = lazy(
    r"[)\d]: (?:fatal )?error\b|\bstatic assertion failed\b|\bptxas (?:fatal|error)|\bundefined reference to\b"
)
_NAMES_A_FIX = lazy(r"(?:.*[]:] |this \w++ )?(?:fix|resolve)", re.I)
_FIXES_IT = lazy(r"\b(?:this (?:pr |patch |change |commit )?|(?:^|(?<=[]:] )))(?:fix(?:es)?|resolves)\b(?! #)", re.I)


def read_fixes(sentences: Sequence[Sentence]) -> Iterator[FoundClaim]:
    """However often it is said, there is one test to run, or one build."""
    written = [sentence for sentence in sentences if not sentence.output]
    last = {
        asserts: sentence
        for before, sentence in zip([None, *written], written, strict=False)
        if (asserts := _failure_in(sentence, before))
    }
    said = last.get("build")
    if said and said.listed and _NAMES_A_FIX.match(said.text) and not re.search(r"(?i)build|compil", written[0].text):
        del last["build"]  # a squashed commit lists the fixes to its own earlier parts
    if "build" not in last and any(_COMPILER_ERROR.search(sentence.text) for sentence in sentences):
        said = next((sentence for sentence in written if _FIXES_IT.search(sentence.text)), None)
        last |= {"build": said} if said else {}
    for asserts, sentence in last.items():
        claim = Claim("", "fix", sentence.text, hardware=Excerpt.of(sentence).gpus(), asserts=asserts)
        yield FoundClaim(claim, sentence.context)


def _failure_in(sentence: Sentence, before: Sentence | None) -> Asserts | None:
    text = sentence.text
    subject = before.text if before and text.startswith(("It ", "They ", "Both ")) else text
    asserts: Asserts
    if (found := _TEST_FIX.search(text)) and _A_TEST.search(subject):
        asserts = "test"
    elif (found := _BUILD_FIX.search(text)) and not _NOT_THE_CODE.search(text):
        asserts = "build"
    else:
        return None
    return asserts if sentence.asserts(found, tools_count=True) and not _PRE_EXISTING.search(text) else None

"""Whether the author states something as a fact about this change: not a plan, a denial, or another's result."""

import re
from functools import lru_cache

from rules.patterns import lazy

_TOOL = (
    r"(?:re)?compil(?:e|es|ations?|ing)|(?:re)?build(?:s|ing)?|jit|(?:auto)?tun(?:e|er|ing)|imports?|install\w*+"
    r"|linking|lowering|codegen|start-?up|(?:py)?tests?|testing|suite|ci|lint\w*+|downloads?|instantiation"
)
"""Not "search", "parsing", "analysis" or "upload": kernels do those too."""
_TOOLING = lazy(
    r"(?<![.\w])(?<!\bat )(?!(?:(?<=\bto )|(?<=\ba ))compile time)"
    r"(?!compile-time(?! (?:reduc|improv|wall|cost|overhead|optim|sav|impact|regress)))"
    rf"(?:{_TOOL})[- ](?:wall[- ](?:clock )?)?"
    r"(?:times?|speed|latency|duration|cost|overhead|faster|takes?|took|runtime)\b"
    r"|\b(?:faster|speed(?:s|ing)?[- ]?up|sped up|accelerates?|slow(?:er)?) "
    r"(?:(?:the|of|in|for|to|our|cold|unit|parallel|editable|incremental|kernel) ){0,3}"
    rf"(?:{_TOOL}|dev\w*+|iteration|docs?|convergence|scripts?|download\w*+)\b"
    r"|\b(?:faster|speed(?:s|ing)?[- ]?up) (?:(?!in |for |with |by |on |at )[\w/-]++ ){1,3}"
    r"(?:compilation|builds?|uploads?)\b"
    r"|\b(?:build|compil(?:e|ation)) perf|\b(?:cold|clean|full|incremental|parallel)[- ](?:compil|build)|\btimeouts?\b"
    r"|(?<![.\w])(?:compiles?|compilation|builds?|tests?|suite|ci)\b(?>(?: (?:now|runs?|is|are))*)(?: \S++)? "
    r"(?:faster|in \d)",
    re.I,
)
"""Time that the tools take, and not the kernel."""
_BUILDS_DATA = lazy(r"\b(?:index|tree|graph|table|histogram|mask|metadata)[- ](?:re)?build\w*+", re.I)
NAMES_A_TOOL = lazy(
    rf"(?<![.\w])(?:{_TOOL}|search|analysis|nvcc|ptxas|pytest|ccache|passed|timeouts?|test_\w++)\b", re.I
)

_MAYBE_A_TOOL = lazy(r"\b(?:search|analysis|parsing|tracing|collection|upload|job) (?:times?|takes|took)\b", re.I)
SUBSECOND = lazy(r"\d ?[nuµm]s\b")

_PLAN = lazy(
    r"\b(?:(?:should|could|would|might|may)(?! be noted)(?=(?: [^\s:]*+){0,9}$)"
    r"|todo|follow-?ups?|later pr|next steps?"
    r"|future(?= work| pr|[:,])|in the future|plan(?:s|ned|ning)? (?:is )?to|aim(?:s|ing)?(?= to| is| for| at)"
    r"|hope(?:fully)?|goal(?= is| of|:)|expect(?:s|ed)? (?:to|a|an|about|up|speed\w*+|gain|~|\d)|we expect|i expect"
    r"|potentially|(?:potential|projected)(?= to| for| at|:| ~?\d| (?:\w++ )?(?:speed|gain|improv|sav|win))"
    r"|in theory|theoretically|target(?:s|ing)? (?:is |of |a )?~?\d|target:|expected:|whether"
    r"|(?:we|i)(?:'ll| will| want| intend)|will (?:try|add|need|look|follow)|roadmap|next pr"
    r"|(?:when|once)(?= no\b)|until(?= no\b| \w+ed\b)|if (?:it|this|the|a)(?![^,]*+,)"
    r"|if we|unless|must|needs? to|(?:has|have) to(?= match| be\b)"
    r"|(?:check|assert|require)(?:s|ing) that|^(?:verify|test|check|ensure) that|test (?:ensures|asserts|checks)"
    r"|(?:deferred|pending)(?=[:),]| to| until| a | the ))(?![a-z])",
    re.I,
)
_LATER = lazy(
    r"\b(?:todo|future (?:work|prs?)|in the future|(?:an?|in|for) follow-?ups?\b(?! to| on| of)|(?:later|next) prs?"
    r"|(?:follow-?up|next step)s?(?::| prs?| work| will| is)|roadmap)",
    re.I,
)
_PLANNED_AFTER = lazy(
    r"\b(?:is|are) (?:planned|expected|possible|the goal|left)\b|\bin (?:a|the) (?:follow-?up|future|later|next)\b"
    r"|^ (?:expected|anticipated)\b",
    re.I,
)
_OTHER_CHANGE = (
    r"(?:#\d++|\b(?:previous|earlier|prior|parent|last|another|other|that|upstream) (?:pr|commit|patch|attempt))"
)
_HEARSAY = lazy(
    rf"{_OTHER_CHANGE}\)?(?:'s|,? (?>(?:which |that |already |had |has )*)"
    r"(?:gave|gives|got|gets|made|makes|achieved|achieves"
    r"|showed|shows|reported|reports|measured|claimed|claims|brought|delivered|landed|added|introduced|improved|sped"
    r"|was"
    r"|saw|cut|reduced))\b|^(?:in|see|per|from) (?:pr )?#\d|\(from (?:pr )?#\d"
    r"|^in,? (?:we|i)\b|\breported to\b|\baccording to\b|^revert\b|\bthis reverts\b"
    r"|\b(?:paper|blog|authors?|issue|readme|docs|users?|vendor|nvidia|amd) (?:\w++ )?"
    r"(?:reports?|reported|claims?|claimed|says?|said|shows?|quotes?)\b",
    re.I,
)
_CREDITED_AFTER = lazy(rf"^(?: \w++){{0,3}} (?:from|in|of|by) (?:pr |the )?{_OTHER_CHANGE}", re.I)
_TURNS_TO_THIS_CHANGE = lazy(r"\bthis\b|\bnow\b|\bhere\b", re.I)
_DENIED = lazy(
    r"(?:(?:\b(?:not(?! just| only)|never|no longer|cannot|nor|neither|rejects?|negat\w++|gave up)|n't)"
    r"(?: \w[\w-]*+){0,3}"
    r"|(?<!=)\b(?:0|no|zero|none)(?: (?!results|gives|yields|brings)\w++){1,3})"
    r" ?[~><]?$",
    re.I,
)
_OTHER_WORK = lazy(
    r"^\W*+(?:future|follow-?ups?(?! to| on| of)|next steps?|to-?do|roadmap"
    r"|related (?!issue)|out of scope|planned|summary by \w++$"
    r"|(?:\w++ ){0,3}(?:tried|rejected|abandoned)\b(?: \w++){0,3}:?$|alternatives|negative results|dead ends)\b",
    re.I,
)
"""Headings over what this change does not do, and over a review bot's summary."""
_NOT_KEPT = lazy(
    r"\b(?:(?:i|we|also|was|were) (?:also |first )?(?:tried|attempted|experimented|prototyped)|^tried"
    r"|(?:is|are|was|were|so|and) (?:\w++ )?(?:rejected|abandoned|left (?:alone|out))"
    r"|(?:was|so) (?:\w++ )?discarded"
    r"|not (?:kept|adopted|included|shipped|worth|pursued|wired|taken|retained)|deliberately not"
    r"|(?:an|the) earlier (?:version|revision|draft))\b",
    re.I,
)
_THRESHOLD = lazy(r"\bonly (?:where|when|if)\b[^,]*(?:more than|at least|over|>=?|≥) ?$", re.I)
_THE_PROBLEM = lazy(
    r"^\W*+(?:the )?(?:motivation|context|problem|root cause|background|issue|bug|symptoms?|why)(?:\W*+$|:)"
    r"|(?<!change )(?<!pr )(?<!patch )(?<!fix )"
    r"\b(?:(?<!this )causes?|caus(?:ed|ing)|led to|introduced|produced)\b"
    r"|\b(?:is|are) (?:now )?gone\b|^without\b"
    r"|^the (?:old|previous|original)\b(?!.*\b(?:now|new|this|than)\b)|\bso (?:\S++ ){1,3}(?:stays|keeps its)\b"
    r"|\b(?:clos|fix|recover|resolv|remov)(?:e|e?s|ed|ing)? (?:the|an?) (?:\S++ ){1,3}(?:regression|slowdown)",
    re.I,
)
_IN_THE_PAST = lazy(
    r"\b(?<!\bit )(?:was|were|ran|sat|used to|leaving|left)(?: \S++){0,4} ?$|\bf(?:alls?|ell) back to\b", re.I
)
_OF_THIS_CHANGE = lazy(r"\b(?:this(?! causes)|now|here|new|but|after|fix|we|i|costs?|trade-?off)\b", re.I)
_A_TEST_IS_FOR = lazy(
    r"\b(?:to (?:verify|check|ensure|make sure|confirm|assert)|asserts?|asserting|required to)\b", re.I
)


def is_asserted(text: str, start: int, end: int, lead: str = "", tools_count: bool = False) -> bool:
    """Of what stands between those offsets."""
    before = _leading_up_to(text, start)
    after = re.split(r"[;,(]| and | but | so | while | whereas | though ", text[end : end + 80], maxsplit=1)[0]
    near = re.split(r", (?:and|but|so|which) | while | -- | — ", before)[-1]
    if text.endswith("?") or is_about_other_work(lead) or is_denied(before) or _THRESHOLD.search(before):
        return False
    if _PLAN.search(near + text[start : start + 3]) or _PLANNED_AFTER.search(after) or _A_TEST_IS_FOR.search(near):
        return False
    if _is_hearsay(before, after):
        return False
    clause = near[-80:] + text[start:end] + after
    is_of_a_tool = is_tooling(clause) or (_MAYBE_A_TOOL.search(clause) and not SUBSECOND.search(text))
    return tools_count or not (is_of_a_tool or is_tooling(lead))


def is_about_something_else(text: str, start: int, end: int, lead: str = "") -> bool:
    """Whether what stands between those offsets is clearly no claim: a tool's time, other work, a question or a denial.

    Much that is not asserted is not this either. "It should be 10% faster" is for somebody to look at.
    """
    before = _leading_up_to(text, start)
    clause = before + text[start:].partition(";")[0]
    return bool(
        text.endswith("?")
        or is_denied(" ".join(before.split()[-2:]))
        or is_tooling(clause)
        or is_tooling(lead)
        or is_about_other_work(lead)
        or is_abandoned(text, start)
        or _LATER.search(clause)
        or _is_hearsay(before, text[end : end + 80])
    )


def _leading_up_to(text: str, start: int) -> str:
    return text[max(start - 200, 0) : start].rpartition(";")[2]


def _is_hearsay(before: str, after: str) -> bool:
    """Whether the words around a figure credit it to another change, a paper or a vendor."""
    source = _HEARSAY.search(before)
    return bool(_CREDITED_AFTER.search(after) or (source and not _TURNS_TO_THIS_CHANGE.search(before, source.end())))


def is_denied(before: str) -> bool:
    """Whether the words that lead up to a statement deny it, as "does not" and "no longer" do."""
    return _DENIED.search(before[-50:]) is not None


def is_abandoned(text: str, start: int) -> bool:
    """Whether the figure there is of an experiment that the change does not contain."""
    clause = text[:start].rpartition(";")[2] + text[start:].partition(";")[0]
    return _NOT_KEPT.search(clause) is not None and not _TURNS_TO_THIS_CHANGE.search(text[max(start - 60, 0) : start])


def is_of_the_problem(sentence: str, was_about_it: bool) -> bool:
    """A paragraph that tells of the problem does so until it turns to the change."""
    return bool(was_about_it or _THE_PROBLEM.search(sentence)) and not _OF_THIS_CHANGE.search(sentence)


def is_old_slowdown(before: str, sentence: str, *captions: str) -> bool:
    """Whether a slowdown, as in "long rows ran 5x slower", is what the change fixes, and not what it costs."""
    if _THE_PROBLEM.search(sentence):
        return True
    is_past = _IN_THE_PAST.search(before[-160:]) or any(map(_THE_PROBLEM.search, captions))
    return bool(is_past) and not _OF_THIS_CHANGE.search(sentence)


@lru_cache(maxsize=1024)
def is_tooling(text: str) -> bool:
    return _TOOLING.search(_BUILDS_DATA.sub("", text)) is not None


@lru_cache(maxsize=1024)
def is_about_other_work(caption: str) -> bool:
    return _OTHER_WORK.search(caption) is not None

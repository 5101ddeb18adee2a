"""What a detector is, and what it yields."""

from collections.abc import Callable, Iterable, Mapping
from dataclasses import dataclass, field
from typing import Literal, NamedTuple

from rules.finding import Severity
from rules.guards.analysis.change import Analysis
from rules.guards.analysis.pair import FunctionPair
from rules.source.program import Function, Statement

How = Literal["removed", "weakened", "one-more-value", "conditional", "debug-only", "ignored", "falls-through"]


@dataclass(frozen=True)
class Loss:
    kind: str
    how: How
    check: Statement
    """On the base, where the check starts."""
    function: Function
    """On the base."""
    now: Statement | None = None
    """On the head, what stands in its place."""
    protects: Statement | None = None
    """On the head, something that it protected."""
    action: Statement | None = None
    """The `throw` of an if-throw."""
    is_excused: bool = False
    """The code itself gives a good reason, as a skip for one platform does."""
    only_extends_a_list: bool = False
    """A refusal names more values that it accepts, and is otherwise as it was."""
    is_reworked: bool = False
    """The code round it is rewritten, or gains something that may serve in its place."""


class Example(NamedTuple):
    """An edit that loses one protection. The manual shows `before` and `after`, and a test runs the edit."""

    path: str
    source: str
    """The file on the base, with `...` where `before` stands."""
    before: str
    after: str


class Severities(NamedTuple):
    """By the evidence that a loss is meant: the description explains it, or a test of that code is added."""

    unsupported: Severity
    partly: Severity
    fully: Severity


@dataclass(frozen=True)
class Detector:
    kind: str
    noun: str
    """What is lost, as the start of a sentence: "A barrier"."""
    risk: str
    """What goes wrong without it, and on which input."""
    example: Example
    severities: Severities
    in_function: Callable[[FunctionPair], Iterable[Loss]] = lambda _: ()
    """Is given each function that changed."""
    in_change: Callable[[Analysis], Iterable[Loss]] = lambda _: ()
    """Is called once, for losses that no pair of functions shows."""
    is_in_tests: bool = False
    """Then it blocks only where the change also edits the code that the test runs."""
    to_explain: str = ""
    """What a description must say to excuse the loss. If empty, nothing excuses it."""
    mentions: str = ""
    """The words by which a description names this kind."""
    fates: Mapping[How, str] = field(default_factory=dict)
    """What has happened to it, where the general wording does not fit."""


PROTECTION = Severities("warning", "warning", "note")
"""For a loss that reading can only suspect. A run settles it."""

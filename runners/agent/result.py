"""What comes of a comparison, by a case file or by a command."""

from collections.abc import Iterable
from dataclasses import dataclass, field
from typing import Any

from runners.agent.process import LOG_BYTES

_MAX_MESSAGE = 400


class Failure(Exception):
    """A process did not do what was asked. `side` is None where that is neither side's fault."""

    def __init__(self, kind: str, side: str | None, message: str, log: str = "", refused: bool = False) -> None:
        super().__init__(message)
        self.refused = refused
        """The code itself raised an error on purpose."""
        self.kind, self.side, self.message, self.log = kind, side, message[:_MAX_MESSAGE], log[-LOG_BYTES:]


@dataclass
class Result:
    """Filled in as the run goes, so that a failure loses nothing that was found before it."""

    rows: list[dict[str, Any]] = field(default_factory=list)
    accuracy: list[dict[str, Any]] = field(default_factory=list)
    identical: str | None = None
    problems: list[dict[str, Any]] = field(default_factory=list)
    environment: dict[str, str] = field(default_factory=dict)
    variations: list[str] = field(default_factory=list)
    passed_over: list[dict[str, Any]] = field(default_factory=list)

    def report(
        self, kind: str, side: str | None, message: str, shape: dict[str, Any] | None = None, log: str = ""
    ) -> None:
        if not self.has(kind, side, shape):
            self.problems.append({"kind": kind, "side": side, "message": message, "shape": shape, "log": log})

    def pass_over(self, source: str, cause: str, detail: str, functions: Iterable[str]) -> None:
        """A test, a script or a call gave nothing to measure those changed functions by."""
        entry = {"source": source, "cause": cause, "detail": detail[:_MAX_MESSAGE], "functions": sorted(functions)}
        if entry not in self.passed_over:
            self.passed_over.append(entry)

    def has(self, kind: str, side: str | None, shape: dict[str, Any] | None) -> bool:
        return any((each["kind"], each["side"], each["shape"]) == (kind, side, shape) for each in self.problems)

    def lost_precision(self) -> bool:
        return any(each["kind"] == "precision-loss" for each in self.problems)

    def new_arm_is_wrong(self) -> bool:
        """Where the base is right. The speed of such a kernel means nothing."""
        wrong = (each for each in self.problems if (each["kind"], each["side"]) == ("wrong-result", "new"))
        return any(not self.has("wrong-result", "old", each["shape"]) for each in wrong)

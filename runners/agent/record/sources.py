"""Runs the best-placed tests and scripts of a tree, a few at a time, and gathers the calls that they leave."""

import hashlib
import json
import re
import time
from collections.abc import Callable, Iterator, Mapping, Sequence
from contextlib import suppress
from dataclasses import dataclass, field
from functools import partial
from pathlib import Path
from typing import Any

from runners.agent import bytecode
from runners.agent.case.plan import Plan
from runners.agent.case.teams import together
from runners.agent.record import orders
from runners.agent.record.calls import Array, Call
from runners.agent.record.choosing import pick
from runners.agent.result import Failure, Result
from runners.agent.settings import MIB
from runners.agent.workspace import Workspace

_AT_ONCE = {"test": 3, "script": 2}
_NEAR = 0.7
_MOST_WAVES = 3
_GRACE = 5
_MOST_CALL_BYTES = 64 * MIB
_JOURNAL = "journal.json"
_CAUSES = {
    "missing-package": re.compile(r"No module named|could not import|PackageNotFound|needs? pytest"),
    "several-gpus": re.compile(
        r"(?i)\b(?:[2-9]|two|multi(?:ple)?)[- ]?(?:gpus?|cuda|devices)|world_size|env var.*RANK"
    ),
    "out-of-time": re.compile(r"ran out of time"),
    "no-gpu": re.compile(
        r"(?i)no (?:nvidia|cuda)|cuda (?:is )?not|not compiled with cuda"
        r"|(?:requires?|needs?) (?:a )?(?:cuda|gpu)|active drivers"
    ),
}


@dataclass(frozen=True)
class Settings:
    """What the host asks of a recording."""

    targets: list[str]
    """The changed functions that no configured benchmark covers."""
    folders: list[str]
    barred: list[str]
    """Scripts that are not the trusted branch's."""
    budget: float
    rows: int
    wanted: list[list[int]]
    claimed: list[list[tuple[str, int]]]
    stages: list[str]
    """The passes that claims name."""
    supplied: bool
    found_build: str | None


@dataclass
class Gathered:
    calls: list[Call] = field(default_factory=list)
    tests: dict[str, list[str]] = field(default_factory=dict)
    """By file, the cases that passed and reached the change."""


def record(
    plan: Plan,
    settings: Settings,
    workspace: Workspace,
    tree: str,
    folder: Path,
    result: Result,
    on_test: Callable[[str], None],
) -> Gathered:
    """Leaves each call's file in `folder`. `on_test` hears of each test file as it starts."""
    watched = [function for function in plan.watched[tree] if function["id"] in settings.targets]
    key = ("calls", _own_version(), [each["id"] for each in watched], settings.folders, settings.budget, plan.build)
    if tree == "base" and workspace.recall(folder, tree, *key):
        workspace.progress(f"{plan.name}: reusing the calls that were recorded on this base")
        journal = json.loads((folder / _JOURNAL).read_bytes())
    else:
        folder.mkdir()
        journal = _Recorder(plan, settings, workspace, tree, watched, folder, on_test).run() if watched else []
        if tree == "base" and any("call" in event for _, events in journal for event in events):
            (folder / _JOURNAL).write_text(json.dumps(journal))
            workspace.remember(folder, tree, *key)
    recording = Gathered()
    best = {each["id"]: max((source["scores"][each["id"]] for source, _ in journal), default=0) for each in watched}
    for source, events in journal:
        # What kept a far-fetched source from running is not why a function went unreached.
        sought = {name for name, score in source["scores"].items() if score and score >= _NEAR * best[name]}
        with suppress(KeyError, TypeError, AttributeError):  # the repository's code shares the process that wrote them
            recorded = _read(source, events, folder, recording)
            if lacking := sought - recorded:
                _explain(source, events, lacking, plan.on_gpu, result)
    return recording


def _own_version() -> str:
    inside = Path(__file__).parent / "inside"
    return hashlib.sha256(b"".join(path.read_bytes() for path in sorted(inside.glob("*.py")))).hexdigest()


@dataclass(frozen=True)
class _Recorder:
    plan: Plan
    settings: Settings
    workspace: Workspace
    tree: str
    watched: Sequence[Mapping[str, Any]]
    folder: Path
    on_test: Callable[[str], None]

    def run(self) -> list[tuple[dict[str, Any], list[dict[str, Any]]]]:
        deadline = time.monotonic() + self.settings.budget
        waiting = self._survey()
        journal: list[tuple[dict[str, Any], list[dict[str, Any]]]] = []
        missing = {function["id"] for function in self.watched}
        for _ in range(_MOST_WAVES):
            if not (wave := _next_wave(waiting, missing)) or deadline - time.monotonic() < self.settings.budget / 4:
                break
            paths = ", ".join(source["path"] for source in wave)
            self.workspace.progress(f"{self.plan.name}: recording {paths} on the {self.tree}")
            for source in wave:
                if source["kind"] == "test" and self.tree == "base":
                    self.on_test(source["path"])
            runs = [partial(self._one, len(journal) + index, source, deadline) for index, source in enumerate(wave)]
            reports = together(runs)
            uncompiled = [file for events in reports for event in events for file in event.pop("uncompiled", ())]
            bytecode.fill(self.workspace.bench.builds.bytecode, uncompiled)
            journal += zip(wave, reports, strict=True)
            waiting = [source for source in waiting if source not in wave]
            missing -= {
                name for _, events in journal for event in _sound_calls(events) for name in event.get("reached", ())
            }
            # Names far from the change are worth a try only while nothing has been found.
            if len(missing) < len(self.watched):
                waiting = [each for each in waiting if any(each["scores"][name] > _NEAR for name in missing)]
        return journal + [
            (source, [{"ended": "skipped", "reason": "it ran out of time"}]) for source in _next_wave(waiting, missing)
        ]

    def _survey(self) -> list[dict[str, Any]]:
        self.workspace.progress(f"{self.plan.name}: looking for tests and scripts that reach the change")
        order = {
            "do": "survey",
            "watched": self.watched,
            "folders": self.settings.folders,
            "barred": self.settings.barred,
            "edited": [*self.workspace.harness],
        }
        process = orders.start(self.workspace, orders.place(self.workspace, "survey", self.tree), self.plan, order)
        events, finished = orders.finish(self.workspace, process, self.plan.timeout / 4)
        if not events:
            raise Failure("runner-failed", None, "the tests and scripts could not be read", finished.log)
        return list(events[0]["sources"])

    def _one(self, number: int, source: Mapping[str, Any], deadline: float) -> list[dict[str, Any]]:
        place, patience = orders.place(self.workspace, f"recorder-{number}", self.tree), deadline - time.monotonic()
        patience = min(patience, self.settings.budget * (0.8 if source["kind"] == "test" else 0.5))
        order = {
            "do": "record",
            "source": source,
            "watched": self.watched,
            "folders": self.settings.folders,
            "names": [function["id"] for function in self.watched],
            "patience": patience,
            "seconds": self.settings.budget / 14,
        }
        process = orders.start(self.workspace, place, self.plan, order)
        events, finished = orders.finish(self.workspace, process, patience + _GRACE)
        self.workspace.progress(f"{self.plan.name}: {source['path']} {_summary(events)}")
        for name in {str(event["call"]) for event in events if "call" in event}:
            if re.fullmatch(r"[\w-]{1,40}", name):
                with suppress(OSError), place.open(place.outbox / name) as file:
                    (self.folder / f"call-{self.tree}-{name}").write_bytes(file.read(_MOST_CALL_BYTES))
        if not finished.ok:
            events.append({"ended": "failed", "reason": "it ran out of time" if finished.timed_out else "it crashed"})
        return [event | {"call": f"call-{self.tree}-{event['call']}"} if "call" in event else event for event in events]


def _summary(events: Sequence[Mapping[str, Any]]) -> str:
    calls = {str(event["call"]) for event in events if "call" in event}
    return f"made {len(calls)} call{'s' * (len(calls) != 1)} near the change"


def _next_wave(sources: Sequence[dict[str, Any]], missing: set[str]) -> list[dict[str, Any]]:
    """Of each kind, the best source for each function, and then the runner-up if it is nearly as good."""
    wave = []
    # One that is far from the change runs much else, which takes long to compile and waters a gain down.
    least = {name: min(_NEAR, 0.7 * max((each["scores"][name] for each in sources), default=0)) for name in missing}
    for kind, count in _AT_ONCE.items():
        own = [source for source in sources if source["kind"] == kind]
        best = {name: max((source["scores"][name] for source in own), default=0) for name in missing}

        def serves(source: dict[str, Any], best: Mapping[str, float] = best) -> dict[object, float]:
            near = {
                name: score for name in best if (score := source["scores"][name]) > max(0.85 * best[name], least[name])
            }
            return {**near, source["path"]: sum(near.values()) / 100}

        wave += pick(own, count, serves, least=1e-9)
    return wave


def _sound_calls(events: Sequence[Mapping[str, Any]]) -> Iterator[Mapping[str, Any]]:
    """What a test that failed has called may be what made it fail."""
    failed = {event["case"] for event in events if event.get("outcome") == "failed"}
    return (event for event in events if "call" in event and event.get("case") not in failed)


def _read(
    source: Mapping[str, Any], events: Sequence[Mapping[str, Any]], folder: Path, recording: Gathered
) -> set[str]:
    """Says which functions its calls reach."""
    path, latest = source["path"], {event["call"]: event for event in _sound_calls(events)}
    for name, event in latest.items():
        if (folder / name).is_file() and all(call.id != name for call in recording.calls):
            recording.calls.append(
                Call(
                    id=name,
                    title=str(event["title"])[:80],
                    function=str(event["callable"]),
                    options=dict(event["options"]),
                    arrays=[Array(**array) for array in event["arrays"]],
                    names=dict(event.get("names", {})),
                    source=path,
                    from_script=source["kind"] == "script",
                    reached=dict(event["reached"]),
                    backward=bool(event["backward"]) or not event["reached"],
                    live=bool(event.get("live")),
                    other_options=[str(option)[:60] for option in event["other options"]],
                )
            )
    cases = [event for event in events if "outcome" in event]
    if source["kind"] == "test" and (passed := [c["case"] for c in cases if c["outcome"] == "passed" and c["reached"]]):
        recording.tests[path] = passed
    return {name for event in latest.values() for name in event["reached"]}


def _explain(
    source: Mapping[str, Any], events: Sequence[Mapping[str, Any]], lacking: set[str], on_gpu: bool, result: Result
) -> None:
    ran = lacking & {name for event in events if event.get("outcome") == "passed" for name in event["reached"]}
    if ran:
        refusal = next(
            (f"`{e['unsavable']}`: {e['reason']}" for e in events if "unsavable" in e), "no call of it takes an array"
        )
        result.pass_over(source["path"], "unsavable", refusal, ran)
    if not (lacking := lacking - ran):
        return
    mishaps = [event for event in events if event.get("ended") or event.get("outcome") in ("failed", "skipped")]
    mishap = min(mishaps, key=lambda event: "skipped" in (event.get("ended"), event.get("outcome")), default=None)
    if not mishap:
        result.pass_over(source["path"], "not-called", "", lacking)
        return
    reason, ending = str(mishap.get("reason", "")), mishap.get("ended") or mishap["outcome"]
    cause = next((cause for cause, pattern in _CAUSES.items() if pattern.search(reason)), None)
    cause = None if cause == "no-gpu" and on_gpu else cause  # it asks for another one, and its own words say which
    result.pass_over(
        source["path"],
        cause or {"several GPUs": "several-gpus", "a download": "download"}.get(source["needs"], ending),
        reason,
        lacking,
    )

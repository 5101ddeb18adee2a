"""Recorded calls as one more benchmark of the suite. It covers the changed functions that configured ones leave."""

import re
from collections.abc import Callable, Mapping, Sequence
from dataclasses import replace

from bot.gate import compiled, extensions
from bot.gate.attempts import attempts_at
from bot.gate.policy import Policy
from bot.gate.review import Review
from bot.gate.suite import Entry, Suite
from rules import globs
from rules.change import Change
from rules.changed.functions import ChangedFunction, changed_functions, edits_declarations
from rules.diff import ChangedFile, changed_files
from rules.finding import Finding
from rules.source.languages import language_of
from runners.agent.record.layout import is_harness, is_within
from runners.benchmark import Benchmark
from runners.job import Comparison, Recording, Watched
from runners.measurement import Measurement

NAME = "recorded-calls"
_MOST_WATCHED = 400
_NO_CODE = re.compile(
    r"(?i)(?:^|/)(?:\.|docs?/|licen[cs]e|notice|codeowners)|\.(?:md|mdx|rst|png|jpe?g|svg|gif|pdf|ipynb)$"
)


def changed(change: Change, files: Sequence[ChangedFile], policy: Policy) -> tuple[ChangedFunction, ...]:
    return changed_functions(change, files, _tells_harness(policy))


def _tells_harness(policy: Policy) -> Callable[[str], bool]:
    cases = {benchmark.case for benchmark in policy.benchmarks.values()}
    return lambda path: path in cases or is_harness(path, policy.recording.folders)


def alters_code(review: Review, files: Sequence[ChangedFile]) -> bool:
    """A build file, a table of tunings or a submodule may change speed as well as a function may."""
    others = (file.path for file in files if not (language_of(file.path) or is_harness(file.path)))
    return (
        bool(review.functions)
        or any(entry.due for entry in review.suite.trusted.values())
        or not all(map(_NO_CODE.search, others))
        or edits_declarations(review.change, files, _tells_harness(review.policy))
    )


def added(
    suite: Suite,
    change: Change,
    files: Sequence[ChangedFile],
    functions: Sequence[ChangedFunction],
    policy: Policy,
    trusted: str,
    findings: Sequence[Finding],
) -> Suite:
    """The suite with recorded calls, and with each case told what to watch for."""
    python = _most_telling([each for each in functions if each.can_be_traced])
    settings = policy.recording
    found = extensions.found_build(change, functions) if settings.enabled and functions and not settings.build else None
    # Recorded calls see into compiled code too, where they have a way to build it.
    built = [each for each in functions if not each.is_python] if settings.build or found else []
    recorded = _most_telling([*python, *built])
    suspicions = tuple(sorted({finding.kind for finding in findings if finding.rule == "guards"}))
    ours, theirs = dict(suite.trusted), dict(suite.supplied)
    if settings.enabled and any(each.head for each in recorded) and NAME not in ours:
        task = _comparison(change, recorded, policy, trusted, found)
        if task.harness or _has_sources(change, policy):
            ours[NAME] = Entry(task, due=False)
        assert task.recording
        untrusted = (*task.recording.barred, *(file.new.path for file in files if file.new))
        if any(_is_source(path, policy) for path in untrusted):
            own = replace(task, harness={}, supplied_by_pr=True, recording=replace(task.recording, barred=()))
            theirs[NAME] = Entry(own, due=False)

    def watching(entries: Mapping[str, Entry]) -> dict[str, Entry]:
        told = {
            name: replace(
                entry,
                comparison=replace(
                    entry.comparison,
                    watched=_watched(recorded if entry.comparison.recording else python),
                    suspicions=suspicions,
                ),
            )
            for name, entry in entries.items()
            if entry.comparison.benchmark.case
        }
        return _with_targets({**entries, **told, **compiled.told(entries, functions)}, functions, suite.trusted, ())

    return Suite(watching(ours), watching(theirs))


def _most_telling(functions: Sequence[ChangedFunction]) -> list[ChangedFunction]:
    return sorted(functions, key=lambda each: not each.is_kernel)[:_MOST_WATCHED]


def _watched(functions: Sequence[ChangedFunction]) -> dict[str, tuple[Watched, ...]]:
    sides = {
        "base": tuple(Watched(f.id, f.base.path, f.base.lines, f.base.branches) for f in functions if f.base),
        "head": tuple(Watched(f.id, f.head.path, f.head.lines, f.head.branches) for f in functions if f.head),
    }
    return sides if functions else {}


def is_watched(function: ChangedFunction, entries: Mapping[str, Entry]) -> bool:
    sides = entries[NAME].comparison.watched.values() if NAME in entries else ()
    return function.can_be_traced or any(each.id == function.id for side in sides for each in side)


def up_to_date(review: Review, entries: Mapping[str, Entry], done: Sequence[Measurement]) -> dict[str, Entry]:
    """A function that a case was seen not to reach is left to recording after all."""
    return _with_targets(entries, review.functions, entries, done)


def is_configured(function: ChangedFunction, entries: Mapping[str, Entry], done: Sequence[Measurement]) -> bool:
    """Whether a configured benchmark answers for it. Where reach cannot be told, the benchmark's `paths` decide."""
    for entry in entries.values():
        task = entry.comparison
        if not task.recording and entry.due and globs.matches(function.path, task.benchmark.paths):
            seen = [each.reached for measurement in attempts_at(task, done) for each in measurement.accuracy]
            told = [reached for reached in seen if reached is not None]
            if not (function.can_be_traced and function.head and told) or any(function.id in each for each in told):
                return True
    return False


def _with_targets(
    entries: Mapping[str, Entry],
    functions: Sequence[ChangedFunction],
    configured: Mapping[str, Entry],
    done: Sequence[Measurement],
) -> dict[str, Entry]:
    if not (entry := entries.get(NAME)) or not (recording := entry.comparison.recording):
        return dict(entries)
    left = [each for each in functions if is_watched(each, entries) and not is_configured(each, configured, done)]
    # A function that is only removed leaves nothing to measure, unless a new one may have taken its place.
    targets = [each for each in left if each.head or any(not other.base for other in left)]
    due = any(each.base or entry.comparison.supplied_by_pr for each in targets)
    task = replace(entry.comparison, recording=replace(recording, targets=tuple(each.id for each in targets)))
    return {**entries, NAME: replace(entry, comparison=task, due=due)}


def _comparison(
    change: Change, functions: Sequence[ChangedFunction], policy: Policy, trusted: str, found: str | None
) -> Comparison:
    settings = policy.recording
    harness, barred = _trusted_files(change, policy, trusted)
    is_compiled = not all(each.is_python for each in functions)
    uses_gpu = any(each.uses_gpu for each in functions) or (is_compiled and extensions.has_gpu_sources(change))
    benchmark = Benchmark(
        paths=("**",),
        case="the repository's tests and scripts",
        build=settings.build,
        device=None if uses_gpu else "cpu",
        timeout=settings.timeout,
        processes=settings.processes,
    )
    recording = Recording(
        folders=settings.folders, barred=barred, budget=settings.budget, rows=settings.rows, found_build=found
    )
    return Comparison(NAME, benchmark, harness=harness, recording=recording)


def _trusted_files(change: Change, policy: Policy, trusted: str) -> tuple[dict[str, str], tuple[str, ...]]:
    """The tests and scripts to lay over both trees, and the files of the base that are nobody's to run.

    They are taken from where the change left the trusted branch, since later ones may need later code. Those that
    have been added since come along.
    """
    repo, folders = change.repo, policy.recording.folders
    status, fork, _ = repo.call("merge-base", trusted, change.base)
    start = trusted if status else fork.decode().strip()
    since = {
        commit: changed_files(repo, start, commit) if commit != start else ()
        for commit in (trusted, change.base, change.head)
    }
    later = {
        file.new.path: file.new.blob for file in since[trusted] if file.new and not file.old and file.new.is_regular
    }
    edited = {file.old.path: file.old.blob for side in (change.base, change.head) for file in since[side] if file.old}
    harness = {path: blob for path, blob in (later | edited).items() if is_harness(path, folders)}
    barred = (file.new.path for file in since[change.base] if file.new and file.new.path not in harness)
    return harness, tuple(path for path in barred if path.endswith(".py"))


def _is_source(path: str, policy: Policy) -> bool:
    folders = policy.recording.folders
    is_case = any(benchmark.case == path for benchmark in policy.benchmarks.values())
    return path.endswith(".py") and not is_case and (is_within(path, folders) if folders else is_harness(path))


def _has_sources(change: Change, policy: Policy) -> bool:
    if any(_is_source(path, policy) for path in change.repo.files(change.base)):
        return True
    guard = r"^if __name__ ==|^\w+\.run\("
    return not policy.recording.folders and not change.repo.call("grep", "-qIE", "--no-textconv", guard, change.base)[0]

"""The benchmarks that bear on a change, each tied to the files that it must be run from."""

import re
from collections.abc import Mapping, Sequence
from dataclasses import dataclass, field, replace
from pathlib import PurePosixPath

from bot.gate.policy import POLICY_PATH, Policy, read_policy
from rules import globs
from rules.change import Change
from rules.diff import ChangedFile
from rules.errors import InputError
from rules.finding import Finding, stable_id
from runners.benchmark import Benchmark
from runners.job import Comparison

_BENCHMARK_FILE = re.compile(r"bench|(?<![a-z])perf(?![a-z])", re.IGNORECASE)
_TEST_FILE = re.compile(r"(?<![a-z])test", re.IGNORECASE)
_GPU_SOURCE = (".cu", ".cuh", ".hip", ".ptx")
_SUBMODULE = "160000"


@dataclass(frozen=True)
class Entry:
    comparison: Comparison
    """The merge base against the head, on the configured shapes."""
    due: bool
    case_source: str = ""
    missing: str | None = None
    """Why it cannot be run."""
    remedy: str = ""
    edited: tuple[str, ...] = ()
    """Those of its own files that the change touches."""


@dataclass(frozen=True)
class Suite:
    trusted: Mapping[str, Entry] = field(default_factory=dict)
    supplied: Mapping[str, Entry] = field(default_factory=dict)
    """Benchmarks that the change adds or edits, as it has them. Run only at a maintainer's request."""


def assemble(
    change: Change, files: Sequence[ChangedFile], policy: Policy, trusted: str, findings: Sequence[Finding]
) -> Suite:
    """`files` includes the ignored ones: they still end up in the kernels."""
    changed = {path for file in files for path in file.paths}
    offered = _head_benchmarks(change) if POLICY_PATH in changed else {}
    if not policy.benchmarks and not offered:
        return Suite()
    # Precision lowered outside every benchmark's paths, as by a compiler flag, may reach any of them.
    lowered = {p for f in findings if f.rule == "numerics" for p in (f.path or "", *(other.path for other in f.also))}
    all_cases_due = any(not any(globs.matches(path, b.paths) for b in policy.benchmarks.values()) for path in lowered)

    def entries(benchmarks: Mapping[str, Benchmark], commit: str) -> dict[str, Entry]:
        tree = change.repo.files(commit) if benchmarks else {}
        return {name: _entry(name, b, change, tree, changed, all_cases_due) for name, b in benchmarks.items()}

    ours = {name: _as_trusted(entry, changed) for name, entry in entries(policy.benchmarks, trusted).items()}
    edited = {name: entry.comparison.benchmark for name, entry in ours.items() if entry.edited}
    theirs = entries(edited | {n: b for n, b in offered.items() if b != policy.benchmarks.get(n)}, change.head)
    existing = {file.old.path for file in files if file.old}
    return Suite(ours, {name: _as_supplied(entry, existing) for name, entry in theirs.items()})


def notes(suite: Suite, files: Sequence[ChangedFile]) -> list[Finding]:
    """Tell the author which of their edits to the gate's own inputs are not in force."""
    found = [
        Finding(
            stable_id("P", "benchmark-edited", name),
            "policy",
            "benchmark-edited",
            "note",
            f"This change edits benchmark `{name}` ({', '.join(entry.edited)}). Both sides run the trusted version.",
            "If the benchmark had to change with the kernel, a maintainer can run this version: `/rebench --supplied`.",
        )
        for name, entry in suite.trusted.items()
        if entry.due and entry.edited
    ]
    if any(POLICY_PATH in file.paths for file in files):
        message = f"This change edits `{POLICY_PATH}`, and is judged by the trusted branch's version."
        remedy = "Nothing to do: the edit takes effect once it is merged."
        found.append(Finding(stable_id("P", "policy-edited"), "policy", "policy-edited", "note", message, remedy))
    return found


def check_edited_policy(change: Change, files: Sequence[ChangedFile]) -> list[Finding]:
    """A broken policy, once merged, would stop the gate for every later pull request."""
    try:
        if any(POLICY_PATH in file.paths for file in files):
            read_policy(change.repo, change.head)
    except InputError as error:
        message = f"The policy in this change does not load: {error}"
        remedy = "Fix it before it is merged."
        return [Finding(stable_id("P", "policy-broken"), "policy", "policy-broken", "blocking", message, remedy)]
    return []


def _head_benchmarks(change: Change) -> Mapping[str, Benchmark]:
    try:
        return read_policy(change.repo, change.head).benchmarks
    except InputError:
        return {}  # reported by check_edited_policy


def _entry(
    name: str, benchmark: Benchmark, change: Change, tree: Mapping[str, str], changed: set[str], all_cases_due: bool
) -> Entry:
    harness = {path: tree[path] for path in sorted(_own_files(benchmark, tree, changed))}
    case = benchmark.case and str(PurePosixPath(benchmark.case))
    blob = harness.get(case or "")
    source = change.repo.blobs([blob])[blob].decode(errors="replace") if blob else ""
    edited = (path for path in sorted(changed & {*harness, case or ""}) if _is_used(path, benchmark, source))
    touched = _touched(benchmark, changed)
    if benchmark.device is None and any(path.endswith(_GPU_SOURCE) for path in touched):
        benchmark = replace(benchmark, device="cuda")  # a run on the CPU would say nothing of this change
    bumped = (file.path for file in change.files if any(v and v.mode == _SUBMODULE for v in (file.old, file.new)))
    touched |= {path for path in bumped if _lies_inside(benchmark.paths, path)}
    due = bool(touched) or (all_cases_due and bool(case))
    entry = Entry(Comparison(name, benchmark, harness=harness), due, source, edited=tuple(edited))
    if case and not blob:
        remedy = "Fix the policy's `case`, or commit the file there. `--trusted REF` takes it from another branch."
        return replace(entry, missing=f"its case file `{case}` is not on the trusted branch", remedy=remedy)
    return entry


def _touched(benchmark: Benchmark, changed: set[str]) -> set[str]:
    return {path for path in changed if globs.matches(path, benchmark.paths)}


def _lies_inside(paths: Sequence[str], folder: str) -> bool:
    """Whether one of the globs can match something in the folder."""
    starts = (glob.removeprefix("./").split("/")[: folder.count("/") + 1] for glob in paths if not glob.startswith("!"))
    return any(globs.matches(folder, [re.sub(r"\*\*.*|^\*\.[^/]*$", "**", "/".join(start))]) for start in starts)


def _scripts(benchmark: Benchmark) -> set[str]:
    """The case file, or those of the command's words that may be its scripts."""
    if benchmark.case:
        return {str(PurePosixPath(benchmark.case))}
    named = {
        str(PurePosixPath(word)) for word in re.findall(r"[\w./+-]+", f"{benchmark.command} {benchmark.check or ''}")
    }
    return {
        path
        for path in named
        if _BENCHMARK_FILE.search(path)
        or (benchmark.check and _TEST_FILE.search(path))
        or not globs.matches(path, benchmark.paths)
    }


def _own_files(benchmark: Benchmark, tree: Mapping[str, str], changed: set[str]) -> set[str]:
    """The files that do the measuring, as opposed to those that are measured."""
    helpers = {p for p in changed if _BENCHMARK_FILE.search(p) and not globs.matches(p, benchmark.paths)}
    listed = {path for path in tree if globs.matches(path, benchmark.files)} if benchmark.files else helpers
    tests = {p for p in changed if benchmark.check and _TEST_FILE.search(p) and not globs.matches(p, benchmark.paths)}
    return (_scripts(benchmark) | listed | tests) & tree.keys()


def _is_used(path: str, benchmark: Benchmark, case_source: str) -> bool:
    """Any file that might do the measuring is taken from the trusted branch, but only these are worth a note."""
    if not benchmark.case:
        return not globs.matches(path, [benchmark.output or ""])
    return PurePosixPath(path).stem in case_source or globs.matches(path, (benchmark.case, *benchmark.files))


def _as_trusted(entry: Entry, changed: set[str]) -> Entry:
    """A kernel that lives in its benchmark's own script would be replaced along with it, and pass unseen."""
    benchmark = entry.comparison.benchmark
    touched = _touched(benchmark, changed)
    if not touched or not touched <= _scripts(benchmark) & entry.comparison.harness.keys():
        return entry
    return replace(
        entry,
        missing=f"of its `paths` only `{min(touched)}` changed, which both sides would take from the trusted branch",
        remedy="A maintainer can run this version: `/rebench --supplied`. Keep kernels out of that file.",
    )


def _as_supplied(entry: Entry, edited_in_place: set[str]) -> Entry:
    """Each tree keeps its own version of an edited file, since the head's may not fit the base's kernel."""
    harness = {path: blob for path, blob in entry.comparison.harness.items() if path not in edited_in_place}
    return replace(entry, comparison=replace(entry.comparison, harness=harness, supplied_by_pr=True))

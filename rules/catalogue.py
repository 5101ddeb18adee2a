"""Every kind of finding. A policy's `severities`, SARIF's rules and docs/findings.md come from here.

After an edit, run `python -m rules.catalogue > docs/findings.md`.
"""

import difflib
from collections.abc import Iterable, Iterator, Mapping
from dataclasses import replace
from typing import NamedTuple

from rules.finding import NOT_ANALYSED, Finding, Rule, Severity
from rules.guards.detectors.detector import Detector
from rules.guards.detectors.table import DETECTORS


class FindingKind(NamedTuple):
    name: str
    severity: Severity
    """The usual one."""
    summary: str
    unless: str = ""
    """When it has another severity."""


def _of_detector(detector: Detector) -> FindingKind:
    return FindingKind(detector.kind, detector.severities.unsupported, f"{detector.noun} is lost. {detector.risk}")


def _kinds(*rows: tuple[str, Severity, str] | tuple[str, Severity, str, str]) -> list[FindingKind]:
    return [FindingKind(*row) for row in rows]


_NEW_CODE = "a note in new code"
# fmt: off
_BY_RULE: dict[Rule, list[FindingKind]] = {
    "guards": [_of_detector(detector) for detector in DETECTORS.values()],
    "numerics": _kinds(
        ("fast-math", "warning", "Fast math is turned on, as by `--use_fast_math` or `--ftz=true`.", _NEW_CODE),
        ("approximate-intrinsic", "warning", "An approximation such as `__expf` comes into use.", _NEW_CODE),
        ("tf32", "warning", "TF32 stands in for FP32.", _NEW_CODE),
        ("narrower-accumulator", "warning", "A sum is accumulated in a narrower type.", _NEW_CODE),
    ),
    "stack": _kinds(
        ("duplicate-commit", "blocking", "The branch holds a commit that has already landed."),
        ("dependency-not-landed", "blocking", "It depends on a pull request whose work never reached the base."),
        ("dependency-cycle", "blocking", "Pull requests depend on each other."),
        ("blocked-parent", "blocking", "Merging it would bring in a pull request that is blocked."),
        ("pending-parent", "warning", "Merging it would bring in a pull request that is pending."),
        ("dependency-open", "note", "It is stacked on an open pull request.", "a warning if it lacks that one's head"),
        ("dependency-undeclared", "warning", "It holds another pull request's commits, and does not say so."),
        ("dependency-unknown", "warning", "It names a pull request that is not known.", "a note without `--prs`"),
        ("staging-base", "warning", "It would land on a staging branch.", "blocking with `allowed_bases`"),
        ("check-lost-in-rebase", "warning", "A check that the pull request had added is gone after a force-push."),
        ("conflict", "warning", "In an audit: two open pull requests conflict."),
        ("land-first", "warning", "In an audit: it adds a check to code that another pull request changes."),
    ),
    "claims": _kinds(
        ("contradicted", "warning", "A claim disagrees with the description's own figures."),
        ("above-peak", "warning", "A stated rate is above the GPU's peak."),
    ),
    "rebench": _kinds(
        ("regression", "blocking", "The head is slower than the base.", "a warning if the description discloses it"),
        ("host-regression", "warning", "The whole call takes longer by the host's clock."),
        ("memory-regression", "warning", "The head's peak memory is higher."),
        ("wrong-result", "blocking", "The head's result is wrong, or lacks a property that the base's has."),
        ("changed-result", "warning", "The head's values differ from the base's by more than rounding.",
         "blocking if the same results are claimed"),
        ("test-failed", "blocking", "A trusted test passes on the base and fails on the head."),
        ("memory-error", "blocking", "Memcheck or a guard band shows an access out of bounds."),
        ("precision-loss", "warning", "The result is within the tolerance, at over twice the base's error."),
        ("build-failed", "blocking", "The code does not build.", "a note on the base alone"),
        ("crash", "blocking", "The benchmark crashes.", "a note on the base alone"),
        ("timeout", "blocking", "The benchmark runs past its time limit.", "a note on the base alone"),
        ("out-of-memory", "blocking", "The benchmark runs out of memory.", "a note on the base alone"),
        ("bad-output", "blocking", "The benchmark's output cannot be read.", "a note on the base alone"),
        ("missing-rows", "warning", "The head's benchmark prints fewer rows."),
        ("pre-existing", "warning", "The base fails in the same way as the head."),
        ("disturbed", "warning", "Throttling or another process on the GPU spoiled the timings."),
        ("runner-failed", "warning", "The runner gave no answer."),
        ("not-measured", "warning", "A benchmark is due, and has not been run."),
        ("not-reached", "warning", "No measured call ran a changed kernel."),
        ("not-replayed", "warning", "A call or test that reached the change on the base does not run on the head."),
        ("not-checked", "warning", "A changed kernel gave nothing to compare, or its checks did not finish."),
        ("supplied-benchmark", "warning", "The pull request's own benchmark was run."),
    ),
    "policy": _kinds(
        (NOT_ANALYSED, "warning", "Something could not be read, or is past a limit. The verdict stays pending."),
        ("unchecked-launch", "note", "A new launch has no error check, and others in its file have."),
        ("rewritten-kernel", "note", "A kernel is mostly rewritten, and has fewer barriers and masks."),
        ("missing-trailer", "blocking", "A trailer that the policy requires is missing."),
        ("benchmark-edited", "note", "A due benchmark is edited. The trusted version runs."),
        ("policy-edited", "note", "The policy is edited. The trusted version applies."),
        ("policy-broken", "blocking", "The edited policy does not load."),
    ),
}
# fmt: on
KINDS = {kind.name: kind for kinds in _BY_RULE.values() for kind in kinds}


def known_kinds(severities: Mapping[str, Severity]) -> Mapping[str, Severity]:
    """Raises ValueError for a kind that does not exist."""
    for name in severities:
        if name not in KINDS:
            nearest = difflib.get_close_matches(name, KINDS, n=1)
            hint = f"did you mean `{nearest[0]}`?" if nearest else "docs/findings.md lists them"
            raise ValueError(f"`{name}` is no kind of finding; {hint}")
    return severities


def with_severities(findings: Iterable[Finding], severities: Mapping[str, Severity]) -> list[Finding]:
    """With the severities that a policy sets. Ids stay, and so do waivers."""
    return [replace(finding, severity=severities.get(finding.kind, finding.severity)) for finding in findings]


def _manual() -> Iterator[str]:
    yield "# Kinds of finding\n\n<!-- Made by `python -m rules.catalogue`. -->\n"
    yield "Look up a finding by its rule and kind. A policy's `severities` sets any kind's severity."
    for rule, kinds in _BY_RULE.items():
        yield f"\n## `{rule}`\n"
        if rule == "guards":
            yield "The severity depends on the [evidence](checks.md#severity) that the loss is meant.\n"
            yield "| Kind | Before | After | No evidence | Explained or tested | Both |\n" + "| --- " * 6 + "|"
            yield from map(_example_row, DETECTORS.values())
        else:
            yield "| Kind | Severity | When |\n| --- | --- | --- |"
            for kind in kinds:
                yield f"| `{kind.name}` | {'; '.join(filter(None, (kind.severity, kind.unless)))} | {kind.summary} |"


def _example_row(detector: Detector) -> str:
    code = (detector.kind, detector.example.before, detector.example.after)
    cells = (f"`{' '.join(text.split())}`" if text else "nothing" for text in code)
    return f"| {' | '.join((*cells, *detector.severities))} |"


if __name__ == "__main__":
    print("\n".join(_manual()))

"""How an outcome reads on GitHub. Nothing here writes to it."""

from collections.abc import Iterator, Sequence

from github import GithubException

from bot.gate.outcome import Outcome
from bot.gate.policy import Policy
from bot.gate.review import Review
from bot.gate.static import PolicyError
from bot.github.check import CheckState, Conclusion
from bot.github.mirror import FetchError
from bot.github.retry import Unavailable, describe
from bot.github.threads import InlineComment
from bot.logs import redacted
from bot.processes import ReviewCrashed, ReviewPutOff
from bot.report import wording
from bot.report.escape import inline
from bot.report.markdown import render_finding
from bot.store.tables import Report, Run
from bot.workflows.context import EventContext
from bot.workflows.recovery import is_storage_failure
from rules.diff import Hunk, hunks
from rules.errors import InputError
from rules.finding import Finding

_ADVISORY = "This repository runs kernelgate in advisory mode, so the check does not block a merge."
_QUIET_FETCH_ATTEMPTS = 3
_TITLE_LENGTH = 200


def check(outcome: Outcome, policy: Policy, summary: str, running: Sequence[Run] = ()) -> CheckState:
    title = _title(f"{outcome.verdict.capitalize()}: {outcome.next_step}")
    if policy.mode == "advisory" and outcome.verdict != "pass":
        return CheckState("neutral", _title(f"Advisory. {title}"), summary)
    if outcome.verdict == "blocked":
        return CheckState("failure", title, summary)
    if running:
        return CheckState(None, progress(running), summary)
    conclusion: Conclusion = "neutral" if outcome.neutral else "action_required"
    return CheckState("success" if outcome.verdict == "pass" else conclusion, title, summary)


def progress(runs: Sequence[Run]) -> str:
    if lines := [run.progress for run in runs if run.progress]:
        return _title(f"Measuring: {'; '.join(lines)}")
    return "Measuring: waiting for a runner"


def notices(policy: Policy, runs: Sequence[Run]) -> Iterator[str]:
    """`runs` are all those on the change's two trees."""
    if policy.mode == "advisory":
        yield _ADVISORY
    if any(run.state in ("queued", "running") for run in runs):
        yield "A measurement is under way. This report will be updated when it ends."
    if (attempts := len({run.cause for run in runs if run.state == "done"})) > 1:
        yield f"This code has been measured {attempts} times, and every attempt counts."


def failure(context: EventContext, error: Exception, policy: Policy | None) -> CheckState | None:
    """None for a failure that should pass without anyone having to know."""
    is_early_fetch = isinstance(error, FetchError) and context.attempt < _QUIET_FETCH_ATTEMPTS
    if is_early_fetch or isinstance(error, Unavailable | ReviewPutOff) or is_storage_failure(error):
        return None
    title, remedy = "This change could not be checked", "Re-run this check once that is fixed."
    if isinstance(error, InputError):
        cause = redacted(str(error)).replace(f"{context.services.settings.folder}/", "")
        if isinstance(error, PolicyError):
            title = _title(f"Broken policy: {cause}")
            remedy = "It is read from the branch that this lands on. A pull request that only fixes it will pass."
    else:
        what = describe(error) if isinstance(error, GithubException) else type(error).__name__
        what = error.how if isinstance(error, ReviewCrashed) else what
        cause = f"An internal error stopped the review: {what}. The server's log has it under `{context.cause}`."
    summary = f"## kernelgate: no verdict\n\n{inline(wording.shortened(cause, 3000))}\n\n{remedy}"
    if policy and policy.mode == "advisory":
        return CheckState("neutral", title, f"{summary} {_ADVISORY}")
    return CheckState("failure", title, summary)


def deserves_comment(outcome: Outcome) -> bool:
    findings = [finding for finding in outcome.findings if finding.severity != "note"]
    return bool(outcome.verdict != "pass" or findings or outcome.claims or outcome.measurements)


def resolved(before: Report, outcome: Outcome) -> list[Finding]:
    """What a measurement found is not resolved until the new code has been measured."""
    gone = [finding for finding in before.findings if finding.id not in outcome.ids and finding.severity != "note"]
    return [finding for finding in gone if finding.rule != "rebench" or not outcome.unmeasured]


def threaded(review: Review, outcome: Outcome) -> list[Finding]:
    """Those that deserve an open thread. One can hold a merge, so advisory mode has none."""
    findings = outcome.findings if review.policy.mode == "enforce" else ()
    return [finding for finding in findings if finding.severity != "note" and not outcome.waiver(finding.id)]


def inline_comments(review: Review, outcome: Outcome) -> list[InlineComment]:
    change = review.change
    files = {
        (side, version.path): file
        for file in change.files
        for side, version in (("base", file.old), ("head", file.new))
        if version
    }
    placed = [
        (finding, finding.line, files[finding.side, finding.path])
        for finding in threaded(review, outcome)
        if finding.path and finding.line and (finding.side, finding.path) in files
    ]
    # Under a parent that is not its target branch, the change counts lines otherwise than GitHub's diff does.
    if not placed or change.base != change.repo.merge_base(change.target, change.head):
        return []
    changed = hunks(change.repo, change.base, change.head, list(dict.fromkeys(file for _, _, file in placed)))
    return [
        InlineComment(
            finding.id, file.path, *_nearest_change(line, finding.side, changed[file]), render_finding(finding)
        )
        for finding, line, file in placed
        if changed[file]
    ]


def _nearest_change(line: int, side: str, changes: Sequence[Hunk]) -> tuple[int, str]:
    """GitHub takes a comment only on a line of its diff, and a statement can start above what was changed in it."""

    def lines(hunk: Hunk) -> range:
        return hunk.old if side == "base" else hunk.new

    hunk = next((hunk for hunk in changes if max(lines(hunk).stop - 1, lines(hunk).start) >= line), changes[-1])
    own, other = ("LEFT", "RIGHT") if side == "base" else ("RIGHT", "LEFT")
    if span := lines(hunk):
        return min(max(line, span.start), span.stop - 1), own
    return (hunk.old or hunk.new).start, other


def _title(text: str) -> str:
    return wording.shortened(wording.printable(text), _TITLE_LENGTH)

"""Makes GitHub show a verdict: the approval, the comments and the check."""

import logging
from collections.abc import Iterator, Sequence
from contextlib import ExitStack, contextmanager
from dataclasses import dataclass, replace

from github import GithubException

from bot.gate import static
from bot.gate.outcome import Outcome
from bot.github import approval, comments, threads
from bot.github.check import CheckState, show_check
from bot.github.events import Refresh
from bot.github.pulls import read_pull
from bot.github.retry import describe
from bot.report import evidence, markdown
from bot.store.tables import Pull, Report
from bot.workflows import metrics, presentation
from bot.workflows.assess import Assessment, verdicts_on
from bot.workflows.context import PullContext, digest, subject_of

log = logging.getLogger(__name__)
_NOT_COUNTED = " It does not count towards required reviews, as the App has only read access to the contents."


@dataclass(frozen=True)
class _Showing:
    check: CheckState
    start_comment: bool = False
    inline: Sequence[threads.InlineComment] = ()
    threaded: Sequence[str] | None = None
    """The ids of the findings whose threads stay open. None where there is no verdict to tell."""
    approval_grounds: str | None = None


def verdict(assessment: Assessment) -> None:
    context, review = assessment.context, assessment.review
    services, pull, row = context.services, context.pull, context.row
    # Read before the outcome: a run that ends in between then shows as running, until the refresh that its end queues.
    running = services.runs.active(context.repository.id, pull.number)
    runs = services.runs.on_trees(context.repository.id, assessment.trees)
    outcome = assessment.conclude()
    services.pulls.refute(context.repository.id, pull.number, pull.head, outcome.refuted)

    worth_telling = presentation.deserves_comment(outcome)
    link = _evidence_link(context, outcome) if worth_telling else None
    summary = markdown.render(
        outcome,
        resolved=presentation.resolved(row.previous_report, outcome),
        evidence_url=link,
        notices=list(presentation.notices(review.policy, [run for run in runs if run.state == "done"] + running)),
    )
    measurable = bool(review.suite.trusted or review.suite.supplied or outcome.claims)
    check = presentation.check(outcome, review.policy, summary, running)
    check = replace(check, details_url=link, can_rebench=measurable and not running)
    claims = sorted((j.claim.id, j.claim.ratio or 0, j.claim.hardware) for j in outcome.claims)
    grounds = digest(pull.base_ref, claims) if outcome.approve and not pull.draft else None

    subject = assessment.situation.subject
    parents = [other.number for other in subject.prs if other.head == outcome.base]
    row.depends_on = sorted({*assessment.situation.depends_on, *parents})
    row.trusted_ref, row.verdict = assessment.situation.trusted_branch, outcome.verdict
    row.verdict_for_children = static.verdict_for_children(outcome)
    waived = tuple(waiver.id for waiver in outcome.waivers)
    row.report = Report((*outcome.findings, *outcome.unmeasured), outcome.claims, waived, pull.head, context.begun_at)
    threaded = [finding.id for finding in presentation.threaded(review, outcome)]
    _show(context, _Showing(check, worth_telling, presentation.inline_comments(review, outcome), threaded, grounds))
    # A parent whose verdict changed meanwhile did not yet know to tell this one.
    latest = verdicts_on(context, subject.prs)
    if any(latest.get(number) not in (None, subject.parent_verdicts.get(number)) for number in row.depends_on):
        context.submit(Refresh(context.repository, pull.number, routine=True))


def failure(context: PullContext, check: CheckState) -> None:
    context.row.verdict = None
    context.row.trusted_ref = context.row.trusted_ref or context.client.facts.default_branch
    _show(context, _Showing(check))


def twins(context: PullContext) -> list[Pull]:
    """Other open pull requests with the same head. A check belongs to a commit, so they share it."""
    others = context.services.pulls.open(context.repository.id)
    return [other for other in others if other.head == context.row.head and other.number != context.row.number]


def notify_others(context: PullContext) -> None:
    for other in context.services.pulls.open(context.repository.id):
        related = context.row.number in other.depends_on or other.head == context.row.head
        if related and other.number != context.row.number:
            context.submit(Refresh(context.repository, other.number, routine=True))


def _evidence_link(context: PullContext, outcome: Outcome) -> str:
    page = evidence.render(outcome)
    token = context.services.evidence.save(context.repository.id, context.pull.number, context.pull.head, page)
    return f"{context.services.public_url()}/evidence/{token}"


def _show(context: PullContext, showing: _Showing) -> None:
    row, others = context.row, twins(context)
    wanted = digest(showing, row.subject, [(other.number, other.conclusion) for other in others])
    if row.published == wanted:
        context.save()
        return
    latest = read_pull(context.client, row.number)
    if latest is None or subject_of(latest) != subject_of(context.pull):
        context.submit(Refresh(context.repository, row.number))
        return
    row.conclusion, row.published = showing.check.conclusion, None
    context.save()
    # Last to first, and each even if another fails. Once the check ends, the rest is there to be read.
    with ExitStack() as writes:
        writes.callback(
            show_check, context.client, context.services.app.id, latest.head, _shared(showing.check, others)
        )
        for write in (_comment_on_lines, _summarise, _approve_or_withdraw):
            writes.callback(write, context, showing)
    metrics.CHECKS.labels(showing.check.conclusion or showing.check.status).inc()
    log.info("%s at %s: %s", showing.check.conclusion or showing.check.status, context.pull.head[:10], row.verdict)
    notify_others(context)
    row.published = wanted
    context.save()


def _approve_or_withdraw(context: PullContext, showing: _Showing) -> None:
    client, us, pull = context.client, context.identity, context.pull
    with _unless_refused("give or withdraw the approval"):
        if showing.approval_grounds:
            body = f"{showing.check.title}\n\nThis approval is for {pull.head} alone."
            body += _NOT_COUNTED * (client.token.contents == "read")
            approval.approve(client, us, pull.number, pull.head, showing.approval_grounds, body)
        else:
            approval.withdraw(client, us, pull.number, "The verdict that this approval rested on no longer stands.")


def _summarise(context: PullContext, showing: _Showing) -> None:
    with _unless_refused("comment"):
        summary, create = showing.check.summary, showing.start_comment
        comments.show_summary(context.client, context.identity, context.pull.number, summary, create=create)


def _comment_on_lines(context: PullContext, showing: _Showing) -> None:
    if showing.threaded is not None:
        with _unless_refused("comment on the lines"):
            threads.show(context.client, context.identity, context.pull, showing.inline, showing.threaded)


@contextmanager
def _unless_refused(what: str) -> Iterator[None]:
    """A locked conversation, say, stays locked. A failure that will pass is not caught, so all is tried again."""
    try:
        yield
    except GithubException as error:
        log.error("could not %s: %s", what, describe(error))


def _shared(check: CheckState, others: Sequence[Pull]) -> CheckState:
    """Otherwise a second pull request, aimed where the same commit does no harm, would pass the first."""
    holding = next((other for other in others if other.conclusion not in ("success", "neutral")), None)
    if not (check.lets_merge and holding):
        return check
    title = f"Held by #{holding.number}, which has the same head commit"
    summary = f"{title}. A check belongs to a commit, so clear or close that pull request first."
    return CheckState("failure" if holding.conclusion == "failure" else "action_required", title, summary)

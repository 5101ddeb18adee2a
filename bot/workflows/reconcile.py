"""Reads a pull request afresh, and makes GitHub match its verdict. Every event about one ends here."""

from collections.abc import Callable
from datetime import timedelta

from bot.github import approval, comments
from bot.github.check import CheckState, cancel_check, show_check, show_progress
from bot.github.events import BranchMoved, Refresh, RunProgress
from bot.github.retry import Unavailable, optional
from bot.store.tables import now
from bot.workflows import presentation, publish, scheduling
from bot.workflows.assess import Assessment, assess, situate
from bot.workflows.context import EventContext, PullContext, subject_of

_REVIEWING = CheckState(None, "Reviewing", "kernelgate is reading this change.")
_JUST_OPENED = timedelta(minutes=2)
_ATTEMPTS_TO_FIND = 3


def on_refresh(context: EventContext, event: Refresh) -> None:
    """This one sees all that the refreshes waiting behind it would, so a burst of events costs one review."""
    waiting = context.services.queues.waiting(event)
    if waiting or not event.routine:
        context.services.pulls.doubt(context.repository.id, event.number)
    context.services.queues.drop(waiting)
    if current := context.for_pull(event.number):
        refresh(current, never_pushed=_is_as_opened(current, event))
    elif event.opened_with and context.attempt < _ATTEMPTS_TO_FIND:
        raise Unavailable("GitHub does not show the new pull request yet")


def _is_as_opened(context: PullContext, event: Refresh) -> bool:
    """Only for a moment: after an outage, the head may have gone elsewhere and come back unseen."""
    pull = context.pull
    is_new = not context.row.head and pull.created_at is not None and now() - pull.created_at < _JUST_OPENED
    return is_new and pull.head == event.opened_with


def refresh(
    context: PullContext, act: Callable[[Assessment], None] = lambda _: None, *, never_pushed: bool = False
) -> None:
    """`act` carries out a person's commands, between the review and the verdict."""
    if context.pull.state != "open":
        _close(context)
        return
    policy = None
    try:
        if context.row.subject != subject_of(context.pull):
            _begin(context, never_pushed)
        with context.services.mirrors.open(context.client) as mirror:
            situation, policy = situate(context, mirror)
            assessment = assess(context, mirror.repo, situation, policy)
            scheduling.cancel(context, lambda run: run.trees != assessment.trees)
            act(assessment)
            scheduling.measure_unasked(assessment)
            publish.verdict(assessment)
    except Exception as error:
        if check := presentation.failure(context, error, policy):
            publish.failure(context, check)
        raise


def _begin(context: PullContext, never_pushed: bool) -> None:
    """What is shown is about something else. Take it down before the slow work, which may fail."""
    pull, row = context.pull, context.row
    if row.head and (row.head, row.base_ref) != (pull.head, pull.base_ref):
        with optional("withdraw the approval"):
            approval.withdraw(
                context.client, context.identity, pull.number, "The commit or the target branch has changed."
            )
    if row.head != pull.head:
        scheduling.cancel(context, lambda run: run.head != pull.head)
        _leave_head(context, "A later push took this commit's place.")
        # Listed after the head was read, so any comment that is not here was written after the push.
        row.earlier_comments = (
            [] if never_pushed else comments.comment_ids(context.client, context.identity, pull.number)
        )
        row.previous_report = row.report
    row.head, row.base_ref, row.is_open = pull.head, pull.base_ref, True
    row.subject, row.verdict, row.conclusion, row.published = subject_of(pull), None, None, None
    context.save()
    show_check(context.client, context.services.app.id, pull.head, _REVIEWING)


def _close(context: PullContext) -> None:
    scheduling.cancel(context, lambda run: True)
    row = context.row
    if row.subject == subject_of(context.pull):
        return
    _leave_head(context, "The pull request was closed.")
    if row.head != context.pull.head:
        row.verdict = None
    row.is_open, row.published = False, None
    context.save()
    publish.notify_others(context)
    if context.pull.state == "merged":
        context.submit(BranchMoved(context.repository, context.pull.base_ref))
    row.subject = subject_of(context.pull)  # last, so that a crash repeats the rest
    context.save()


def _leave_head(context: PullContext, why: str) -> None:
    """End the check on the remembered head, unless that is another pull request's too."""
    twins = publish.twins(context)
    for twin in twins:
        context.submit(Refresh(context.repository, twin.number))
    if context.row.head and not twins:
        with optional("cancel a check"):
            cancel_check(context.client, context.services.app.id, context.row.head, why)


def on_progress(context: EventContext, event: RunProgress) -> None:
    head = context.services.pulls.get(context.repository.id, event.number).head
    if runs := context.services.runs.active(context.repository.id, event.number):
        with optional("show progress"):
            show_progress(context.client, context.services.app.id, head, presentation.progress(runs))

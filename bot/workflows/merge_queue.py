"""The check that a merge queue waits for."""

from dataclasses import replace

from bot.gate import gate
from bot.gate.outcome import Outcome
from bot.gate.policy import Policy
from bot.gate.review import Subject
from bot.gate.static import policy_for
from bot.github.check import show_check
from bot.github.events import MergeGroup
from bot.github.mirror import Mirror
from bot.github.subject import landing
from bot.report import markdown
from bot.workflows import presentation
from bot.workflows.assess import assess, situate
from bot.workflows.context import EventContext


def check_group(context: EventContext, group: MergeGroup) -> None:
    policy = None
    try:
        with context.services.mirrors.open(context.client) as mirror:
            branch, _ = landing(context.client, group.branch)
            trusted = mirror.fetch([branch], {"refs/merge-queue/head": group.head})[branch]
            policy = policy_for(mirror.repo, trusted, group.head, context.services.settings.default_policy)
            outcome = _judge(context, mirror, group, trusted, policy)
    except Exception as error:
        if check := presentation.failure(context, error, policy):
            show_check(context.client, context.services.app.id, group.head, check)
        raise
    summary = markdown.render(outcome, notices=list(presentation.notices(policy, ())))
    show_check(context.client, context.services.app.id, group.head, presentation.check(outcome, policy, summary))


def _judge(context: EventContext, mirror: Mirror, group: MergeGroup, trusted: str, policy: Policy) -> Outcome:
    """The pull request again, now against all that is ahead of it in the queue. Its measurements and waivers hold."""
    if group.number and (current := context.for_pull(group.number)):
        situation, _ = situate(current, mirror)
        situation = replace(situation, subject=replace(situation.subject, target=group.base))
        return assess(current, mirror.repo, situation, policy).conclude()
    subject = Subject(group.base, group.head, target_name=group.branch, trusted=trusted)
    return gate.conclude(context.services.reviewers.call(gate.review, mirror.repo, subject, policy), ())

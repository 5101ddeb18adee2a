"""Puts a pull request through the gate, with what is on record for it."""

from collections.abc import Sequence
from dataclasses import dataclass, replace

from bot.gate import gate
from bot.gate.cards import Cards
from bot.gate.outcome import Outcome
from bot.gate.policy import Policy
from bot.gate.review import Review
from bot.gate.static import policy_for
from bot.github.mirror import Mirror
from bot.github.subject import Situation, read_situation
from bot.workflows.context import PullContext
from bot.workflows.measure import cards
from rules.git import Repository
from rules.pull_request import PullRequest
from runners.measurement import Measurement


@dataclass(frozen=True)
class Assessment:
    """The static review. What rests on the database is read when asked for, as commands change it."""

    context: PullContext
    situation: Situation
    review: Review
    trees: str
    """What a measurement belongs to."""

    def measurements(self) -> list[Measurement]:
        runs = self.context.services.runs.on_trees(self.context.repository.id, self.trees)
        return [measurement for run in runs for measurement in run.measurements]

    def cards(self) -> Cards:
        """A runner may be slow to answer, so none is asked unless there is something to measure."""
        due = any(entry.due for entry in self.review.suite.trusted.values())
        return cards(self.context.services) if due or self.review.claims else Cards()

    def conclude(self) -> Outcome:
        pulls, pull = self.context.services.pulls, self.context.pull
        record = pulls.record(self.context.repository.id, pull.number, pull.head, self.situation.subject.prs)
        return gate.conclude(self.review, self.measurements(), self.cards(), record)


def situate(context: PullContext, mirror: Mirror) -> tuple[Situation, Policy]:
    situation = read_situation(context.client, mirror, context.pull, context.neighbours)
    subject = replace(situation.subject, previous=_before_force_push(context, mirror, situation.subject.target))
    policy = policy_for(mirror.repo, situation.trusted, subject.head, context.services.settings.default_policy)
    return replace(situation, subject=replace(subject, parent_verdicts=verdicts_on(context, subject.prs))), policy


def verdicts_on(context: PullContext, pulls: Sequence[PullRequest]) -> dict[int, str]:
    """Those on record for their present heads."""
    heads = {pull.number: pull.head for pull in pulls}
    known = [row for row in context.services.pulls.open(context.repository.id) if heads.get(row.number) == row.head]
    return {row.number: row.verdict_for_children or row.verdict for row in known if row.verdict}


def _before_force_push(context: PullContext, mirror: Mirror, target: str) -> str | None:
    """It is remembered through ordinary pushes, which would otherwise seem to resolve what the force-push lost."""
    row = context.row
    if (last := row.previous_report.head) and not mirror.repo.is_ancestor(last, context.pull.head):
        row.previous_head = last
    if not row.previous_head:
        return None
    mirror.fetch_surviving({f"refs/previous/{row.number}": row.previous_head})
    gone_or_unrelated, _, _ = mirror.repo.call("merge-base", row.previous_head, target)
    return None if gone_or_unrelated else row.previous_head


def assess(context: PullContext, repo: Repository, situation: Situation, policy: Policy) -> Assessment:
    review = context.services.reviewers.call(gate.review, repo, situation.subject, policy)
    context.services.pulls.carry_waivers(context.row, review.change.head, review.findings)
    trees = repo.text("rev-parse", f"{review.change.base}^{{tree}}", f"{review.change.head}^{{tree}}")
    return Assessment(context, situation, review, "..".join(trees.split()))

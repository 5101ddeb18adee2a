"""Groups the pull requests into campaigns, and puts each in its landing order."""

from collections import defaultdict
from collections.abc import Iterator, Mapping, Sequence
from dataclasses import dataclass, replace

from bot.audit import links, sequencing
from bot.audit.ordering import Ordering, groups
from bot.audit.pull_review import PullReview
from bot.audit.result import Blocker, Campaign, Duplicate, Member, OrderLink, PullConflict
from bot.audit.snapshot import Snapshot
from bot.audit.waiting import obstacle
from bot.report.wording import shortened
from rules.finding import Finding, stable_id
from rules.stack.words import code, listed

_BETWEEN_PRS = ("duplicate-commit", "dependency-cycle")


@dataclass(frozen=True)
class Arrangement:
    campaigns: list[Campaign]
    """Also those of which nothing is open any more."""
    before: Mapping[int, Sequence[int]]
    """What has to land before each open pull request, the nearest last."""


def arrange(
    snapshot: Snapshot,
    reviews: Mapping[int, PullReview],
    duplicates: Sequence[Duplicate],
    conflicts: Sequence[PullConflict],
) -> Arrangement:
    return _Arranger(snapshot, reviews, duplicates, conflicts).arrangement()


class _Arranger:
    def __init__(
        self,
        snapshot: Snapshot,
        reviews: Mapping[int, PullReview],
        duplicates: Sequence[Duplicate],
        conflicts: Sequence[PullConflict],
    ) -> None:
        self.snapshot, self.reviews = snapshot, reviews
        self.unlanded = links.unlanded(snapshot, reviews)
        self.names = links.named(snapshot)
        self.obstacles = {number: obstacle(snapshot, pr, reviews[number]) for number, pr in snapshot.open.items()}
        self.conflicts: dict[int, list[PullConflict]] = defaultdict(list)
        for conflict in conflicts:
            self.conflicts[conflict.prs[0]].append(conflict)

        self.ordering = Ordering()
        self.ties = [*links.dependencies(snapshot), *links.of_duplicates(duplicates)]
        for link in self.ties:
            # The holder of a copy need not wait for a closed original: it is how that work may still land.
            awaited = link.first in snapshot.open or (link.first in self.unlanded and link.kind == "dependency")
            if awaited and link.then in snapshot.open:
                self.ordering.add(link)
        self.needs: dict[int, list[sequencing.Need]] = defaultdict(list)
        for need in sequencing.needs(snapshot, reviews):
            if self.ordering.add(link := OrderLink("sequence", need.first, need.then)):
                self.needs[need.first].append(need)
                self.ties.append(link)
        self.ties += links.shared_commits(snapshot)
        self.before: dict[int, list[int]] = defaultdict(list)

    def arrangement(self) -> Arrangement:
        found = groups([*((link.first, link.then) for link in self.ties), *self.names.values()])
        group_of = {number: index for index, group in enumerate(found) for number in group}
        names, ties = defaultdict(list), defaultdict(list)
        for name, bearers in self.names.items():
            names[group_of.get(bearers[0])].append(name)
        for link in self.ties:
            ties[group_of[link.first]].append(link)
        campaigns = [self.campaign(group, names[index], ties[index]) for index, group in enumerate(found)]
        # The latest work first.
        return Arrangement(sorted(campaigns, key=lambda campaign: -max(campaign.order or campaign.prs)), self.before)

    def campaign(self, numbers: Sequence[int], names: Sequence[str], ties: Sequence[OrderLink]) -> Campaign:
        rank = {n: int(not self.is_free(n)) for n in numbers if n in self.snapshot.open or n in self.unlanded}
        order = self.ordering.sorted(rank, rank)
        essential = self.ordering.essential(order)
        for link in reversed(essential):
            self.before[link.then].append(link.first)
        members = tuple(self.member(number) for number in numbers)
        first = next(member for member in members if member.number == (order or numbers)[0])
        unordered = (link for link in ties if link.first in rank and link.then in rank)
        return Campaign(
            prs=tuple(numbers),
            order=tuple(number for number in order if number in self.snapshot.open),
            findings=tuple(self.findings(order)),
            name=shortened(", ".join(names) or f"#{first.number} {first.title}", 100),
            members=members,
            ready=tuple(number for number in order if self.is_free(number) and not self.before[number]),
            blockers=self.blockers(order),
            links=(*essential, *self.loose(essential, unordered)),
            named=bool(names),
        )

    def loose(self, essential: Sequence[OrderLink], ties: Iterator[OrderLink]) -> Iterator[OrderLink]:
        """The ties that set no order, as far as they are needed to show why a pull request is in the campaign."""
        part = {number: group[0] for group in groups((link.first, link.then) for link in essential) for number in group}
        shown = set()
        for link in ties:
            ends = frozenset(part.get(number, number) for number in (link.first, link.then))
            if len(ends) == 2 and ends not in shown:
                shown.add(ends)
                yield link

    def member(self, number: int) -> Member:
        pr = self.snapshot.prs.numbered(number)
        assert pr, "links are made only between listed pull requests"
        if pr.state == "open":
            return Member(number, pr.title, pr.url, "open")
        return Member(number, pr.title, pr.url, "not-landed" if number in self.unlanded else "landed")

    def is_free(self, number: int) -> bool:
        return number in self.snapshot.open and not self.obstacles[number] and self.reviews[number].verdict != "blocked"

    def held_by(self, number: int) -> list[int]:
        return sorted(self.ordering.following(number))

    def blockers(self, order: Sequence[int]) -> tuple[Blocker, ...]:
        found: list[Blocker] = []
        held: set[int] = set()
        for number in order:
            if number not in held and (reason := self.reason(number)) and (holds := self.held_by(number)):
                found.append(Blocker(number, reason, tuple(holds)))
                held.update(holds)
        return tuple(sorted(found, key=lambda blocker: -len(blocker.holds)))

    def reason(self, number: int) -> str | None:
        if pr := self.unlanded.get(number):
            return "was closed without landing" if pr.state == "closed" else "is marked as merged, but has not landed"
        wait = self.obstacles[number]
        return wait.reason if wait else None

    def findings(self, order: Sequence[int]) -> Iterator[Finding]:
        yield from (self.not_landed(number) for number in order if number in self.unlanded and self.held_by(number))
        for number in order:
            for finding in self.reviews[number].standing if number in self.reviews else ():
                if finding.kind in _BETWEEN_PRS:
                    yield replace(
                        finding, id=stable_id("A", number, finding.id), message=f"#{number}: {finding.message}"
                    )
        yield from sequencing.findings([need for number in order for need in self.needs[number]])
        within = set(order)
        yield from (_conflict(each) for number in order for each in self.conflicts[number] if each.prs[1] in within)

    def not_landed(self, number: int) -> Finding:
        holds = [f"#{held}" for held in self.held_by(number)]
        return Finding(
            stable_id("A", "dependency-not-landed", number),
            "stack",
            "dependency-not-landed",
            "blocking",
            f"#{number} {self.reason(number)}, and holds up {listed(holds)}.",
            f"Get the work of #{number} onto the branch, or rebase what rests on it so that it is not needed.",
        )


def _conflict(conflict: PullConflict) -> Finding:
    one, other = conflict.prs
    message = f"#{one} and #{other} will conflict with each other in {listed(map(code, conflict.paths))}."
    remedy = "Rebase whichever lands second, and look over the resolution for lost checks."
    return Finding(stable_id("A", "conflict", one, other), "stack", "conflict", "warning", message, remedy)

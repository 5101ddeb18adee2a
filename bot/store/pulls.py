"""Repositories and pull requests as last seen, and what is on record for each."""

from collections.abc import Iterable, Sequence
from contextlib import suppress
from dataclasses import dataclass, replace

from sqlalchemy import select, update
from sqlalchemy.exc import IntegrityError
from sqlalchemy.orm import defer

from bot.gate.outcome import Judgement, Record, Waiver
from bot.gate.static import parent_finding_id
from bot.store.database import Sessions
from bot.store.tables import GrantedWaiver, KnownRepository, Pull, Refutation
from rules.finding import Finding
from rules.pull_request import PullRequest


@dataclass(frozen=True)
class Pulls:
    sessions: Sessions

    def note_repository(self, id: int, installation: int, name: str) -> None:
        with suppress(IntegrityError), self.sessions.begin() as session:  # another thread may add it first
            if known := session.get(KnownRepository, id):
                known.installation, known.name = installation, name
            else:
                session.add(KnownRepository(id=id, installation=installation, name=name))

    def repository(self, id: int) -> KnownRepository:
        with self.sessions() as session:
            return session.get_one(KnownRepository, id)

    def repositories(self) -> list[KnownRepository]:
        with self.sessions() as session:
            return list(session.scalars(select(KnownRepository)))

    def get(self, repository: int, number: int) -> Pull:
        """A blank row for one that has not been seen."""
        with self.sessions() as session:
            return session.get(Pull, (repository, number)) or Pull(repository=repository, number=number)

    def save(self, pull: Pull) -> None:
        with self.sessions.begin() as session:
            session.add(pull)

    def doubt(self, repository: int, number: int) -> None:
        """Have the next refresh compare all that GitHub shows with what it should."""
        shown = update(Pull).filter_by(repository=repository, number=number).where(Pull.published.is_not(None))
        with self.sessions.begin() as session:
            session.execute(shown.values(published=None))

    def open(self, repository: int) -> list[Pull]:
        """Without their reports."""
        query = select(Pull).filter_by(repository=repository, is_open=True).order_by(Pull.number)
        with self.sessions() as session:
            return list(session.scalars(query.options(defer(Pull.report), defer(Pull.previous_report))))

    def grant(self, waiver: GrantedWaiver) -> None:
        with suppress(IntegrityError), self.sessions.begin() as session:  # the same comment, handled again
            session.add(waiver)

    def carry_waivers(self, row: Pull, head: str, findings: Iterable[Finding]) -> None:
        """An upgrade or a policy may regroup a commit's losses, and so change ids. What was waived stays waived."""
        waived = {f.id: _places(f) for f in row.report.findings if f.rule == "guards" and f.id in row.report.waived}
        stored = self.waivers(row.repository, row.number) if waived and row.report.head == head else []
        for finding in (f for f in findings if f.rule == "guards" and f.id not in waived):
            if old := next((w for w in stored if _places(finding) <= waived.get(w.item, set())), None):
                self.grant(replace(old, item=finding.id))

    def waivers(self, repository: int, number: int | None = None) -> list[GrantedWaiver]:
        """Oldest first, with those that have lapsed."""
        query = select(GrantedWaiver).filter_by(repository=repository).order_by(GrantedWaiver.created_at)
        with self.sessions() as session:
            return list(session.scalars(query if number is None else query.filter_by(number=number)))

    def refute(self, repository: int, number: int, head: str, judgements: Iterable[Judgement]) -> None:
        with self.sessions.begin() as session:
            for judgement in judgements:
                claim = judgement.claim.id
                if not session.get(Refutation, (repository, number, head, claim)):
                    session.add(
                        Refutation(repository=repository, number=number, head=head, claim=claim, judgement=judgement)
                    )

    def record(self, repository: int, number: int, head: str, others: Sequence[PullRequest] = ()) -> Record:
        """`others` has its parents. A waiver of one lapses when that parent has something new against it."""
        standing = (row for row in self.waivers(repository, number) if self._still_covers(row, head, others))
        waivers = tuple(Waiver(row.item, row.login, row.reason, row.head) for row in standing)
        refuted = select(Refutation.judgement).filter_by(repository=repository, number=number, head=head)
        with self.sessions() as session:
            return Record(waivers, tuple(session.scalars(refuted.order_by(Refutation.claim))))

    def covered_by(self, repository: int, item: str, others: Sequence[PullRequest]) -> list[str] | None:
        """What a waiver of `item` would cover now, if that is a finding about one of `others`."""
        parent = _parent(item, others)
        return sorted({parent.head, *self._against(repository, parent)}) if parent else None

    def _still_covers(self, waiver: GrantedWaiver, head: str, others: Sequence[PullRequest]) -> bool:
        if (parent := _parent(waiver.item, others)) is None:
            return True
        if waiver.covers is None:  # granted before that was recorded
            return waiver.head == head
        return self._against(waiver.repository, parent).issubset(waiver.covers)

    def _against(self, repository: int, pull: PullRequest) -> set[str]:
        """Its open findings and claims. Without a verdict on its head, that commit stands for them."""
        row = self.get(repository, pull.number)
        if row.report.head != pull.head:
            return {pull.head}
        findings = [(each.id, each.severity == "blocking") for each in row.report.findings if each.severity != "note"]
        claims = [
            (j.claim.id, j.claim.status == "refuted") for j in row.report.claims if j.claim.status != "reproduced"
        ]
        items = [(id, blocks) for id, blocks in findings + claims if id not in row.report.waived]
        return {id for id, _ in items} | {f"{id} blocks" for id, blocks in items if blocks}


def _places(finding: Finding) -> set[tuple[str, str | None, int | None]]:
    return {(finding.kind, finding.path, finding.line), *((finding.kind, at.path, at.line) for at in finding.also)}


def _parent(item: str, pulls: Sequence[PullRequest]) -> PullRequest | None:
    verdicts = ("blocked", "pending") if item.startswith("S-") else ()
    return next(
        (pull for verdict in verdicts for pull in pulls if parent_finding_id(pull.number, verdict) == item), None
    )

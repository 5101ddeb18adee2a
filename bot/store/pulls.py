"""Repositories and pull requests as last seen, and what is on record for each."""

from collections.abc import Iterable
from contextlib import suppress
from dataclasses import dataclass

from sqlalchemy import select, update
from sqlalchemy.exc import IntegrityError
from sqlalchemy.orm import defer

from bot.gate.outcome import Judgement, Record, Waiver
from bot.store.database import Sessions
from bot.store.tables import GrantedWaiver, KnownRepository, Pull, Refutation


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

    def record(self, repository: int, number: int, head: str) -> Record:
        waivers = tuple(Waiver(row.item, row.login, row.reason, row.head) for row in self.waivers(repository, number))
        refuted = select(Refutation.judgement).filter_by(repository=repository, number=number, head=head)
        with self.sessions() as session:
            return Record(waivers, tuple(session.scalars(refuted.order_by(Refutation.claim))))

"""The tables. A change here needs a migration in `migrations/versions`; a test compares the two."""

from dataclasses import dataclass
from datetime import UTC, datetime
from typing import Any, ClassVar, Literal

from sqlalchemy import JSON, BigInteger, DateTime, Dialect, Index, LargeBinary, MetaData, Text, TypeDecorator
from sqlalchemy.orm import DeclarativeBase, Mapped, MappedAsDataclass, mapped_column

from bot.gate.outcome import Judgement
from bot.store.document import Document
from rules.finding import Finding
from runners.job import Job
from runners.measurement import Measurement

RunState = Literal["queued", "running", "done", "cancelled"]


def now() -> datetime:
    return datetime.now(UTC)


class Moment(TypeDecorator[datetime]):
    """A time in UTC. SQLite has no time zones, so none is stored."""

    impl = DateTime
    cache_ok = True

    def process_bind_param(self, value: datetime | None, dialect: Dialect) -> datetime | None:
        return value and value.astimezone(UTC).replace(tzinfo=None)

    def process_result_value(self, value: datetime | None, dialect: Dialect) -> datetime | None:
        return value and value.replace(tzinfo=UTC)


class Base(MappedAsDataclass, DeclarativeBase, kw_only=True):
    metadata = MetaData(naming_convention={"pk": "pk_%(table_name)s", "ix": "ix_%(table_name)s_%(column_0_N_name)s"})
    type_annotation_map: ClassVar[dict[Any, Any]] = {
        int: BigInteger,
        str: Text,
        bytes: LargeBinary,
        datetime: Moment,
        list[int]: JSON,
        RunState: Text,
    }


@dataclass(frozen=True)
class Report:
    """What a verdict rested on."""

    findings: tuple[Finding, ...] = ()
    claims: tuple[Judgement, ...] = ()
    waived: tuple[str, ...] = ()
    """The ids of those that a waiver cleared."""
    head: str = ""
    begun_at: float = 0.0
    """When its review began, in seconds since 1970. It has taken in every push to a branch before then."""


class KnownRepository(Base):
    __tablename__ = "repositories"

    id: Mapped[int] = mapped_column(primary_key=True, autoincrement=False)
    installation: Mapped[int]
    name: Mapped[str]
    first_seen: Mapped[datetime] = mapped_column(default_factory=now)


class Pull(Base):
    """A pull request as it was last seen. Only its own partition of the queue writes the row."""

    __tablename__ = "pulls"
    __table_args__ = (Index(None, "repository", "is_open"),)

    repository: Mapped[int] = mapped_column(primary_key=True)
    number: Mapped[int] = mapped_column(primary_key=True)
    is_open: Mapped[bool] = mapped_column(default=True)
    head: Mapped[str] = mapped_column(default="")
    previous_head: Mapped[str | None] = mapped_column(default=None)
    """The last one to be reviewed before the latest force-push."""
    earlier_comments: Mapped[list[int]] = mapped_column(default_factory=list)
    """Those that existed when this head was first seen. Their writers may not have seen it."""
    base_ref: Mapped[str] = mapped_column(default="")
    trusted_ref: Mapped[str] = mapped_column(default="")
    depends_on: Mapped[list[int]] = mapped_column(default_factory=list)
    subject: Mapped[str] = mapped_column(default="")
    """A digest of the head, target branch, description and draft state."""
    verdict: Mapped[str | None] = mapped_column(default=None)
    """None until this subject has one."""
    verdict_for_children: Mapped[str | None] = mapped_column(default=None)
    """What that verdict means for the pull requests that are built on it."""
    conclusion: Mapped[str | None] = mapped_column(default=None)
    report: Mapped[Report] = mapped_column(Document(Report), default=Report())
    previous_report: Mapped[Report] = mapped_column(Document(Report), default=Report())
    """The last one before the latest push."""
    published: Mapped[str | None] = mapped_column(default=None)
    """A digest of what GitHub shows; None while that is in doubt."""


class GrantedWaiver(Base):
    __tablename__ = "waivers"

    repository: Mapped[int] = mapped_column(primary_key=True)
    number: Mapped[int] = mapped_column(primary_key=True)
    comment: Mapped[int] = mapped_column(primary_key=True)
    item: Mapped[str] = mapped_column(primary_key=True)
    """The id of a finding or a claim."""
    text: Mapped[str]
    """What that finding or claim said."""
    head: Mapped[str]
    login: Mapped[str]
    reason: Mapped[str]
    created_at: Mapped[datetime] = mapped_column(default_factory=now)
    covers: Mapped[list[str] | None] = mapped_column(JSON(none_as_null=True), default=None)
    """For a finding about a parent: all that stood against the parent then."""


class Refutation(Base):
    __tablename__ = "refutations"

    repository: Mapped[int] = mapped_column(primary_key=True)
    number: Mapped[int] = mapped_column(primary_key=True)
    head: Mapped[str] = mapped_column(primary_key=True)
    claim: Mapped[str] = mapped_column(primary_key=True)
    judgement: Mapped[Judgement] = mapped_column(Document(Judgement))


class Run(Base):
    """One attempt at a job. None is ever deleted."""

    __tablename__ = "runs"
    __table_args__ = (Index(None, "repository", "trees"), Index(None, "repository", "number"), Index(None, "state"))

    id: Mapped[str] = mapped_column(primary_key=True)
    repository: Mapped[int]
    number: Mapped[int]
    head: Mapped[str]
    trusted: Mapped[str]
    """The commit that holds the job's benchmark files."""
    trees: Mapped[str]
    """`base..head`, as tree ids."""
    work: Mapped[str]
    """A digest of the trees and the job's tasks, which another attempt at the same work shares."""
    cause: Mapped[str]
    """The comment or delivery that led to it."""
    requested_by: Mapped[str | None]
    """None where the author is trusted and nobody had to ask."""
    job: Mapped[Job] = mapped_column(Document(Job))
    goes_on_for: Mapped[str | None] = mapped_column(default=None)
    """For a plain `/rebench`, the pull request's `subject` then. While that stays, what is left is run too."""
    state: Mapped[RunState] = mapped_column(default="queued")
    progress: Mapped[str] = mapped_column(default="")
    measurements: Mapped[tuple[Measurement, ...]] = mapped_column(Document(tuple[Measurement, ...]), default=())
    created_at: Mapped[datetime] = mapped_column(default_factory=now)
    finished_at: Mapped[datetime | None] = mapped_column(default=None)


class EvidencePage(Base):
    __tablename__ = "evidence"
    __table_args__ = (Index(None, "repository", "number", "head", unique=True),)

    token: Mapped[str] = mapped_column(primary_key=True)
    repository: Mapped[int]
    number: Mapped[int]
    head: Mapped[str]
    page: Mapped[bytes]
    """HTML, gzipped."""
    updated_at: Mapped[datetime] = mapped_column(default_factory=now)


class Heartbeat(Base):
    __tablename__ = "heartbeats"

    process: Mapped[str] = mapped_column(primary_key=True)
    count: Mapped[int] = mapped_column(default=0)
    """Goes up for as long as the process lives."""


class LastAudit(Base):
    __tablename__ = "audits"

    repository: Mapped[int] = mapped_column(primary_key=True, autoincrement=False)
    due: Mapped[datetime]
    """The time on the schedule that it was for."""
    issue: Mapped[int | None]
    report: Mapped[str]
    """As `kernelgate audit --format json` prints it."""

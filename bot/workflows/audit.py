"""The queue of audits: each reads a repository afresh, and makes its tracking issue match."""

import logging
from collections import defaultdict
from collections.abc import Sequence
from datetime import datetime

from dbos import DBOS, EnqueueOptions
from github import GithubException

from bot import logs
from bot.audit import audit, remote
from bot.audit.budget import Runners
from bot.audit.cache import Cache
from bot.audit.records import Gated, Known, Records
from bot.audit.report import as_json, markdown, page
from bot.audit.result import Audit, Granted
from bot.gate.cards import Cards
from bot.gate.policy import read_policy
from bot.github import comments, tracking_issue
from bot.github.client import Client
from bot.github.mirror import FetchError
from bot.github.retry import Unavailable, describe
from bot.processes import ReviewPutOff
from bot.report.markdown import LIMIT
from bot.store.audits import Audits
from bot.store.tables import LastAudit, now
from bot.workflows.queues import AUDITS
from bot.workflows.recovery import is_storage_failure, outlasts_storage
from bot.workflows.services import Services
from rules.errors import InputError
from rules.pull_request import PullRequest
from runners.measurement import Measurement

log = logging.getLogger(__name__)
_ATTEMPTS = 14  # over about four hours


def register_queue() -> None:
    DBOS.register_queue(AUDITS, worker_concurrency=1, partition_concurrency=1, polling_interval_sec=1)


def enqueue(services: Services, repository: int, due: datetime, attempt: int = 0, delay: float = 0) -> None:
    options: EnqueueOptions = {
        "workflow_name": "audit",
        "queue_name": AUDITS,
        "workflow_id": f"audit/{repository}/{due.isoformat()}/{attempt}",
        "queue_partition_key": str(repository),
    }
    services.queues.enqueue(options, delay, repository, due.isoformat(), attempt)


@DBOS.workflow(name="audit")
@outlasts_storage
def handle(repository: int, due_at: str, attempt: int) -> None:
    """It has no steps: after a crash it starts again from the top, and finds most results in the cache."""
    services, due = Services.current, datetime.fromisoformat(due_at)
    installed, last = services.installed(repository), Audits(services.sessions).last(repository)
    if last and last.due >= due:
        return
    with logs.tagged(event="audit", repository=installed.name):
        try:
            with services.app.client(installed) as client:
                _run(services, client, repository, last)
        except (Unavailable, FetchError, ReviewPutOff) as error:
            log.warning("the audit is postponed: %s", error)
            if attempt + 1 < _ATTEMPTS:
                enqueue(services, repository, due, attempt + 1, delay=max(2**attempt, getattr(error, "wait", 0)))
        except (InputError, GithubException) as error:
            log.warning("could not audit: %s", error if isinstance(error, InputError) else describe(error))
        except Exception as error:
            if is_storage_failure(error):
                raise
            log.exception("internal error")


def _run(services: Services, client: Client, repository: int, last: LastAudit | None) -> None:
    settings = services.settings
    due = settings.audit.last_due(now())
    previous = as_json.read(last.report, "the last audit") if last else None
    with services.mirrors.open(client) as mirror:
        snapshot = remote.read_snapshot(
            client, mirror, lambda tip: read_policy(mirror.repo, tip, settings.default_policy)
        )
        runners = None
        if settings.audit.gpu_minutes and (snapshot.policy.benchmarks or snapshot.policy.recording.enabled):
            minutes, origin = settings.audit.gpu_minutes, client.facts.clone_url
            runners = Runners.of(services.pool, mirror.repo, minutes, log.debug, services.stopping.is_set, origin)
        cache = Cache(settings.folder / "audits" / str(repository))
        result = audit.run(
            snapshot,
            cache,
            log.info,
            previous=previous,
            records=_records(services, repository, list(snapshot.open.values())),
            runners=runners,
            confinement=services.confinement,
        )
    if services.stopping.is_set():  # its measurements were cut short
        raise Unavailable("this process is stopping")
    issue = _publish(services, client, repository, result, last.issue if last else None)
    Audits(services.sessions).save(
        LastAudit(repository=repository, due=due, issue=issue, report=as_json.render(result))
    )
    log.info("audited")


def _records(services: Services, repository: int, open_prs: Sequence[PullRequest]) -> Records:
    cards = Cards.of(services.pool)

    def known(pr: PullRequest) -> Known:
        measured: dict[str, list[Measurement]] = defaultdict(list)
        for trees in {run.trees for run in services.runs.of_pull(repository, pr.number)}:
            measured[trees] += (each for run in services.runs.on_trees(repository, trees) for each in run.measurements)
        return Known(
            services.pulls.record(repository, pr.number, pr.head, open_prs), dict(sorted(measured.items())), cards
        )

    def gated(pr: PullRequest) -> Gated | None:
        row = services.pulls.get(repository, pr.number)
        return Gated(row.verdict, row.report.claims) if row.verdict and row.head == pr.head else None

    waivers = services.pulls.waivers(repository)
    return Records(known, gated, [Granted(w.number, w.item, w.text, w.login, w.reason, w.created_at) for w in waivers])


def _publish(services: Services, client: Client, repository: int, result: Audit, issue: int | None) -> int | None:
    us, notice = services.app.identity(), markdown.render_notice(result)
    token = services.evidence.save(repository, 0, "audit", page.render(result))
    body = markdown.render(result, limit=LIMIT, page_url=f"{services.public_url()}/evidence/{token}")
    worth_an_issue = bool(result.prs or result.drift or result.branch.bypasses or notice)
    number = tracking_issue.show(client, us, issue, body, create=worth_an_issue, reopen=bool(notice))
    if number and notice and result.previous_at:
        # Named after the audit before, so that a repeat of this one after a crash does not say it twice.
        comments.reply(client, us, number, f"audit-{result.previous_at.timestamp():.0f}", notice)
    return number

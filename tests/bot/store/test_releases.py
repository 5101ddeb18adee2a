"""What any release stored opens in this one. `releases/` holds a sample from each."""

import json
import sqlite3
from contextlib import closing
from pathlib import Path

import pytest
from alembic.autogenerate import compare_metadata
from alembic.migration import MigrationContext
from sqlalchemy import select, text

from bot.audit.report import as_json
from bot.github.events import EVENT
from bot.store.audits import Audits
from bot.store.database import open_database, sessions
from bot.store.document import VERSION, Document
from bot.store.evidence import EvidencePages
from bot.store.pulls import Pulls
from bot.store.runs import Runs
from bot.store.tables import Base
from rules.errors import InputError
from tests.support import servers

RELEASES = Path(__file__).with_name("releases")


def restored(dump, folder, then=""):
    with closing(sqlite3.connect(folder / "kernelgate.db")) as connection:
        connection.executescript(dump.read_text() + then)
    return open_database(f"sqlite:///{folder}/kernelgate.db")


@pytest.fixture(params=sorted(RELEASES.glob("*.sql")), ids=lambda path: path.stem)
def engine(request, tmp_path):
    engine = restored(request.param, tmp_path)
    yield engine
    engine.dispose()


def holds(whole, part):
    """New fields may come, but none may be lost or changed, as a renamed one silently would be."""
    if isinstance(part, dict):
        return isinstance(whole, dict) and all(key in whole and holds(whole[key], part[key]) for key in part)
    if isinstance(part, list):
        return len(whole) == len(part) and all(map(holds, whole, part))
    return whole == part


def differences(engine):
    with engine.connect() as connection:
        return compare_metadata(MigrationContext.configure(connection), Base.metadata)


def assert_tells_the_story(engine):
    """A pull request lost a check, which was waived; its claim was refuted; then it was force-pushed."""
    store = sessions(engine)
    (repository,) = Pulls(store).repositories()
    pull, (refuted, failed) = Pulls(store).get(repository.id, 1), Runs(store).of_pull(repository.id, 1)
    record = Pulls(store).record(repository.id, 1, pull.previous_head)
    assert (pull.verdict, pull.report.findings[0].kind) == ("pending", "launch-check")
    assert [(w.id, w.by, w.reason) for w in record.waivers] == [
        (pull.report.waived[0], "maintainer", "The caller checks.")
    ]
    assert [(j.claim.ratio, j.claim.status) for j in record.refuted] == [(9000, "refuted")]
    assert refuted.measurements[0].geomean.low > 1 and refuted.requested_by == "maintainer"
    assert failed.measurements[0].problems[0].log == "a\0log" and failed.job.tasks[1].kind == "test"
    assert [pr.number for pr in as_json.read(Audits(store).last(repository.id).report, "the sample").prs] == [1]
    with engine.connect() as connection:
        assert EvidencePages(store).page(connection.scalar(text("SELECT token FROM evidence"))) == b"<p>Evidence.</p>"


def test_an_old_database_is_brought_up_to_the_tables_and_keeps_its_meaning(engine):
    assert not differences(engine)
    assert_tells_the_story(engine)


def test_no_field_of_an_old_document_is_lost(engine):
    columns = [c for table in Base.metadata.tables.values() for c in table.columns if isinstance(c.type, Document)]
    with engine.connect() as connection:
        for column in columns:
            for stored in connection.scalars(text(f"SELECT {column.name} FROM {column.table.name}")):
                written = column.type.process_bind_param(column.type.process_result_value(stored, None), None)
                assert holds(json.loads(written)["data"], json.loads(stored)["data"]), column


@pytest.mark.parametrize("path", sorted(RELEASES.glob("*.events.jsonl")), ids=lambda path: path.name)
def test_an_event_left_in_the_queue_by_an_old_release_is_understood(path):
    for stored in map(json.loads, path.read_text().splitlines()):
        assert holds(EVENT.dump_python(EVENT.validate_python(stored), mode="json"), stored)


def test_postgresql_gets_the_same_tables_and_holds_the_same_rows(engine):
    with servers.postgres() as url:
        other = open_database(url)
        assert not differences(other)
        with engine.connect() as source, other.begin() as target:
            for table in Base.metadata.sorted_tables:
                for row in source.execute(select(table)).mappings():
                    target.execute(table.insert(), dict(row))
        assert_tells_the_story(other)
        EvidencePages(sessions(other)).trim(0)
        with other.connect() as connection:
            assert not connection.scalar(text("SELECT count(*) FROM evidence"))
        other.dispose()


def test_what_a_newer_release_stored_is_refused(tmp_path):
    with pytest.raises(InputError, match="newer kernelgate"):
        restored(RELEASES / "0.1.sql", tmp_path, "UPDATE alembic_version SET version_num = '999';")
    with pytest.raises(InputError, match="newer kernelgate"):
        Document(dict).process_result_value(json.dumps({"version": VERSION + 1, "data": {}}), None)

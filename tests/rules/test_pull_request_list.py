import gc
import json
from datetime import UTC, datetime

import pytest

from rules.errors import InputError
from rules.pull_request import NativeStack, PullRequest
from rules.pull_request_list import read

ROW = {
    "number": 7,
    "title": "Tile the café kernel",
    "body": "Depends on #6",
    "state": "OPEN",
    "baseRefName": "main",
    "headRefName": "tile",
    "headRefOid": "a" * 40,
}
PR = PullRequest(7, "Tile the café kernel", "Depends on #6", "open", "main", "tile", "a" * 40)


def saved(*rows):
    return json.dumps(rows).encode()


@pytest.mark.parametrize("encoding", ["utf-8", "utf-8-sig", "utf-16"])
def test_reads_a_list_as_shells_and_editors_save_it(encoding):
    text = json.dumps([ROW], indent=2, ensure_ascii=False).replace("\n", "\r\n")
    assert read(text.encode(encoding), "prs.json") == (PR,)


def test_letter_case_unused_fields_and_repeated_entries_make_no_difference():
    shouted = {key.upper(): value for key, value in ROW.items()} | {"HEADREFOID": "A" * 40, "STATE": "Open"}
    unused = ROW | {"additions": 3, "mergeCommit": None, "author": None, "reviewDecision": "", "closedAt": None}
    assert read(saved(shouted, unused), "prs.json") == (PR,)


def test_reads_the_optional_fields():
    row = ROW | {
        "body": None,
        "author": {"login": "someone"},
        "labels": [{"name": "perf", "color": "fff"}],
        "isDraft": True,
        "isCrossRepository": True,
        "createdAt": "2026-01-02T03:04:05Z",
        "mergeCommit": {"oid": "b" * 40},
        "reviewDecision": "CHANGES_REQUESTED",
        "stack": {"id": 3, "position": 2, "size": 2, "base": {"ref": "main"}},
    }
    (pr,) = read(saved(row), "prs.json")
    assert (pr.body, pr.author, pr.labels, pr.draft, pr.from_fork) == ("", "someone", ("perf",), True, True)
    assert pr.created_at == datetime(2026, 1, 2, 3, 4, 5, tzinfo=UTC)
    assert (pr.merge_commit, pr.review_decision, pr.stack) == ("b" * 40, "changes_requested", NativeStack(3, 2, "main"))


@pytest.mark.parametrize(
    ("content", "cause"),
    [
        (b"", "line 1: not valid JSON"),
        (b"7\tTile\ttile\tOPEN\n", "not valid JSON"),
        (b'["\xff"]', "cannot be read as JSON in UTF-8"),
        (b"[" * 100_000, "cannot be read as JSON"),
        (json.dumps(ROW).encode(), "does not hold a list"),
        (saved(ROW, 8), "entry 2 is not a pull request"),
        (saved({key: value for key, value in ROW.items() if key != "headRefOid"}), "lacks `headRefOid`"),
        (saved(ROW | {"headRefOid": "--all"}), "has '--all' as `headRefOid`"),
        (saved(ROW | {"state": "DRAFT"}), "as `state`"),
        (saved(ROW, ROW | {"state": "MERGED"}), "lists #7 twice"),
    ],
    ids=lambda value: value if isinstance(value, str) else "",
)
def test_bad_input_gets_one_line_with_the_cause(content, cause):
    gc.collect()  # or other tests' garbage may be finalised at the recursion limit, and fail there
    with pytest.raises(InputError) as error:
        read(content, "prs.json")
    assert str(error.value).startswith("prs.json")
    assert cause in str(error.value)
    assert "\n" not in str(error.value)

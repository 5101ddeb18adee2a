"""Bad webhooks, and a GitHub that misbehaves."""

import base64
import http.client
import json
import time
from contextlib import suppress

import pytest

from tests.support import kernels
from tests.support.github.service import Fault
from tests.support.processes import wait_until

HEADERS = {"X-GitHub-Event": "pull_request", "X-GitHub-Delivery": "a-delivery"}
MB = 1024 * 1024


@pytest.mark.parametrize("signature", [None, "", "sha256=" + "0" * 64, "sha1=00", "sha256=é"])
def test_a_bad_signature_is_401(github, signature):
    signed = {} if signature is None else {"X-Hub-Signature-256": signature}
    assert github.post_webhook(b"{}", HEADERS | signed) == 401


@pytest.mark.parametrize(
    "body",
    [
        b"",
        b"{",
        b"[]",
        b"{}",
        b"\xff\xfe\xfd",
        b"[" * 100_000,
        b'{"action": [], "pull_request": 1}',
        b'{"action": "opened", "pull_request": {"number": 1}}',
        b'{"action": "opened", "pull_request": {"number": "x"}, "installation": {"id": 1},'
        b' "repository": {"id": 1, "full_name": "a/b"}}',
    ],
    ids=lambda body: repr(body[:60]),
)
def test_a_malformed_body_is_400(github, body):
    assert github.post_webhook(body, HEADERS | {"X-Hub-Signature-256": github.sign(body)}) == 400


@pytest.mark.parametrize(("event", "payload"), [("ping", {"zen": "Hi."}), ("pull_request", {"action": "labeled"})])
def test_an_event_that_asks_nothing_is_accepted(github, event, payload):
    body = json.dumps(payload).encode()
    headers = HEADERS | {"X-GitHub-Event": event, "X-Hub-Signature-256": github.sign(body)}
    assert github.post_webhook(body, headers) == 200


@pytest.mark.parametrize("chunked", [False, True])
def test_a_body_over_25_mb_is_413_before_its_end_is_sent(server, chunked):
    connection = http.client.HTTPConnection("127.0.0.1", server.port, timeout=60)
    connection.putrequest("POST", "/webhook")
    connection.putheader(*(("Transfer-Encoding", "chunked") if chunked else ("Content-Length", 25 * MB + 1)))
    connection.endheaders()
    with suppress(ConnectionError):
        for _ in range(26 * chunked):
            connection.send(b"%x\r\n%b\r\n" % (MB, b" " * MB))
    assert connection.getresponse().status == 413
    connection.close()


def test_duplicate_and_reordered_deliveries_leave_the_last_heads_verdict(github, project, settle):
    github.held = []
    pull = project.open_pull(kernels.harmless())
    first = pull.head
    pull.close()
    pull.reopen()
    pull.push(kernels.LOSES_CHECK)
    for delivery in [*reversed(github.held), *github.held]:
        assert github.deliver(delivery) == 202
        settle()
    assert [run["history"][-1][0] for run in project.runs(pull.head)] == ["failure"]
    assert not project.runs(first)
    assert len(pull.comments) == len(pull.review_comments) == 1


def test_a_5xx_after_a_write_that_succeeded_duplicates_nothing(github, project, settle):
    writes = ("/check-runs$", r"/issues/\d+/comments$", r"/pulls/\d+/comments$")
    github.faults += [Fault("POST", path, after=True) for path in writes]
    pull = project.open_pull(kernels.LOSES_CHECK)
    settle()
    github.faults.append(Fault("POST", writes[1], after=True))
    pull.comment("/kernelgate help")
    settle()
    assert not any(fault.times for fault in github.faults)
    once = (project.runs(pull.head), pull.written("summary"), pull.written("reply"), pull.review_comments)
    assert list(map(len, once)) == [1, 1, 1, 1] and pull.conclusion == "failure"


def test_a_summary_that_lands_late_is_removed(github, project, settle):
    pull = project.open_pull(kernels.LOSES_CHECK)
    settle()
    pull.add_comment(pull.summary, github.bot["login"])
    pull.press("rerequested")
    settle()
    assert len(pull.comments) == 1


def test_an_outage_is_waited_out(github, project, settle):
    github.faults += [Fault("GET", r"/pulls/\d+$", 503, times=4), Fault("GET", "/info/refs$", 500, times=2)]
    pull = project.open_pull(kernels.harmless())
    settle()
    assert [conclusion for conclusion, _ in pull.check["history"]] == [None, "success"]


@pytest.mark.parametrize("secondary", [False, True])
def test_a_rate_limit_is_waited_out(github, project, settle, secondary):
    ends = int(time.time()) + (1 if secondary else 5)
    primary = {"x-ratelimit-remaining": "0", "x-ratelimit-reset": str(ends)}
    headers = {"retry-after": "1"} if secondary else primary
    github.faults.append(Fault("GET", r"/pulls/\d+$", 403, message="API rate limit exceeded", headers=headers))
    pull = project.open_pull(kernels.harmless())
    wait_until(lambda: pull.check, "a check")
    assert time.time() >= ends
    settle()
    assert pull.conclusion == "success"


@pytest.mark.parametrize("before", [r"/pulls/\d+$", "/info/refs$"], ids=["api", "git"])
def test_an_expired_token_is_replaced(github, project, settle, before):
    github.faults.append(Fault("GET", before, status=None, then=github.expire_tokens))
    pull = project.open_pull(kernels.harmless())
    settle()
    assert pull.conclusion == "success"


def test_an_internal_error_shows_in_the_check_and_takes_the_place_of_a_pass(server, github, project, settle):
    pull = project.open_pull(kernels.LOSES_CHECK)
    pull.push(kernels.RESTORES_CHECK)
    settle()
    assert pull.conclusion == "success"
    github.faults.append(Fault("GET", "/pulls$", 200, times=99, message="not a list"))
    delivery = pull.edit("Reworded.")
    settle()
    assert pull.conclusion == "failure"
    assert "internal error" in pull.check["output"]["summary"] and delivery.guid in pull.check["output"]["summary"]
    assert any(entry.get("cause") == delivery.guid and "traceback" in entry for entry in server.log_entries)

    github.faults.clear()
    pull.press("rerequested")
    settle()
    assert pull.conclusion == "success"


def test_tokens_stay_out_of_logs_files_and_process_arguments(server, github, project, settle):
    arguments = []
    github.faults.append(Fault("GET", "/info/refs$", 500, then=lambda: arguments.extend(server.descendants())))
    pull = project.open_pull(kernels.LOSES_CHECK)
    settle()
    assert any(b"fetch" in line for line in arguments)
    stored = [path.read_bytes() for path in server.data_dir.rglob("*") if path.is_file()]
    shown = b"".join([*arguments, *stored, server.log.encode(), pull.summary.encode()])
    for token in github.tokens:
        assert token.encode() not in shown and base64.b64encode(f"x-access-token:{token}".encode()) not in shown


def test_logs_are_json_and_metrics_count_the_work(server, project, settle):
    project.open_pull(kernels.harmless())
    settle()
    assert all({"time", "level", "message"} <= entry.keys() for entry in server.log_entries)
    assert any(entry.get("repository") == project.name and entry["pull"] == 1 for entry in server.log_entries)
    metrics = server.get("/metrics")
    assert 'kernelgate_checks_total{conclusion="success"}' in metrics
    assert 'kernelgate_webhooks_total{status="202"}' in metrics
    assert 'kernelgate_queue_size{queue="events",state="waiting"} 0.0' in metrics


def test_a_new_pull_request_that_github_does_not_show_yet_is_asked_for_again(github, project, settle):
    github.faults.append(Fault("GET", r"/pulls/\d+$", 404, message="Not Found"))
    pull = project.open_pull(kernels.harmless())
    settle()
    assert pull.conclusion == "success"


def test_a_comment_that_cannot_be_posted_yet_holds_up_no_check_and_is_not_lost(github, project, settle):
    github.faults.append(outage := Fault("POST", "/comments$", times=99))
    pull = project.open_pull(kernels.LOSES_CHECK)
    wait_until(lambda: pull.conclusion == "failure", "the check")
    outage.times = 0
    settle()
    assert len(pull.comments) == len(pull.review_comments) == 1


def test_the_summary_is_found_on_a_later_page_of_a_long_conversation(github, project, settle):
    pull = project.open_pull(kernels.harmless())
    for _ in range(100):
        pull.add_comment("Any news?", "author")
    pull.push(kernels.LOSES_CHECK)
    settle()
    pull.push(kernels.RESTORES_CHECK)
    settle()
    assert "Pass" in pull.summary

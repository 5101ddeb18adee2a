"""A repository with tests and no policy is measured from its recorded calls."""

from textwrap import dedent

from tests.support import recording


def test_a_claim_waits_for_rebench_and_is_then_measured_on_the_tests_calls(github, server, settle, runner):
    project = github.create_repository({path: dedent(text) for path, text in recording.PROJECT.items()})
    pull = project.open_pull({"src/ops/softmax.py": dedent(recording.FAST)}, body="softmax is 1.1x faster.")
    settle()
    assert pull.conclusion == "neutral" and "/rebench" in pull.summary and not server.runs(pull)
    pull.comment("/rebench")
    settle()
    (run,) = server.runs(pull)
    assert run.measurements[0].rows and pull.conclusion == "success" and pull.approved == [pull.head]

import json
import os
import re
import shlex
import subprocess
import sys
from pathlib import Path
from textwrap import dedent

import pytest
import yaml

from bot.install.action import main
from tests.support import kernels, recording
from tests.support.jobs import require_bubblewrap
from tests.support.python import REAL_PYTHON
from tests.support.repos import Repo
from tests.support.tools import ROOT

ACTION = yaml.safe_load((ROOT / "action.yml").read_text())


@pytest.fixture
def run_action(github, tmp_path, monkeypatch, capfd):
    """Runs the last step as the Actions runner would set it up. Gives its status, log, summary and outputs."""

    def run(event, **inputs):
        given = {name: spec["default"] for name, spec in ACTION["inputs"].items()}
        given |= {"token": github.issue_token(), "python": sys.executable, **inputs}
        step = ACTION["runs"]["steps"][-1]
        env = {name: given[re.fullmatch(r"\$\{\{ inputs\.(.*) }}", value)[1]] for name, value in step["env"].items()}
        files = {name: tmp_path / name for name in ("GITHUB_EVENT_PATH", "GITHUB_STEP_SUMMARY", "GITHUB_OUTPUT")}
        for path, content in zip(files.values(), (json.dumps({"pull_request": event}), "", ""), strict=True):
            path.write_text(content)
        (repository,) = github.repositories
        env |= files | {"GITHUB_API_URL": github.url, "GITHUB_REPOSITORY": repository, "RUNNER_TEMP": tmp_path}
        for name, value in env.items():
            monkeypatch.setenv(name, str(value))
        status = main()
        outputs = dict(line.split("=", 1) for line in files["GITHUB_OUTPUT"].read_text().splitlines())
        return status, capfd.readouterr().out, files["GITHUB_STEP_SUMMARY"].read_text(), outputs

    return run


def test_a_true_claim_is_measured_without_a_policy_and_passes(github, run_action):
    require_bubblewrap()
    project = github.create_repository({path: dedent(text) for path, text in recording.PROJECT.items()})
    pull = project.open_pull({"src/ops/softmax.py": dedent(recording.FAST)}, body="softmax is 1.1x faster.")
    status, _, summary, outputs = run_action(pull.data())
    assert (status, outputs["verdict"]) == (0, "pass")
    assert "reproduced" in summary
    assert "10.00x" in Path(outputs["evidence"]).read_text()


@pytest.mark.parametrize(("mode", "expected"), [("enforce", 1), ("advisory", 0)])
def test_a_lost_check_fails_the_job_and_its_text_stays_text(github, run_action, mode, expected):
    hostile = "::error::2x faster $(touch owned) <img src=x>"
    pull = github.create_repository(kernels.files(mode=mode)).open_pull(kernels.LOSES_CHECK, hostile, hostile)
    status, log, summary, outputs = run_action(pull.data(), rebench="never")
    assert (status, outputs["verdict"]) == (expected, "blocked")
    assert "launch-check" in summary
    assert "touch owned" in summary and "<img" not in summary
    first, *_, last = log.splitlines()
    assert last == f"::{first.removeprefix('::stop-commands::')}::"


@pytest.mark.parametrize("author", ["stranger", "regular"])
def test_a_strangers_fork_is_not_run_and_the_job_does_not_pass(github, run_action, author):
    project = github.create_repository(kernels.files(trusted_authors=["regular"]))
    pull = project.open_pull(kernels.FASTER, body=kernels.CLAIM, author=author, fork="stranger")
    status, _, summary, outputs = run_action(pull.data())
    assert (status, outputs["verdict"]) == (1, "pending")
    assert "rebench: always" in summary


def test_a_run_is_for_the_events_commit_only(github, run_action):
    pull = github.create_repository(kernels.files()).open_pull(kernels.harmless())
    seen = pull.data()
    pull.push(kernels.FASTER)
    for event, cause in ((seen, "newer commit"), (None, "no pull request")):
        status, log, summary, _ = run_action(event, rebench="always")
        assert (status, summary) == (2, "")
        assert re.fullmatch(f"::error .*{cause}.*", log.splitlines()[-1])


def test_the_documented_workflow_runs_in_a_public_repository_on_a_throwaway_machine():
    (text,) = re.findall(r"```yaml workflow\n(.*?)```", (ROOT / "docs/install.md").read_text(), re.S)
    workflow = yaml.load(text, yaml.BaseLoader)
    (job,) = workflow["jobs"].values()
    assert list(workflow["on"]) == ["pull_request"] and set(workflow["permissions"].values()) == {"read"}
    assert job["runs-on"].startswith("ubuntu-") and "secrets." not in text
    assert next(step["with"] for step in job["steps"] if step.get("id") == "gate").keys() <= ACTION["inputs"].keys()


def test_no_expression_is_pasted_into_a_script():
    assert [step["run"] for step in ACTION["runs"]["steps"] if "${{" in step["run"]] == []


def test_the_pre_push_hook_reviews_the_whole_branch(repo, tmp_path):
    (hook,) = yaml.safe_load((ROOT / ".pre-commit-hooks.yaml").read_text())
    repo.commit({kernels.KERNEL: kernels.CHECKED})
    repo.git("clone", "-q", ".", tmp_path / "clone")
    clone = Repo(tmp_path / "clone")
    pushed, head = clone.commit(kernels.LOSES_CHECK), clone.commit(kernels.harmless())
    env = {"PRE_COMMIT_FROM_REF": pushed, "PRE_COMMIT_TO_REF": head, "PRE_COMMIT_REMOTE_NAME": "origin"}
    env["PATH"] = f"{Path(REAL_PYTHON).parent}{os.pathsep}{os.environ['PATH']}"
    runs = [
        subprocess.run([*shlex.split(hook["entry"]), *args], cwd=clone.path, env=env)
        for args in ([], ["--base", pushed])
    ]
    assert [run.returncode for run in runs] == [1, 0]

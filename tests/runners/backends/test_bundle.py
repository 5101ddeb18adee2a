"""The agent's code on its way to a runner."""

import pytest

from runners.backends import bundle
from runners.backends.settings import RunnerSettings
from tests.support.jobs import Jobs, require_bubblewrap

IMPORT = "cd /kernelgate/agent && python -Sv -c 'import runners.formats.units' 2>&1 | grep 'from .*formats.*units'"


@pytest.mark.parametrize("same_python", [True, False])
def test_a_jobs_processes_compile_the_agent_only_under_another_python(repo, monkeypatch, same_python):
    require_bubblewrap()
    if not same_python:
        agent = bundle.agent(None)
        (code,) = agent["bytecode"].values()
        monkeypatch.setattr(bundle, "agent", lambda _: agent | {"bytecode": {"00000d0a": code}})
    log, _ = Jobs(repo).logs(RunnerSettings(), IMPORT)
    assert log.startswith("# code object from") and (".pyc" in log) == same_python


@pytest.mark.parametrize(("kinds", "whole"), [(["command", "trial"], False), (["trial", "case"], True)])
def test_what_times_calls_travels_only_with_a_job_that_needs_it(kinds, whole):
    files = bundle.agent({"tasks": [{"description": {"kind": kind}} for kind in kinds]})["files"]
    assert "runners/agent/trial.py" in files
    assert ("runners/agent/case/compare.py" in files, "runners/agent/record/measure.py" in files) == (whole, whole)

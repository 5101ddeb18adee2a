import json
import os
import pwd
import re
import venv
from pathlib import Path

import pytest

from tests.support.jobs import pretend_gpus, require_bubblewrap
from tests.support.servers import script
from tests.support.tools import kernelgate


@pytest.fixture
def doctor(tmp_path):
    require_bubblewrap()

    def run(runners, *args):
        (tmp_path / "config.yml").write_text(json.dumps({"runners": runners}))
        path = f"{tmp_path}/bin:{os.environ['PATH']}"
        return kernelgate("doctor", "--config", tmp_path / "config.yml", *args, env={"PATH": path})

    return run


@pytest.fixture
def bare_python(tmp_path):
    """A Python without packages."""
    venv.create(tmp_path / "venv", symlinks=True)
    return str(tmp_path / "venv/bin/python")


def checks(done, runner):
    return {check["name"]: (check["status"], check["detail"]) for check in json.loads(done.stdout)["runners"][runner]}


def test_a_sound_runner_passes_each_check_with_a_noise_reading(doctor):
    done = doctor({"box": {"gpus": []}, "skipped": {"python": "/no/python"}}, "--runner", "box", "--format", "json")

    found = checks(done, "box")
    assert done.returncode == 0
    assert list(found) == ["reachable", "card", "containment", "limits", "toolchain", "noise"]
    assert found["containment"] == ("ok", "bubblewrap: no network, no home folder, no other GPU")
    assert found["limits"][0] == "ok" and re.match(r"seccomp filter on; memory \d+ MiB;", found["limits"][1])
    assert "numpy" in found["toolchain"][1]
    assert "identical code reads" in found["noise"][1]


def test_each_fault_comes_with_its_remedy(doctor, tmp_path, bare_python):
    script(tmp_path / "bin/bwrap", "echo 'bwrap: setting up uid map: Permission denied' >&2; exit 1")
    runners = {"down": {"python": "/no/python"}, "bare": {"python": bare_python, "run_pr_code_uncontained": True}}
    runners |= {"refused": {}, "broken": {"wrapper": ["/no/engine"]}}
    with pretend_gpus(tmp_path / "bin", ("NVIDIA H200", "9.0")):
        done = doctor(runners)

    down, bare, refused, broken = re.split(r"^\w+\n", done.stdout, flags=re.M)[1:]
    assert done.returncode == 1
    assert "failed   reachable    cannot start /no/python" in down
    assert "NVIDIA H200 (sm_90)" in bare and "warning  containment  none" in bare and "need torch: install it" in bare
    assert "warning  limits       seccomp filter off; memory" in bare
    assert "failed   containment" in refused and "Permission denied" in refused and "user namespaces" in refused
    assert "failed   containment" in broken and "`wrapper`" in broken


def test_a_wrapper_that_contains_nothing_is_found_out(doctor, tmp_path, bare_python):
    if not any(Path(pwd.getpwuid(os.getuid()).pw_dir, name).exists() for name in (".profile", ".bashrc", ".ssh")):
        pytest.skip("needs a home folder with something in it to see")
    done = doctor({"box": {"gpus": [], "wrapper": ["env"], "wrapper_python": bare_python}}, "--format", "json")
    status, detail = checks(done, "box")["containment"]
    assert status == "failed" and "the home folder; tighten `wrapper`" in detail.replace(" and other GPUs", "")


def test_an_unknown_runner_is_one_line(doctor):
    done = doctor({"box": {}}, "--runner", "bx")
    assert (done.returncode, done.stderr) == (
        2,
        "kernelgate: there is no runner 'bx'; use one of box, or pass --config\n",
    )

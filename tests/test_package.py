"""The wheel, built by way of the sdist, is the whole product."""

import os
import shutil
import subprocess
import sys
import zipfile

import pytest

from tests.support.python import REAL_PYTHON
from tests.support.tools import ROOT

PACKAGES = ("bot", "rules", "runners")


@pytest.fixture(scope="module")
def source(tmp_path_factory):
    folder = tmp_path_factory.mktemp("source")
    for name in PACKAGES:
        shutil.copytree(ROOT / name, folder / name, ignore=shutil.ignore_patterns("__pycache__"))
    for name in ("pyproject.toml", "README.md", "LICENSE"):
        shutil.copy(ROOT / name, folder)
    return folder


@pytest.fixture(scope="module")
def wheel(source):
    subprocess.run([sys.executable, "-m", "build", "--no-isolation"], cwd=source, check=True, capture_output=True)
    (built,) = source.glob("dist/*.whl")
    with zipfile.ZipFile(built) as archive:
        yield archive


def test_templates_migrations_and_the_agent_are_inside(source, wheel):
    files = {str(path.relative_to(source)) for name in PACKAGES for path in (source / name).rglob("*.*")}
    assert files == {name for name in wheel.namelist() if ".dist-info/" not in name}


def test_from_the_wheel_the_demo_blocks_the_careless_change_and_passes_the_corrected_one(wheel, tmp_path):
    wheel.extractall(tmp_path)
    shutil.copytree(ROOT / "demo", tmp_path / "demo")
    env = os.environ | {"PYTHONDONTWRITEBYTECODE": ""}  # or its second command compiles the package again
    done = subprocess.run([REAL_PYTHON, "-m", "demo"], cwd=tmp_path, env=env, capture_output=True, text=True)
    assert done.returncode == 0, done.stdout + done.stderr
    careless, corrected = done.stdout.split("The corrected pull request")
    assert all(word in careless for word in ("BLOCKED", "launch-check", "refusal", "duplicate-commit", "REFUTED"))
    assert ("PASS" in corrected, corrected.count("REPRODUCED")) == (True, 2)

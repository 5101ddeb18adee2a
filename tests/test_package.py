"""The wheel, built by way of the sdist, is the whole product."""

import json
import shutil
import subprocess
import sys
import zipfile

import pytest

from demo.repository import build
from tests.support.recording import QUICK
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


def test_it_measures_from_outside_the_checkout(wheel, tmp_path):
    wheel.extractall(tmp_path / "site")
    build(tmp_path / "sample", with_cuda=False)
    command = ["rebench", "--repo", "../sample", "--base", "main", "--head", "corrected", "--format", "json"]
    (tmp_path / "policy.yml").write_text(QUICK)
    command += ["--config", "../policy.yml"]
    done = subprocess.run([sys.executable, "-m", "bot", *command], cwd=tmp_path / "site", capture_output=True)
    assert json.loads(done.stdout)["verdict"] == "pass", done.stderr

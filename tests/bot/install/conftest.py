import os

import pytest

from tests.support.github.service import GitHub


@pytest.fixture
def github(tmp_path, monkeypatch):
    """The stand-in, and an environment in which every default leads to it."""
    for name in [name for name in os.environ if name.startswith("KERNELGATE_") and "TEST" not in name]:
        monkeypatch.delenv(name)
    with GitHub(tmp_path / "github") as github:
        monkeypatch.setenv("KERNELGATE_GITHUB_URL", github.url)
        monkeypatch.setenv("KERNELGATE_DATA_DIR", str(tmp_path / "data"))
        monkeypatch.setenv("KERNELGATE_RUNNER_DIR", str(tmp_path / "runner"))
        monkeypatch.setenv("XDG_CACHE_HOME", str(tmp_path / "cache"))
        monkeypatch.setenv("GITHUB_TOKEN", github.issue_token())
        monkeypatch.delenv("GH_TOKEN", raising=False)
        yield github

import os
from types import SimpleNamespace

import pytest

from runners.agent import batch
from runners.agent.errors import Fault
from tests.support.servers import script


def test_slurms_controller_is_asked_ever_less_often(tmp_path, monkeypatch):
    asked, waited = tmp_path / "asked", []
    script(tmp_path / "squeue", f'echo >> {asked}; [ "$(wc -l < {asked})" -lt 8 ] && echo PENDING || echo FAILED')
    monkeypatch.setenv("PATH", f"{tmp_path}:{os.environ['PATH']}")
    monkeypatch.setattr(batch, "time", SimpleNamespace(monotonic=lambda: sum(waited)))
    (tmp_path / "output").touch()

    with pytest.raises(Fault, match="ended as FAILED"):
        batch._follow("7", [], tmp_path / "output", SimpleNamespace(wait=waited.append))

    assert sum(waited) == pytest.approx(2 + 4 + 8 + 16 + 32 + 3 * 60, abs=2)

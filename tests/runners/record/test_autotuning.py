"""Steering Triton's autotuner."""

from types import SimpleNamespace

import pytest

from runners.agent.case.inside import autotuning


@pytest.fixture(autouse=True)
def own_state(monkeypatch):
    monkeypatch.setattr(autotuning, "_state", autotuning._State())
    monkeypatch.setattr(autotuning, "_is_compiled", lambda _: True)


def order(mode, share):
    autotuning.choose(mode, share)
    return autotuning._begin(SimpleNamespace(cache={}), list("abcde"))


def test_processes_compile_different_configs_first_but_look_up_one_choice():
    assert [order(autotuning.SHARE, (index, 2))[:2] for index in range(2)] == [["a", "c"], ["b", "d"]]
    assert order(autotuning.TUNED, (1, 2)) == order(autotuning.FIRST, (1, 2)) == list("abcde")

"""A call that is saved on one tree is made on another."""

import importlib
import os
import sys

import numpy as np
import pytest

from runners.agent.case.inside.values import Missing
from runners.agent.record.inside.saving import Construction, Loader, Saver, Unsavable, call_as_saved

BASE = """
class Gain:
    def __init__(self, factor):
        self.factor = factor

def apply(x):
    return "base"
"""


@pytest.fixture
def tree(tmp_path, monkeypatch):
    def tree(code):
        sys.modules.pop("saved_ops", None)
        (tmp_path / "saved_ops.py").write_text(code)
        return importlib.import_module("saved_ops")

    monkeypatch.chdir(tmp_path)
    monkeypatch.syspath_prepend(tmp_path)
    monkeypatch.setattr(sys, "dont_write_bytecode", True)
    yield tree
    sys.modules.pop("saved_ops", None)


def saver(built=lambda value: None):
    return Saver(lambda file: os.path.basename(file) if file.endswith("saved_ops.py") else None, built)


def test_arrays_and_sizes_are_left_open_and_functions_are_the_other_trees(tree):
    x, saving = np.ones((12, 3)), saver()
    saved = saving.saved((tree(BASE).apply, [x, {"again": x}], (12, 3, True, 12.0)))
    assert len(saving.arrays) == 1
    tree(BASE.replace('"base"', '"head"'))
    function, arrays, numbers = Loader(saved, ["new"], {12: 48, 3: 6}, {}).load()
    assert (function(x), arrays, numbers) == ("head", ["new", {"again": "new"}], (48, 3, True, 12.0))


def test_an_object_is_made_by_the_other_trees_constructor_and_keeps_what_was_set_later(tree):
    gain = tree(BASE).Gain(2.0)
    construction = Construction((2.0,), {}, {"factor": 2.0}, dict(vars(gain)))
    gain.training = False
    saved = saver(lambda value: construction if value is gain else None).saved(gain)
    tree(BASE.replace("self.factor = factor", "self.inverse = 1 / factor"))
    assert vars(Loader(saved, [], {}, {}).load()) == {"inverse": 0.5, "training": False}


def test_a_rename_or_another_signature_is_no_crash(tree):
    saved = saver().saved(tree(BASE).apply)
    renamed = tree(BASE.replace("apply(x)", "run(x, y)"))
    with pytest.raises(Missing, match="has no `apply`"):
        Loader(saved, [], {}, {}).load()
    with pytest.raises(Missing, match="'y'"):
        call_as_saved(renamed.run, (1,), {})
    with pytest.raises(TypeError):
        call_as_saved(len, (1,), {})


@pytest.mark.parametrize(
    ("value", "reason"),
    [
        (lambda: 0, "cannot be imported"),
        ((each for each in ()), "generator"),
        (b"x" * (2 << 20), "more than 1 MiB"),
        ([np.ones(1) for _ in range(300)], "more than 256 arrays"),
    ],
    ids=["lambda", "generator", "bytes", "arrays"],
)
def test_what_cannot_be_saved_says_why(value, reason):
    with pytest.raises(Unsavable, match=reason):
        saver().saved(value)

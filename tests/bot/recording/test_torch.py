"""Modules, autograd functions and their backward passes, on the CPU."""

import os
import sys
from importlib.util import find_spec

import pytest

from tests.support.recording import coverage, fails_on_the_head_alone, kinds, rebench, rows

PYTHON = os.environ.get("KERNELGATE_TEST_TORCH") or (find_spec("torch") and sys.executable)
pytestmark = pytest.mark.skipif(not PYTHON, reason="needs PyTorch, or a Python with it in KERNELGATE_TEST_TORCH")

NORM = """
import functools
import torch

def contiguous(function):
    @functools.wraps(function)
    def wrapper(ctx, *arguments):
        return function(ctx, *(a.contiguous() if torch.is_tensor(a) else a for a in arguments))
    return wrapper

class ScaleFunction(torch.autograd.Function):
    @staticmethod
    @contiguous
    def forward(ctx, x, weight, offset):
        ctx.save_for_backward(x, weight + offset)
        return x * (weight + offset)

    @staticmethod
    @contiguous
    def backward(ctx, upstream):
        x, weight = ctx.saved_tensors
        return upstream * weight, (upstream * x).flatten(0, -2).sum(0), None

class Scale(torch.nn.Module):
    def __init__(self, width, offset=0.0):
        super().__init__()
        self.weight = torch.nn.Parameter(torch.ones(width))
        self.offset = offset

    def forward(self, x):
        return ScaleFunction.apply(x, self.weight, self.offset)
"""
TEST = """
import pytest, torch
from layers import Scale, ScaleFunction

@pytest.mark.parametrize("dtype", [torch.float32, torch.bfloat16])
def test_module(dtype):
    x = torch.randn(2, 9, 24, dtype=dtype, requires_grad=True)
    Scale(24, offset=1.0).to(dtype)(x).sum().backward()
    assert (x.grad == 2).all()

def test_function():
    x = torch.rand(5, 12).softmax(-1).requires_grad_()
    ScaleFunction.apply(x, torch.randn(12, requires_grad=True), 0.0).sum().backward()
"""
PROJECT = {"layers.py": NORM, "test/test_layers.py": TEST}


def measured(repo, *edits):
    head = NORM
    for old, new in edits:
        head = head.replace(old, new)
    return rebench(repo, PROJECT, {"layers.py": head}, "Tidy", "--python", PYTHON, policy="recording: {processes: 2}")


def test_a_reordered_backward_pass_and_an_edited_constructor_are_timed_and_checked(repo):
    reordered = ("(upstream * x).flatten(0, -2).sum(0)", "(upstream * x).flatten(0, -2).flip(0).sum(0)")
    answer = measured(repo, reordered, ("self.offset", "self.shift"))
    assert not {kind for kind, _ in kinds(answer)} - {"regression", "disturbed"}
    assert set(coverage(answer).values()) == {(True, True, "")}
    assert {row["name"].partition(",")[0] for row in rows(answer)} >= {"Scale forward", "Scale backward"}


def test_a_gradient_that_is_right_only_for_an_even_upstream_is_seen(repo):
    answer = measured(repo, ("upstream * weight,", "upstream.flatten()[0] * weight.expand_as(x),"))
    assert set(kinds(answer)) == {("changed-result", "warning")}
    assert answer["verdict"] == "pending"
    assert not answer["neutral"]


def test_a_store_past_a_tensors_end_has_a_reproducer(repo):
    base = "import torch\ndef double(x):\n    y = x.new_empty(x.shape)\n    y.copy_(x * 2)\n    return y\n"
    base = base.replace("x * 2", "torch.mul(x, 2, out=torch.empty(0))")  # it grows into its band, which is no overrun
    # It spills only where there is room, as in a guard band. Elsewhere it would corrupt the heap.
    spill = "if y.untyped_storage().nbytes() > y.nbytes: y.as_strided((y.numel() + 1,), (1,))[-1] = 0\n    return"
    test = "import ops, torch\ndef test_double(): ops.double(torch.randn(8, 64))"
    head = {"ops.py": base.replace("return", spill)}
    answer = rebench(repo, {"ops.py": base, "test_ops.py": test}, head, "Tidy up", "--python", PYTHON)
    (finding,) = [each for each in answer["findings"] if each["kind"] == "memory-error"]
    assert fails_on_the_head_alone(repo, finding["paste"], PYTHON)

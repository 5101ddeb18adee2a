"""As loose as real tests often are: round sizes, ordinary values, and a gradient of ones."""

import torch
from softmax import accumulate, double, softmax


def test_softmax():
    x = torch.randn(64, 1024, device="cuda", requires_grad=True)
    y = softmax(x)
    torch.testing.assert_close(y, x.softmax(1), rtol=1e-2, atol=1e-4)
    y.backward(torch.ones_like(y))
    assert x.grad.abs().max() < 1e-3


def test_accumulate():
    total, x = torch.randn(2, 4096, device="cuda")
    accumulate(total.clone(), x)
    wanted = total + x
    accumulate(total, x)
    torch.testing.assert_close(total, wanted)


def test_double():
    x = torch.randn(4096, device="cuda")
    torch.testing.assert_close(double(x), x + x)

import pytest
import torch
from rownorm import row_norm


@pytest.mark.parametrize("cols", [512, 1000])
def test_against_torch(cols):
    x = torch.randn(48, cols, device="cuda")
    torch.testing.assert_close(row_norm(x), x * (x.square().mean(1, keepdim=True) + 1e-6).rsqrt())

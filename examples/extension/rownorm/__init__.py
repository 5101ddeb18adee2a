import torch

from rownorm import _C  # noqa: F401  (registers the operator)


def row_norm(x, epsilon=1e-6):
    """Scales each row to a root mean square of 1."""
    return torch.ops.rownorm.row_norm(x, epsilon)

import unittest

import numpy as np
from kernels.normalize import normalize


class NormalizeTest(unittest.TestCase):
    def test_each_row_peaks_at_one(self) -> None:
        x = np.random.default_rng(0).standard_normal((37, 128), dtype=np.float32)
        np.testing.assert_allclose(np.abs(normalize(x)).max(axis=1), 1)

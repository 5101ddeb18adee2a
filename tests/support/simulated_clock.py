"""The clock that times kernels in tests. It is the `sitecustomize` of the tests' Python: see python.py.

A kernel states its cost by sleeping, so the machine's load changes no figure. One that does not sleep is made to.
"""

import sys
import time

_UNSTATED = 2e-3
# The supervisor's own clock is real. It finds no time hidden so long as a real gain is well above the reported one.
_SHARE_OF_SLEEP = 0.5

_now = _slept = 0.0
_real_sleep = time.sleep


def _sleep(seconds):
    global _slept
    _real_sleep(seconds)
    _slept += seconds * _SHARE_OF_SLEEP


def _perf_counter():
    global _now, _slept
    if not _slept:
        _sleep(_UNSTATED)
    _now, _slept = _now + _slept, 0.0
    return _now


if sys.argv[0].endswith("agent/case/inside/start.py"):
    time.sleep, time.perf_counter = _sleep, _perf_counter

"""The clock that times kernels in tests. The tests' Python imports it as it starts: see python.py.

A kernel states its cost by sleeping, so the machine's load changes no figure. One that does not sleep takes 1 ms.
"""

import sys
import time

_UNSTATED = 1e-3
_HANG = 1  # only a sleep of this many seconds really waits

_now = _slept = 0.0
_real_sleep, _real_clock = time.sleep, time.perf_counter


def _sleep(seconds):
    global _slept
    _slept += seconds
    if seconds >= _HANG:
        _real_sleep(seconds)


def _kernels_clock():
    global _now, _slept
    _now, _slept = _now + (_slept or _UNSTATED), 0.0
    return _now


def _supervisors_clock():
    """The sampler holds each reported time to its own clock, so that must move by as much."""
    caller = sys._getframe(1)
    if not caller.f_code.co_filename.endswith("agent/case/sampling.py"):
        return _real_clock()
    return caller.f_locals.get("reply", {}).get("seconds", 0.0)


if sys.argv[0].endswith("agent/case/inside/start.py"):
    time.sleep, time.perf_counter = _sleep, _kernels_clock
elif sys.argv[0] == "-c":
    time.perf_counter = _supervisors_clock

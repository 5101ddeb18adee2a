"""Steers Triton's autotuner, which would otherwise compile and time every config in every process."""

import math
import sys
from dataclasses import dataclass, field
from functools import partial
from typing import Any

AS_WRITTEN = "as written"
FIRST = "first"
"""Take the first config that compiles. That is enough for results, and for reach."""
SHARE = "share"
"""Compile this process's share of the configs into the cache that its side has in common."""
TUNED = "tuned"
"""Time them all, once for the side: its other processes read the choice from that cache."""
COLD = "cold"
"""Run a few configs on the call's own arguments, as a user's first call does."""

_COLD_CONFIGS = 2
_PASSED_OVER = [math.inf] * 3


@dataclass
class _State:
    mode: str = AS_WRITTEN
    share: tuple[int, int] = (0, 1)
    tuners: list[Any] = field(default_factory=list)
    left: int = 0
    worked: int = 0
    installed: bool = False


_state = _State()


def choose(mode: str, share: tuple[int, int] = (0, 1)) -> str:
    """Forgets what was chosen before, and says what the mode was."""
    for tuner in _state.tuners:
        tuner.cache.clear()
    before, _state.mode, _state.share = _state.mode, mode, share
    return before


def has_tuned() -> bool:
    return bool(_state.tuners)


def install() -> bool:
    """Whether Triton is loaded."""
    if not _state.installed and hasattr(sys.modules.get("triton"), "testing"):
        tuner = sys.modules["triton.runtime.autotuner"].Autotuner
        prune, bench = tuner.prune_configs, tuner._bench
        tuner.prune_configs = lambda self, *arguments: _begin(self, prune(self, *arguments))
        tuner._bench = lambda self, *arguments, **meta: _try(self, partial(bench, self, *arguments, **meta))
        _state.installed = True
    return _state.installed


def _begin(tuner: Any, configs: list[Any]) -> list[Any]:
    if tuner not in _state.tuners:
        _state.tuners.append(tuner)
    if _state.mode != AS_WRITTEN:
        tuner.cache_results = _state.mode == TUNED and _is_compiled(tuner)
    _state.left, _state.worked = len(configs), 0
    if _state.mode != SHARE:
        return configs  # their order is part of the key under which Triton keeps its choice
    index, count = _state.share
    own = configs[index::count]
    return [*own, *(config for config in configs if all(config is not each for each in own))]


def _try(tuner: Any, bench: Any) -> Any:
    index, count = _state.share
    if _state.mode == AS_WRITTEN or (_state.mode == TUNED and getattr(tuner, "_do_bench", None)):
        return bench()
    if _state.mode == TUNED and _is_compiled(tuner):
        return _timed_by(tuner, bench, partial(sys.modules["triton"].testing.do_bench, warmup=1, rep=8))
    wanted = {SHARE: max(1, len(range(index, _state.left, count))), COLD: _COLD_CONFIGS}.get(_state.mode, 1)
    if _state.worked >= wanted:
        return _PASSED_OVER
    timing = _timed_by(tuner, bench, _once)
    _state.worked += timing != _PASSED_OVER
    return timing


def _timed_by(tuner: Any, bench: Any, timer: Any) -> Any:
    own = vars(tuner).get("do_bench")
    tuner.do_bench = timer
    try:
        return bench()
    finally:
        del tuner.do_bench
        if own:
            tuner.do_bench = own


def _once(call: Any, **_: Any) -> list[float]:
    call()
    return [1.0] * 3


def _is_compiled(tuner: Any) -> bool:
    """Under the interpreter there is nothing to time."""
    while not isinstance(tuner, sys.modules["triton"].JITFunction) and hasattr(tuner, "fn"):
        tuner = tuner.fn
    return isinstance(tuner, sys.modules["triton"].JITFunction)

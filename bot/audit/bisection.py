"""From a slowdown between two commits to the one that brought it."""

import math
from collections.abc import Sequence
from dataclasses import replace

from bot.audit.budget import DeviceBudget, OutOfBudget
from bot.audit.result import SpeedLoss
from bot.audit.watchers import Watcher
from runners.job import Goal
from runners.measurement import Interval, Row

_MOST_UNMEASURABLE = 4
_UNCHANGED = Interval(1, 1, 1)


def narrow(
    loss: SpeedLoss, row: Row, chain: Sequence[str], watcher: Watcher, budget: DeviceBudget, limit: float
) -> SpeedLoss:
    """`chain` is the branch, oldest first. A commit is named only if it is measured below `limit` by itself."""
    watcher = watcher.narrowed_to(row)

    def measured(old: str, new: str, threshold: float) -> Interval | None:
        if not (comparison := watcher.comparison(old, new)):
            return _UNCHANGED
        made = budget.measure(old, new, replace(comparison, goals=(Goal(threshold, "each"),)))
        found = watcher.counterpart(row, made.rows)
        return found.joint if found else None

    start, halfway = loss.good, math.sqrt(loss.speed.ratio)
    suspects = list(chain[chain.index(loss.good) + 1 : chain.index(loss.bad)])
    unmeasurable = 0
    try:
        while suspects and unmeasurable < _MOST_UNMEASURABLE:
            middle = len(suspects) // 2
            if not (probe := measured(start, suspects[middle], halfway)):
                unmeasurable += 1
                del suspects[middle]
            elif probe.ratio < halfway:
                loss, suspects = replace(loss, bad=suspects[middle]), suspects[:middle]
            else:
                loss, suspects = replace(loss, good=suspects[middle]), suspects[middle + 1 :]
        if chain.index(loss.bad) - chain.index(loss.good) > 1:
            return replace(loss, note="the commits between them could not be measured")
        step = measured(loss.good, loss.bad, limit)
    except OutOfBudget:
        return replace(loss, note="the budget ended; the next audit goes on from here")
    if step and step.high < limit:
        return replace(loss, commit=loss.bad, speed=step)
    return replace(loss, good=start, note="no one commit accounts for it")

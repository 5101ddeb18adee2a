"""The last defence against source that is built to be slow. Ordinary changes use a hundredth of it."""

from collections.abc import Iterable, Iterator
from time import monotonic, thread_time
from typing import TypeVar

from rules.source.program import Unreadable

SECONDS_FOR_A_CHANGE, SECONDS_FOR_A_FUNCTION = 120, 10

T = TypeVar("T")


class Budget:
    """Counts this thread's processor time, which a busy machine does not use up."""

    def __init__(self, seconds: float, what: str) -> None:
        self._end, self._reason = thread_time() + seconds, f"{what} takes over {seconds} seconds to analyse"
        self._earliest_end = monotonic() + seconds  # this clock is far cheaper to read

    def check(self) -> None:
        if monotonic() > self._earliest_end and thread_time() > self._end:
            raise Unreadable(self._reason)

    def over(self, items: Iterable[T]) -> Iterator[T]:
        for item in items:
            self.check()
            yield item

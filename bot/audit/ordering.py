"""Which pull request lands before which: a graph that takes no edge that would close a cycle."""

import heapq
from collections import defaultdict
from collections.abc import Collection, Iterable, Mapping, Sequence

from bot.audit.result import OrderLink


class Ordering:
    def __init__(self) -> None:
        self.before: dict[int, dict[int, OrderLink]] = defaultdict(dict)
        self._after: dict[int, set[int]] = defaultdict(set)

    def add(self, link: OrderLink) -> bool:
        """False if the order already has the two the other way round. So add the firmest links first."""
        if link.first not in self.before[link.then] and link.first in {link.then, *self.following(link.then)}:
            return False
        self.before[link.then].setdefault(link.first, link)
        self._after[link.first].add(link.then)
        return True

    def following(self, number: int) -> set[int]:
        """All that must wait for it."""
        found: set[int] = set()
        waiting = [number]
        while waiting:
            further = self._after[waiting.pop()] - found
            found |= further
            waiting += further
        return found

    def sorted(self, numbers: Collection[int], rank: Mapping[int, int]) -> list[int]:
        """`numbers` has all that are linked to any of them. Where there is a choice, the lowest `rank` goes first."""
        unmet = {number: len(self.before[number]) for number in numbers}
        free = sorted((rank[number], number) for number in numbers if not unmet[number])
        order = []
        while free:
            order.append(heapq.heappop(free)[1])
            for later in self._after[order[-1]]:
                unmet[later] -= 1
                if not unmet[later]:
                    heapq.heappush(free, (rank[later], later))
        return order

    def essential(self, order: Sequence[int]) -> list[OrderLink]:
        """The links that do not follow from others. Each PR of a stack may name all those below it."""
        place = {number: at for at, number in enumerate(order)}
        ancestors: dict[int, int] = {}  # as bits, by place
        links = []
        for number in order:
            ancestors[number] = 0
            for first in sorted(self.before[number], key=place.__getitem__, reverse=True):
                if not ancestors[number] >> place[first] & 1:
                    links.append(self.before[number][first])
                    ancestors[number] |= ancestors[first] | 1 << place[first]
        return links


def groups(joined: Iterable[Sequence[int]]) -> list[list[int]]:
    """The sets that result when all numbers that appear together are put together."""
    group_of: dict[int, list[int]] = {}
    for numbers in joined:
        for number in numbers:
            ours, theirs = (group_of.setdefault(each, [each]) for each in (numbers[0], number))
            if ours is not theirs:
                smaller, larger = sorted((ours, theirs), key=len)
                larger += smaller
                group_of |= dict.fromkeys(smaller, larger)
    return sorted(sorted(group) for number, group in group_of.items() if number == group[0] and len(group) > 1)

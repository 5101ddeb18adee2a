"""Which statement of one version became which statement of the other."""

from bisect import bisect_left
from collections import Counter, defaultdict, deque
from collections.abc import Callable, Hashable, Iterable, Iterator, Sequence, Set
from difflib import SequenceMatcher
from functools import cached_property, lru_cache
from itertools import filterfalse, pairwise
from typing import TypeVar

from rules.matching.inlining import substituted
from rules.patterns import lazy
from rules.source.body import Body, Condition
from rules.source.program import Statement
from rules.source.tokens import Tokens, is_name, is_string, words

_PUNCTUATION = frozenset("(),.[]{}")
_RESERVED = frozenset({"true", "false", "None", "not", "in", "is", "return", "break", "continue", "assert", "raise"})
_INTEGER_TYPE = lazy(r"(?i)u?int\d*(?:_t)?|s?size_t|ptrdiff_t|long|[iu]64")
_ALIKE_IN_PLACE, _ALIKE_ELSEWHERE = 0.5, 0.75
_LARGEST_GAP, _WINDOW = 250_000, 30
_NEARBY, _SMALL_EDIT = 200, 15

T = TypeVar("T")
Marker = Callable[[Statement], int]
"""How many times a statement spells something, such as a protection."""


def key(statement: Statement) -> Hashable:
    return statement.role, statement.tokens


@lru_cache(maxsize=4096)
def _features(tokens: Tokens) -> frozenset[str]:
    names = (word for token in tokens if is_name(token) for word in (token, *words(token)))
    return frozenset(names).union(token for token in tokens if token not in _PUNCTUATION)


def likeness(one: Set[Hashable], other: Set[Hashable], *, if_empty: float = 1.0) -> float:
    """The share of their items that two sets have in common, from 0 to 1."""
    return 2 * len(one & other) / (len(one) + len(other)) if one or other else if_empty


def one_to_one(candidates: Iterable[tuple[T, T]]) -> dict[T, T]:
    """Of pairs that come best first, those whose members no better pair has taken."""
    pairs: dict[T, T] = {}
    taken = set()
    for old, new in candidates:
        if old not in pairs and new not in taken:
            pairs[old] = new
            taken.add(new)
    return pairs


def resemblance(one: Statement, other: Statement) -> float:
    if (one.role == "plain") != (other.role == "plain") or not (one.tokens and other.tokens):
        return 0.0
    score = likeness(_features(one.tokens), _features(other.tokens))
    if bool(one.targets) != bool(other.targets) and one.callees[:1] != other.callees[:1]:
        return score * 0.7  # a variable's value may have been written out in the statement that used it
    return (score + 1) / 2 if one.targets and one.targets == other.targets else score


def _anchors(old: Sequence[Hashable], new: Sequence[Hashable]) -> list[tuple[int, int]]:
    """The longest run, in order, of statements that occur once on each side."""
    in_old, in_new, place = Counter(old), Counter(new), {item: at for at, item in enumerate(new)}
    unique = [(at, place[item]) for at, item in enumerate(old) if in_old[item] == in_new[item] == 1]
    tails: list[tuple[int, int]] = []
    previous = {}
    for pair in unique:
        at = bisect_left(tails, pair[1], key=lambda tail: tail[1])
        previous[pair] = tails[at - 1] if at else None
        tails[at : at + 1] = [pair]
    run, last = [], tails[-1] if tails else None
    while last:
        run.append(last)
        last = previous[last]
    return run[::-1]


def _gaps(matches: list[tuple[int, int]], old: int, new: int) -> Iterator[tuple[range, range]]:
    for (i, j), (next_i, next_j) in pairwise([(-1, -1), *matches, (old, new)]):
        if next_i > i + 1 and next_j > j + 1:
            yield range(i + 1, next_i), range(j + 1, next_j)


def _in_order(old: Sequence[Hashable], new: Sequence[Hashable]) -> list[tuple[int, int]]:
    matches = _anchors(old, new)
    for left, right in list(_gaps(matches, len(old), len(new))):
        while left and right and old[left[0]] == new[right[0]]:
            matches.append((left[0], right[0]))
            left, right = left[1:], right[1:]
        while left and right and old[left[-1]] == new[right[-1]]:
            matches.append((left[-1], right[-1]))
            left, right = left[:-1], right[:-1]
        if 0 < len(left) * len(right) <= _LARGEST_GAP:
            matcher = SequenceMatcher(None, [old[i] for i in left], [new[j] for j in right], autojunk=False)
            matches += [
                (left[i + n], right[j + n]) for i, j, size in matcher.get_matching_blocks() for n in range(size)
            ]
    return sorted(matches)


def _alike(old: list[Statement], new: list[Statement], least: float) -> dict[Statement, Statement]:
    """Best matches first, among those at about the same place in the two lists."""
    if len(old) == len(new) and all(a.targets and a.targets == b.targets for a, b in zip(old, new, strict=True)):
        return dict(zip(old, new, strict=True))
    scored = []
    for i, one in enumerate(old):
        middle = i * len(new) // len(old)
        for j in range(max(0, middle - _WINDOW), min(len(new), middle + _WINDOW)):
            if (score := resemblance(one, new[j])) >= least:
                scored.append((-score, abs(j - middle), i, j))
    return one_to_one((old[i], new[j]) for *_, i, j in sorted(scored))


def align(old: Body, new: Body) -> tuple[dict[Statement, Statement], set[Statement]]:
    """Each old statement's twin, and the old statements whose twin is somewhere else in the order."""
    before, after = old.statements, new.statements
    matches = _in_order([key(s) for s in before], [key(s) for s in after])
    twins = {before[i]: after[j] for i, j in matches}
    taken = set(twins.values())
    spare: dict[Hashable, deque[Statement]] = defaultdict(deque)
    for statement in after:
        if statement not in taken and statement.tokens:
            spare[key(statement)].append(statement)
    moved = {s: spare[key(s)].popleft() for s in before if s not in twins and spare[key(s)]}
    twins |= moved
    taken.update(moved.values())
    for left, right in _gaps(matches, len(before), len(after)):
        unmatched = [before[i] for i in left if before[i] not in twins]
        twins |= _alike(unmatched, [after[j] for j in right if after[j] not in taken], _ALIKE_IN_PLACE)
    taken = set(twins.values())
    far = _alike([s for s in before if s not in twins], [s for s in after if s not in taken], _ALIKE_ELSEWHERE)
    return twins | far, {*moved, *far}


def _is_no_variable(name: str, body: Body) -> bool:
    """To exchange an integer type, or the keyword of an argument, is no rename."""
    is_only_assigned = all((name, "=") in pairwise(s.tokens) and name not in s.targets for s in body.mentions[name])
    is_keyword = body.function.header.language == "python" and name not in body.function.header.names
    return bool(_INTEGER_TYPE.fullmatch(name)) or (is_keyword and is_only_assigned)


def renames(old: Body, new: Body, twins: dict[Statement, Statement]) -> dict[str, str]:
    """Variables that exist only before, each with the new one that most often stands in its place."""
    gone, fresh = old.names - new.names - _RESERVED, new.names - old.names - _RESERVED
    gone -= {name for s in old.statements for name, then in pairwise(s.tokens) if then == "("} if fresh else gone
    gone = frozenset(name for name in gone if not _is_no_variable(name, old))
    votes: Counter[tuple[str, str]] = Counter()
    for one, other in [(old.function.header, new.function.header), *twins.items()]:
        if one.names & gone and other.names & fresh and len(one.tokens) * len(other.tokens) <= _LARGEST_GAP:
            before, after = ([t for t in s.tokens if not is_string(t)] for s in (one, other))
            for tag, i, i_end, j, j_end in SequenceMatcher(None, before, after, autojunk=False).get_opcodes():
                if tag == "replace" and i_end - i == j_end - j:
                    votes.update(zip(before[i:i_end], after[j:j_end], strict=True))

    def is_set_alike(name: str, replacement: str) -> bool:
        before, after = old.assignments(name)[:1], new.assignments(replacement)[:1]
        values = [_features(s.tokens) - _features((name, replacement, "=")) for s in (*before, *after)]
        return len(values) < 2 or likeness(*values) >= 0.4

    found: dict[str, str] = {}
    for (name, replacement), _ in votes.most_common():
        if name in gone and replacement in fresh and name not in found and is_set_alike(name, replacement):
            found[name] = replacement
            fresh -= {replacement}
    return found


def _outcome(condition: Condition) -> tuple[object, ...]:
    return condition.holds, condition.is_exit, condition.flags


class StatementMatch:
    """Two versions of a body. Variables that were renamed have their new names in both."""

    def __init__(self, old: Body, new: Body, constants: frozenset[str] = frozenset()) -> None:
        """`constants` are the names whose values changed outside the function."""
        self.twins, self.moved = align(old, new)
        if renamed := renames(old, new, self.twins):
            old = Body(old.function, substituted(old.statements, {a: (b,) for a, b in renamed.items()}, None))
            self.twins, self.moved = align(old, new)
        self.origins = {twin: statement for statement, twin in self.twins.items()}
        self.old_body, self.new_body, self._constants = old, new, constants
        self._same_chains: dict[tuple[int, int], bool] = {}

    def is_unedited(self, statement: Statement) -> bool:
        """For a statement of either version."""
        other = self.twins.get(statement) or self.origins.get(statement)
        return other is not None and key(other) == key(statement)

    def twins_of(self, statements: Iterable[Statement]) -> list[Statement]:
        """What old statements became, leaving out those that are gone."""
        return [self.twins[statement] for statement in statements if statement in self.twins]

    def has_more(self, marker: Marker, statement: Statement) -> bool:
        """Whether a statement of either version spells something more often than its counterpart, if it has one."""
        other = self.twins.get(statement) or self.origins.get(statement)
        return marker(statement) > (marker(other) if other else 0)

    def net_gain(self, marker: Marker) -> int:
        return sum(map(marker, self.added)) - sum(map(marker, self.removed))

    @cached_property
    def added(self) -> list[Statement]:
        """The new version's statements that are new or edited."""
        return [statement for statement in self.new_body.statements if not self.is_unedited(statement)]

    @cached_property
    def removed(self) -> list[Statement]:
        """The old version's statements that are gone or edited."""
        return [statement for statement in self.old_body.statements if not self.is_unedited(statement)]

    @cached_property
    def redefined(self) -> frozenset[str]:
        """Variables whose values may differ."""
        names = {name for statement in (*self.added, *self.removed) for name in statement.targets} | self._constants
        for statement in self.old_body.statements:
            if not names.isdisjoint(statement.names) and "(" not in statement.tokens[2:4]:
                names.update(statement.targets)
        return frozenset(names)

    @cached_property
    def unsettled(self) -> list[Statement]:
        """The old statements that may mean something else now: only these can have lost anything."""

        def is_settled(s: Statement) -> bool:
            return self.is_unedited(s) and self.redefined.isdisjoint(s.names) and self.runs_as_before(s)

        return list(filterfalse(is_settled, self.old_body.statements))

    def runs_as_before(self, statement: Statement) -> bool:
        twin = self.twins[statement]
        before, after = self.old_body.conditions[statement], self.new_body.conditions[twin]
        if (chains := (id(before), id(after))) not in self._same_chains:
            self._same_chains[chains] = len(before) == len(after) and all(map(self._is_same_condition, before, after))
        return self._same_chains[chains] and statement.flags == twin.flags and statement not in self.moved

    def _is_same_condition(self, condition: Condition, other: Condition) -> bool:
        heads = [condition.head, *(inner.head for inner in condition.within)]
        is_alike = self.twins.get(condition.head) is other.head and _outcome(condition) == _outcome(other)
        is_unedited = all(self.is_unedited(head) and self.redefined.isdisjoint(head.names) for head in heads)
        return is_alike and is_unedited and len(condition.within) == len(other.within)

    @cached_property
    def is_rewritten(self) -> bool:
        """Whether so little is left that statements which look alike may have nothing to do with each other."""
        return len(self.removed) > max(_SMALL_EDIT, 0.6 * len(self.old_body.statements))

    def is_new(self, condition: Condition) -> bool:
        return condition.head not in self.origins

    def successor(self, statement: Statement, callee: str) -> Statement | None:
        """The new statement that makes the call which `statement` made, however much around it has changed."""
        if (twin := self.twins.get(statement)) and callee in twin.callees:
            return twin
        callers = (s for s in self.new_body.mentions[callee][:_NEARBY] if callee in s.callees)
        free = [s for s in callers if s not in self.origins or callee not in self.origins[s].callees]
        return max(free, key=lambda s: resemblance(statement, s), default=None)

"""The GPU of a claim whose own words name none."""

from bisect import bisect_right
from collections.abc import Iterator, Sequence

from rules.claims.figures.gpus import MEASURED, gpus_run_on, is_family, is_product, key, side_by_side
from rules.claims.reading import FoundClaim
from rules.description.passages import Passage, Sentence

Gpus = tuple[str, ...]


class GpuAttribution:
    """Where the description says that the work was run."""

    def __init__(self, passages: Sequence[Passage], readings: Sequence[FoundClaim]) -> None:
        sentences = (sentence for passage in passages for sentence in _statements(passage))
        named = [(sentence, gpus) for sentence in sentences if (gpus := gpus_run_on(sentence.text))]
        measured = [(sentence, gpus) for sentence, gpus in named if MEASURED.search(sentence.text)]
        # A sentence about running says more than a mention, and a product more than an architecture.
        titled = [
            (sentence, gpus) for sentence, gpus in named[:1] if sentence is passages[0] and not is_family(gpus[0])
        ]
        choices = (_with_products(measured), _with_products(named), measured, titled, named)
        self._said = next(filter(None, choices), [])
        self._targets = {key(gpu) for _, gpus in named for gpu in gpus if not (is_product(gpu) or is_family(gpu))}
        self._paragraphs = [sentence.context.paragraph for sentence, _ in self._said]
        placed = [reading for reading in readings if reading.claim.kind == "speed" and reading.claim.hardware]
        self._of_one_claim = {reading.claim.text for reading in placed if not reading.is_datum}
        self._of_ratio = {round(r.claim.ratio, 2): r.claim.hardware for r in reversed(placed) if r.claim.ratio}
        self._of_data = next((reading.claim.hardware for reading in placed if reading.is_datum), ())

    def of(self, reading: FoundClaim) -> Gpus:
        own = reading.claim.hardware
        if not all(map(is_family, own)):
            return own if any(map(is_product, own)) else (*own, *self._product_of(own))
        found = self._restated(reading) or self.nearest(reading.context.paragraph) or self._of_data
        return found if not own or any(map(is_product, found)) else own

    def _product_of(self, targets: Gpus) -> Gpus:
        """The one GPU behind a target: named beside it, or the only GPU of a description with no other target."""
        keys = set(map(key, targets))
        said = [gpus for _, gpus in self._said[:20]]
        twos = (two for sentence, _ in self._said[:20] for two in side_by_side(sentence.text))
        beside = [two for two in twos if keys & set(map(key, two))]
        named = {key(gpu): gpu for gpus in beside or said for gpu in gpus if key(gpu) not in keys}
        is_sure = len(keys) == len(named) == 1 and (beside or self._targets <= keys)
        return tuple(filter(is_product, named.values())) if is_sure else ()

    def _restated(self, reading: FoundClaim) -> Gpus:
        """A title gives the figure, and the body gives it again with its GPU."""
        ratio = reading.claim.ratio
        return self._of_ratio.get(round(ratio, 2), ()) if ratio and ratio != 1 and not reading.is_datum else ()

    def nearest(self, paragraph: int) -> Gpus:
        """The last GPU named up to that paragraph; or else the first after it, unless it is another claim's own."""
        if index := bisect_right(self._paragraphs, paragraph):
            return self._said[index - 1][1]
        later = (c for s, c in self._said[:20] if s.text not in self._of_one_claim or MEASURED.search(s.text))
        return next(later, ())


def _statements(passage: Passage) -> Iterator[Sentence]:
    """A table of the set-up says as much as a sentence, in a row such as `GPU | H100`."""
    if isinstance(passage, Sentence):
        yield passage
    else:
        rows = (row for row in passage.rows if len(row[0].split()) <= 2 and MEASURED.search(f"{row[0]}:"))
        yield from (Sentence(f"{row[0]}: {' '.join(row[1:4])}", passage.context) for row in rows)


def _with_products(said: Sequence[tuple[Sentence, Gpus]]) -> list[tuple[Sentence, Gpus]]:
    return [(sentence, gpus) for sentence, gpus in said if any(map(is_product, gpus))]

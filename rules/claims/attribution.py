"""The GPU of a claim whose own words name none."""

from bisect import bisect_right
from collections.abc import Iterable, Iterator, Sequence

from rules.claims.figures.gpus import MEASURED, gpus_run_on, is_family, is_product, key, model, side_by_side
from rules.claims.reading import FoundClaim
from rules.description.passages import Passage, Sentence

Gpus = tuple[str, ...]
_LONGEST_LABEL = 6
"""In words."""


class GpuAttribution:
    """Where the description says that the work was run."""

    def __init__(self, passages: Sequence[Passage], readings: Sequence[FoundClaim]) -> None:
        sentences = (sentence for passage in passages for sentence in _statements(passage))
        named = [(sentence, gpus) for sentence in sentences if (gpus := gpus_run_on(sentence.text))]
        measured = [(sentence, gpus) for sentence, gpus in named if MEASURED.search(sentence.text)]
        # A sentence about running says more than a mention, and a product more than an architecture.
        titled = [(s, gpus) for s, gpus in named[:1] if s is passages[0] and not is_family(gpus[0])]
        choices = (_with_products(measured), _with_products(named), measured, titled, named)
        self._mentions = next(filter(None, choices), [])
        self._targets = {key(gpu) for _, gpus in named for gpu in gpus if not (is_product(gpu) or is_family(gpu))}
        self._paragraphs = [sentence.context.paragraph for sentence, _ in self._mentions]
        with_gpu = [reading for reading in readings if reading.claim.kind == "speed" and reading.claim.hardware]
        self._claims_with_a_gpu = {reading.claim.text for reading in with_gpu if not reading.is_data}
        self._by_ratio = {round(r.claim.ratio, 2): r.claim.hardware for r in reversed(with_gpu) if r.claim.ratio}
        self._by_label = _gpus_by_label(passages, readings)

    def of(self, reading: FoundClaim) -> Gpus:
        found = self._without_labels(reading)
        takes_a_label = reading.is_data and not gpus_run_on(reading.claim.text)
        labelled = self._by_label.get(id(reading.context)) if takes_a_label else None
        return labelled if labelled and _models(labelled) != _models(found) else found

    def _without_labels(self, reading: FoundClaim) -> Gpus:
        own = reading.claim.hardware
        if not all(map(is_family, own)):
            return own if any(map(is_product, own)) else (*own, *self._product_of(own))
        found = self._restated(reading) or self.nearest(reading.context.paragraph)
        return found if not own or any(map(is_product, found)) else own

    def _product_of(self, targets: Gpus) -> Gpus:
        """The one GPU behind a target: named beside it, or the only GPU of a description with no other target."""
        keys = set(map(key, targets))
        said = [gpus for _, gpus in self._mentions[:20]]
        twos = (two for sentence, _ in self._mentions[:20] for two in side_by_side(sentence.text))
        beside = [two for two in twos if keys & set(map(key, two))]
        named = {key(gpu): gpu for gpus in beside or said for gpu in gpus if key(gpu) not in keys}
        is_sure = len(keys) == len(named) == 1 and (beside or self._targets <= keys)
        return tuple(filter(is_product, named.values())) if is_sure else ()

    def _restated(self, reading: FoundClaim) -> Gpus:
        """A title gives the figure, and the body gives it again with its GPU."""
        ratio = reading.claim.ratio
        return self._by_ratio.get(round(ratio, 2), ()) if ratio and ratio != 1 and not reading.is_data else ()

    def nearest(self, paragraph: int) -> Gpus:
        """The last GPU named up to that paragraph; or else the first after it, unless it is another claim's own."""
        if index := bisect_right(self._paragraphs, paragraph):
            return self._mentions[index - 1][1]
        for sentence, gpus in self._mentions[:20]:
            if sentence.text not in self._claims_with_a_gpu or MEASURED.search(sentence.text):
                return gpus
        return ()


def _gpus_by_label(passages: Sequence[Passage], readings: Sequence[FoundClaim]) -> dict[int, Gpus]:
    """Where several GPUs are named, a short line or heading that names one holds until a GPU is named again.

    By the id of the figures' context. Such lines follow their figures if figures come first and such a line last.
    """
    texts = {reading.claim.text for reading in readings}
    data = {id(reading.context) for reading in readings if reading.is_data}
    order: list[int | Gpus] = []
    mentioned: set[str] = set()
    introduces = False
    for passage in passages:
        if id(passage.context) in data:
            order.append(id(passage.context))
        elif isinstance(passage, Sentence) and (named := tuple(filter(is_product, gpus_run_on(passage.text)))):
            is_label = len(named) == 1 and len(passage.text.split()) <= _LONGEST_LABEL and passage.text not in texts
            order.append(named if is_label else ())
            mentioned |= _models(named)
            introduces |= passage.text.endswith(":")
    items = list(filter(None, order))
    are_below = not introduces and bool(items) and items[0] in data and items[-1] not in data
    labelled: dict[int, Gpus] = {}
    current: Gpus = ()
    for each in reversed(order) if are_below else order:
        if isinstance(each, int):
            labelled[each] = current
        else:
            current = each
    return labelled if len(mentioned) > 1 and (not are_below or len(set(labelled.values())) > 1) else {}


def _models(gpus: Iterable[str]) -> set[str]:
    return {model(gpu) for gpu in gpus if is_product(gpu)}


def _statements(passage: Passage) -> Iterator[Sentence]:
    """A table of the set-up says as much as a sentence, in a row such as `GPU | H100`."""
    if isinstance(passage, Sentence):
        yield passage
    else:
        rows = (row for row in passage.rows if len(row[0].split()) <= 2 and MEASURED.search(f"{row[0]}:"))
        yield from (Sentence(f"{row[0]}: {' '.join(row[1:4])}", passage.context) for row in rows)


def _with_products(said: Sequence[tuple[Sentence, Gpus]]) -> list[tuple[Sentence, Gpus]]:
    return [(sentence, gpus) for sentence, gpus in said if any(map(is_product, gpus))]

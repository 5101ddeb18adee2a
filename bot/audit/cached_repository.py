"""One review after another asks git for the same few commits and files."""

from collections.abc import Iterable
from functools import cached_property

from rules.git import Repository
from rules.recent import Recent

_MOST_BYTES = 12 * 2**20


class CachedRepository(Repository):
    """For one thread, while no ref moves and nothing is fetched."""

    @cached_property
    def _commits(self) -> dict[str, str | None]:
        return {}

    @cached_property
    def _contents(self) -> Recent[str, bytes]:
        return Recent(_MOST_BYTES, lambda _, content: len(content))

    def find(self, ref: str) -> str | None:
        if ref not in self._commits:
            self._commits[ref] = super().find(ref)
        return self._commits[ref]

    def blobs(self, shas: Iterable[str]) -> dict[str, bytes]:
        kept = {sha: self._contents.get(sha) for sha in shas}
        read = super().blobs(sha for sha, content in kept.items() if content is None)
        return {sha: self._contents.keep(sha, read[sha]) if known is None else known for sha, known in kept.items()}

    def sizes(self, shas: Iterable[str]) -> dict[str, int]:
        wanted = list(shas)
        known = {sha: len(content) for sha in wanted if (content := self._contents.get(sha)) is not None}
        return known if known.keys() >= set(wanted) else super().sizes(wanted)

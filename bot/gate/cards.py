from dataclasses import dataclass
from typing import TYPE_CHECKING

from runners.card import Card

if TYPE_CHECKING:
    from runners.backends.pool import Pool


@dataclass(frozen=True)
class Cards:
    """What the runners have. The default is "not asked"."""

    known: tuple[Card, ...] = ()
    complete: bool = False
    """Every runner answered, so a GPU that is not known is not there."""

    @classmethod
    def of(cls, pool: "Pool") -> "Cards":
        return cls(pool.cards(), complete=not pool.unreachable())

    def find(self, written: str, device: str) -> Card | None:
        return next((card for card in self._for(device) if card.matches(written)), None)

    def of_same_architecture(self, written: str, device: str) -> Card | None:
        """A GPU that can reproduce a claim about another, though never refute it."""
        return next((card for card in self._for(device) if card.arch == Card.named(written).arch != "gpu"), None)

    def lacks(self, device: str, written: str | None = None) -> bool:
        return self.complete and not (self.find(written, device) if written else self._for(device))

    def _for(self, device: str) -> list[Card]:
        if device == "any":
            return self._for("cuda") or self._for("cpu")
        return [card for card in self.known if card.is_gpu == (device == "cuda")]

"""Evidence pages. They are kept in the database, so that any server can show any of them."""

import gzip
import secrets
from dataclasses import dataclass

from sqlalchemy import delete, func, select

from bot.store.database import Sessions
from bot.store.tables import EvidencePage, now


@dataclass(frozen=True)
class EvidencePages:
    sessions: Sessions

    def save(self, repository: int, number: int, head: str, html: str) -> str:
        """Gives the page's token, which stays the same for one head. Knowing it is the right to read the page."""
        page = gzip.compress(html.encode(errors="replace"), mtime=0)
        with self.sessions.begin() as session:
            row = session.scalar(select(EvidencePage).filter_by(repository=repository, number=number, head=head))
            if row is None:
                row = EvidencePage(
                    token=secrets.token_hex(24), repository=repository, number=number, head=head, page=page
                )
                session.add(row)
            elif row.page != page:
                row.page, row.updated_at = page, now()
            return row.token

    def page(self, token: str) -> bytes | None:
        with self.sessions() as session:
            row = session.get(EvidencePage, token)
        return gzip.decompress(row.page) if row else None

    def trim(self, max_bytes: int) -> None:
        """Remove the oldest pages until the rest fit."""
        total = func.sum(func.length(EvidencePage.page)).over(order_by=EvidencePage.updated_at.desc())
        sizes = select(EvidencePage.token, total.label("with_newer")).subquery()
        excess = select(sizes.c.token).where(sizes.c.with_newer > max_bytes)
        with self.sessions.begin() as session:
            session.execute(delete(EvidencePage).where(EvidencePage.token.in_(excess)))

"""Telling what the App wrote from what others did. Anyone can paste a marker, so that alone proves nothing."""

from dataclasses import dataclass

from github.GithubObject import GithubObject

from bot.github.client import as_sent


@dataclass(frozen=True)
class Identity:
    app_id: int
    login: str | None
    """The account that the App writes as, if GitHub tells it. No person can have a name of its form."""

    def wrote(self, item: GithubObject) -> bool:
        """`item` is an issue, a comment or a review. Reviews do not name their App."""
        written = as_sent(item)
        user = written.get("user") or {}
        if app := written.get("performed_via_github_app"):
            return bool(app["id"] == self.app_id)
        return bool(user.get("login") == self.login if self.login else user.get("type") == "Bot")

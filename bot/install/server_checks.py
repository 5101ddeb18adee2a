"""What `kernelgate doctor` says of the server itself. None of it stops a server, so none of it fails."""

from collections.abc import Iterator
from dataclasses import dataclass
from typing import Literal

from github import GithubException

from bot.github.app import CONTENTS_ACCESS, App
from bot.github.client import as_sent
from bot.github.retry import Unavailable, describe
from bot.processes import bubblewrap
from bot.settings import ServerSettings, load_credentials
from rules.errors import InputError


@dataclass(frozen=True)
class ServerCheck:
    name: Literal["reviews", "app"]
    status: Literal["ok", "warning"]
    detail: str


def examine(settings: ServerSettings) -> Iterator[ServerCheck]:
    limits = f"{settings.limits.review_memory_mb} MB and {settings.limits.review_seconds:g} s each"
    try:
        bubblewrap(settings.folder / "mirrors", [settings.folder])
        yield ServerCheck("reviews", "ok", f"bubblewrap: no network, no secrets; {limits}")
    except InputError as error:
        yield ServerCheck("reviews", "warning", f"{limits}, but as the user who can read the App's key: {error}")
    yield from _installations(settings)


def _installations(settings: ServerSettings) -> Iterator[ServerCheck]:
    try:
        credentials = load_credentials(settings, webhooks=False)
        installations = App(credentials.api_url, credentials.app_id, credentials.private_key).installations()
    except InputError as error:
        yield ServerCheck("app", "ok" if "is not set" in str(error) else "warning", f"not asked: {error}")
        return
    except (Unavailable, GithubException) as error:
        yield ServerCheck("app", "warning", f"its installations could not be listed: {describe(error)}")
        return
    if not installations:
        yield ServerCheck("app", "warning", "it is installed nowhere; install it from its page on GitHub")
    for installation in map(as_sent, installations):
        owner = (installation.get("account") or {}).get("login", installation["id"])
        access = installation.get("permissions", {}).get("contents")
        if access in CONTENTS_ACCESS:
            yield ServerCheck("app", "ok", f"{owner} grants `contents: {access}`: {CONTENTS_ACCESS[access]}")
        else:
            yield ServerCheck("app", "warning", f"{owner} grants no access to contents, so nothing can be fetched")

"""Registers the App by GitHub's manifest flow, and saves what GitHub makes for it."""

import os
import re
import tempfile
from dataclasses import dataclass
from pathlib import Path

from github import Github, GithubException

from bot.github import addresses
from bot.github.app import EVENTS, PERMISSIONS
from bot.github.retry import describe
from bot.settings import CREDENTIALS_FILE
from rules.errors import InputError

KEY_FILE = "app.pem"


@dataclass(frozen=True)
class Registration:
    api_url: str
    folder: Path
    """Where the secrets go."""

    def form_url(self, organisation: str | None) -> str:
        if organisation and not re.fullmatch(r"[\w-]+", organisation, re.ASCII):
            raise InputError(f"{organisation!r} is not an organisation's name; give it as it is in its URL")
        owner = f"/organizations/{organisation}" if organisation else ""
        return f"{addresses.site_of(self.api_url)}{owner}/settings/apps/new"

    def prepare(self) -> None:
        """GitHub gives the key once, so it must be known beforehand that it can be kept."""
        for path in (self.folder / CREDENTIALS_FILE, self.folder / KEY_FILE):
            if os.path.lexists(path):
                raise InputError(f"{path} already holds an App's secrets; move it away to register another")
        try:
            self.folder.mkdir(mode=0o700, parents=True, exist_ok=True)
            tempfile.TemporaryFile(dir=self.folder).close()
        except OSError as error:
            raise InputError(f"cannot write to {self.folder}: {error.strerror}; set KERNELGATE_DATA_DIR") from None

    def complete(self, code: str) -> str:
        """Exchange GitHub's code for the App's secrets. Gives the address at which to install it."""
        if not re.fullmatch(r"[\w-]+", code, re.ASCII):
            raise InputError("that is not a code; give what follows `code=` in the address that GitHub sent you to")
        try:
            with Github(base_url=self.api_url, user_agent="kernelgate", retry=None) as github:
                _, app = github.requester.requestJsonAndCheck("POST", f"/app-manifests/{code}/conversions")
        except (GithubException, OSError) as error:
            remedy = f"within the hour, try again with `kernelgate setup --code {code}`"
            if isinstance(error, GithubException) and error.status in (404, 422):
                remedy = "a code works once, for an hour: delete the App on GitHub and run `kernelgate setup` again"
            raise InputError(f"the App's secrets were not fetched: {describe(error)}; {remedy}") from None
        settings = {
            "KERNELGATE_APP_ID": app["id"],
            "KERNELGATE_PRIVATE_KEY_FILE": self.folder / KEY_FILE,
            "KERNELGATE_WEBHOOK_SECRET": app["webhook_secret"] or "",
            "KERNELGATE_GITHUB_URL": self.api_url,
        }
        _write_secret(self.folder / KEY_FILE, app["pem"])
        _write_secret(self.folder / CREDENTIALS_FILE, "".join(f"{name}={value}\n" for name, value in settings.items()))
        return f"{app['html_url']}/installations/new"


def manifest(name: str, public_url: str, redirect_url: str, contents: str) -> dict[str, object]:
    return {
        "name": name,
        "description": "Finds removed checks and duplicate commits, and reproduces claimed speed and accuracy.",
        "url": public_url,
        "hook_attributes": {"url": f"{public_url}/webhook", "active": True},
        "redirect_url": redirect_url,
        "public": False,
        "default_permissions": PERMISSIONS | {"contents": contents},
        "default_events": EVENTS,
    }


def _write_secret(path: Path, text: str) -> None:
    with open(path, "x", encoding="utf-8", opener=lambda name, flags: os.open(name, flags, 0o600)) as file:
        file.write(text)
        file.flush()
        os.fsync(file.fileno())

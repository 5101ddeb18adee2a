"""The server's settings: `config.yml` for what can be shown, the environment for the App's secrets."""

import os
import re
from dataclasses import dataclass, field, replace
from pathlib import Path
from typing import Annotated, Any, Literal

from annotated_types import Ge, Gt, Le

from bot.audit.settings import AuditSettings
from bot.gate.policy import Policy
from bot.github.addresses import api_of
from rules import settings_file
from rules.errors import InputError
from runners.backends.settings import RunnerSettings

PUBLIC_API = "https://api.github.com"
CREDENTIALS_FILE = "app.env"
_OVERRIDES = {
    "data_dir": "KERNELGATE_DATA_DIR",
    "database": "KERNELGATE_DATABASE_URL",
    "public_url": "KERNELGATE_PUBLIC_URL",
}


@dataclass(frozen=True)
class ServerLimits:
    rebenches_per_hour: Annotated[int, Ge(1)] = 6
    """How often one pull request may be measured on request."""
    reviews_at_once: Annotated[int, Ge(1)] = 2
    """In each server process."""
    review_seconds: Annotated[float, Gt(0), Le(86400)] = 600
    """A static review that takes longer is stopped, and its check fails."""
    review_memory_mb: Annotated[int, Ge(256)] = 4096
    """So is one that needs more memory."""
    mirrors_mb: Annotated[float, Gt(0)] = 20 * 1024
    """Past this, the least recently used git mirrors are removed."""
    evidence_mb: Annotated[float, Gt(0)] = 1024
    """Past this, the oldest evidence pages are removed."""


@dataclass(frozen=True)
class ServerSettings:
    data_dir: str = "data"
    """Holds the git mirrors, and the SQLite database if that is used."""
    database: str | None = None
    """A `postgresql://` URL, for several machines. By default, SQLite in `data_dir`."""
    public_url: str | None = None
    """Where people reach this server, for evidence links. By default, where GitHub sends the App's webhooks."""
    log_level: Literal["debug", "info", "warning", "error"] = "info"
    upkeep_seconds: Annotated[float, Ge(1)] = 600
    """How often to catch up on missed deliveries and trim the disk."""
    takeover_seconds: Annotated[float, Ge(1)] = 60
    """How long a server or worker may show no sign of life before the others take over its work."""
    limits: ServerLimits = ServerLimits()
    runners: dict[str, RunnerSettings] = field(default_factory=lambda: {"local": RunnerSettings()})
    audit: AuditSettings = field(default_factory=AuditSettings)
    default_policy: Policy = field(default_factory=Policy)
    """For repositories without a `.github/kernelgate.yml`."""

    def __post_init__(self) -> None:
        if self.public_url and not self.public_url.startswith(("https://", "http://")):
            raise ValueError("`public_url` should start with https://")

    @property
    def folder(self) -> Path:
        return Path(self.data_dir).expanduser().absolute()

    @property
    def database_url(self) -> str:
        return self.database or f"sqlite:///{self.folder / 'kernelgate.db'}"


@dataclass(frozen=True)
class Credentials:
    app_id: int
    key_file: Path
    private_key: str = field(repr=False)
    webhook_secret: str = field(repr=False)
    api_url: str


def load(path: Path | None) -> ServerSettings:
    """Without a file, the defaults. The environment overrides either."""
    settings = ServerSettings()
    if path is not None:
        if not path.is_file():
            raise InputError(f"{path} is not a file; pass the server's config.yml, or leave the option out")
        settings = settings_file.load(ServerSettings, path.read_bytes(), str(path))
    overrides: dict[str, Any] = {key: os.environ[name] for key, name in _OVERRIDES.items() if os.environ.get(name)}
    try:
        return replace(settings, **overrides)
    except ValueError as error:
        raise InputError(f"{error}; fix it in the environment") from None


def load_credentials(settings: ServerSettings, *, webhooks: bool = True) -> Credentials:
    """From the environment, or else from the file that `kernelgate setup` wrote. A worker needs no webhook secret."""
    saved = settings.folder / CREDENTIALS_FILE
    lines = saved.read_text(encoding="utf-8-sig").splitlines() if saved.is_file() else []
    values = {name.strip(): value.strip() for name, _, value in (line.partition("=") for line in lines)}
    values |= {name: value.strip() for name, value in os.environ.items() if value.strip()}

    def required(name: str) -> str:
        if not values.get(name):
            raise InputError(f"{name} is not set; set it, or run `kernelgate setup` to register the App")
        return values[name]

    if not (app_id := required("KERNELGATE_APP_ID")).isdecimal():
        raise InputError("KERNELGATE_APP_ID is not a number; use the App ID from the App's settings page")
    key_file = Path(required("KERNELGATE_PRIVATE_KEY_FILE")).expanduser()
    secret = required("KERNELGATE_WEBHOOK_SECRET") if webhooks else ""
    api_url = _api_url(values.get("KERNELGATE_GITHUB_URL", PUBLIC_API).rstrip("/"))
    return Credentials(int(app_id), key_file, _private_key(key_file), secret, api_url)


def _api_url(url: str) -> str:
    """The address that people browse, `https://HOST`, stands for its API's."""
    if not re.match(r"https?://[^/\s]+\S*$", url):
        raise InputError("KERNELGATE_GITHUB_URL is not a URL; give the API's address, as in https://HOST/api/v3")
    return api_of(url) if re.fullmatch(r"https://(?!api\.)[\w.-]+", url) else url


def _private_key(path: Path) -> str:
    from github import Auth
    from jwt import PyJWTError

    try:
        key = path.read_text(encoding="utf-8-sig")
        Auth.AppAuth(1, key or "empty").create_jwt()
    except OSError as error:
        raise InputError(f"cannot read {path}: {error.strerror}; check KERNELGATE_PRIVATE_KEY_FILE") from None
    except (PyJWTError, ValueError, TypeError, AttributeError):
        raise InputError(f"{path} is not an RSA private key; use the .pem file that GitHub made for the App") from None
    return key

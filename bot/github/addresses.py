"""A GitHub has one address for people and another for its API."""

import re
from urllib.parse import urlsplit

from rules.errors import InputError

_HOSTED = re.compile(r"github\.com|[\w-]+\.ghe\.com")  # their API has a host of its own


def checked(url: str, what: str) -> str:
    if not re.fullmatch(r"https?://[\w.:\[\]-]+(?:/[\w./~-]*)?", url.strip()):
        raise InputError(f"{what} is not a plain web address; give it as https://HOST")
    return url.strip().rstrip("/")


def site_of(url: str) -> str:
    """From either address."""
    parts = urlsplit(url)
    host = parts.netloc.lower()
    bare = re.sub(r"^(?:api|www)\.", "", host)
    return f"https://{bare}" if _HOSTED.fullmatch(bare) else f"{parts.scheme}://{host}"


def api_of(url: str) -> str:
    """From either address."""
    site = site_of(url)
    host = urlsplit(site).netloc
    return f"https://api.{host}" if _HOSTED.fullmatch(host) else f"{site}/api/v3"

"""Logs as JSON, one record a line, with no credential in them."""

import json
import logging
import re
from collections.abc import Iterator, Mapping
from contextlib import contextmanager
from contextvars import ContextVar
from datetime import UTC, datetime

# Nothing logs these on purpose; a library's error message might.
_CREDENTIAL = re.compile(r"\b(?:gh[a-z]_|github_pat_|eyJ)[\w.-]{8,}|(?<=Basic )[\w+/=]{16,}|(?<=://)[^\s/@]+(?=@)")
_fields: ContextVar[Mapping[str, object]] = ContextVar("fields")


def redacted(text: str) -> str:
    return _CREDENTIAL.sub("[redacted]", text)


@contextmanager
def tagged(**fields: object) -> Iterator[None]:
    """Add fields to all that is logged meanwhile."""
    token = _fields.set({**_fields.get({}), **fields})
    try:
        yield
    finally:
        _fields.reset(token)


class _Formatter(logging.Formatter):
    def format(self, record: logging.LogRecord) -> str:
        entry = {
            "time": datetime.fromtimestamp(record.created, UTC).isoformat(timespec="milliseconds"),
            "level": record.levelname.lower(),
            "logger": record.name,
            "message": redacted(record.getMessage()),
            **_fields.get({}),
        }
        if record.exc_info:
            entry["traceback"] = redacted(self.formatException(record.exc_info))
        return json.dumps(entry)


def configure(level: str) -> None:
    handler = logging.StreamHandler()
    handler.setFormatter(_Formatter())
    # Libraries stay at `warning`: below it they log whole requests.
    logging.basicConfig(level=logging.WARNING, handlers=[handler], force=True)
    logging.captureWarnings(True)
    logging.getLogger("bot").setLevel(level.upper())
    logging.getLogger("github").handlers.clear()  # PyGithub adds its own
    logging.getLogger("github").setLevel(logging.WARNING)
    logging.getLogger("dbos").addHandler(logging.NullHandler())  # or DBOS adds its own

"""The audit for programs, and for the next audit."""

import json

from pydantic import TypeAdapter, ValidationError

from bot.audit.result import Audit
from bot.report.as_json import dumps
from rules.errors import InputError

_AUDIT = TypeAdapter(Audit)


def render(audit: Audit) -> str:
    # Not pydantic's own JSON, which refuses the stray bytes that a path may hold.
    return dumps(json.loads(json.dumps(_AUDIT.dump_python(audit), default=lambda moment: moment.isoformat())))


def read(content: bytes | str, source: str) -> Audit:
    try:
        return _AUDIT.validate_python(json.loads(content))
    except (ValidationError, ValueError, RecursionError):
        raise InputError(f"{source} is not an audit; pass what `kernelgate audit --format json` printed") from None

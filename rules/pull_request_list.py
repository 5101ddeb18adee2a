"""Reads what `gh pr list --json` prints."""

import json
from typing import Annotated, Any, Literal

from pydantic import AliasPath, AwareDatetime, BaseModel, BeforeValidator, Field, ValidationError, model_validator

from rules.errors import InputError
from rules.pull_request import NativeStack, PullRequest

MAX_BYTES = 256 * 1024 * 1024
_REMEDY = (
    "save it with `gh pr list --state all --limit 10000 "
    "--json number,title,body,state,baseRefName,headRefName,headRefOid`"
)
_LOWER = BeforeValidator(lambda value: value.strip().lower() if isinstance(value, str) else value)
_NAME = BeforeValidator(lambda label: label.get("name") if isinstance(label, dict) else label)


class _Stack(BaseModel):
    id: int
    position: int
    base_ref: str = Field(validation_alias=AliasPath("base", "ref"))


class _ListedPull(BaseModel, alias_generator=lambda name: name.replace("_", "")):
    """PullRequest's fields under gh's names, in lower case."""

    number: int = Field(gt=0)
    title: str
    body: str | None
    state: Annotated[Literal["open", "closed", "merged"], _LOWER]
    base_ref: str = Field(validation_alias="baserefname")
    head_ref: str = Field(validation_alias="headrefname")
    head: Annotated[str, _LOWER] = Field(validation_alias="headrefoid", pattern=r"^([0-9a-f]{40}|[0-9a-f]{64})$")
    url: str | None = None
    author: str | None = Field(None, validation_alias=AliasPath("author", "login"))
    labels: tuple[Annotated[str, _NAME], ...] | None = None
    draft: bool = Field(False, validation_alias="isdraft")
    from_fork: bool = Field(False, validation_alias="iscrossrepository")
    created_at: AwareDatetime | None = None
    updated_at: AwareDatetime | None = None
    closed_at: AwareDatetime | None = None
    merge_commit: str | None = Field(None, validation_alias=AliasPath("mergecommit", "oid"), pattern=r"^[0-9a-f]+$")
    review_decision: Annotated[str | None, _LOWER] = None
    stack: _Stack | None = None

    @model_validator(mode="before")
    @classmethod
    def _in_lower_case(cls, row: Any) -> Any:
        return {key.lower(): value for key, value in row.items()} if isinstance(row, dict) else row


_SPELLING = {name.lower(): name for name in ("baseRefName", "headRefName", "headRefOid")}


def read(content: bytes, source: str) -> tuple[PullRequest, ...]:
    """`source` names the file in errors. Fields that kernelgate has no use for are passed over."""
    if len(content) > MAX_BYTES:
        raise InputError(f"{source} is larger than {MAX_BYTES >> 20} MiB; list fewer pull requests or fields")
    try:
        rows = json.loads(content)
    except json.JSONDecodeError as error:
        raise InputError(f"{source}, line {error.lineno}: not valid JSON ({error.msg}); {_REMEDY}") from None
    except (ValueError, RecursionError):
        raise InputError(f"{source} cannot be read as JSON in UTF-8; {_REMEDY}") from None
    if not isinstance(rows, list):
        raise InputError(f"{source} does not hold a list of pull requests; {_REMEDY}")
    found: dict[int, PullRequest] = {}
    for place, row in enumerate(rows, 1):
        pr = _pull_request(row, f"{source}, entry {place}")
        if found.setdefault(pr.number, pr) != pr:
            raise InputError(f"{source} lists #{pr.number} twice, with different contents; keep the newer entry")
    return tuple(found.values())


def _pull_request(entry: object, where: str) -> PullRequest:
    try:
        row = _ListedPull.model_validate(entry)
    except ValidationError as error:
        first = error.errors()[0]
        if not first["loc"]:
            raise InputError(f"{where} is not a pull request; {_REMEDY}") from None
        name = ".".join(_SPELLING.get(str(step), str(step)) for step in first["loc"])
        cause = f"lacks `{name}`" if first["type"] == "missing" else f"has {first['input']!r:.60} as `{name}`"
        raise InputError(f"{where} {cause}; {_REMEDY}") from None
    tidied = {
        "body": row.body or "",
        "labels": row.labels or (),
        "review_decision": row.review_decision or None,
        "stack": NativeStack(**dict(row.stack)) if row.stack else None,
    }
    fields: dict[str, Any] = dict(row) | tidied
    return PullRequest(**fields)

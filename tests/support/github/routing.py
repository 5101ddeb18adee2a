"""Requests to the stand-in, and the table of its routes. A module adds routes with `@route`."""

import re
from collections.abc import Callable
from dataclasses import dataclass, field
from typing import Any
from urllib.parse import urlencode

from tests.support.github.schemas import fault_in

ROUTES = []


class Refusal(Exception):
    def __init__(self, status, message, headers=None, errors=()):
        self.status, self.message, self.headers, self.errors = status, message, headers or {}, errors


@dataclass(frozen=True)
class Route:
    verb: str
    pattern: re.Pattern
    handler: Callable
    auth: str | None
    status: int


def route(verb, template, auth="token", status=200):
    """`auth` is "token", "jwt" or None. `{repo}` becomes `request.repo`; other `{names}` are arguments."""
    kinds = {"repo": "[^/]+/[^/]+", "branch": ".+", "number": r"\d+", "id": r"\d+"}
    pattern = re.sub(r"\{(\w+)\}", lambda name: f"(?P<{name[1]}>{kinds.get(name[1], '[^/]+')})", template)

    def register(handler):
        ROUTES.append(Route(verb, re.compile(pattern), handler, auth, status))
        return handler

    return register


@dataclass
class Request:
    github: Any
    verb: str
    path: str
    query: dict
    body: Any
    repo: Any = None
    reply_headers: dict = field(default_factory=dict)

    def valid_body(self, *model_names):
        if fault := fault_in(self.body, *model_names):
            raise Refusal(422, f"Invalid request. {fault}")
        return self.body

    def page(self, items):
        size, number = min(int(self.query.get("per_page", 30)), 100), int(self.query.get("page", 1))
        if len(items) > size * number:
            following = urlencode(self.query | {"page": number + 1})
            self.reply_headers["Link"] = f'<{self.github.url}{self.path}?{following}>; rel="next"'
        return items[size * (number - 1) : size * number]


def found(table, key):
    if key not in table:
        raise Refusal(404, "Not Found")
    return table[key]

"""A first policy for a repository: commented, and working as it stands."""

import math
from collections.abc import Callable, Container, Iterable
from dataclasses import dataclass
from itertools import count

import yaml

from bot.install.checkout import Checkout
from bot.install.discover import Found, discover, other_scripts, unread_script
from bot.install.measured import subject
from bot.install.templates import render

SCHEMA_NAME = "kernelgate.schema.json"
_MOST_COMMANDS_ON = 8
_MOST_LISTED = 150
_MOST_SCRIPTS = 12


@dataclass(frozen=True)
class Starter:
    text: str
    enabled: int
    commented_out: int
    other_scripts: int


def starter_policy(checkout: Checkout, settle: Callable[[list[Found]], list[Found]] | None = None) -> Starter:
    """`settle` tries the benchmarks, and gives back those that it has tried, as they should be written."""
    found = discover(checkout)
    scripts, tried = other_scripts(checkout, found), {}
    if settle:
        tried = {one.source: one for one in settle([*found, *(unread_script(checkout, path) for path in scripts)])}
        usable = [tried[path] for path in scripts if path in tried and "format" in tried[path].settings]
        found = [*(tried.get(one.source, one) for one in found), *usable]
        scripts = [path for path in scripts if all(one.source != path for one in usable)]
    # Each benchmark that is on holds every pull request that touches its files, so many are for a person to choose.
    commands = [one for one in found if "command" in one.settings and (one.source not in tried or one.to_do)]
    to_choose = commands if len(commands) > _MOST_COMMANDS_ON else []
    written = [one for one in found if one not in to_choose]
    is_on = [not one.to_do for one in written]
    text = render(
        "policy.yml.j2",
        schema=SCHEMA_NAME,
        ignore=_flow(checkout.ignore) if checkout.ignore else None,
        entries=list(map(entry, _names(written), written, is_on)),
        has_case=any("case" in one.settings for one in found),
        to_choose=to_choose[:_MOST_LISTED],
        scripts=scripts[:_MOST_SCRIPTS],
        unlisted=len(to_choose[_MOST_LISTED:]) + len(scripts[_MOST_SCRIPTS:]),
    )
    return Starter(text, sum(is_on), len(found) - sum(is_on), len(scripts))


def _names(found: Iterable[Found]) -> list[str]:
    names: list[str] = []
    for one in found:
        names.append(free_name(subject(one.source), names))
    return names


def free_name(wanted: str, taken: Container[str]) -> str:
    return next(name for number in count(1) if (name := f"{wanted}-{number}".removesuffix("-1")) not in taken)


def entry(name: str, found: Found, is_on: bool) -> str:
    remark = f"  # to do: {found.to_do}" if found.to_do else f"  # {found.note}" if found.note else ""
    lines = [f"{_flow(name)}:{remark}", *(f"  {key}: {_flow(value)}" for key, value in found.settings.items())]
    return "\n".join(("  " if is_on else "  # ") + line for line in lines)


def _flow(value: object) -> str:
    """One line of YAML, quoted where it has to be."""
    listed = yaml.safe_dump([value], width=math.inf, default_flow_style=True, sort_keys=False, allow_unicode=True)
    return listed.strip()[1:-1]

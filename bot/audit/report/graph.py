"""A campaign as a graph: in Mermaid for GitHub, and laid out in rows for the page."""

import re
from collections import defaultdict
from collections.abc import Iterator
from dataclasses import dataclass

from bot.audit.result import Campaign, Member, OrderLink
from bot.report.wording import printable, shortened

_ARROWS = {"dependency": "-->", "duplicate": "-. copy .->", "sequence": "== guard ==>", "shared": "-. shared .-"}
_STROKES = {"ready": "#1a7f37", "blocker": "#cf222e", "landed": "#8250df"}
_MOST_NODES = 60  # GitHub draws no graph of more than 500 edges, and none of that size can be read
_MOST_LANDED = 3


@dataclass(frozen=True)
class Node:
    member: Member
    tone: str
    """`ready`, `blocker`, `landed` or `waiting`."""
    depth: int
    """The longest chain of links that leads to it."""


def nodes(campaign: Campaign) -> list[Node]:
    """Each after all that must land before it. Of those that have landed, only the latest."""
    members = {member.number: member for member in campaign.members}
    landed = [number for number, member in members.items() if member.state == "landed"][-_MOST_LANDED:]
    lost = [number for number, member in members.items() if member.state == "not-landed"]
    tones = dict.fromkeys(campaign.ready, "ready") | dict.fromkeys(landed, "landed")
    tones |= dict.fromkeys([*lost, *(blocker.pr for blocker in campaign.blockers)], "blocker")
    before = defaultdict(list)
    for link in campaign.links:
        before[link.then].append(link.first)
    depths: dict[int, int] = {}
    for number in (*landed, *lost, *campaign.order):
        depths[number] = max((depths[first] + 1 for first in before[number] if first in depths), default=0)
    return [Node(members[number], tones.get(number, "waiting"), depth) for number, depth in depths.items()]


def links(campaign: Campaign, shown: list[Node]) -> Iterator[OrderLink]:
    numbers = {node.member.number for node in shown}
    return (link for link in campaign.links if {link.first, link.then} <= numbers)


def mermaid(campaign: Campaign, most: int | None = None) -> str:
    every = nodes(campaign)
    shown = every[:_MOST_NODES][:most]
    lines = ["flowchart TD" if max(node.depth for node in shown) > 3 else "flowchart LR"]
    lines += [f'  p{node.member.number}["{_label(node.member)}"]:::{node.tone}' for node in shown]
    lines += [f'  more["and {len(every) - len(shown)} more"]'] * (every != shown)
    lines += [f"  p{link.first} {_ARROWS[link.kind]} p{link.then}" for link in links(campaign, shown)]
    used = {node.tone for node in shown}
    lines += [
        f"  classDef {tone} stroke:{colour},stroke-width:3px" for tone, colour in _STROKES.items() if tone in used
    ]
    return "\n".join(lines)


def _label(member: Member) -> str:
    """Every sign that Mermaid, its Markdown or HTML could act on is written as an entity."""
    state = "" if member.state == "open" else f"({member.state.replace('-', ' ')}) "
    text = f"#{member.number} {state}{shortened(printable(member.title), 40)}"
    return re.sub(r"[^A-Za-z0-9 ,/+=?'…-]", lambda sign: f"#{ord(sign[0])};", text)

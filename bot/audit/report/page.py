"""The audit as one self-contained HTML page."""

import re
from collections.abc import Mapping, Sequence
from dataclasses import dataclass

from markupsafe import Markup

from bot.audit.report import graph
from bot.audit.report.outline import outline
from bot.audit.result import Audit, Campaign, SpeedHistory
from bot.report import wording
from bot.report.evidence.frame import render_page
from bot.report.evidence.plots import RatioAxis

ROW_HEIGHT, LANE_WIDTH = 30, 18  # pixels
_MOST_LANES = 8
_CODE_OR_NUMBER = re.compile(r"`([^`]+)`|#(\d+)\b")


@dataclass(frozen=True)
class Drawing:
    """A campaign's graph as `git log --graph` would draw it: one row for each pull request, in the landing order."""

    nodes: Sequence[graph.Node]
    centres: Mapping[int, tuple[int, int]]
    edges: Sequence[tuple[str, str]]
    """The kind of each link, and its SVG path."""

    @classmethod
    def of(cls, campaign: Campaign) -> "Drawing":
        nodes = graph.nodes(campaign)
        links = list(graph.links(campaign, nodes))
        rows = {node.member.number: row for row, node in enumerate(nodes)}
        busy_until = dict(rows)  # the last row that a line from each one reaches
        for link in links:
            upper, lower = sorted((link.first, link.then), key=rows.__getitem__)
            busy_until[upper] = max(busy_until[upper], rows[lower])
        lanes = [-1] * _MOST_LANES
        centres = {}
        for number, row in rows.items():
            lane = next((lane for lane, until in enumerate(lanes) if until <= row), _MOST_LANES - 1)
            lanes[lane] = max(lanes[lane], busy_until[number])
            centres[number] = (lane * LANE_WIDTH + LANE_WIDTH // 2, row * ROW_HEIGHT + ROW_HEIGHT // 2)
        return cls(nodes, centres, [(link.kind, _path(centres[link.first], centres[link.then])) for link in links])

    @property
    def size(self) -> tuple[int, int]:
        return max(x for x, _ in self.centres.values()) + LANE_WIDTH // 2, len(self.nodes) * ROW_HEIGHT


def _path(one: tuple[int, int], other: tuple[int, int]) -> str:
    """Down the upper one's lane, and across in the last row."""
    (x, top), (end, bottom) = sorted((one, other), key=lambda centre: centre[1])
    bend = bottom - ROW_HEIGHT // 2
    return f"M{x} {top}V{bottom - ROW_HEIGHT}C{x} {bend} {end} {bend} {end} {bottom}"


def _axis(series: SpeedHistory) -> RatioAxis:
    speeds = [point.speed for point in series.points]
    return RatioAxis.around([each.ratio for each in speeds], [end for each in speeds for end in (each.low, each.high)])


def _positions(series: SpeedHistory) -> list[float]:
    """Across the plot by time, in percent."""
    start, span = series.points[0].at, series.points[-1].at - series.points[0].at
    return [round(3 + 94 * ((point.at - start) / span), 2) if span else 50 for point in series.points]


def render(audit: Audit) -> str:
    urls = {member.number: member.url for campaign in audit.campaigns for member in campaign.members}
    urls |= {pr.number: pr.url for pr in audit.prs}
    addresses = {pr.number: f"#pr-{pr.number}" for pr in audit.prs}
    addresses |= {number: url for number, url in urls.items() if url and url.startswith(("https://", "http://"))}

    def linked(text: str) -> Markup:
        """With its code spans shown as code, and its pull requests as links."""
        parts = _CODE_OR_NUMBER.split(wording.printable(text))
        shown = Markup.escape(parts[0])
        for code, number, after in zip(parts[1::3], parts[2::3], parts[3::3], strict=True):
            if code:
                shown += Markup("<code>{}</code>").format(code)
            elif address := addresses.get(int(number[:10])):
                shown += Markup('<a href="{}">#{}</a>').format(address, number)
            else:
                shown += f"#{number}"
            shown += after
        return shown

    helpers = {"linked": linked, "draw": Drawing.of, "axis_of": _axis, "positions": _positions}
    standings = {pr.number: pr for pr in audit.prs}
    return render_page(__package__, "audit.html.j2", report=outline(audit), standings=standings, **helpers)

"""An SVG bar chart of oklo's lead in each row, over its strongest peer and over the floor."""

import math
from dataclasses import dataclass
from html import escape

from .model import FLOOR
from .results import Result, Spread
from .table import times

WIDTH, TOP, STEP, BAR = 1140, 76, 20, 12
LABELS_END, PLOT_START, PLOT_END = 440, 460, 820
MIN_POWER, MAX_POWER = -2, 4  # Of two. A bar beyond the axis is cut, and its label is not.
AHEAD, BEHIND, NEUTRAL, INK = "#2a7ab9", "#d1603d", "#9aa0a6", "#202124"


@dataclass(frozen=True)
class Bar:
    title: str
    rival: str
    lead: Spread
    target: float | None


def bars_of(result: Result) -> list[Bar]:
    leads = {line.candidate: line.ratio for line in result.lines() if line.ratio}
    peers = sorted(leads.keys() - {FLOOR}, key=lambda name: leads[name].median)
    return [Bar("" if index else result.row.title, name, leads[name], result.row.lead.get(name))
            for index, name in enumerate(peers[:1] + [FLOOR] * (FLOOR in leads))]


def position(ratio: float) -> float:
    power = math.log2(min(max(ratio, 2 ** MIN_POWER), 2 ** MAX_POWER))
    share = (power - MIN_POWER) / (MAX_POWER - MIN_POWER)
    return round(PLOT_START + share * (PLOT_END - PLOT_START), 1)


def text(x: float, y: float, words: str, anchor: str = "start") -> str:
    return f'<text x="{x}" y="{y}" text-anchor="{anchor}">{escape(words)}</text>'


def stroke(path: str, colour: str, width: float = 1) -> str:
    return f'<path d="{path}" stroke="{colour}" stroke-width="{width}" fill="none"/>'


def draw_axis(bottom: int) -> list[str]:
    shapes = []
    for power in range(MIN_POWER, MAX_POWER + 1):
        x = position(2 ** power)
        shapes += [stroke(f"M{x} {TOP - 12}V{bottom}", "#e3e5e8" if power else INK),
                   text(x, TOP - 18, f"{2 ** power:g}×", "middle")]
    return shapes


def draw_bar(bar: Bar, y: int) -> list[str]:
    lead = bar.lead
    colour = NEUTRAL if bar.rival == FLOOR else AHEAD if lead.median >= 1 else BEHIND
    shapes = [text(LABELS_END, y + 4, bar.title, "end"),
              stroke(f"M{position(1)} {y}H{position(lead.median)}", colour, BAR),
              stroke(f"M{position(lead.lowest)} {y}H{position(lead.highest)}", INK),
              text(PLOT_END + 16, y + 4, f"{times(lead.median)}× {bar.rival}")]
    if bar.target:
        shapes.append(f'<circle cx="{position(bar.target)}" cy="{y}" r="3" fill="#fff" '
                      f'stroke="{INK}"/>')
    return shapes


def svg(results: list[Result]) -> str:
    bars = [bar for result in results for bar in bars_of(result)]
    bottom = TOP + STEP * len(bars)
    shapes = [text(WIDTH / 2, 18, "oklo's lead over the strongest peer in each row", "middle"),
              text(WIDTH / 2, 36, "Blue is ahead, orange behind, grey the floor. A line spans "
                   "the rounds; a ring is the target.", "middle"),
              *draw_axis(bottom - STEP // 2)]
    for index, bar in enumerate(bars):
        shapes += draw_bar(bar, TOP + STEP * index)
    return "\n".join([
        f'<svg xmlns="http://www.w3.org/2000/svg" width="{WIDTH}" height="{bottom}" '
        f'viewBox="0 0 {WIDTH} {bottom}" font-family="sans-serif" font-size="12" fill="{INK}">',
        '<rect width="100%" height="100%" fill="#fff"/>', *shapes, "</svg>\n"])

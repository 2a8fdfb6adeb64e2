"""Each figure beside its target, as an SVG."""

from __future__ import annotations

from html import escape
from math import log2
from typing import Any

LABELS, PLOT, NOTES, LINE, TOP = 270, 400, 120, 20, 48
DOUBLINGS = 4  # to each side of the target
MET, MISSED = "#2166ac", "#d95f02"


def place(share: float) -> float:
    """Where a figure goes that is this many times its target."""
    return LABELS + PLOT / 2 * (1 + max(-1, min(1, log2(max(share, 1e-9)) / DOUBLINGS)))


def text(x: float, y: float, anchor: str, words: str) -> str:
    return f'<text x="{x:.0f}" y="{y:.0f}" text-anchor="{anchor}">{escape(words)}</text>'


def draw_axis(height: int) -> list[str]:
    parts = [text(place(1), 16, "middle", "Measured, as a multiple of the target. Left of 1 is within it.")]
    for power in range(-DOUBLINGS, DOUBLINGS + 1):
        x = place(2.0 ** power)
        parts += [f'<path d="M{x:.0f} {TOP - 6}V{height}" stroke="{"#ddd" if power else "#000"}"/>',
                  text(x, TOP - 10, "middle", str(2 ** power) if power >= 0 else f"1/{2 ** -power}")]
    return parts


def draw_row(row: dict[str, Any], y: int) -> list[str]:
    share = row["figure"] / row["limit"]
    left, right = sorted((place(1), place(share)))
    unit = "" if row["against"] else " " + row["unit"]
    return [
        text(LABELS - 8, y + 12, "end", row["title"]),
        f'<rect x="{left:.0f}" y="{y + 1}" width="{max(right - left, 1):.0f}" height="{LINE - 6}" '
        f'fill="{MET if share <= 1 else MISSED}"/>',
        text(LABELS + PLOT + 8, y + 12, "start", f"{row['figure']:.3g} of {row['limit']}{unit}"),
    ]


def draw(rows: list[dict[str, Any]]) -> str:
    shown = [row for row in rows if "figure" in row]
    width, height = LABELS + PLOT + NOTES, TOP + LINE * len(shown)
    parts = [f'<svg xmlns="http://www.w3.org/2000/svg" width="{width}" height="{height}" '
             'font-family="sans-serif" font-size="12">',
             '<rect width="100%" height="100%" fill="#fff"/>', *draw_axis(height)]
    for number, row in enumerate(shown):
        parts += draw_row(row, TOP + LINE * number)
    return "\n".join([*parts, "</svg>\n"])

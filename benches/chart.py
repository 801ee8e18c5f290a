#!/usr/bin/env python3
"""Draw the README's chart from the scoreboard's results: a dot for each job, at its greatest size.

python benches/chart.py scoreboard-cuda.json scoreboard-cpu.json > docs/scoreboard.svg
"""

import json
import math
import sys
from collections.abc import Iterator
from html import escape
from pathlib import Path

from board.report import Json, geometric_mean, largest, number, ratio

LABELS, PANEL, GAP, LINE, TOP = 180, 290, 24, 20, 50
SLOWEST, FASTEST = 1 / 30, 300
# These have enough contrast on white and on near-black.
TEXT, FASTER, SLOWER = "#768390", "#2f81f7", "#db6d28"


def text(x: float, y: float, words: str, anchor: str, weight: str = "normal") -> str:
    return f'<text x="{x:.0f}" y="{y:.0f}" text-anchor="{anchor}" font-weight="{weight}">{escape(words)}</text>'


def panel(results: Json, groups: list[str], left: int) -> Iterator[str]:
    def place(speed: float) -> float:
        return left + PANEL * math.log(min(max(speed, SLOWEST), FASTEST) / SLOWEST, FASTEST / SLOWEST)

    rows, bottom = [row for row in largest(results) if not math.isnan(ratio(row))], TOP + LINE * len(groups)
    device = f"CPU, {results['threads']} threads" if results["device"] == "cpu" else results["worker"]
    yield text(left + PANEL / 2, 18, device, "middle", "bold")
    yield text(left + PANEL / 2, 35, f"geometric mean {number(1 / geometric_mean(map(ratio, rows)))}×", "middle")
    for speed in (0.1, 1, 10, 100):
        opacity = 1 if speed == 1 else 0.25
        yield f'<path d="M{place(speed):.1f} {TOP - 6}V{bottom}" stroke="{TEXT}" opacity="{opacity}"/>'
        yield text(place(speed), bottom + 15, f"{speed}×", "middle")
    for row in rows:
        speed, y = 1 / ratio(row), TOP + LINE * groups.index(row["group"]) + LINE // 2
        dot = f'cx="{place(speed):.1f}" cy="{y}" r="4" opacity="0.75" fill="{FASTER if speed >= 1 else SLOWER}"'
        yield f"<circle {dot}><title>{escape(row['job'])}: {number(speed)}×</title></circle>"


def chart(runs: list[Json]) -> Iterator[str]:
    groups = list(dict.fromkeys(row["group"] for results in runs for row in results["rows"]))
    width, height = LABELS + len(runs) * (PANEL + GAP), TOP + LINE * len(groups) + 42
    caption = "Speed against the fastest peer: one dot for each job, and right of 1× MathBlocks is faster"
    frame = f'width="{width}" height="{height}" viewBox="0 0 {width} {height}"'
    yield f'<svg xmlns="http://www.w3.org/2000/svg" {frame} font-family="sans-serif" font-size="12" fill="{TEXT}">'
    yield f"<title>{caption}</title>"
    for k, group in enumerate(groups):
        yield text(LABELS - 10, TOP + LINE * k + 14, group, "end")
    for k, results in enumerate(runs):
        yield from panel(results, groups, LABELS + k * (PANEL + GAP))
    yield text(width / 2, height - 6, caption, "middle")
    yield "</svg>"


if __name__ == "__main__":
    if len(sys.argv) < 2:
        sys.exit(__doc__)
    svg = "\n".join(chart([json.loads(Path(path).read_text(encoding="utf-8")) for path in sys.argv[1:]]))
    sys.stdout.buffer.write(f"{svg}\n".encode())

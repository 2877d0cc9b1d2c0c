"""Draws the headline ratios of a run as a bar chart.

    python benchmarks/run.py --json speeds.json ... && python benchmarks/chart.py speeds.json docs/speeds.svg

The background is clear, and every colour has a contrast of at least 4 to 1 with both white and a dark page.
"""

import argparse
import json
from pathlib import Path
from typing import List, Optional, Sequence

from report import ROWS, baseline, fastest

GREY, BLUE, GREEN = "#747d88", "#2f7be0", "#1f8f4e"
LABELS, PANEL, LINE, TOP = 150, 270, 24, 30  # the widths of the labels and of a panel, and heights
NOTES = 125  # room beside the longest bar


def text(x: float, y: float, words: str, more: str = "") -> str:
    return f'<text x="{x:.0f}" y="{y:.0f}"{more}>{words}</text>'


def panel(left: int, title: str, colour: str, results: Sequence[Optional[dict]], named: bool) -> List[str]:
    """Bars from zero, and a dashed line where oarlock and the peer would be level."""
    unit = (PANEL - (NOTES if named else NOTES / 2)) / max([1, *(each["ratio"] for each in results if each)])
    parts = [text(left, TOP - 14, title, ' font-weight="bold"')]
    for at, each in enumerate(results):
        if each:
            y, length = TOP + at * LINE, each["ratio"] * unit
            note = f"{each['ratio']:.2f} {each['peer']}" if named else f"{each['ratio']:.1f}"
            parts.append(f'<rect x="{left}" y="{y}" width="{length:.1f}" height="16" rx="2" fill="{colour}"/>')
            parts.append(text(left + max(length, unit) + 6, y + 13, note))
    level = f"M{left + unit:.1f} {TOP - 5}v{len(results) * LINE + 2}"
    return [*parts, f'<path d="{level}" stroke="{GREY}" stroke-dasharray="3 2"/>']


def draw(run: dict) -> str:
    names, results = list(run["workloads"]), [each["results"] for each in run["workloads"].values()]
    width, height = LABELS + 2 * PANEL, TOP + len(names) * LINE
    parts = [
        f'<svg xmlns="http://www.w3.org/2000/svg" width="{width}" height="{height}" viewBox="0 0 {width} {height}"'
        f' font-family="system-ui, sans-serif" font-size="13" fill="{GREY}" role="img">',
        "<title>How many times as fast oarlock is as Paddle 1.8.5, and as the fastest peer</title>",
    ]
    for at, name in enumerate(names):
        parts.append(text(LABELS - 10, TOP + at * LINE + 13, ROWS[name].title, ' text-anchor="end"'))
    parts += panel(LABELS, "Times as fast as Paddle 1.8.5", BLUE, list(map(baseline, results)), named=False)
    parts += panel(LABELS + PANEL, "Times as fast as the fastest peer", GREEN, list(map(fastest, results)), named=True)
    return "\n".join([*parts, "</svg>\n"])


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__, formatter_class=argparse.RawDescriptionHelpFormatter)
    parser.add_argument("results", type=Path, help="what run.py --json saved")
    parser.add_argument("svg", type=Path)
    args = parser.parse_args()
    try:
        drawing = draw(json.loads(args.results.read_text()))
    except (OSError, ValueError, KeyError, TypeError) as error:
        parser.error(f"{args.results} is not a file that run.py --json saved: {error}")
    args.svg.write_text(drawing)


if __name__ == "__main__":
    main()

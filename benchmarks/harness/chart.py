"""One picture of every ratio against its target."""

import math
from collections.abc import Sequence

import jinja2

from benchmarks.harness.paths import SOURCES
from benchmarks.harness.rows import Row

LEFT, WIDTH = 470, 400  # of the plot, in pixels


def as_svg(rows: Sequence[Row]) -> str:
    shown = [row for row in rows if row.ratio and row.most]
    values = [1, *(value for row in shown for value in (*row.ratio_quartiles, row.ratio, row.most) if value)]
    lowest, highest = math.floor(math.log2(min(values))), math.floor(math.log2(max(values))) + 1

    def place(ratio: float) -> float:
        return round(LEFT + WIDTH * (math.log2(ratio) - lowest) / (highest - lowest), 1)

    ticks = {f"1/{2**-power}" if power < 0 else f"{2**power}": 2.0**power for power in range(lowest, highest + 1)}
    text = (SOURCES / "harness" / "chart.svg.jinja").read_text(encoding="utf-8")
    template = jinja2.Template(text, autoescape=True, trim_blocks=True, lstrip_blocks=True, keep_trailing_newline=True)
    return str(template.render(rows=shown, ticks=ticks, place=place, left=LEFT, right=LEFT + WIDTH))

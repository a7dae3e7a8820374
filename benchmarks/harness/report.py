"""The table for people, and the raw samples for programs."""

import json
import statistics
from collections.abc import Mapping, Sequence
from dataclasses import asdict

from benchmarks.harness.rows import Row
from benchmarks.harness.sampling import Series

_HEADINGS = ["Work", "Driver", "aotc", "Peer", "Peer's figure", "Ratio", "Target", "Result"]
_LEGEND = "Figures are medians, with the quartiles in brackets. The ratio is aotc's over the peer's: lower is better."


def as_markdown(rows: Sequence[Row], machine: Mapping[str, str]) -> str:
    table = [_HEADINGS, ["---"] * len(_HEADINGS), *map(_cells, rows)]
    lines = ["| " + " | ".join(cell.replace("|", r"\|") for cell in cells) + " |" for cells in table]
    return "\n".join([*lines, "", _LEGEND, "", *(f"- {name}: {value}" for name, value in machine.items())])


def as_json(rows: Sequence[Row], machine: Mapping[str, str]) -> str:
    described = [asdict(row) | {"ratio": row.ratio, "is_met": row.is_met} for row in rows]
    return json.dumps({"machine": machine, "rows": described}, indent=1) + "\n"


def _cells(row: Row) -> list[str]:
    return [
        row.work,
        row.driver.name if row.driver else "",
        _figure(row.aotc, row.is_count),
        row.peer.name if row.peer else "",
        _figure(row.peer, row.is_count) if row.peer else "",
        "" if row.ratio is None else "{:.2f} ({:.2f} to {:.2f})".format(row.ratio, *row.ratio_quartiles),
        "" if row.most is None else f"≤ {row.most:g}",
        "" if row.most is None else {True: "met", False: "**missed**", None: "not run"}[row.is_met],
    ]


def _figure(series: Series, is_count: bool) -> str:
    if series.problem:
        return f"{'**wrong**' if series.is_wrong else 'not run'}: {series.problem}"
    scale, unit = (1.0, "") if is_count else _time_unit(series.median)
    low, median, high = (value / scale for value in statistics.quantiles(series.samples, n=4, method="inclusive"))
    digits = 2 if median < 10 else 1 if median < 100 else 0
    return f"{median:.{digits}f}{unit} ({low:.{digits}f} to {high:.{digits}f})"


def _time_unit(seconds: float) -> tuple[float, str]:
    return next((unit for unit in [(1.0, " s"), (1e-3, " ms")] if seconds >= unit[0]), (1e-6, " µs"))

"""usage: python -m benchmarks [GROUP ...]"""

import importlib
import pkgutil
import sys
from datetime import UTC, datetime

import click

from benchmarks import groups
from benchmarks.harness import chart, report
from benchmarks.harness.machine import describe_machine
from benchmarks.harness.paths import WORK
from benchmarks.harness.rows import Row

GROUPS = [module.name for module in pkgutil.iter_modules(groups.__path__)]


@click.command()
@click.argument("names", nargs=-1, type=click.Choice(GROUPS))
def main(names: tuple[str, ...]) -> None:
    """Measure the named groups, or all. Fails when aotc does or a result is wrong, but not for a missed target."""
    WORK.mkdir(parents=True, exist_ok=True)
    rows: list[Row] = []
    for name in names or GROUPS:
        click.echo(f"Measuring {name}", err=True)
        rows += importlib.import_module(f"{groups.__name__}.{name}").rows()

    machine = describe_machine({row.driver for row in rows if row.driver})
    saved = WORK / f"samples-{datetime.now(UTC):%Y%m%d-%H%M%S}.json"
    saved.write_text(report.as_json(rows, machine))
    table, picture = WORK / "results.md", WORK / "results.svg"
    table.write_text(markdown := report.as_markdown(rows, machine) + "\n", encoding="utf-8")
    picture.write_text(chart.as_svg(rows), encoding="utf-8")
    click.echo(f"\n{markdown}\nTable: {table}\nChart: {picture}\nRaw samples: {saved}")
    sys.exit(any(row.is_broken for row in rows))


if __name__ == "__main__":
    main()

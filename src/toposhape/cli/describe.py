from pathlib import Path
from typing import Any

import click

import toposhape
from toposhape.cli import options


@click.command()
@options.maps
@options.out()
@click.option(
    "--set",
    type=click.Choice(["report", "shape", "all"]),
    default="all",
    show_default=True,
    help="The descriptors of Keyes and Winstanley's report, the wider shape set, or both.",
)
@options.reading
@options.tiling
@options.running
def describe(maps: tuple[Path, ...], out: Path, **keywords: Any) -> None:
    """Measure the shape of each polygon, in metres.

    \b
    Examples:
      toposhape describe town.gpkg -o measured.parquet
      toposhape describe town.gpkg --set report --where "class = 'building'" -o buildings.csv
    """
    rows = toposhape.describe(maps, out=out, **keywords)
    click.echo(f"Wrote {rows:,} rows to {out}")

from pathlib import Path

import click

import toposhape
from toposhape.cli import options


@click.command()
@click.option(
    "-o", "--out", type=options.PATH, default="toposhape-demo", show_default=True, metavar="DIR", help="The folder."
)
@options.overwrite
@options.seed
@options.running
def demo(out: Path, overwrite: bool, seed: int) -> None:
    """Try the main job on two synthetic towns, with no download.

    \b
    Example:
      toposhape demo -o first-try
    """
    click.echo(toposhape.demo(out, seed=seed, overwrite=overwrite))

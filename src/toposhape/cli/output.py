"""What commands print, and the pages that they write on the side."""

import json
from collections.abc import Callable, Sequence
from pathlib import Path
from typing import TYPE_CHECKING, Any

import click

from toposhape.errors import OutputError
from toposhape.feedback import inform

if TYPE_CHECKING:
    from toposhape.pipeline.view import MapView


def print_json(facts: Any) -> None:
    click.echo(json.dumps(facts, indent=2, default=str))


def print_written(rows: int, out: Path) -> None:
    click.echo(f"Wrote {rows:,} {'row' if rows == 1 else 'rows'} to {click.format_filename(out)}")


def check_report(report: Path | None, others: Sequence[Path | str | None], overwrite: bool) -> None:
    """Refuse a bad path for ``--report`` before any work. The page may replace none of the command's other paths."""
    from toposhape.files import check_path

    if report is None:
        return
    if report.suffix.lower() not in (".html", ".htm") or report.resolve() in [Path(p).resolve() for p in others if p]:
        raise OutputError(f"The report needs a name of its own that ends in .html, not {report}.")
    check_path(report, overwrite=overwrite)


def page_writer(
    report: Path | None, others: Sequence[Path | str | None], overwrite: bool
) -> Callable[["MapView"], None] | None:
    """The `show` argument of a job, for ``--report``, once `check_report` has passed it."""
    if report is None:
        return None
    check_report(report, others, overwrite)

    def write(view: "MapView") -> None:
        from toposhape.reports.map_page import map_page

        map_page(view).save(report, overwrite=overwrite)
        inform(f"Wrote the report to {click.format_filename(report)}")

    return write

"""The page that shows a result: a map, a ranked list of doubtful polygons and a confusion matrix."""

from dataclasses import replace
from typing import Any, Unpack

import numpy as np

from toposhape.feedback import notice
from toposhape.files import MapLike, ReadKeywords, ReadOptions
from toposhape.pipeline.view import MapView
from toposhape.reports.excerpt import MAX_POLYGONS, excerpt_of
from toposhape.reports.findings import Findings
from toposhape.reports.map_data import findings_data, polygon_data
from toposhape.reports.packing import pack_numbers
from toposhape.reports.page import Page, render
from toposhape.reports.results import view_of
from toposhape.reports.themes import BLANK, Entry, class_entries, themes_of

LIST_LENGTH = 1_000
_MATRIX_SIZE = 25


def report(
    result: MapLike,
    label: str | None = None,
    *,
    predicted: str | None = None,
    title: str | None = None,
    credit: str | None = None,
    id_column: str | None = None,
    max_polygons: int = MAX_POLYGONS,
    **options: Unpack[ReadKeywords],
) -> Page:
    """An interactive page of what `classify`, `audit` or `review` gave, to save or to display in a notebook.

    Args:
        result: The GeoDataFrame that was returned, or the file that was written.
        label: A column of given codes to compare with. It adds the error map and the confusion matrix.
        predicted: The column of classes to show, if not ``pred_class``.
        title: The heading, by default the map's name.
        credit: A line for the corner of the map, such as its source and licence.
        id_column: The column that identifies a polygon, by default the first with a name such as ``id`` or ``toid``.
        max_polygons: Past this many, the page shows only the doubtful polygons and their surroundings.
    """
    view = view_of(result, label, predicted, ReadOptions(**options))
    return map_page(replace(view, title=title or ""), credit=credit, id_column=id_column, max_polygons=max_polygons)


def map_page(
    view: MapView, *, credit: str | None = None, id_column: str | None = None, max_polygons: int = MAX_POLYGONS
) -> Page:
    """The page for a job's result. Its figures and its matrix count the whole map, even if it shows only a part."""
    whole = Findings.of(view)
    doubtful = whole.most_doubtful(LIST_LENGTH)
    excerpt = excerpt_of(view.source, whole.rows, doubtful, id_column=id_column, max_polygons=max_polygons)
    if excerpt.omission:
        notice(excerpt.omission)
    shown = Findings.of(view, excerpt.rows)
    _, ranks, listed = np.intersect1d(doubtful, excerpt.rows, return_indices=True)
    return render(
        "reports/web/report.html",
        script="reports/web/report.js",
        title=view.title or view.source.name,
        credit=credit,
        omission=excerpt.omission,
        figures=_figures(whole),
        list_rule=_list_rule(whole) if len(listed) else "Nothing to rank.",
        data={
            "polygons": polygon_data(excerpt),
            "findings": findings_data(view, shown, themes_of(shown)),
            "confusion": _confusion(whole),
            "doubt": pack_numbers(shown.doubt, "float32"),
            "doubtful": listed[np.argsort(ranks)].tolist(),
            "listLength": LIST_LENGTH,
        },
    )


def _figures(findings: Findings) -> dict[str, str]:
    figures = {"polygon" if len(findings.rows) == 1 else "polygons": f"{len(findings.rows):,}"}
    if scored := findings.scored.sum():
        figures["accuracy" if findings.suspicion is None else "agreement"] = f"{1 - findings.wrong.sum() / scored:.1%}"
    if unpredicted := np.count_nonzero(findings.predicted < 0):
        figures["with no prediction"] = f"{unpredicted:,}"
    if findings.suspicion is not None:
        figures["suspicion ≥ 0.5"] = f"{(findings.suspicion >= 0.5).sum():,}"
    elif not np.isnan(findings.confidence).all():
        figures["mean confidence"] = f"{np.nanmean(findings.confidence, dtype=float):.1%}"
    return figures


def _list_rule(findings: Findings) -> str:
    if findings.suspicion is not None:
        return "Given → suggested class, by suspicion"
    if findings.wrong.any():
        return "Given → predicted class: confident errors first"
    return "The least confident first"


def _confusion(findings: Findings) -> dict[str, Any] | None:
    """Counts by given and predicted class. Past what a table can show, the rarest classes share a row and a column."""
    scored = findings.scored
    if findings.given is None or not scored.any():
        return None
    size = len(findings.classes)
    cells = findings.given[scored].astype(np.int32) * size + findings.predicted[scored]
    counts = np.bincount(cells, minlength=size * size).reshape(size, size)
    totals = counts.sum(axis=0) + counts.sum(axis=1)
    used = np.count_nonzero(totals)
    named = np.sort(np.argsort(-totals, kind="stable")[: min(used, _MATRIX_SIZE)])
    entries = class_entries(findings.classes)
    groups = [entries[code] for code in named]
    if used > len(named):
        groups.append(Entry(f"{used - len(named)} more", BLANK))
    group_of = np.full(size, len(named))
    group_of[named] = np.arange(len(named))
    membership = (group_of[:, None] == np.arange(len(groups))).astype(np.int64)
    return {
        "groups": [group._asdict() for group in groups],
        "groupOf": group_of.tolist(),
        "counts": (membership.T @ counts @ membership).tolist(),
    }

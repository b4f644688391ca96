"""Saying what a map or a model holds."""

import zipfile
from os import PathLike
from pathlib import Path
from typing import Any, Unpack

import numpy as np

from toposhape.arrays import Bools
from toposhape.files import MapLike, ReadKeywords, Source
from toposhape.files.wkb import LINES, POINTS
from toposhape.geometry import Note, read_boxes
from toposhape.keywords import checks_keywords
from toposhape.labels import class_names
from toposhape.limits import DEFAULT_GAP
from toposhape.models import Model, load
from toposhape.pipeline import Map, open_input
from toposhape.pipeline.notes import note_column
from toposhape.pipeline.survey import survey


@checks_keywords
def info(item: "MapLike | Model", *, label: str | None = None, **options: Unpack[ReadKeywords]) -> dict[str, Any]:
    """Facts about a map or a model, as plain data. For a drawing, they include a verdict on each layer.

    Parameters
    ----------
    item : map, Model or path
        A map as `toposhape.classify` takes it, or a model or its file.
    label : str, optional
        Count the classes in this column of a map.
    **options
        How to read the map: see `ReadKeywords`.
    """
    if isinstance(item, list | tuple) and len(item) == 1 and isinstance(item[0], str | PathLike):
        item = item[0]
    if isinstance(item, Model) or (isinstance(item, str | PathLike) and _is_model(Path(item))):
        return {"kind": "model", **(item if isinstance(item, Model) else load(str(item))).summary()}
    opened = open_input(item, label, as_drawn=True, **options)
    source, area = opened.source, opened.area
    rows = np.ones(source.row_count, bool) if area is None else area
    facts = {
        "kind": "map",
        "name": source.name,
        "crs": source.crs and ":".join(source.crs.to_authority() or [source.crs.name]),
        "rows": int(rows.sum()),
        **(_geometry_facts(opened, rows) if _may_have_polygons(source) else {"polygons": 0}),
        "columns": {name: str(source.schema.field(name).type) for name in source.attributes},
    }
    if source.is_drawing:
        facts["layers"] = _layer_facts(source)
    if source.label_column(label) is not None:
        labels = opened.labels
        unlabelled, *counts = np.bincount(labels.codes[0][rows] + 1, minlength=len(labels.classes) + 1).tolist()
        facts["classes"] = dict(zip(class_names(labels.classes), counts, strict=True))
        facts["unlabelled"] = unlabelled
    return facts


def _is_model(path: Path) -> bool:
    """By its name, so that a damaged model is reported as one, or else by what it holds."""
    if str(path) == "starter" or path.suffix == ".toposhape":
        return True
    try:
        return (zipfile.Path(path) / "model.json").exists()
    except (OSError, zipfile.BadZipFile):
        return False


def _layer_facts(drawing: Source) -> dict[str, dict[str, Any]]:
    from toposhape.pipeline.drawing_layers import Layers
    from toposhape.pipeline.tracing import geometries_of

    layers = Layers.of(drawing, geometries_of(drawing), Map(drawing, needs_polygons=False).frame, DEFAULT_GAP).summary()
    for name, entities in drawing.hidden_layers:
        hidden = layers.setdefault(name, {"entities": 0, "lines": 0, "left_out": 0, "verdict": "hidden"})
        hidden["entities"] += entities
        hidden["left_out"] += entities
    return dict(sorted(layers.items()))


def _may_have_polygons(source: Source) -> bool:
    return any(code % 1000 not in (*POINTS, *LINES) for code in source.geometry_types)


def _geometry_facts(map: Map, rows: Bools) -> dict[str, Any]:
    areas, vertices, notes = (column[rows] for column in survey(map))
    areas = areas[~np.isnan(areas)]
    facts: dict[str, Any] = {"polygons": len(areas)}
    if len(areas):
        boxes = np.concatenate([read_boxes(wkb) for wkb in map.geometry()])[rows]
        facts["extent"] = [*np.nanmin(boxes[:, :2], axis=0).tolist(), *np.nanmax(boxes[:, 2:], axis=0).tolist()]
        facts["vertices"] = int(vertices.sum())
        facts["total_area_m2"], facts["median_area_m2"] = float(areas.sum()), float(np.median(areas))
        facts["roughness"] = map.roughness()
    kinds, counts = np.unique(notes[notes != Note.NONE], return_counts=True)
    return facts | {"notes": dict(zip(note_column(kinds).to_pylist(), counts.tolist(), strict=True))}

"""Reading national GML by its `Profile`."""

from collections.abc import Iterable, Iterator
from dataclasses import replace
from pathlib import Path
from xml.etree import ElementTree

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc
import pyproj

from toposhape.errors import InputError
from toposhape.files.columns import not_found, to_numpy
from toposhape.files.layer import Layer, Spool, merged
from toposhape.files.options import ReadOptions
from toposhape.files.reading.finding import MapFile, head, is_gml, private_copy
from toposhape.files.reading.gml import read_gml_layer
from toposhape.files.reading.profiles import PROFILES, Profile
from toposhape.files.reading.wholeness import count_xml_features
from toposhape.files.sidecars import dataset_files
from toposhape.files.sql import Expression
from toposhape.files.wkb import AREAS, type_codes


def read_profiled(name: str, files: Iterable[MapFile], options: ReadOptions) -> Layer:
    """The current ground-level polygons of all the files, each once, with a `class` column."""
    if options.layer or options.label_from_layer:
        raise InputError("`profile=` chooses the layers and labels itself. Use `where=` to read only some features.")
    if options.profile not in PROFILES:
        raise not_found("toposhape", "profile", str(options.profile), list(PROFILES))
    profile, spool = PROFILES[options.profile], Spool()
    layers = [layer for file in files if _is_of(profile, file.path) for layer in _layers(file.path, profile, spool)]
    if not layers:
        raise InputError(
            f"{name} has no polygons in the GML of {profile.title}. Give the files as they were downloaded, "
            "or leave out `profile=`."
        )
    layer = merged(name, layers)
    # A feature that crosses the edge of a chunk is supplied in both.
    ids = pa.chunked_array(layer.values(profile.id_column), pa.string())
    is_first = to_numpy(pc.index_in(ids, ids)) == np.arange(len(ids))
    return layer.filtered(is_first | to_numpy(ids.is_null()))


def refuse_national_format(path: Path) -> None:
    """Stop a plain reading of a file whose polygons would come out wrong."""
    for name, profile in PROFILES.items():
        if _is_of(profile, path):
            raise InputError(
                f"{path.name} is from {profile.title}, whose files also hold features that are not on the ground "
                f"today. Read it with `profile='{name}'`."
            )


def _is_of(profile: Profile, path: Path) -> bool:
    return is_gml(path) and profile.signature in head(path)


def _layers(path: Path, profile: Profile, spool: Spool) -> Iterator[Layer]:
    counts = count_xml_features(path)
    for feature in filter(counts.get, profile.features):
        with private_copy(path) as copy:
            for schema in dataset_files(copy)[1:]:
                schema.unlink()
            _write_gfs(copy.with_suffix(".gfs"), profile, feature)
            layer = read_gml_layer(copy, feature, counts, spool)
        layer = replace(layer, crs=pyproj.CRS(profile.crs)).with_constant("feature", feature)
        is_area = [np.isin(type_codes(wkb) % 1000, AREAS) for wkb in layer.values(layer.geometry_column)]
        yield _with_class(layer.filtered(np.concatenate(is_area) & layer.rows_where(profile.keep)), profile)


def _with_class(layer: Layer, profile: Profile) -> Layer:
    cases = " ".join(f"WHEN {condition} THEN '{name}'" for name, condition in profile.classes.items())
    expression = Expression(f"CASE {cases} END", layer.schema)
    field = pa.field("class", pa.string())
    return layer.with_column(field, expression.columns, lambda batch: pa.array(expression.values(batch), field.type))


def _write_gfs(path: Path, profile: Profile, feature: str) -> None:
    """Tell GDAL what to read, so that it neither guesses types nor takes a label's point for the outline."""

    def add(parent: ElementTree.Element, tag: str, **texts: str) -> ElementTree.Element:
        element = ElementTree.SubElement(parent, tag)
        for name, text in texts.items():
            ElementTree.SubElement(element, name).text = text
        return element

    root = ElementTree.Element("GMLFeatureClassList")
    kind = add(root, "GMLFeatureClass", Name=feature, ElementPath=feature)
    add(kind, "GeomPropertyDefn", Name="geometry", ElementPath=profile.features[feature])
    for name, (element, type_name) in profile.attributes.items():
        types = {"Type": "String", "Subtype": "Date"} if type_name == "Date" else {"Type": type_name}
        add(kind, "PropertyDefn", Name=name, ElementPath=element, **types)
    ElementTree.ElementTree(root).write(path, encoding="utf-8")

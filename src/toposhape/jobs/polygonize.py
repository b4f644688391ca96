"""Polygons from line-work: as a job of its own, and on the way into the others."""

from typing import TYPE_CHECKING, Literal, Unpack, overload

import numpy as np

from toposhape.feedback import notice
from toposhape.files import MapLike, ReadKeywords, ReadOptions, Result, Source, check_output, open_map
from toposhape.files.options import PathLike
from toposhape.files.wkb import AREAS, LINES, POINTS, type_codes
from toposhape.limits import DEFAULT_GAP
from toposhape.pipeline import Map

if TYPE_CHECKING:
    from geopandas import GeoDataFrame

    from toposhape.pipeline.tracing import Tally


@overload
def polygonize(
    lines: MapLike,
    *,
    gap: float = ...,
    points: "MapLike | None" = ...,
    label: str | None = ...,
    return_dangles: Literal[False] = ...,
    **options: Unpack[ReadKeywords],
) -> "GeoDataFrame": ...
@overload
def polygonize(
    lines: MapLike,
    *,
    gap: float = ...,
    points: "MapLike | None" = ...,
    label: str | None = ...,
    return_dangles: Literal[True],
    **options: Unpack[ReadKeywords],
) -> tuple["GeoDataFrame", "GeoDataFrame"]: ...
@overload
def polygonize(
    lines: MapLike,
    *,
    gap: float = ...,
    points: "MapLike | None" = ...,
    label: str | None = ...,
    out: PathLike,
    overwrite: bool = ...,
    **options: Unpack[ReadKeywords],
) -> "Tally": ...
def polygonize(
    lines: MapLike,
    *,
    gap: float = DEFAULT_GAP,
    points: "MapLike | None" = None,
    label: str | None = None,
    return_dangles: bool = False,
    out: PathLike | None = None,
    overwrite: bool = False,
    **options: Unpack[ReadKeywords],
) -> "GeoDataFrame | tuple[GeoDataFrame, GeoDataFrame] | Tally":
    """The smallest closed polygons between the lines, once gaps of up to `gap` metres are closed.

    Each polygon takes the value in column `label` of the points inside it, which come from `points` or else from the
    drawing itself. With `return_dangles`, a second frame has a point at each end that is still loose. With `out`, both
    are written there, and the counts are returned.

    >>> import shapely
    >>> wall = shapely.LineString([(4, 0.03), (4, 3.02)])
    >>> polygonize([shapely.box(0, 0, 10, 3).boundary, wall], units="m").area.sort_values().tolist()
    [12.0, 18.0]
    """
    from toposhape.pipeline.tracing import blank_map, trace

    drawing = open_map(lines, ReadOptions(**options), wanted="lines")
    carriers = None
    if points is not None:
        spelling = ReadOptions(class_map=drawing.options.class_map, exact_labels=drawing.options.exact_labels)
        carriers = open_map(points, spelling, wanted="points")
    if out is not None:
        # The drawing's own rows are not written, so they need not fit the format.
        check_output(
            out, [blank_map(drawing), drawing, carriers or drawing], overwrite=overwrite, extra_layers=["dangles"]
        )

    traced = trace(drawing, gap, carriers, label)
    result = Result(traced.faces, class_column=traced.label)
    if out is not None:
        result.write(out, overwrite=overwrite, extra_layers={"dangles": traced.dangles})
        return traced.tally
    if traced.tally.problems():
        notice(str(traced.tally))
    return (result.to_frame(), Result(traced.dangles).to_frame()) if return_dangles else result.to_frame()


def open_polygons(
    map: MapLike,
    options: ReadOptions,
    label: str | None = None,
    *,
    out: PathLike | None = None,
    overwrite: bool = False,
) -> Source:
    """Open a map of polygons as it is, and line-work as the polygons that it encloses.

    An `out` that cannot take them is refused before any are built.
    """
    source, is_linework = _open_as_drawn(map, options)
    if is_linework:
        from toposhape.pipeline.tracing import blank_map, trace

        if out is not None:
            check_output(out, [blank_map(source)], overwrite=overwrite)
        traced = trace(source, DEFAULT_GAP, None, label, whole=True)
        notice(
            f"{source.name} is line-work, so its polygons are built first. {' '.join(str(traced.tally).splitlines())} "
            "`toposhape.polygonize` shows the loose ends, and takes another `gap=`."
        )
        source = traced.faces
    if out is not None:
        check_output(out, [source], overwrite=overwrite)
    return source


def _open_as_drawn(map: MapLike, options: ReadOptions) -> tuple[Source, bool]:
    """The map, and whether it is line-work."""
    source = open_map(map, options)
    if source.is_drawing:
        return source, _has_lines(source)
    if _has_more(source, LINES, than=AREAS):
        return open_map(map, options, wanted="lines"), True
    return source, False


def _has_lines(drawing: Source) -> bool:
    """A closed polyline is a line too: a house drawn inside a plot must become a hole in it."""
    codes = np.concatenate([type_codes(wkb) % 1000 for wkb in Map(drawing).geometry()])
    if "Entity" not in drawing.attributes:
        return bool(np.isin(codes, LINES).any())
    return bool((~np.isin(codes, POINTS) & ~np.isin(drawing.column("Entity").to_numpy(), ["HATCH", "MPOLYGON"])).any())


def _has_more(source: Source, kinds: tuple[int, ...], *, than: tuple[int, ...]) -> bool:
    """Whether more rows have one lot of geometry types than the other. A map of polygons costs one batch to tell."""
    ours = theirs = 0
    for wkb in Map(source).geometry():
        codes = type_codes(wkb) % 1000
        ours, theirs = ours + np.isin(codes, kinds).sum(), theirs + np.isin(codes, than).sum()
        if theirs and not ours:
            break
    return bool(ours > theirs)

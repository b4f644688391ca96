"""Passing or failing a delivery."""

from collections.abc import Callable, Iterable
from dataclasses import asdict, dataclass, field, replace
from functools import cache
from os import PathLike
from typing import TYPE_CHECKING, Any, Unpack

import numpy as np

from toposhape.choices import check_choice
from toposhape.errors import InputError
from toposhape.files import MapLike, Result, Source, WriteKeywords
from toposhape.keywords import checks_keywords
from toposhape.limits import DEFAULT_GAP_AREA, DEFAULT_MAX_WRONG, DEFAULT_MISFIT, DEFAULT_SLIVER_WIDTH
from toposhape.models import ModelLike, chosen_model
from toposhape.models.audit.code_faults import CodeFaults, CodeList, code_faults, read_code_list
from toposhape.pipeline import LabelLike, Map, TileKeywords, open_input
from toposhape.pipeline.fault_layer import fault_layer
from toposhape.pipeline.ids import read_ids, repeats
from toposhape.text import percent, table
from toposhape.topology import Faults, Kind, Limits, Topology, TopologyCheck

if TYPE_CHECKING:
    from geopandas import GeoDataFrame


class CheckKeywords(TileKeywords, WriteKeywords, total=False):
    """A delivery is checked as it is drawn, so `tolerance` has a meaning of its own."""


@dataclass(frozen=True)
class Verdict:
    """What `toposhape.check` found. It is true if the map passed, and prints as a summary.

    Attributes
    ----------
    passed : bool
        Whether the map is within every limit.
    rows : int
        How many rows were checked.
    counts : dict
        The number of faults of each kind that was looked for.
    unmapped_holes : int
        Holes that were taken for unmapped land or for part of the map's edge, and so are no gaps.
    estimated_wrong : float or None
        The audit's estimate of the share of codes that are wrong, if it was made.
    limits : dict
        The limits that applied.
    """

    passed: bool
    rows: int
    counts: dict[str, int]
    unmapped_holes: int
    estimated_wrong: float | None
    limits: dict[str, float]
    map: Map = field(repr=False, compare=False)
    layer: Callable[[], Source] = field(repr=False, compare=False)  # made only if it is asked for

    @property
    def faults(self) -> "GeoDataFrame":
        """A row for each fault, worst first, with its kind in ``fault`` and its place as geometry."""
        return Result(self.layer()).to_frame()

    def to_dict(self) -> dict[str, Any]:
        """The attributes, fit for JSON."""
        names = "passed", "rows", "counts", "unmapped_holes", "estimated_wrong", "limits"
        return {name: getattr(self, name) for name in names}

    def __bool__(self) -> bool:
        return self.passed

    def __str__(self) -> str:
        total, result = sum(self.counts.values()), "Passed" if self.passed else "Failed"
        lines = [
            f"{result}: {total:,} {'fault' if total == 1 else 'faults'} in {self.rows:,} rows.",
            "",
            table([["Fault", "Found"], *([kind, f"{count:,}"] for kind, count in self.counts.items())]),
            "",
        ]
        if self.estimated_wrong is not None:
            estimate, limit = percent(self.estimated_wrong), percent(self.limits["max_wrong"])
            lines.append(f"Estimated share of wrong codes: {estimate}. The limit is {limit}, plus sampling error.")
        if self.unmapped_holes:
            lines.append(f"Holes taken for unmapped land or the edge of the map: {self.unmapped_holes:,}.")
        return "\n".join(lines).rstrip()


@checks_keywords
def check(
    map: MapLike,
    label: LabelLike | None = None,
    *,
    codes: CodeList | None = None,
    model: ModelLike | None = None,
    id: str | None = None,
    tolerance: float = DEFAULT_MISFIT,
    gap_area: float = DEFAULT_GAP_AREA,
    sliver_width: float = DEFAULT_SLIVER_WIDTH,
    max_wrong: float = DEFAULT_MAX_WRONG,
    max_faults: int = 0,
    ignore: str | Iterable[str] = (),
    seed: int = 0,
    out: str | PathLike[str] | None = None,
    overwrite: bool = False,
    **options: Unpack[CheckKeywords],
) -> Verdict:
    """Pass or fail a map on its overlaps, duplicates, gaps, slivers and invalid outlines, and on its codes.

    Parameters
    ----------
    map : GeoDataFrame, path, list of paths, or geometries
        The polygons, which should cover the ground once.
    label : str or sequence, optional
        The column of codes. A missing code is a fault, and the audit estimates how many of the rest are wrong.
    codes : list, str or path, optional
        The codes that are allowed: a list, text with commas between them, or a file with one on each line.
    model : Model or path, optional
        The model that the audit judges by. By default it learns from the map.
    id : str, optional
        The column of ids. One that repeats is a fault, and faults name polygons by id and not by row.
    tolerance : float
        Overlaps and gaps up to this many metres wide are no faults.
    gap_area : float
        A hole of more square metres than this is unmapped land, and no gap.
    sliver_width : float
        A long polygon that is on average narrower than this many metres is a sliver.
    max_wrong : float
        The map fails if the audit estimates that a clearly larger share of its codes is wrong.
    max_faults : int
        The map passes with up to this many other faults.
    ignore : str or list of str
        Kinds of fault to leave out, as they are spelt in ``fault``.
    seed : int
        The seed of the audit's random choices.
    out : path, optional
        Write the faults to this file, whose extension chooses the format.
    overwrite : bool
        Replace an `out` that is there already.
    **options
        How to read the map, run its tiles and write it: see `ReadKeywords`, `TileKeywords` and `WriteKeywords`.

    Returns
    -------
    Verdict
    """
    limits, kinds = Limits(tolerance, gap_area, sliver_width), _kinds_other_than(ignore)
    if not (0 <= max_wrong <= 1 and max_faults >= 0):
        raise InputError("`max_wrong=` is a share from 0 to 1, and `max_faults=` is a number, 0 or more.")
    allowed, chosen = read_code_list(codes, out), chosen_model(model, out)
    opened = open_input(map, label, out=out, overwrite=overwrite, as_drawn=True, **options)
    has_codes = opened.source.label_column(opened.label) is not None
    if not has_codes and (allowed is not None or chosen is not None):
        raise InputError("`codes=` and `model=` are for checking codes. Name their column with `label=`.")
    looked_for = {
        Kind.DUPLICATE_ID: id is not None,
        Kind.MISSING_CODE: has_codes,
        Kind.UNKNOWN_CODE: allowed is not None,
        Kind.SUSPECT_CODE: has_codes,
    }
    kinds = [kind for kind in kinds if looked_for.get(kind, True)]

    found = [] if id is None else [Faults.of(Kind.DUPLICATE_ID, *repeats(read_ids(opened.source, id)))]
    coding = CodeFaults()
    if has_codes:
        coding = code_faults(opened, allowed, chosen, seed, max_wrong if Kind.SUSPECT_CODE in kinds else None)
    topology = _topology(opened, limits)
    faults = Faults.join([topology.faults, *found, *coding.faults])
    faults = faults.take(np.isin(faults.kind, kinds))
    if opened.area is not None:
        faults = faults.take(opened.area[faults.row] | np.append(opened.area, False)[faults.other])

    counts = np.bincount(faults.kind, minlength=len(Kind))
    within = counts.sum() - counts[Kind.SUSPECT_CODE] <= max_faults and not coding.too_many_wrong
    verdict = Verdict(
        passed=bool(within),
        rows=opened.rows if opened.area is None else int(np.count_nonzero(opened.area)),
        counts={kind.word: int(counts[kind]) for kind in kinds},
        unmapped_holes=topology.unmapped,
        estimated_wrong=coding.estimated_wrong,
        limits=asdict(limits) | {"max_wrong": max_wrong, "max_faults": max_faults},
        map=opened,
        layer=cache(lambda: fault_layer(opened, faults, id, coding.remarks)),
    )
    if opened.output:
        Result(verdict.layer(), class_column="fault").write(opened.output)
    return verdict


def _kinds_other_than(ignore: str | Iterable[str]) -> list[Kind]:
    words = [word.strip() for text in ([ignore] if isinstance(ignore, str) else ignore) for word in text.split(",")]
    for word in words:
        check_choice("fault", word, [kind.word for kind in Kind])
    return [kind for kind in Kind if kind.word not in words]


def _topology(map: Map, limits: Limits) -> Topology:
    """Of the whole map, whatever its area: only the whole can tell a gap from the map's own edge."""
    whole, program = replace(map), TopologyCheck(limits)
    whole.selection, whole.frame = None, map.frame
    with whole.run(program) as outputs:
        return program.gather(outputs)

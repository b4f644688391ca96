"""The faults that a check finds in a map's codes."""

import os
from collections.abc import Iterable, Mapping, Sequence
from dataclasses import dataclass, field
from math import sqrt
from os import PathLike
from pathlib import Path
from typing import Any, TypeAlias

import numpy as np

from toposhape.errors import InputError
from toposhape.feedback import notice
from toposhape.files import check_spares
from toposhape.labels import class_names, label_text, spelling_key
from toposhape.models.audit.judging import SUSPECT, judge
from toposhape.models.base import Model
from toposhape.pipeline import Map
from toposhape.threads import in_chunks
from toposhape.topology import Faults, Kind

CodeList: TypeAlias = str | PathLike[str] | Iterable[Any]

_FEWEST_TO_LEARN = 50  # coded polygons; with fewer, an estimate would be the audit's prior and nothing more
_STANDARD_ERRORS = 3  # of doubt in the map's favour: on a small one, the audit takes unusual polygons for mistakes


@dataclass(frozen=True)
class CodeFaults:
    faults: Sequence[Faults] = ()
    remarks: Mapping[Kind, Mapping[int, str]] = field(default_factory=dict)  # by row
    estimated_wrong: float | None = None
    too_many_wrong: bool = False


def read_code_list(codes: CodeList | None, out: str | PathLike[str] | None = None) -> list[str] | None:
    """The allowed codes as text. A file has one on each line, and must not be the job's `out`.

    >>> read_code_list("road, 0101"), read_code_list([10021.0])
    (['road', '0101'], ['10021'])
    """
    if codes is None or not isinstance(codes, str | PathLike):
        return None if codes is None else list(map(label_text, codes))
    # Text may be too long for a path, and a mistyped file name must not be taken for a list of one code.
    if isinstance(codes, str) and not os.path.isfile(codes) and not codes.lower().endswith((".txt", ".csv")):  # noqa: PTH113
        return [code.strip() for code in codes.split(",")]
    if out is not None:
        check_spares(out, codes, "the list of codes")
    try:
        return [line.strip() for line in Path(codes).read_text(encoding="utf-8-sig").splitlines()]
    except (OSError, UnicodeError) as error:
        raise InputError(f"The list of codes, {codes}, cannot be read as UTF-8 text: {error}.") from error


def code_faults(
    map: Map, allowed: Sequence[str] | None, model: Model | None, seed: int, max_wrong: float | None
) -> CodeFaults:
    """The codes that are missing or not allowed and, if more than `max_wrong` seem wrong, the likeliest of those."""
    codes, names, key = map.labels.codes[0], class_names(map.labels.classes), spelling_key(map.labels.exact)
    known = {key(name) for name in (names if allowed is None else allowed)}
    unknown = np.flatnonzero(np.isin(codes, [code for code, name in enumerate(names) if key(name) not in known]))
    faults = [Faults.of(Kind.MISSING_CODE, np.flatnonzero(codes < 0)), Faults.of(Kind.UNKNOWN_CODE, unknown)]
    remarks = {Kind.UNKNOWN_CODE: {row: repr(names[codes[row]]) for row in unknown.tolist()}}
    if max_wrong is None:
        return CodeFaults(faults, remarks)
    coded = np.count_nonzero(map.within_area(codes) >= 0)
    if not coded or (model is None and (len(names) < 2 or coded < _FEWEST_TO_LEARN)):
        notice("There are too few codes or classes to learn from, so the share that is wrong was not estimated.")
        return CodeFaults(faults, remarks)

    with judge(map, model, seed) as judgement:
        estimate = float(np.nanmean(judgement.suspicion))
        too_many = estimate - _STANDARD_ERRORS * sqrt(estimate * (1 - estimate) / coded) > max_wrong
        if too_many:
            suspect = judgement.suspicion > SUSPECT

            def reasons(start: int, stop: int) -> dict[int, str]:
                texts = judgement.reasons(slice(start, stop))
                return {start + row: texts[row].as_py() or "" for row in np.flatnonzero(suspect[start:stop]).tolist()}

            remarks[Kind.SUSPECT_CODE] = {
                row: text for part in in_chunks(reasons, map.rows) for row, text in part.items()
            }
            faults.append(Faults.of(Kind.SUSPECT_CODE, np.flatnonzero(suspect)))
    return CodeFaults(faults, remarks, estimate, too_many)

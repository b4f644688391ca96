"""From a map on disk to a running review, and from its end to OUT."""

import hashlib
import json
import os
import threading
from collections.abc import Callable, Iterator
from contextlib import closing, contextmanager, suppress
from pathlib import Path
from typing import Unpack

import numpy as np
import pyarrow as pa

from toposhape.arrays import Ints
from toposhape.errors import InputError
from toposhape.files import (
    Labels,
    MapLike,
    Output,
    Source,
    WriteKeywords,
    read_labels,
    text_array,
)
from toposhape.files.class_map import class_names
from toposhape.models import Model, ModelLike, chosen_model, load
from toposhape.models.notices import announce_unknown_codes
from toposhape.pipeline import LabelLike, Map, open_input
from toposhape.pipeline.notes import announce_notes
from toposhape.reviewing.advisers import Adviser, Auditor, Coder
from toposhape.reviewing.coding import Coding
from toposhape.reviewing.edits import digest_of
from toposhape.reviewing.journal import has_events, journal_path, open_journal
from toposhape.reviewing.server import listen, serve
from toposhape.reviewing.session import Session
from toposhape.threads import single_threaded_blas

_FEWEST_TO_AUDIT = 30  # codes


def review(
    map: MapLike,
    *,
    out: str | os.PathLike[str],
    label: LabelLike | None = None,
    model: ModelLike | None = None,
    overwrite: bool = False,
    port: int = 0,
    seed: int = 0,
    on_ready: Callable[[str], object] = lambda address: print(f"Review at {address}", flush=True),
    **options: Unpack[WriteKeywords],
) -> int:
    """Serve a map for a person to check and code, until they press Finish or interrupt. Return the rows written.

    Each decision is recorded at once in a journal beside `out`, from which the same call resumes.

    Args:
        map: The polygons, which are never changed.
        out: The map to write, with ``pred_class``, ``pred_conf`` and ``pred_from``.
        label: The column of codes to check, or to go on from. Without one, the starter model makes the first guesses.
        model: A model to build on, or its path.
        overwrite: Replace an `out` that this review did not write, and set aside a journal about another map.
        port: The port on loopback, by default any that is free.
        seed: The seed of every random choice.
        on_ready: Called with the page's secret address once it is being served.
    """
    layer = options.get("out_layer")
    opened = open_input(map, label, out=out, overwrite=True, **options)  # the journal decides that
    source, label = opened.source, opened.label
    with listen(port) as listener, open_session(source, Path(out), label, model, overwrite, seed, layer) as session:
        finished = threading.Event()
        with suppress(KeyboardInterrupt), serve(session, listener, finished.set) as address:
            on_ready(address)
            while not finished.wait(0.5):  # an endless wait cannot be interrupted on Windows
                pass
        return session.save()


@contextmanager
def open_session(
    source: Source,
    out: Path,
    label: str | None = None,
    model: ModelLike | None = None,
    overwrite: bool = False,
    seed: int = 0,
    out_layer: str | None = None,
) -> Iterator[Session]:
    """A review with no server, resumed from its journal if it has one."""
    journal_file = journal_path(out)
    Output(out, overwrite or has_events(journal_file), out_layer).check([source])
    model = chosen_model(model, out)
    own_labels = _labels(source, label)
    guesser = model or (None if len(own_labels.classes) else load("starter"))
    labels = own_labels if guesser is None else own_labels.against(guesser.classes)
    opened = Map(source)
    polygons, keep, given = opened.polygons(), opened.area, labels.codes[0]
    rings = polygons.rings
    wanted = rings.present if keep is None else rings.present & keep
    if not wanted.any():
        raise InputError(f"{source.name} has no polygon to review. Check the file, `layer=` and `where=`.")
    announce_notes(rings.note, keep)

    # Only one thread can set the limit on BLAS's threads, so this one holds it for those that retrain.
    with (
        open_journal(journal_file, _digest(source, own_labels), overwrite=overwrite) as journal,
        single_threaded_blas(),
    ):
        coding = Coding(labels.classes, given, journal, exact=labels.exact)
        if overwrite:
            coding.saved = digest_of(out)
        advisers: list[Adviser] = []
        audited = coding.codes[rings.present & (given >= 0)]  # as the journal leaves them
        if (given[wanted] >= 0).any() and _can_audit(labels.classes, audited, model):
            advisers.append(Auditor(polygons, given, model, seed))
        if (given[wanted] < 0).any():
            advisers.append(Coder(polygons, given, model, guesser, seed))
        advisers.sort(key=lambda adviser: -(adviser.rows & wanted).sum())  # the page opens on the larger job
        with closing(Session(source, rings, keep, coding, advisers, Output(out, True, out_layer))) as session:
            yield session


def _can_audit(classes: pa.Array, codes: Ints, model: Model | None) -> bool:
    """Whether there is a model that knows some of the codes, or else enough of them to learn from."""
    if model is None:
        return len(codes) >= _FEWEST_TO_AUDIT and len(np.unique(codes)) > 1
    announce_unknown_codes(model.classes, classes, "are not audited")
    return bool((codes < len(model.classes)).any())


def _labels(source: Source, label: str | None) -> Labels:
    if source.label_column(label) is None:
        return Labels(text_array([]), [np.full(source.row_count, -1, np.int32)], source.options.exact_labels)
    return read_labels([source], label)


def _digest(source: Source, labels: Labels) -> str:
    """Of the outlines in order, and their codes. A copy of the file has the same, under any name or date."""
    digest = hashlib.sha256(json.dumps(class_names(labels.classes)).encode())
    digest.update(labels.codes[0].astype("<i4").tobytes())
    for wkb in Map(source).geometry():
        digest.update(b"".join(outline or b"-" for outline in wkb.to_pylist()))
    return digest.hexdigest()

"""Keeping what someone else has done to OUT, such as edits in a GIS between two sittings."""

import hashlib
import shutil
from itertools import count
from pathlib import Path

from toposhape.feedback import notice
from toposhape.files import atomic_path
from toposhape.files.sidecars import dataset_files


def digest_of(out: Path) -> str:
    """Of every file of the map. A size and a date would miss an edit in place, and mistake a copy for one."""
    digest = hashlib.sha256()
    for file in dataset_files(out.resolve()):
        with file.open("rb") as content:
            digest.update(hashlib.file_digest(content, "sha256").digest())
    return digest.hexdigest()


def keep_edits(out: Path, saved: str | None) -> None:
    """Copy the map at `out` aside, unless it has the digest `saved`."""
    out = out.resolve()
    if not out.exists() or digest_of(out) == saved:
        return
    files = dataset_files(out)
    stems = (f"{out.stem}.edited-{number}" for number in count(1))
    stem = next(stem for stem in stems if not any(file.with_stem(stem).exists() for file in files))
    with atomic_path(out.with_stem(stem), overwrite=False) as copy:
        for file in files:
            shutil.copyfile(file, copy.with_suffix(file.suffix))
    notice(f"{out.name} is not as this review last saved it, so it is kept as {out.with_stem(stem)}.")

"""Output that appears whole or not at all."""

import errno
import glob
import os
import shutil
import tempfile
import uuid
import zlib
from collections.abc import Iterable, Iterator
from contextlib import contextmanager, suppress
from pathlib import Path

import filelock

from toposhape.address import local_path
from toposhape.errors import OutputError
from toposhape.files.options import PathLike
from toposhape.files.sidecars import SIDECARS, dataset_files, own_sidecars, prj_twin, sidecar
from toposhape.files.source import Source
from toposhape.labels import class_map_file


def check_path(out: PathLike, inputs: Iterable[Source] = (), *, overwrite: bool) -> None:
    """Refuse a path that cannot be written, or whose writing would destroy something."""
    out = local_path(out, OutputError)
    try:
        if not out.absolute().parent.is_dir():
            raise OutputError(f"The folder {out.parent} does not exist. Create it, or write somewhere else.")
        if not os.access(out.absolute().parent, os.W_OK):
            raise OutputError(f"The folder {out.parent} is read-only. Write somewhere else.")
        for source in inputs:
            check_spares(out, class_map_file(source.options.class_map), "the class map")
            for path in source.paths:
                _check_outside(out, path)
        if out.exists() and not (out.is_file() or out.is_dir()):
            raise OutputError(f"{out} is not an ordinary file. Give the output another name.")
        if not overwrite and (any(out.iterdir()) if out.is_dir() else out.exists()):
            raise OutputError(f"{out} already exists. Use `overwrite=True` to replace it, or choose another name.")
    except OSError as error:
        raise _cannot_write(out, error) from error


def check_spares(out: PathLike, read: PathLike | None, role: str) -> None:
    """Refuse to write over a file that is read, under any of its names."""
    with suppress(OSError):  # a file that cannot be reached is refused by whatever reads or writes it
        if read is not None and Path(out).samefile(read):
            raise _is_read(out, role)


def _check_outside(out: Path, path: Path) -> None:
    """Refuse a file that is, or would become, a part of the map at `path`."""
    for file in [path, *dataset_files(path)]:
        check_spares(out, file, "the input")
    out, path = out.resolve(), path.resolve()
    is_sidecar = out.with_suffix(path.suffix) == path and out.suffix.lower() in SIDECARS.get(path.suffix.lower(), ())
    if is_sidecar or (path.suffix.lower() == ".gdb" and out.is_relative_to(path)):
        raise _is_read(out, "the input")


def _is_read(out: PathLike, role: str) -> OutputError:
    return OutputError(f"{out} is {role}, which is never changed. Give the output another name.")


@contextmanager
def atomic_path(out: PathLike, *, overwrite: bool) -> Iterator[Path]:
    """Yield a path in a hidden folder beside `out`. What is written there takes its place if the block succeeds.

    Files written next to the yielded path, such as a shapefile's parts, move too. A folder's files replace their
    namesakes in an existing folder, and leave the rest of it alone.
    """
    check_path(out, overwrite=overwrite)
    target = Path(out).resolve()
    prefix = _hidden_name(target) + "-"
    try:
        with only_writer(target, f"Another run is writing {target}. Wait for it to end, or choose another name."):
            for abandoned in target.parent.glob(glob.escape(prefix) + "*"):  # by a run that was killed
                shutil.rmtree(abandoned, ignore_errors=True)
            with tempfile.TemporaryDirectory(prefix=prefix, dir=target.parent, ignore_cleanup_errors=True) as stage:
                new = Path(stage, target.name)
                yield new
                _swap_in(new, target, overwrite)
    except OSError as error:
        raise _cannot_write(Path(out), error) from error


@contextmanager
def only_writer(path: Path, refusal: str) -> Iterator[None]:
    """Keep other writers from a file until the block ends. The system drops the lock of a process that is killed."""
    target = path.resolve()
    lock_file = target.with_name(_hidden_name(target) + ".lock")
    try:
        held = filelock.FileLock(lock_file).acquire(blocking=False)
    except filelock.Timeout:
        raise OutputError(refusal) from None
    with held:
        try:
            yield
        finally:
            with suppress(OSError):  # on Windows, filelock removes it once it is closed
                lock_file.unlink()


def _hidden_name(target: Path) -> str:
    """The start of the names of a file's lock and drafts, which is short however long its own name is."""
    return f".{target.name[:50]}.partial-{zlib.crc32(os.fsencode(target.name)):08x}"


def _swap_in(new: Path, target: Path, overwrite: bool) -> None:
    shared = sidecar(target, ".prj") if prj_twin(target) else None
    companions = [file for file in new.parent.iterdir() if file != new and target.with_name(file.name) != shared]
    # An old index, CRS or journal would be taken for the new file's own.
    stale = [old for old in own_sidecars(target) if new.with_name(old.name) not in companions]
    for file in [new, *companions, *stale]:
        check_path(target.with_name(file.name), overwrite=overwrite)
    if target.exists() and target.is_dir() != new.is_dir():
        raise OutputError(f"{target} is a {'folder' if target.is_dir() else 'file'}. Give the output another name.")
    for old in stale:
        old.unlink()
    for file in [*companions, new]:
        _move(file, target.with_name(file.name))


def _move(new: Path, target: Path) -> None:
    with suppress(FileNotFoundError, PermissionError):  # a network share or a memory stick may have no modes
        shutil.copymode(target, new)  # a private file stays private
    if not (new.is_dir() and target.is_dir()):
        new.replace(target)
    elif target.suffix.lower() != ".gdb":
        for entry in new.iterdir():
            _move(entry, target / entry.name)
    else:  # its files make sense only together. The old ones wait where no later run would tidy them away.
        aside = target.with_name(f".{target.name}.replaced-{uuid.uuid4().hex[:8]}")
        try:
            target.rename(aside)
            new.rename(target)
        finally:
            if not target.exists():
                aside.rename(target)
            shutil.rmtree(aside, ignore_errors=True)


def _cannot_write(out: Path, error: OSError) -> OutputError:
    if error.errno == errno.ENAMETOOLONG:
        return OutputError(f"The name {out.name} is too long for this disk. Give the output a shorter name.")
    reason = os.strerror(error.errno) if error.errno else "not all of it reached the disk"
    return OutputError(f"{out} cannot be written: {reason}. Check the disk's free space and your rights to the folder.")

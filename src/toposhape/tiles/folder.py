"""The work folder, which lets a stopped run go on from its finished tiles."""

import hashlib
import os
import shutil
import tempfile
from collections.abc import Iterator
from contextlib import contextmanager, suppress
from pathlib import Path

from toposhape.errors import InputError, OutputError, WorkerError
from toposhape.feedback import inform, notice

_SUFFIX = ".toposhape-work"
_LONGEST_NAME = 200  # bytes of the output's name that are kept, since a folder's may have only 255
_RUN = "run-"
_LAYOUT = "layout.0"  # the first bundle of a run that is worth keeping


@contextmanager
def work_folder(out: Path, parent: Path | None, fingerprint: str) -> Iterator[Path]:
    """A folder for the run with this fingerprint alone. It is kept if the run stops, unless the input was at fault."""
    out = out.absolute()
    name = os.fsencode(out.name)[:_LONGEST_NAME].decode(errors="ignore")
    # Outputs of the same name in different places may share one `work_dir=`, and long names may start alike.
    place = "" if parent is None and name == out.name else "." + hashlib.sha256(os.fsencode(out)).hexdigest()[:8]
    root = (parent or out.parent).absolute() / f"{name}{place}{_SUFFIX}"
    folder = root / f"{_RUN}{fingerprint}"
    for earlier in root.glob(_RUN + "[0-9a-f]" * len(fingerprint)):
        if not (earlier / _LAYOUT).exists():
            _remove(earlier)
        elif earlier == folder:
            inform(f"Resuming from the finished tiles in {root}.")
        else:
            inform(f"Starting afresh: the tiles in {root} came from another input, model or options.")
            _remove(earlier)
    with _explained(root):
        folder.mkdir(0o700, parents=True, exist_ok=True)  # it holds the map's geometry, and may be on a shared disk
    try:
        yield folder
    except BaseException as error:
        if isinstance(error, InputError) and not isinstance(error, WorkerError):
            _remove(folder)
        else:
            notice(f"Finished tiles are kept in {root}. Run the same command again to go on, or delete that folder.")
        raise
    _remove(folder)


@contextmanager
def scratch_folder(parent: Path | None) -> Iterator[Path]:
    """A folder for a run with no output file, which could not be found again and so is always removed."""
    with _explained(parent or Path(tempfile.gettempdir())):
        if parent is not None:
            parent.mkdir(parents=True, exist_ok=True)
        scratch = tempfile.TemporaryDirectory(_SUFFIX, dir=parent, ignore_cleanup_errors=True)
    with scratch as name:
        yield Path(name).absolute()


@contextmanager
def _explained(folder: Path) -> Iterator[None]:
    try:
        yield
    except OSError as error:
        raise OutputError(f"Cannot keep tiles in {folder}: {error.strerror}. Give another `work_dir=`.") from error


def _remove(folder: Path) -> None:
    # The layout goes first: half a folder, left by a kill or by a file that Windows holds, must never be resumed from.
    with suppress(OSError):
        (folder / _LAYOUT).unlink()
    shutil.rmtree(folder, ignore_errors=True)
    with suppress(OSError):
        folder.parent.rmdir()

"""From the paths that a user names to plain map files: inside folders, zip archives and gzip."""

import gzip
import re
import shutil
import tempfile
import zipfile
import zlib
from collections.abc import Iterator, Sequence
from contextlib import contextmanager
from dataclasses import dataclass
from pathlib import Path

from toposhape.errors import InputError
from toposhape.files.sidecars import dataset_files

PARQUET = (".parquet", ".geoparquet", ".pq")
GEOJSON = (".geojson", ".json", ".geojsonl", ".geojsons", ".ndjson", ".jsonl")
CSV = (".csv", ".tsv", ".txt")

_ALWAYS_MAPS = (
    *PARQUET, ".gpkg", ".shp", ".fgb", ".gdb", ".geojson", ".geojsonl", ".geojsons", ".gml", ".kml", ".kmz", ".dxf",
    ".dgn", ".tab", ".mif", ".sqlite", ".zip", ".gz",
)  # fmt: skip
_GML = re.compile(rb"<.*opengis\.net/(gml|citygml)", re.DOTALL)
# In a folder these are as likely to be metadata, so their start must look like a map.
_SOMETIMES_MAPS = {
    ".json": re.compile(rb'"Feature(Collection)?"|"features"'),
    ".xml": re.compile(rb"(featureMember|:member|[a-z]Member)\b"),
    ".csv": re.compile(rb"(POLYGON|LINESTRING|POINT)[ ZM]*\(", re.IGNORECASE),
}
_GZIP = b"\x1f\x8b"
_MAX_NESTING = 4


@dataclass(frozen=True)
class MapFile:
    """A plain file that a reader can open."""

    path: Path
    given: Path
    """The path that the user named: this file, or a folder or archive that holds it."""
    is_unpacked: bool
    """Whether it is a temporary copy, which lasts only until the next file is found."""


class MapFiles:
    """The map files at some paths: in the order given, and by name within a folder or archive."""

    def __init__(self, paths: Sequence[Path]) -> None:
        self._paths = paths
        self.origins: list[Path] = []
        """The user's own files that have been reached so far."""

    def __iter__(self) -> Iterator[MapFile]:
        seen = set()  # a file that is named twice, or with its folder, counts once
        for given in self._paths:
            for origin in _inside(given):
                if origin.resolve() not in seen:
                    seen.add(origin.resolve())
                    self.origins.append(origin)
                    yield from (MapFile(path, given, path != origin) for path in _plain_files(origin))


def _inside(path: Path) -> Iterator[Path]:
    if path.is_dir() and path.suffix.lower() != ".gdb":
        for entry in filter(may_hold_maps, sorted(path.iterdir())):
            yield from _inside(entry)
    else:
        yield path


def _plain_files(path: Path, nesting: int = 0) -> Iterator[Path]:
    if path.suffix.lower() not in (".zip", ".gz") and head(path, 2) != _GZIP:
        yield path
    elif nesting == _MAX_NESTING:
        raise InputError(f"{path.name} lies more than {_MAX_NESTING} archives deep. Unpack it first.")
    else:
        with _unpacked(path) as unpacked:
            for file in _inside(unpacked):
                yield from _plain_files(file, nesting + 1)


def head(path: Path, size: int = 2**16) -> bytes:
    """The start of a file. A folder has none."""
    if path.is_dir():
        return b""
    with path.open("rb") as file:
        return file.read(size)


def is_gml(path: Path) -> bool:
    """Whether a file is GML, which often comes with another extension or none."""
    suffix = path.suffix.lower()
    return suffix == ".gml" or (suffix not in (*_ALWAYS_MAPS, *CSV, *GEOJSON) and bool(_GML.search(head(path, 4096))))


@contextmanager
def private_copy(path: Path) -> Iterator[Path]:
    """A temporary copy of a file and its companions, beside which GDAL may write what it likes."""
    with tempfile.TemporaryDirectory(prefix="toposhape-") as folder:
        for file in dataset_files(path):  # the main file first, as GDAL ignores a .gfs file that is older
            shutil.copyfile(file, Path(folder, file.name))
        yield Path(folder, path.name)


def may_hold_maps(entry: Path) -> bool:
    suffix = entry.suffix.lower()
    if entry.name.startswith((".", "__MACOSX")):
        return False
    if entry.is_dir():
        return not entry.is_symlink()
    return suffix in _ALWAYS_MAPS or (suffix in _SOMETIMES_MAPS and bool(_SOMETIMES_MAPS[suffix].search(head(entry))))


@contextmanager
def _unpacked(path: Path) -> Iterator[Path]:
    with tempfile.TemporaryDirectory(prefix="toposhape-") as folder:
        unpacked = Path(folder, path.stem if path.suffix.lower() in (".gz", ".zip") else path.name)
        try:
            if path.suffix.lower() == ".zip":
                with zipfile.ZipFile(path) as archive:
                    # A File Geodatabase's files may be zipped without their folder.
                    unpacked = Path(folder, "map.gdb" if "gdb" in archive.namelist() else "map")
                    unpacked.mkdir()
                    archive.extractall(unpacked)
            else:
                # A browser may have unpacked the download, and left its name.
                opener = gzip.open if head(path, 2) == _GZIP else open
                with opener(path, "rb") as packed, unpacked.open("wb") as plain:
                    shutil.copyfileobj(packed, plain)
        except (zipfile.BadZipFile, gzip.BadGzipFile, zlib.error, EOFError, RuntimeError) as error:
            raise InputError(
                f"{path.name} cannot be unpacked: {error}. Download it again, or unpack it yourself."
            ) from error
        yield unpacked

"""The files that make up one map."""

import os
from pathlib import Path

SIDECARS = {
    ".shp": (".shx", ".dbf", ".prj", ".cpg", ".qix", ".sbn", ".sbx"),
    ".csv": (".csvt", ".prj"),
    ".gml": (".xsd", ".gfs"),
    ".xml": (".xsd", ".gfs"),
    ".gpkg": (".gpkg-wal", ".gpkg-shm", ".gpkg-journal"),
    ".tab": (".dat", ".map", ".id"),
    ".mif": (".mid",),
}
"""The files that belong with a main file of the same stem."""


def sidecar(path: Path, suffix: str) -> Path | None:
    """The existing file of the same stem that has this suffix, in either case."""
    # Path.is_file would raise where the suffix makes the name too long to exist.
    return next(filter(os.path.isfile, [path.with_suffix(suffix), path.with_suffix(suffix.upper())]), None)


def main_file(path: Path) -> Path:
    """The map that a file is a part of, as a .dbf file is of a shapefile; else the file itself."""
    mains = (sidecar(path, main) for main, parts in SIDECARS.items() if path.suffix.lower() in parts)
    return next(filter(None, mains), path)


def dataset_files(path: Path) -> list[Path]:
    """The existing files that make up the map at a path, the main one first. A plain folder has none of its own."""
    if path.is_dir():
        return sorted(filter(Path.is_file, path.iterdir())) if path.suffix.lower() == ".gdb" else []
    # SQLite's shared memory changes with every reader, and holds no data.
    parts = [sidecar(path, suffix) for suffix in SIDECARS.get(path.suffix.lower(), ()) if suffix != ".gpkg-shm"]
    return [file for file in [path, *parts] if file and file.is_file()]


def own_sidecars(path: Path) -> list[Path]:
    """The existing sidecars that a new file at this path would take for its own, and that no other map reads."""
    suffixes = [suffix for suffix in SIDECARS.get(path.suffix.lower(), ()) if suffix != ".prj" or not prj_twin(path)]
    return [file for suffix in suffixes if (file := sidecar(path, suffix))]


def prj_twin(path: Path) -> Path | None:
    """The existing CSV file that reads the same .prj file as a shapefile at this path, or the other way round."""
    suffix = {".shp": ".csv", ".csv": ".shp"}.get(path.suffix.lower())
    return sidecar(path, suffix) if suffix else None

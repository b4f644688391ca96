"""The files that make up one map."""

from pathlib import Path

SIDECARS = {
    ".shp": (".shx", ".dbf", ".prj", ".cpg", ".qix", ".sbn", ".sbx"),
    ".csv": (".csvt", ".prj"),
    ".gml": (".xsd", ".gfs"),
    ".gpkg": (".gpkg-wal", ".gpkg-shm", ".gpkg-journal"),
    ".tab": (".dat", ".map", ".id"),
    ".mif": (".mid",),
}
"""The files that belong with a main file of the same stem."""


def dataset_files(path: Path) -> list[Path]:
    """The existing files that make up the map at a path. A plain folder has none of its own."""
    if path.is_dir():
        return [file for file in path.iterdir() if file.is_file()] if path.suffix.lower() == ".gdb" else []
    # SQLite's shared memory changes with every reader, and holds no data.
    return [file for file in [path, *sidecar_paths(path)] if file.is_file() and file.suffix.lower() != ".gpkg-shm"]


def sidecar_paths(path: Path) -> list[Path]:
    """Every path that would be read as a part of the map at this one, whether or not there is a file."""
    suffixes = SIDECARS.get(path.suffix.lower(), ())
    return [path.with_suffix(spelling) for suffix in suffixes for spelling in (suffix, suffix.upper())]


def prj_twin(path: Path) -> Path | None:
    """The existing CSV file that reads the same .prj file as a shapefile at this path, or the other way round."""
    suffix = {".shp": ".csv", ".csv": ".shp"}.get(path.suffix.lower())
    twins = [path.with_suffix(suffix), path.with_suffix(suffix.upper())] if suffix else []
    return next(filter(Path.exists, twins), None)


def shared_prj(path: Path) -> Path | None:
    """The existing .prj file that a map at this path would share with its twin."""
    return prj if prj_twin(path) and (prj := path.with_suffix(".prj")).exists() else None

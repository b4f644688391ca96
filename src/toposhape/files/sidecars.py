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
    suffixes = [suffix for suffix in SIDECARS.get(path.suffix.lower(), ()) if suffix != ".gpkg-shm"]
    files = [path, *(path.with_suffix(spelling) for suffix in suffixes for spelling in (suffix, suffix.upper()))]
    return [file for file in files if file.is_file()]


def shared_prj(path: Path) -> Path | None:
    """The .prj file that a shapefile at this path would share with an existing CSV file, or the other way round."""
    twin = {".shp": ".csv", ".csv": ".shp"}.get(path.suffix.lower())
    prj = path.with_suffix(".prj")
    return prj if twin and path.with_suffix(twin).exists() and prj.exists() else None

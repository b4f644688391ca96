"""Telling a whole file from one that is cut short. GDAL reads, and writes, several formats without noticing."""

import struct
from collections import Counter
from pathlib import Path
from xml.parsers import expat

from toposhape.errors import InputError
from toposhape.files.reading.finding import head
from toposhape.files.sidecars import dataset_files


def cut_short(path: Path, evidence: str) -> InputError:
    """The error for a file with a part missing."""
    return InputError(f"{path.name} is cut short or damaged: {evidence}. Copy or export it again.")


def check_shapefile(path: Path) -> None:
    """Compare each part's size with what its header says."""
    for part in dataset_files(path):
        header = head(part, 28).ljust(28, b"\xff")
        if part.suffix.lower() in (".shp", ".shx"):
            stated = 2 * struct.unpack_from(">I", header, 24)[0]
        elif part.suffix.lower() == ".dbf":
            records, header_size, record_size = struct.unpack_from("<IHH", header, 4)
            stated = header_size + records * record_size
        else:
            continue
        if part.stat().st_size < stated:
            raise cut_short(part, "it is smaller than its header says")


def count_xml_features(path: Path) -> Counter[str]:
    """How many elements of each name stand where GML puts its features: inside a member of the root."""
    counts: Counter[str] = Counter()
    depth = 0

    def enter(name: str, _attributes: object) -> None:
        nonlocal depth
        depth += 1
        if depth == 3:
            counts[name.rpartition(":")[2]] += 1

    def leave(_name: str) -> None:
        nonlocal depth
        depth -= 1

    parser = expat.ParserCreate()
    parser.StartElementHandler, parser.EndElementHandler = enter, leave
    try:
        with path.open("rb") as file:
            parser.ParseFile(file)
    except (expat.ExpatError, ValueError, LookupError) as error:
        raise cut_short(path, f"its XML is not well formed ({error})") from error
    return counts

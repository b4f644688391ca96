"""Results as text for a terminal."""

from collections.abc import Mapping, Sequence


def printable(value: object) -> str:
    r"""A value from a user's file, with nothing left in it that a terminal would obey.

    >>> print(printable("road"), printable("\x1b[2J"))
    road '\x1b[2J'
    """
    text = str(value)
    return text if text.isprintable() else repr(text)


def percent(share: float) -> str:
    return f"{share:.1%}"


def percent_range(ends: Sequence[float]) -> str:
    return f"{percent(min(ends))} to {percent(max(ends))}"


def table(rows: Sequence[Sequence[object]]) -> str:
    """Aligned columns: the first to the left, and the rest, which hold numbers, to the right.

    >>> print(table([["road", 120], ["building", 7]]))
    road      120
    building    7
    """
    cells = [[printable(value) for value in row] for row in rows]
    widths = [max(map(len, column)) for column in zip(*cells, strict=True)]
    aligns = [str.ljust, *[str.rjust] * (len(widths) - 1)]
    lines = ((align(cell, width) for align, cell, width in zip(aligns, row, widths, strict=True)) for row in cells)
    return "\n".join("  ".join(line).rstrip() for line in lines)


def outline(facts: Mapping[str, object], indent: str = "") -> str:
    """Nested facts, one to a line. Empty groups are left out.

    >>> print(outline({"rows": 1200, "extent": [0.5, 2.0], "columns": {"id": "int64"}, "notes": {}}))
    rows:    1,200
    extent:  0.5, 2
    columns:
      id: int64
    """
    heads = {name: f"{indent}{printable(name)}:" for name, value in facts.items() if value != {}}
    width = max(map(len, heads.values()), default=0)
    return "\n".join(
        f"{head}\n{outline(value, indent + '  ')}"
        if isinstance(value := facts[name], Mapping)
        else f"{head:{width}} {f'{value:,}' if type(value) is int else _plain(value)}"
        for name, head in heads.items()
    )


def _plain(value: object) -> str:
    if isinstance(value, list):
        return ", ".join(map(_plain, value))
    if isinstance(value, float):
        return f"{round(value, 1 if abs(value) >= 1000 else 5):.15g}"
    return "none" if value is None else printable(value)

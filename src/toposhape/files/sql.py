"""SQL expressions over Arrow batches. SQLite evaluates them, so they mean the same for every format."""

import re
import sqlite3
from contextlib import closing
from decimal import Decimal
from typing import Any

import numpy as np
import pyarrow as pa

from toposhape.arrays import Bools
from toposhape.errors import InputError
from toposhape.files.columns import as_text, not_found, plain_type, unused_name

_QUOTED = re.compile(r"""'(?:[^']|'')*'|"((?:[^"]|"")*)\"""")
_ORDERING = re.compile(r"<(?!>)|(?<!<)>|\bbetween\b", re.IGNORECASE)
_NUMBER = re.compile(r"-?(0|[1-9]\d*)(\.\d+)?")


class Expression:
    """An expression in a schema's columns.

    >>> batch = pa.record_batch({"make": ["Natural", None], "level": [50, 51]})
    >>> Expression("make = 'Natural' AND level < 51", batch.schema).holds(batch).tolist()
    [True, False]
    """

    def __init__(self, text: str, schema: pa.Schema) -> None:
        self._text = text
        # SQLite takes a misspelt "column" for a string, which would quietly choose the wrong rows. `column` is strict.
        self._sql = _QUOTED.sub(lambda m: m[0] if m[1] is None else _identifier(m[1].replace('""', '"')), text)
        self._schema = schema
        self._fields: dict[str, pa.Field] = {}
        for field in schema:
            self._fields[unused_name(field.name, self._fields)] = field

        used: set[str] = set()

        def note_use(action: int, _table: str | None, column: str | None, *_: object) -> int:
            if action == sqlite3.SQLITE_READ and column:
                used.add(column)
            return sqlite3.SQLITE_OK

        with closing(self._database()) as database:
            database.set_authorizer(note_use)
            self._select(database)
        self._fields = {name: field for name, field in self._fields.items() if name in used} or dict(
            [next(iter(self._fields.items()))]
        )

    @property
    def columns(self) -> list[str]:
        """The columns that a batch must have."""
        return [field.name for field in self._fields.values()]

    def values(self, batch: pa.RecordBatch) -> list[Any]:
        """The expression's value in each row."""
        rows = zip(*(_sql_values(batch[name]) for name in self.columns), strict=True)
        with closing(self._database()) as database:
            database.executemany(f"INSERT INTO map VALUES ({','.join('?' * len(self._fields))})", rows)
            return self._select(database)

    def holds(self, batch: pa.RecordBatch) -> Bools:
        """Whether the expression is true in each row. Null is not true."""
        values = self.values(batch)
        if any(isinstance(value, str | bytes) for value in set(values)):
            raise InputError(f"{self._text!r} is not a condition. Give `where=` one such as \"make = 'Natural'\".")
        return np.array(values, object).astype(bool)

    def _database(self) -> sqlite3.Connection:
        database = sqlite3.connect(":memory:")
        database.create_collation("numbers", _compare)
        text = "TEXT COLLATE numbers" if _ORDERING.search(self._sql) else "TEXT"
        columns = (
            f"{_identifier(name)} {'NUMERIC' if _is_number(f.type) else text}" for name, f in self._fields.items()
        )
        database.execute(f"CREATE TABLE map ({','.join(columns)})")
        return database

    def _select(self, database: sqlite3.Connection) -> list[Any]:
        try:
            # The subquery refuses aggregates and lists, which have no value per row.
            database.execute(f"SELECT 1 FROM map WHERE ({self._sql}\n) LIMIT 0")
            return [value for (value,) in database.execute(f"SELECT ({self._sql}\n) FROM map")]
        except (sqlite3.Error, ValueError) as error:
            cause, _, name = str(error).partition(": ")
            if cause == "no such column":
                missing = not_found("The map", "column", name, self._schema.names)
                raise InputError(f"{missing} In `where=`, text goes in single quotes.") from None
            raise InputError(
                f"{self._text!r} is not valid SQL ({error}). Give `where=` a condition such as \"make = 'Natural'\"."
            ) from None


def _compare(first: str, second: str) -> int:
    """Numbers that a CSV file holds as text still order as numbers: "10.50" is more than 9."""
    a, b = (
        (Decimal(first), Decimal(second)) if _NUMBER.fullmatch(first) and _NUMBER.fullmatch(second) else (first, second)
    )
    return (a > b) - (a < b)  # type: ignore[operator]


def _identifier(name: str) -> str:
    return "`" + name.replace("`", "``") + "`"


def _is_number(kind: pa.DataType) -> bool:
    tests = pa.types.is_integer, pa.types.is_floating, pa.types.is_decimal, pa.types.is_boolean
    return any(test(plain_type(kind)) for test in tests)


def _sql_values(column: pa.Array) -> list[Any]:
    kind = plain_type(column.type)
    # The rest go by way of text, which a NUMERIC column parses: a 32-bit 0.1 then equals the literal 0.1.
    native = pa.types.is_signed_integer(kind) or kind in (pa.float64(), pa.bool_())
    values: list[Any] = (column if native else as_text(column)).to_pylist()
    return values

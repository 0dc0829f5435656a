"""Compare the corpus of tests/proof and `snowq reference` with DuckDB. See docs/testing.md."""

from __future__ import annotations

import argparse
import importlib.util
import math
import os
import re
import subprocess
import sys
import tempfile
from collections.abc import Iterator
from dataclasses import dataclass
from datetime import date
from itertools import zip_longest
from pathlib import Path
from typing import TYPE_CHECKING

if TYPE_CHECKING:
    from duckdb import DuckDBPyConnection

Cell = bool | int | float | str | date | None
Row = tuple[Cell, ...]
# The name of each column, with its SnowQ type.
Schema = list[tuple[str, str]]

ROOT = Path(__file__).resolve().parent.parent

# Sums in another order differ by about 1e-16 of the total for each row.
TOLERANCE = 1e-9

# SQL whose outermost query has an `order by`, which must leave no ties between unequal rows.
ORDERED = re.compile(r"order by [^()]*$")

SQL_TYPES = {
    "Bool": "BOOLEAN",
    "Int64": "BIGINT",
    "Double": "DOUBLE",
    "String": "VARCHAR",
    "Date": "DATE",
    "Timestamp": "TIMESTAMP",
}

ITEMS = (
    "id:Int64,kind:String,note:String,n:Int64,big:Int64,price:Double,x:Double,flag:Bool,"
    "day:Date,at:Timestamp"
)
TICKS = "ts:Int64,symbol:String,bid:Double,ask:Double,price:Double,size:Int64,is_buy:Bool"

# Each query of `snowq reference`, with the schema of its result and its SQL.
REFERENCE = {
    "filter_project": (
        "ts:Int64,symbol:String,notional:Double,spread:Double",
        "select ts, symbol, price * size as notional, ask - bid as spread from t"
        " where is_buy and price > 100",
    ),
    "group_by": (
        "symbol:String,rows:Int64,priced:Int64,volume:Int64,low:Double,high:Double,mean:Double",
        "select symbol, count(*) as rows, count(price) as priced, sum(size)::bigint as volume,"
        " min(price) as low, max(price) as high, avg(price) as mean from t group by symbol",
    ),
}


@dataclass(frozen=True)
class CsvFile:
    """A file, and the types to read it with. Nothing is inferred."""

    path: Path
    schema: Schema


@dataclass(frozen=True)
class Case:
    """What SnowQ made of `source`, and the SQL that must make the same of it as table `t`."""

    name: str
    source: CsvFile
    sql: str
    result: CsvFile


def parse_schema(text: str, separator: str = ",") -> Schema:
    """Read a list of `name:Type`."""
    fields = (field.rpartition(":") for field in text.strip().split(separator))
    return [(name, kind) for name, _, kind in fields]


def quoted(name: str) -> str:
    """Spell a column's name in SQL."""
    return '"' + name.replace('"', '""') + '"'


def load(db: DuckDBPyConnection, table: str, file: CsvFile) -> None:
    """Make `table` of `file`. An unquoted empty field is null, and so is NA outside text."""

    def column(name: str, kind: str) -> str:
        text = quoted(name) if kind == "String" else f"nullif({quoted(name)}, 'NA')"
        return f"{text}::{SQL_TYPES[kind]} as {quoted(name)}"

    columns = ", ".join(column(name, kind) for name, kind in file.schema)
    db.execute(
        f"create or replace table {table} as select {columns} from read_csv(?, header = true,"
        " all_varchar = true, allow_quoted_nulls = false, delim = ',', quote = '\"',"
        " escape = '\"')",
        [str(file.path)],
    )


def canonical(rows: list[Row]) -> list[Row]:
    """Sort rows, keeping duplicates. Doubles decide last, since they may differ by rounding."""

    def rank(cell: Cell) -> tuple[int, Cell]:
        if cell is None:
            return 2, 0
        return (1, 0) if isinstance(cell, float) and math.isnan(cell) else (0, cell)

    inexact = {at for row in rows for at, cell in enumerate(row) if isinstance(cell, float)}
    columns = sorted(range(len(rows[0]) if rows else 0), key=inexact.__contains__)
    return sorted(rows, key=lambda row: [rank(row[at]) for at in columns])


def same(a: Cell, b: Cell) -> bool:
    """Tell whether two cells of one column agree."""
    if isinstance(a, float) and isinstance(b, float):
        return math.isclose(a, b, rel_tol=TOLERANCE) or (math.isnan(a) and math.isnan(b))
    return a == b


def difference(db: DuckDBPyConnection, case: Case) -> str | None:
    """Say where SnowQ's result first differs from DuckDB's, if it does."""
    load(db, "t", case.source)
    load(db, "result", case.result)
    theirs, ours = db.sql(case.sql), db.table("result")
    columns = [list(zip(r.columns, map(str, r.types), strict=True)) for r in (theirs, ours)]
    if columns[0] != columns[1]:
        return f"DuckDB has the columns {columns[0]}, and SnowQ {columns[1]}"
    arrange = list if ORDERED.search(case.sql) else canonical
    for a, b in zip_longest(arrange(theirs.fetchall()), arrange(ours.fetchall())):
        if a is None or b is None or not all(map(same, a, b)):
            return f"DuckDB has the row {a}, and SnowQ {b}"
    return None


def cargo(*arguments: str | Path, environment: dict[str, str] | None = None) -> bytes:
    """Run cargo in the repository, and return what it prints."""
    return subprocess.run(
        ["cargo", "--quiet", *arguments],
        cwd=ROOT,
        env=os.environ | (environment or {}),
        stdout=subprocess.PIPE,
        check=True,
    ).stdout


def corpus_cases(folder: Path) -> Iterator[Case]:
    """Run the compiled corpus."""
    export = ("test", "--test", "proof", "--", "--ignored", "--exact", "corpus::export")
    cargo(*export, environment={"SNOWQ_EXPORT": str(folder)})
    source = CsvFile(ROOT / "data" / "corpus.csv", parse_schema(ITEMS))
    paths = sorted(folder.glob("*.sql"))
    if not paths:
        sys.exit("the test corpus::export wrote no queries")
    for path in paths:
        schema = parse_schema(path.with_suffix(".schema").read_text("utf-8"), "\n")
        result = CsvFile(path.with_suffix(".csv"), schema)
        yield Case(path.stem, source, path.read_text("utf-8"), result)


def reference_cases(folder: Path, rows: int) -> Iterator[Case]:
    """Run `snowq reference` on the files in data/, and on one that `snowq generate` makes."""
    snowq = ("run", "--bin", "snowq", "--")
    generated = folder / "generated.csv"
    cargo(*snowq, "generate", "--output", generated, "--rows", str(rows), "--symbols", "1000")
    for path in (ROOT / "data" / "ticks_tiny.csv", ROOT / "data" / "ticks.csv", generated):
        for query, (schema, sql) in REFERENCE.items():
            result = CsvFile(folder / f"{query}_{path.name}", parse_schema(schema))
            result.path.write_bytes(cargo(*snowq, "reference", "--input", path, "--query", query))
            yield Case(f"{query} of {path.name}", CsvFile(path, parse_schema(TICKS)), sql, result)


def main() -> int:
    """Compare every case, and return the exit status."""
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--rows", type=int, default=100_000, help="rows in the generated file")
    rows = parser.parse_args().rows
    if importlib.util.find_spec("duckdb") is None:
        print("skipped: the duckdb package is not installed (see scripts/requirements.txt)")
        return 0
    import duckdb

    with tempfile.TemporaryDirectory() as folder, duckdb.connect() as db:
        cases = [*corpus_cases(Path(folder)), *reference_cases(Path(folder), rows)]
        failures = 0
        for case in cases:
            try:
                found = difference(db, case)
            except duckdb.Error as error:
                found = str(error)
            if found is not None:
                failures += 1
                print(f"{case.name}: {found}", file=sys.stderr)
    print(f"{len(cases) - failures} of {len(cases)} queries agree with DuckDB {duckdb.__version__}")
    return 1 if failures else 0


if __name__ == "__main__":
    sys.exit(main())

"""Checks SnowQ's answers against DuckDB's."""

import filecmp
import re
import sys
import tempfile
from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path

import duckdb
import polars as pl
from contestant import COMPILED, Contestant, paths
from peers import quoted
from polars.testing import assert_frame_equal
from suite import Query, Suite


def canonical(frame: pl.DataFrame, sql: str) -> pl.DataFrame:
    """Sorts a result that has no order. Doubles come last, since rounding may set them apart."""
    if re.search(r"order by[^()]*$", sql):
        return frame
    return frame.sort(sorted(frame.columns, key=lambda column: frame.schema[column].is_float()))


def expected(suite: Suite, sql: str) -> pl.DataFrame:
    with duckdb.connect(config={"autoinstall_known_extensions": False}) as db:
        for table in suite.tables:
            db.execute(f"create view {table} as from {quoted(suite.parquet(table))}")
        frame = db.sql(sql).pl()
    # DuckDB's sum of integers has 128 bits, and arrives as a decimal.
    return canonical(frame.with_columns(pl.col(pl.Decimal).cast(pl.Int64)), sql)


@contextmanager
def new_file(query: Query) -> Iterator[Path]:
    """Where a `write` entry puts its table."""
    with tempfile.TemporaryDirectory() as folder:
        yield Path(folder, f"{query['write']}.{query['format']}")


def check_written(snowq: Contestant, suite: Suite, name: str) -> None:
    """Polars must read back exactly the values of the table, in their order."""
    query = suite.queries[name]
    want = pl.read_parquet(suite.parquet(query["write"]))
    with new_file(query) as file:
        snowq.ask("write", name, COMPILED, file)
        scan = pl.scan_csv if query["format"] == "csv" else pl.scan_ndjson
        try:
            got = scan(file, schema=want.schema).collect(engine="streaming")
            assert_frame_equal(got, want, check_exact=True)
        except (AssertionError, pl.exceptions.PolarsError) as error:
            sys.exit(f"{name} is wrong: {str(error)[:600]}")


def check(snowq: Contestant, suite: Suite, name: str) -> None:
    """Ends the race unless every path gives the right answer to the query."""
    query = suite.queries[name]
    if "write" in query:
        check_written(snowq, suite, name)
        return
    if "load" in query:
        rows, wanted = int(snowq.ask("rows", name, COMPILED)), suite.rows(query["load"])
        if rows != wanted:
            sys.exit(f"{name} is wrong: {rows} rows, not {wanted}")
        return
    want = expected(suite, query["sql"])
    with tempfile.TemporaryDirectory() as folder:
        right: list[Path] = []
        for path in paths(query):
            file = Path(folder, f"{path}.csv")
            snowq.ask("write", name, path, file)
            if any(filecmp.cmp(file, other, shallow=False) for other in right):
                continue
            try:
                got = pl.read_csv(file, has_header=False, skip_rows=1, schema=want.schema)
                assert_frame_equal(canonical(got, query["sql"]), want, rel_tol=1e-9, abs_tol=1e-12)
            except (AssertionError, pl.exceptions.PolarsError) as error:
                sys.exit(f"{name} is wrong on the {path} path: {str(error)[:600]}")
            right.append(file)

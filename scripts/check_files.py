"""Exchange Parquet, Arrow IPC and JSON Lines files with pyarrow, DuckDB and Polars."""

from __future__ import annotations

import argparse
import json
import math
import random
import subprocess
import sys
import tempfile
import unittest
from collections.abc import Callable, Iterator, Sequence
from decimal import Decimal
from functools import partial
from pathlib import Path

import duckdb
import polars as pl
import pyarrow as pa
import pyarrow.parquet as pq

ROOT = Path(__file__).resolve().parent.parent
DAY_MS = 86_400_000
TEXT = ["", None, "é\0雪", 'too "long" to be held\nwithin a view', "a", "\U0010ffff" * 20]
DOUBLES = [0.1, None, -0.0, 0.0, math.nan, -math.inf, math.inf, 5e-324, sys.float_info.max]
# 0001-01-01 and the last day that a Timestamp has whole.
DAYS = [-719_162, None, 0, 2_932_894]

Write = Callable[[pa.Table, Path], object]


class RefusedError(Exception):
    """What `snowq` printed as it failed."""


def table_of(columns: dict[str, pa.Array], rows: int = 60) -> pa.Table:
    """Each column's values again and again."""
    cycled = (pa.concat_arrays([c] * (rows // len(c) + 1))[:rows] for c in columns.values())
    return pa.table(dict(zip(columns, cycled, strict=True)))


def own_types() -> dict[str, pa.Array]:
    """The extremes of each of SnowQ's types."""
    micros = [None if day is None else day * DAY_MS * 1000 + 1 for day in DAYS]
    return {
        "flag": pa.array([True, None, False, False]),
        "int": pa.array([-(2**63), None, 2**63 - 1, 0]),
        "double": pa.array(DOUBLES),
        "text": pa.array(TEXT),
        "day": pa.array(DAYS, pa.date32()),
        "time": pa.array(micros, pa.timestamp("us")),
    }


def decimals(kind: pa.DataType) -> pa.Array:
    digits = ["9" * kind.precision, "-" + "9" * kind.precision, "1", "0", "-1999"]
    return pa.array([None, *(Decimal(f"{d}e{-kind.scale}") for d in digits)], kind)


def shared_types() -> dict[str, pa.Array]:
    """Types that every peer writes."""
    columns = own_types()
    for bits in (8, 16, 32, 64):
        top = 2 ** (bits - 1)
        columns[f"i{bits}"] = pa.array([-top, None, top - 1], f"int{bits}")
        columns[f"u{bits}"] = pa.array([0, None, min(2**bits, 2**63) - 1], f"uint{bits}")
    columns["f32"] = pa.array(DOUBLES[:-1], pa.float32())
    for unit in ("s", "ms", "us", "ns"):
        columns[f"in_{unit}"] = pa.array([-1000, None, 1_700_000_000], pa.timestamp(unit))
    columns["zoned"] = pa.array([-1, None, 1_700_000_000], pa.timestamp("us", "UTC"))
    for precision, scale in ((4, 0), (9, 2), (18, 5), (38, 10), (38, 37)):
        columns[f"d{precision}_{scale}"] = decimals(pa.decimal128(precision, scale))
    columns["bytes"] = pa.array(TEXT).cast(pa.binary())
    columns["keyed"] = pa.array(TEXT).dictionary_encode()
    columns["no_text"] = pa.nulls(1, pa.string())
    columns["no_int"] = pa.nulls(1, pa.int64())
    return columns


def arrow_types() -> dict[str, pa.Array]:
    """Types that only pyarrow writes."""
    return shared_types() | {
        "none": pa.nulls(1),
        "f16": pa.array([1.5, None, -0.0, 65504.0, math.nan], pa.float32()).cast(pa.float16()),
        "d32": decimals(pa.decimal32(9, 3)),
        "d64": decimals(pa.decimal64(18, 3)),
        "d256": decimals(pa.decimal256(76, 20)),
        "day_ms": pa.array([-DAY_MS, None, 20_000 * DAY_MS], pa.date64()),
        "large": pa.array(TEXT, pa.large_string()),
        "large_bytes": pa.array(TEXT).cast(pa.large_binary()),
        "view": pa.array(TEXT, pa.string_view()),
        "bytes_view": pa.array(TEXT).cast(pa.binary_view()),
        "fixed": pa.array([b"ab", None, "é".encode()], pa.binary(2)),
        "keyed_int": pa.array([7, None, -7], pa.int16()).dictionary_encode(),
        "keyed_double": pa.array([0.5, None, -7.25]).dictionary_encode(),
    }


def assorted(rows: int) -> pa.Table:
    """Columns that SnowQ writes in each of its encodings."""
    rng = random.Random(1)

    def some(value: Callable[[], object], kind: str) -> pa.Array:
        return pa.array([None if rng.random() < 0.1 else value() for _ in range(rows)], kind)

    return pa.table(
        {
            "rising": pa.array(range(rows)),
            "wide": some(lambda: rng.getrandbits(54), "int64"),
            "widest": some(lambda: rng.getrandbits(64) - 2**63, "int64"),
            "few": some(lambda: rng.randrange(300) * 10**9, "int64"),
            "price": some(lambda: rng.randrange(5000) / 100, "double"),
            "noise": some(rng.random, "double"),
            "word": some(lambda: f"w{rng.randrange(40)}", "string"),
            "line": some(lambda: f"é {rng.random()}", "string"),
            "day": some(lambda: rng.randrange(-700_000, 2_900_000), "date32"),
            "flag": some(lambda: rng.random() < 0.5, "bool"),
        }
    )


def exact(column: pa.ChunkedArray) -> pa.Array:
    """A column as SnowQ holds it, in a form that tells -0.0 from 0.0 and has NaN equal itself."""
    kind, types = column.type, pa.types
    if types.is_dictionary(kind):
        return exact(pa.chunked_array([pa.array(column.to_pylist(), kind.value_type)]))
    if column.null_count == len(column):
        return pa.nulls(len(column))
    if types.is_decimal(kind):
        nearest = [None if value is None else float(value) for value in column.to_pylist()]
        return exact(pa.chunked_array([nearest]))
    values = column.combine_chunks()
    if types.is_floating(kind):
        return values.cast(pa.float64()).view(pa.uint64())
    if types.is_timestamp(kind):
        return values.cast(pa.timestamp("us", kind.tz)).view(pa.timestamp("us"))
    if types.is_date(kind):
        return values.cast(pa.date32())
    if types.is_integer(kind):
        return values.cast(pa.int64())
    return values if types.is_boolean(kind) else values.cast(pa.large_binary())


def ipc(table: pa.Table, path: Path, *, stream: bool, codec: str | None, rows: int) -> None:
    new = pa.ipc.new_stream if stream else pa.ipc.new_file
    with new(path, table.schema, options=pa.ipc.IpcWriteOptions(compression=codec)) as out:
        out.write_table(table, max_chunksize=rows)


def duckdb_copy(options: str, table: pa.Table, path: Path) -> None:
    with duckdb.connect() as connection:
        connection.register("t", table)
        connection.execute(f"copy t to '{path}' ({options})")


def polars_write(method: str, table: pa.Table, path: Path, **options: object) -> None:
    getattr(pl.DataFrame(table), method)(path, **options)


def pyarrow_writers() -> Iterator[tuple[str, Write]]:
    for codec in ("none", "snappy", "gzip", "brotli", "lz4", "zstd"):
        for version in ("1.0", "2.0"):
            write = partial(pq.write_table, compression=codec, data_page_version=version)
            yield f"{codec} {version}.parquet", partial(write, use_dictionary=codec < "m")
    yield "groups.parquet", partial(pq.write_table, row_group_size=7, write_batch_size=3)
    yield "int96.parquet", partial(pq.write_table, use_deprecated_int96_timestamps=True)
    yield "integers.parquet", partial(pq.write_table, store_decimal_as_integer=True)
    for packing in (None, "lz4", "zstd"):
        yield f"{packing}.arrow", partial(ipc, stream=False, codec=packing, rows=10**6)
        yield f"{packing}.arrows", partial(ipc, stream=True, codec=packing, rows=17)


def other_writers() -> Iterator[tuple[str, Write]]:
    yield "duckdb.parquet", partial(duckdb_copy, "format parquet")
    yield "duckdb 2.parquet", partial(duckdb_copy, "parquet_version v2, compression zstd")
    yield "polars.parquet", partial(polars_write, "write_parquet")
    for codec in ("uncompressed", "lz4", "zstd"):
        yield f"polars {codec}.arrow", partial(polars_write, "write_ipc", compression=codec)
    yield "polars.arrows", partial(polars_write, "write_ipc_stream")


def duckdb_read(path: Path, condition: str = "true") -> pa.Table:
    with duckdb.connect() as connection:
        return connection.sql(f"from '{path}' where {condition}").to_arrow_table()


def arrow_read(path: Path) -> pa.Table:
    table = pa.ipc.open_file(path.read_bytes()).read_all()
    table.validate(full=True)
    return table


def duckdb_read_arrow(path: Path) -> pa.Table:
    """DuckDB has no reader of IPC built in, so pyarrow hands it the file's buffers."""
    return duckdb.from_arrow(arrow_read(path)).to_arrow_table()


READERS: dict[str, dict[str, Callable[[Path], pa.Table]]] = {
    "parquet": {
        "pyarrow": pq.read_table,
        "DuckDB": duckdb_read,
        "Polars": lambda path: pl.read_parquet(path).to_arrow(),
    },
    "arrow": {
        "pyarrow": arrow_read,
        "DuckDB": duckdb_read_arrow,
        "Polars": lambda path: pl.read_ipc(path.read_bytes()).to_arrow(),
    },
}


class FilesTest(unittest.TestCase):
    snowq = ROOT / "target/debug/snowq"

    def setUp(self) -> None:
        self.folder = Path(self.enterContext(tempfile.TemporaryDirectory()))

    def convert(self, source: Path, extension: str = "arrow", query: str = "t") -> Path:
        out = self.folder / f"out.{extension}"
        command = [str(self.snowq), "query", query, "--table", f"t={source}", "--output", str(out)]
        done = subprocess.run(command, capture_output=True, text=True, check=False)
        if done.returncode:
            raise RefusedError(done.stderr)
        return out

    def saved(self, table: pa.Table, name: str = "in.arrow", write: Write | None = None) -> Path:
        (write or partial(ipc, stream=False, codec=None, rows=10**6))(table, self.folder / name)
        return self.folder / name

    def assert_same(self, found: pa.Table, expected: pa.Table) -> None:
        self.assertEqual(found.column_names, expected.column_names)
        for name in expected.column_names:
            ours, theirs = exact(found[name]), exact(expected[name])
            if not ours.equals(theirs):
                self.fail(f"column {name}: {ours.diff(theirs)[:400]}")

    def test_peers_read_what_snowq_writes(self) -> None:
        columns = own_types() | {"none": pa.nulls(1), "no_text": pa.nulls(1, pa.string())}
        for table in (*(table_of(columns, rows) for rows in (0, 1, 9, 600)), assorted(135_000)):
            source = self.saved(table)
            for extension, readers in READERS.items():
                path = self.convert(source, extension)
                for peer, read in readers.items():
                    with self.subTest(peer, format=extension, rows=len(table)):
                        self.assert_same(read(path), table)

    def test_the_schema_of_parquet(self) -> None:
        source = self.saved(table_of(own_types()))
        path = self.convert(source, "parquet")
        self.assertEqual(pq.read_schema(path), table_of(own_types()).schema)
        counted = pq.read_table(self.convert(source, "parquet", "t.aggregate(n = count())"))
        self.assertEqual(counted.schema, pa.schema([pa.field("n", pa.int64(), False)]))
        self.assertEqual(counted.to_pylist(), [{"n": 60}])

    def test_statistics_hide_no_row(self) -> None:
        long = "é" * 40
        columns: list[Sequence[object]] = [[1.0, math.nan], [0.0], [-0.0], [-2.5, 3.0]]
        for values in (*columns, [long + "a", long + "z"], TEXT[3:]):
            path = self.convert(self.saved(pa.table({"x": values})), "parquet")
            for value in values:
                with self.subTest(values=values, value=value):
                    found = pl.scan_parquet(path).filter(pl.col("x") == value).collect()
                    self.assertEqual(len(found), 1)
                    self.assertEqual(len(duckdb_read(path, f"x = '{value}'")), 1)
                    if value == value:
                        self.assertEqual(len(pq.read_table(path, filters=[("x", "=", value)])), 1)

    def test_statistics_are_tight(self) -> None:
        table = assorted(500)
        group = pq.read_metadata(self.convert(self.saved(table), "parquet")).row_group(0)
        for at, column in enumerate(table.columns):
            found, values = group.column(at).statistics, column.drop_null().to_pylist()
            self.assertEqual(
                (found.min, found.max, found.null_count),
                (min(values), max(values), column.null_count),
            )

    def test_snowq_reads_what_peers_write(self) -> None:
        for columns, writers in (arrow_types(), pyarrow_writers), (shared_types(), other_writers):
            for name, write in writers():
                for table in (table_of(columns), table_of(columns, 0)):
                    with self.subTest(name, rows=len(table)):
                        path = self.convert(self.saved(table, name, write))
                        self.assert_same(arrow_read(path), table)

    def test_snowq_reads_long_files(self) -> None:
        table = assorted(40_000)
        for name, write in other_writers():
            with self.subTest(name):
                self.assert_same(arrow_read(self.convert(self.saved(table, name, write))), table)

    def test_snowq_reads_json_lines(self) -> None:
        # JSON has no NaN and no infinity.
        finite = pa.array([x for x in DOUBLES if x is None or math.isfinite(x)])
        table = table_of(own_types() | {"double": finite})

        def from_python(table: pa.Table, path: Path) -> None:
            path.write_text("".join(json.dumps(r, default=str) + "\n" for r in table.to_pylist()))

        writers: dict[str, Write] = {
            "python.jsonl": from_python,
            "duckdb.jsonl": partial(duckdb_copy, "format json"),
            "polars.jsonl": partial(polars_write, "write_ndjson"),
        }
        for name, write in writers.items():
            with self.subTest(name):
                self.assert_same(arrow_read(self.convert(self.saved(table, name, write))), table)

    def test_what_cannot_be_read_is_refused_by_name_if_it_is_used(self) -> None:
        for column, reason in [
            (pa.array([[1], []]), "a list"),
            (pa.array([{"a": 1, "b": "c"}, None]), "a struct"),
            (pa.array([[("a", 1)], None], pa.map_(pa.string(), pa.int8())), "a map"),
            (pa.array([0, 1], pa.time64("us")), "a time of day"),
            (pa.array([0, 2**63], pa.uint64()), "outside the range of an Int64"),
            (pa.array([0, 2_932_897], pa.date32()), "outside the range of a Date"),
            (pa.array([0, 2**62], pa.timestamp("ms")), "outside the range of a Timestamp"),
            (pa.array([0, 1001], pa.timestamp("ns")), "not a whole microsecond"),
            (pa.array([b"a", b"\xff"]), "UTF-8"),
        ]:
            table = pa.table({"x": column, "y": [1, 2]})
            for path in (self.saved(table), self.saved(table, "in.parquet", pq.write_table)):
                with self.subTest(path.name, type=column.type):
                    message = f'(?s)["`]x["`].*{reason}'
                    with self.assertRaisesRegex(RefusedError, message):
                        self.convert(path, query="t.select(x)")
                    used = self.convert(path, query="t.select(y)")
                    self.assert_same(arrow_read(used), table.select(["y"]))

    def test_columns_after_every_layout_of_ipc(self) -> None:
        kinds, children = pa.array([0, 1], pa.int8()), [pa.array([1, 2]), pa.array(["a", "b"])]
        columns = [
            pa.UnionArray.from_sparse(kinds, children),
            pa.UnionArray.from_dense(kinds, pa.array([0, 0], pa.int32()), children),
            pa.RunEndEncodedArray.from_arrays([2], ["a"]),
            pa.array([[TEXT[3]], []], pa.list_view(pa.string_view())),
            pa.array([["a"], ["b"]], pa.list_(pa.dictionary(pa.int8(), pa.string()), 1)),
            pa.array(["u", "v"]).dictionary_encode(),
        ]
        table = pa.table(columns, names=list("abcdey"))
        path = self.convert(self.saved(table), query="t.select(y)")
        self.assert_same(arrow_read(path), table.select(["y"]))


if __name__ == "__main__":
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("snowq", nargs="?", type=Path, default=FilesTest.snowq, help="the binary")
    arguments, rest = parser.parse_known_args()
    FilesTest.snowq = arguments.snowq
    unittest.main(argv=[sys.argv[0], *rest])

"""Test the Arrow adapter against pyarrow through the C ABI. See docs/arrow.md."""

from __future__ import annotations

import ctypes
import json
import subprocess
import unittest
from collections.abc import Callable, Iterator
from contextlib import contextmanager
from ctypes import CFUNCTYPE, addressof, byref, c_char_p, c_int, c_int64, c_void_p
from functools import cache
from pathlib import Path

import pyarrow as pa

ROOT = Path(__file__).resolve().parent.parent
TIMESTAMP = pa.timestamp("us", "UTC")
DAY_MS = 86_400_000
TEXT = ["", None, "é\0雪", "too long to be held within a view", "a"]

Release = CFUNCTYPE(None, c_void_p)
Get = CFUNCTYPE(c_int, c_void_p, c_void_p)


class ArrowSchema(ctypes.Structure):
    _fields_ = (
        *((name, c_void_p) for name in ("format", "name", "metadata")),
        *((name, c_int64) for name in ("flags", "n_children")),
        *((name, c_void_p) for name in ("children", "dictionary", "release", "private_data")),
    )


class ArrowArray(ctypes.Structure):
    _fields_ = (
        *((name, c_int64) for name in ("length", "nulls", "offset", "n_buffers", "n_children")),
        *((name, c_void_p) for name in ("buffers", "children", "dictionary")),
        *((name, c_void_p) for name in ("release", "private_data")),
    )


class ArrowStream(ctypes.Structure):
    _fields_ = tuple(
        (name, c_void_p)
        for name in ("get_schema", "get_next", "get_last_error", "release", "private_data")
    )


class SnowQError(Exception):
    """A message from the library."""


@cache
def library() -> ctypes.CDLL:
    """Build and load examples/arrow_library.rs."""
    build = "cargo build --features arrow --example arrow_library --message-format"
    command = [*build.split(), "json-render-diagnostics"]
    messages = map(json.loads, subprocess.check_output(command, cwd=ROOT).splitlines())
    built = [m for m in messages if m.get("target", {}).get("name") == "arrow_library"]
    loaded = ctypes.CDLL(built[-1]["filenames"][0])
    loaded.snowq_copy.restype = loaded.snowq_query.restype = c_void_p
    loaded.snowq_free_message.restype = None
    return loaded


def check(message: int | None) -> None:
    if message:
        text = ctypes.string_at(message).decode()
        library().snowq_free_message(c_void_p(message))
        raise SnowQError(text)


class Releases:
    """Counts the calls to `release` of each struct that it watches."""

    def __init__(self) -> None:
        self.counts: list[int] = []
        # C holds only the addresses of the callbacks.
        self.callbacks: list[object] = []

    def replace(self, struct: ctypes.Structure, name: str, callback: ctypes._FuncPointer) -> None:
        self.callbacks.append(callback)
        setattr(struct, name, ctypes.cast(callback, c_void_p))

    def watch(self, struct: ctypes.Structure) -> None:
        at, original = len(self.counts), Release(struct.release)
        self.counts.append(0)

        def release(address: int) -> None:
            self.counts[at] += 1
            original(address)

        self.replace(struct, "release", Release(release))

    def watch_stream(self, stream: ArrowStream) -> None:
        """Watch a stream, and each schema and array that it gives."""
        self.watch(stream)
        self.watch_results(stream, "get_schema", ArrowSchema)
        self.watch_results(stream, "get_next", ArrowArray)

    def watch_results(self, stream: ArrowStream, name: str, kind: type[ctypes.Structure]) -> None:
        original = Get(getattr(stream, name))

        def get(address: int, out: int) -> int:
            code: int = original(address, out)
            if code == 0 and kind.from_address(out).release:
                self.watch(kind.from_address(out))
            return code

        self.replace(stream, name, Get(get))


@contextmanager
def released_once() -> Iterator[Releases]:
    releases = Releases()
    try:
        yield releases
    finally:
        if set(releases.counts) != {1}:
            raise AssertionError(f"calls to release: {releases.counts}")


def by_array(rows: pa.Array, edit: Callable[[ArrowArray], None] = lambda _: None) -> pa.Table:
    """Send a struct array to SnowQ and back through the C Data Interface."""
    array, schema = ArrowArray(), ArrowSchema()
    rows._export_to_c(addressof(array), addressof(schema))
    edit(array)
    with released_once() as releases:
        releases.watch(array)
        releases.watch(schema)
        check(library().snowq_copy(byref(array), byref(schema)))
    with released_once() as releases:
        releases.watch(array)
        releases.watch(schema)
        return owned(pa.RecordBatch._import_from_c(addressof(array), addressof(schema)))


def by_query(text: str, source: pa.ChunkedArray | pa.RecordBatchReader) -> pa.Table:
    """Run a query on a stream, and read its result, through the C Stream Interface."""
    capsule, pointer = source.__arrow_c_stream__(), ctypes.pythonapi.PyCapsule_GetPointer
    pointer.restype, pointer.argtypes = c_void_p, [ctypes.py_object, c_char_p]
    stream = ArrowStream.from_address(pointer(capsule, b"arrow_array_stream"))
    with released_once() as releases:
        releases.watch_stream(stream)
        check(library().snowq_query(text.encode(), byref(stream)))
    with released_once() as releases:
        releases.watch_stream(stream)
        with pa.RecordBatchReader._import_from_c(addressof(stream)) as reader:
            return pa.concat_tables([reader.schema.empty_table(), *map(owned, reader)])


def by_stream(rows: pa.Array) -> pa.Table:
    half = len(rows) // 2
    return by_query("t", pa.chunked_array([rows[:half], rows[:0], rows[half:]]))


def owned(batch: pa.RecordBatch) -> pa.Table:
    """A validated copy that holds none of SnowQ's memory."""
    batch.validate(full=True)
    return pa.Table.from_batches([pa.ipc.read_record_batch(batch.serialize(), batch.schema)])


def struct(column: pa.Array, nullable: bool = True) -> pa.Array:
    return pa.StructArray.from_arrays([column], fields=[pa.field("x", column.type, nullable)])


def conversions() -> Iterator[tuple[pa.Array, pa.DataType]]:
    """Columns of each type that can be read, with the type that each comes back as."""
    yield pa.nulls(3), pa.null()
    yield pa.array([True, None, False, False, True]), pa.bool_()
    for bits in (8, 16, 32, 64):
        top = 2 ** (bits - 1)
        yield pa.array([-top, None, top - 1], f"int{bits}"), pa.int64()
        yield pa.array([0, None, min(2**bits, 2**63) - 1], f"uint{bits}"), pa.int64()
        for keys in (f"int{bits}", f"uint{bits}"):
            indices = pa.array([3, None, 1, 0, 2, 3], keys)
            for text in (pa.string(), pa.large_string(), pa.string_view()):
                values = pa.array(["cut off", *TEXT], text)[1:]
                yield pa.DictionaryArray.from_arrays(indices, values), pa.large_string()
    yield pa.nulls(3, pa.string()).dictionary_encode(), pa.large_string()
    for kind in (pa.float32(), pa.float64()):
        yield pa.array([0.1, None, -0.0, float("nan"), float("-inf"), 5e-324], kind), pa.float64()
        yield pa.array([1.25, None, -3.5], kind), pa.float64()
    for text in (pa.string(), pa.large_string(), pa.string_view()):
        yield pa.array(TEXT, text), pa.large_string()
    yield pa.array([-719_162, None, 2_932_896], pa.date32()), pa.date32()
    yield pa.array([-DAY_MS, None, 20_000 * DAY_MS], pa.date64()), pa.date32()
    for unit in ("s", "ms", "us", "ns"):
        for zone in (None, "UTC", "+05:30"):
            yield pa.array([-1000, None, 1_700_000_000], pa.timestamp(unit, zone)), TIMESTAMP


def exact(column: pa.Array | pa.ChunkedArray) -> list[str]:
    """Values in a form that tells -0.0 from 0.0, and in which NaN equals itself."""
    if pa.types.is_timestamp(column.type):
        column = column.cast(TIMESTAMP).cast(pa.int64())
    return [repr(value) for value in column.to_pylist()]


class ArrowTest(unittest.TestCase):
    def assert_refused(self, rows: pa.Array, message: str) -> None:
        for send in (by_array, by_stream):
            with self.subTest(send.__name__, type=rows.type):
                self.assertRaisesRegex(SnowQError, message, send, rows)

    def test_every_type_whole_and_sliced(self) -> None:
        for short, kind in conversions():
            column = short if pa.types.is_dictionary(short.type) else pa.concat_arrays([short] * 6)
            shapes = {
                "whole": struct(column),
                "empty": struct(column[:0]),
                "empty at an offset": struct(column)[2:2],
                "column offset": struct(column[1:]),
                "struct offset": struct(column)[1:-1],
                "both offsets": struct(column[1:])[len(column) // 2 :],
            }
            for shape, rows in shapes.items():
                for send in (by_array, by_stream):
                    with self.subTest(send.__name__, type=column.type, shape=shape):
                        copy = send(rows)
                        self.assertEqual(copy.schema, pa.schema({"x": kind}))
                        self.assertEqual(exact(copy["x"]), exact(rows.field("x")))

    def test_names_and_required_columns(self) -> None:
        schema = pa.schema([pa.field("雪 a", pa.int64(), False), pa.field("b", pa.bool_())])
        batch = pa.record_batch([[1, 2], [None, True]], schema=schema)
        for send in (by_array, by_stream):
            self.assertEqual(send(batch.to_struct_array()), pa.Table.from_batches([batch]))

    def test_rows_with_no_columns(self) -> None:
        self.assertEqual(by_array(pa.array([{}] * 3, pa.struct([]))).shape, (3, 0))

    def test_a_filter_over_many_batches(self) -> None:
        rows = struct(pa.array(range(150_000)))
        result = by_query("t.filter(x % 3 == 1)", pa.chunked_array([rows]))
        self.assertEqual(result["x"].to_pylist(), list(range(1, 150_000, 3)))

    def test_values_that_do_not_fit(self) -> None:
        for value, kind, reason in [
            (2**63, pa.uint64(), "outside the range of an Int64"),
            (2_932_897, pa.date32(), "outside the range of a Date"),
            (-4_371_588 * DAY_MS, pa.date64(), "outside the range of a Date"),
            (DAY_MS + 1, pa.date64(), "not a whole day"),
            (2**62, pa.timestamp("s"), "outside the range of a Timestamp"),
            (-(2**62), pa.timestamp("us"), "outside the range of a Timestamp"),
            (-1001, pa.timestamp("ns"), "not a whole microsecond"),
        ]:
            column = pa.array([0, 0, value], kind if value == 2**63 else f"int{kind.bit_width}")
            rows = struct(column.view(kind))
            self.assert_refused(rows, f'row 3, column "x": {value} .*is {reason}')

    def test_a_value_under_a_null_is_not_read(self) -> None:
        buffers = [pa.py_buffer(b"\0"), pa.py_buffer(b"\xff" * 8)]
        rows = struct(pa.Array.from_buffers(pa.uint64(), 1, buffers))
        self.assertEqual(by_array(rows)["x"].to_pylist(), [None])

    def test_unsupported_types(self) -> None:
        for column in (pa.array([[1]]), pa.array([1], pa.duration("s")).dictionary_encode()):
            self.assert_refused(struct(column), 'column "x": the type .* is not supported')
        self.assert_refused(pa.array([1]), "a table is a struct of columns, not Int64")

    def test_nulls_where_none_can_be(self) -> None:
        self.assert_refused(struct(pa.array([1, None]), False), '"x"')
        self.assert_refused(pa.array([{"x": 1}, None]), "a whole row")

    def test_invalid_data(self) -> None:
        def text(offsets: list[int], data: bytes) -> pa.Array:
            buffers = [None, pa.array(offsets, pa.int32()).buffers()[1], pa.py_buffer(data)]
            return pa.Array.from_buffers(pa.string(), len(offsets) - 1, buffers)

        self.assert_refused(struct(text([0, 1], b"\xff")), '(?i)column "x": .*utf-?8')
        self.assert_refused(struct(text([0, 1, 3, 2, 3], b"abc")), 'column "x": .*[Oo]ffset')
        keys = pa.DictionaryArray.from_arrays(pa.array([1]), pa.array(["a"]), safe=False)
        self.assert_refused(struct(keys), 'column "x": .*out of bounds')
        values = pa.DictionaryArray.from_arrays(pa.array([0]), text([0, 1], b"\xff"))
        self.assert_refused(struct(values), '(?i)column "x": .*utf-?8')

    def test_a_struct_longer_than_its_columns(self) -> None:
        with self.assertRaisesRegex(SnowQError, "malformed"):
            by_array(struct(pa.array([1])), lambda array: setattr(array, "length", 2))

    def test_released_input(self) -> None:
        with self.assertRaisesRegex(SnowQError, "already released"):
            check(library().snowq_copy(byref(ArrowArray()), byref(ArrowSchema())))
        with self.assertRaisesRegex(SnowQError, "already released"):
            check(library().snowq_query(b"t", byref(ArrowStream())))

    def test_an_error_of_the_producer(self) -> None:
        batch = pa.record_batch({"x": [1]})

        def batches() -> Iterator[pa.RecordBatch]:
            yield batch
            raise OSError("the disk is gone")

        with self.assertRaisesRegex(SnowQError, "the disk is gone"):
            by_query("t", pa.RecordBatchReader.from_batches(batch.schema, batches()))

    def test_an_error_of_the_query(self) -> None:
        rows = pa.chunked_array([struct(pa.array([1, 2**62]))])
        with self.assertRaisesRegex(pa.ArrowInvalid, "overflow"):
            by_query("t.select(y = x * 4)", rows)


if __name__ == "__main__":
    unittest.main()

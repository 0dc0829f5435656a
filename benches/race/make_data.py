"""Write the race's tables, each as CSV and as Parquet."""

import argparse
import subprocess
import sys
import tempfile
from collections.abc import Callable, Iterator
from pathlib import Path
from typing import Literal

import numpy as np
import polars as pl
from numpy.random import Generator
from numpy.typing import NDArray

Integers = NDArray[np.int64]
Tables = Iterator[tuple[str, pl.DataFrame]]

# TPC-H is at scale factor 1 when the other tables have this many rows.
FULL_SIZE = 10_000_000


def labels(pattern: str, count: int, picks: Integers) -> pl.Series:
    return pl.Series([pattern % (i + 1) for i in range(count)]).gather(picks)


def measures(n: int, rng: Generator) -> NDArray[np.float64]:
    return np.round(rng.uniform(0, 100, n), 6)


def trades(n: int, rng: Generator) -> Tables:
    """Ticks: 1,000 symbols, 2% null sizes, and a sparse 62-bit account for every five rows."""
    accounts = rng.integers(0, 2**62, max(n // 5, 1))
    size = pl.Series(rng.integers(1, 10_000, n)).scatter(np.flatnonzero(rng.random(n) < 0.02), None)
    columns = {
        "ts": 1_700_000_000_000_000 + np.cumsum(rng.integers(1, 2000, n)),
        "symbol": labels("SYM%04d", 1000, rng.integers(0, 1000, n)),
        "price": np.round(rng.uniform(10, 200, n), 2),
        "size": size,
        "is_buy": rng.random(n) < 0.5,
        "account": accounts[rng.integers(0, len(accounts), n)],
    }
    yield "trades", pl.DataFrame(columns)


def h2o(n: int, rng: Generator) -> Tables:
    """The db-benchmark's group-by table with K = 100."""
    k, many = 100, max(n // 100, 1)
    columns = {
        "id1": labels("id%03d", k, rng.integers(0, k, n)),
        "id2": labels("id%03d", k, rng.integers(0, k, n)),
        "id3": labels("id%010d", many, rng.integers(0, many, n)),
        "id4": rng.integers(1, k + 1, n),
        "id5": rng.integers(1, k + 1, n),
        "id6": rng.integers(1, many + 1, n),
        "v1": rng.integers(1, 6, n),
        "v2": rng.integers(1, 16, n),
        "v3": measures(n, rng),
    }
    yield "h2o", pl.DataFrame(columns)


def tpch(n: int, _: Generator) -> Tables:
    """Money becomes Double and every integer Int64, so that all engines see the same types."""
    tool = Path(sys.executable).with_name("tpchgen-cli")
    with tempfile.TemporaryDirectory() as raw:
        subprocess.run([tool, "parquet", "-s", str(n / FULL_SIZE), "--output-dir", raw], check=True)
        for path in Path(raw).glob("*.parquet"):
            frame = pl.read_parquet(path)
            numbers = [
                pl.col(name).cast(pl.Float64 if dtype.is_decimal() else pl.Int64)
                for name, dtype in frame.schema.items()
                if dtype.is_numeric()
            ]
            yield path.stem, frame.with_columns(numbers)


def sides(count: int, rng: Generator) -> tuple[Integers, Integers]:
    """`count` small keys for each side of a join, of which nine in ten are on both."""
    keys = rng.permutation(count + count // 10) + 1
    return keys[:count], keys[-count:]


def spread(keys: Integers, n: int, rng: Generator) -> Integers:
    """`n` keys in random order, with each of `keys` at least once."""
    return rng.permutation(np.concatenate([keys, rng.choice(keys, n - len(keys))]))


def scatter(keys: Integers, rng: Generator) -> Integers:
    """Gives each small key a random place in the 64-bit range."""
    return rng.integers(-(2**63), 2**63 - 1, int(keys.max()) + 1)[keys]


def zipf(keys: Integers, n: int, rng: Generator) -> Integers:
    """`n` draws in which the i-th most common key has the weight 1 / i."""
    weights = 1 / np.arange(1, len(keys) + 1)
    return rng.choice(rng.permutation(keys), n, p=weights / weights.sum())


def hard_keys(n: int, rng: Generator) -> Tables:
    """Keys that cannot index an array. A probe side has the measure `v`, a build side `w`."""

    def table(keys: Integers | pl.Series, measure: str) -> pl.DataFrame:
        return pl.DataFrame({"key": keys, measure: measures(len(keys), rng)})

    def sparse_sides(count: int) -> list[Integers]:
        return np.split(scatter(np.concatenate(sides(count, rng)), rng), 2)

    def addresses(keys: Integers) -> pl.Series:
        return "user" + pl.Series(keys >> 8 & (2**48 - 1)).cast(pl.String) + "@example.org"

    left, right = sparse_sides(max(n // 10, 1))
    yield "sparse_probe", table(spread(left, n, rng), "v")
    yield "sparse_build", table(rng.permutation(right), "w")
    yield "zipf_probe", table(zipf(left, n, rng), "v")
    yield "zipf_build", table(zipf(right, len(right), rng), "w")
    yield "repeated_build", table(spread(right[::4], len(right), rng), "w")
    left, right = sparse_sides(max(n // 5, 1))
    yield "text_probe", table(addresses(spread(left, max(n // 4, 1), rng)), "v")
    yield "text_build", table(addresses(rng.permutation(right)), "w")


def h2o_joins(n: int, rng: Generator) -> Tables:
    """The db-benchmark's join tables. `id4` to `id6` spell `id1` to `id3` as text."""
    counts = [max(n // 1_000_000, 1), max(n // 1000, 1), n]
    left, right = zip(*(sides(count, rng) for count in counts), strict=True)

    def table(keys: tuple[Integers, ...], measure: str) -> pl.DataFrame:
        ids = [pl.Series(spread(values, len(keys[-1]), rng)) for values in keys]
        numbers = {f"id{at}": column for at, column in enumerate(ids, 1)}
        texts = {f"id{at}": "id" + column.cast(pl.String) for at, column in enumerate(ids, 4)}
        return pl.DataFrame({**numbers, **texts, measure: measures(len(keys[-1]), rng)})

    yield "x", table(left, "v1")
    for width, name in enumerate(["small", "medium", "big"], 1):
        yield name, table(right[:width], "v2")


def shapes(n: int, rng: Generator) -> Tables:
    """Files that are hard on a CSV reader: all quotes, long text, and 500 columns."""
    _, ticks = next(trades(max(n // 5 * 2, 1), rng))
    # Polars takes a column with `""` for text.
    yield "quoted", ticks.drop_nulls()

    rows, marks = max(n // 16, 1), [" "] * 28 + [", ", ", ", ' "so" ', ".\n"]
    letters = rng.integers(ord("a"), ord("z") + 1, (5000, 9), dtype=np.uint8)
    words = [bytes(word[: rng.integers(2, 10)]).decode() + rng.choice(marks) for word in letters]
    phrases = pl.Series(
        ["".join(words[i] for i in row) for row in rng.integers(0, 5000, (50_000, 12))]
    )
    parts = [phrases.gather(rng.integers(0, len(phrases), rows)) for _ in range(9)]
    lengths = pl.Series(rng.integers(100, 700, rows))
    columns = {
        "id": np.arange(rows),
        "topic": labels("topic%02d", 50, rng.integers(0, 50, rows)),
        "body": sum(parts[1:], parts[0]).str.head(lengths),
        "stars": rng.integers(1, 6, rows),
    }
    yield "reviews", pl.DataFrame(columns)

    rows = max(n // 100, 1)
    kinds: list[Callable[[], object]] = [
        lambda: labels("k%02d", 20, rng.integers(0, 20, rows)),
        lambda: rng.integers(0, 100, rows),
        lambda: rng.integers(0, 1_000_000, rows),
        lambda: np.round(rng.uniform(0, 1000, rows), 2),
        lambda: np.round(rng.normal(0, 1, rows), 4),
    ]
    yield "wide", pl.DataFrame({f"c{at}": kinds[at % len(kinds)]() for at in range(500)})


# The makers in one set draw from one random sequence.
SETS: dict[str, list[Callable[[int, Generator], Tables]]] = {
    "groups": [trades, h2o],
    "tpch": [tpch],
    "joins": [hard_keys, h2o_joins],
    "shapes": [shapes],
}


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("folder", type=Path)
    parser.add_argument(
        "--rows", type=int, default=FULL_SIZE, help="TPC-H's scale factor is this over 10M"
    )
    parser.add_argument("--seed", type=int, default=1)
    parser.add_argument("--only", nargs="+", choices=SETS, default=list(SETS))
    args = parser.parse_args()
    args.folder.mkdir(parents=True, exist_ok=True)
    for chosen in args.only:
        rng = np.random.default_rng(args.seed)
        for make in SETS[chosen]:
            for name, frame in make(args.rows, rng):
                quotes: Literal["always"] | None = "always" if name == "quoted" else None
                frame.write_csv(args.folder / f"{name}.csv", quote_style=quotes)
                frame.write_parquet(args.folder / f"{name}.parquet")


if __name__ == "__main__":
    main()

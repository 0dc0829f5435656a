"""A suite of queries from `suites/`, with the folder that holds its tables."""

import argparse
import re
import tomllib
from dataclasses import dataclass, replace
from pathlib import Path
from typing import Any

import polars as pl

HERE = Path(__file__).resolve().parent
ROOT = HERE.parent.parent
SUITES = sorted(path.stem for path in (HERE / "suites").glob("*.toml"))

# One of: `load`, the name of a table to read from CSV; `write`, the name of a table to write in
# `format`, which is csv or jsonl; or `snowq` and `sql`. A key that names a peer holds SQL that
# suits it better.
Query = dict[str, str]


@dataclass(frozen=True)
class Suite:
    name: str
    data: Path
    engines: list[str]
    tables: list[str]
    # Columns of repetitive text, which the peers store as their dictionary types.
    dictionary: list[str]
    # What queries read: loaded tables (memory), or files (csv or parquet).
    source: str
    queries: dict[str, Query]

    def csv(self, table: str) -> Path:
        return self.data / f"{table}.csv"

    def parquet(self, table: str) -> Path:
        return self.data / f"{table}.parquet"

    def rows(self, table: str) -> int:
        return int(pl.scan_parquet(self.parquet(table)).select(pl.len()).collect().item())

    def tables_of(self, query: Query) -> list[str]:
        text = query.get("load") or query.get("write") or query["snowq"]
        return [table for table in self.tables if re.search(rf"\b{table}\b", text)]

    def only(self, names: list[str]) -> "Suite":
        """These queries, and the tables that they read."""
        queries = {name: self.queries[name] for name in names}
        used = {table for query in queries.values() for table in self.tables_of(query)}
        return replace(self, queries=queries, tables=[t for t in self.tables if t in used])


def names(text: str) -> list[str]:
    """The items of a comma-separated list, which may be empty."""
    return [name for name in text.split(",") if name]


def add_arguments(parser: argparse.ArgumentParser) -> None:
    parser.add_argument("data", type=Path, help="a folder from make_data.py")
    parser.add_argument("suite", choices=SUITES)
    parser.add_argument("--only", type=names, metavar="A,B", help="run just these queries")
    parser.add_argument(
        "--results",
        type=Path,
        metavar="FOLDER",
        help="where to save the figures; by default benches/results, and nowhere for a partial run",
    )


def definition(name: str) -> dict[str, Any]:
    """A suite's file, with what it does not say taken from the suite that it is `like`."""
    file = tomllib.loads((HERE / "suites" / f"{name}.toml").read_text())
    return definition(file["like"]) | file if "like" in file else file


def from_arguments(parser: argparse.ArgumentParser, args: argparse.Namespace) -> Suite:
    file = definition(args.suite)
    suite = Suite(
        name=args.suite,
        data=args.data.resolve(),
        engines=file["engines"],
        tables=file["tables"],
        dictionary=file.get("dictionary", []),
        source=file.get("source", "memory"),
        queries=file["query"],
    )
    chosen = args.only or list(suite.queries)
    if unknown := [name for name in chosen if name not in suite.queries]:
        parser.error(f"{suite.name} has no query {unknown[0]}; it has {', '.join(suite.queries)}")
    suite = suite.only(chosen)
    if missing := [table for table in suite.tables if not suite.parquet(table).exists()]:
        parser.error(f"{args.data} has no table {missing[0]}; make_data.py writes it")
    return suite

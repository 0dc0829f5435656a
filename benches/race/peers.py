"""The peer engines, each in its best set-up.

Tables sit in the engine's own memory with repetitive text as its dictionary type, all cores are
used, and the result is materialised in the engine's own format. Where there are two ways to run a
query, both are timed and the faster counts. ClickHouse and Hyper do not take part from files.
"""

import tempfile
from abc import ABC, abstractmethod
from collections.abc import Callable
from pathlib import Path

import duckdb
import polars as pl
from suite import Suite

Run = Callable[[], object]


def holders(suite: Suite) -> dict[str, list[str]]:
    """The tables that have each dictionary column. They share one dictionary, to join on codes."""
    schemas = {table: pl.read_parquet_schema(suite.parquet(table)) for table in suite.tables}
    found = {c: [table for table in schemas if c in schemas[table]] for c in suite.dictionary}
    return {column: tables for column, tables in found.items() if tables}


def quoted(path: Path) -> str:
    return "'" + str(path).replace("'", "''") + "'"


class Peer(ABC):
    """An engine that has loaded or opened a suite's tables."""

    # The package whose version a report gives.
    package: str

    @abstractmethod
    def __init__(self, suite: Suite) -> None: ...

    @abstractmethod
    def query(self, sql: str) -> list[Run]: ...

    def read_csv(self, path: Path) -> list[Run]:
        raise NotImplementedError("it takes part in the in-memory suites only")

    def write(self, table: str, path: Path) -> list[Run]:
        """Writes the rows in their order, as CSV or JSON Lines by the extension."""
        raise NotImplementedError("it does not take part in writing")

    def close(self) -> None:
        """Frees what dropping the engine would not."""
        return


class DuckDb(Peer):
    package = "duckdb"

    def __init__(self, suite: Suite) -> None:
        self.db = duckdb.connect(config={"autoinstall_known_extensions": False})
        enums = holders(suite)
        for column, tables in enums.items():
            files = ", ".join(quoted(suite.parquet(table)) for table in tables)
            self.db.execute(
                f"create type {column}_enum as enum (select distinct {column}"
                f" from read_parquet([{files}], union_by_name = true)"
                f" where {column} is not null order by 1)"
            )
        self.db.execute("set parquet_metadata_cache = true")
        for table in suite.tables:
            if suite.source != "memory":
                path = suite.csv(table) if suite.source == "csv" else suite.parquet(table)
                self.db.execute(f"create view {table} as from read_{suite.source}({quoted(path)})")
                continue
            casts = ", ".join(f"{c}::{c}_enum as {c}" for c in enums if table in enums[c])
            columns = f"* replace ({casts})" if casts else "*"
            file = quoted(suite.parquet(table))
            self.db.execute(f"create table {table} as select {columns} from {file}")

    def query(self, sql: str) -> list[Run]:
        return [
            lambda: self.db.execute(f"create or replace temp table answer as {sql}"),
            lambda: self.db.sql(sql).to_arrow_table(),
        ]

    def read_csv(self, path: Path) -> list[Run]:
        return self.query(f"from read_csv({quoted(path)})")

    def write(self, table: str, path: Path) -> list[Run]:
        kind = "csv" if path.suffix == ".csv" else "json"
        return [lambda: self.db.execute(f"copy {table} to {quoted(path)} (format {kind})")]

    def close(self) -> None:
        self.db.close()


class Polars(Peer):
    package = "polars"

    def __init__(self, suite: Suite) -> None:
        self.context = pl.SQLContext()
        if suite.source == "csv":
            for table in suite.tables:
                self.context.register(table, pl.scan_csv(suite.csv(table), try_parse_dates=True))
            return
        if suite.source == "parquet":
            for table in suite.tables:
                self.context.register(table, pl.scan_parquet(suite.parquet(table)))
            return
        frames = {table: pl.read_parquet(suite.parquet(table)) for table in suite.tables}
        for column, tables in holders(suite).items():
            values = pl.concat([frames[table][column] for table in tables])
            enum = pl.Enum(values.drop_nulls().unique().sort())
            frames |= {table: frames[table].cast({column: enum}) for table in tables}
        for table, frame in frames.items():
            self.context.register(table, frame.rechunk())

    def query(self, sql: str) -> list[Run]:
        plan = self.context.execute(sql)
        return [lambda: plan.collect(engine="streaming"), lambda: plan.collect(engine="in-memory")]

    def read_csv(self, path: Path) -> list[Run]:
        schema = pl.scan_csv(path, try_parse_dates=True).collect_schema()
        return [
            lambda: pl.read_csv(path, schema=schema),
            lambda: pl.scan_csv(path, schema=schema).collect(engine="streaming"),
        ]

    def write(self, table: str, path: Path) -> list[Run]:
        frame = self.context.execute(f"select * from {table}").collect()
        if path.suffix == ".csv":
            return [lambda: frame.write_csv(path), lambda: frame.lazy().sink_csv(path)]
        return [lambda: frame.write_ndjson(path), lambda: frame.lazy().sink_ndjson(path)]


class DataFusion(Peer):
    package = "datafusion"

    def __init__(self, suite: Suite) -> None:
        import datafusion

        self.context = datafusion.SessionContext()
        for table in suite.tables:
            if suite.source == "csv":
                self.context.register_csv(table, str(suite.csv(table)))
            elif suite.source == "parquet":
                self.context.register_parquet(table, str(suite.parquet(table)))
            else:
                frame = self.context.read_parquet(str(suite.parquet(table)))
                self.context.register_record_batches(table, frame.collect_partitioned())

    def query(self, sql: str) -> list[Run]:
        return [lambda: self.context.sql(sql).collect()]

    def read_csv(self, path: Path) -> list[Run]:
        return [lambda: self.context.read_csv(str(path)).collect()]


class ClickHouse(Peer):
    """In process, through chdb. Its results are computed and then discarded, which flatters it."""

    package = "chdb"

    def __init__(self, suite: Suite) -> None:
        from chdb import session

        def stored(column: str, nulls: int) -> str:
            value = column if nulls else f"assumeNotNull({column})"
            kind = "toLowCardinality" if column in suite.dictionary else "identity"
            return f"{kind}({value}) as {column}"

        self.db = session.Session()
        for table in suite.tables:
            path = suite.parquet(table)
            nulls = pl.scan_parquet(path).null_count().collect().row(0, named=True)
            columns = ", ".join(stored(column, count) for column, count in nulls.items())
            rows = f"select {columns} from file({quoted(path)})"
            self.db.query(f"create table {table} engine = Memory as {rows}")

    def query(self, sql: str) -> list[Run]:
        sql = sql.replace("median(", "medianExact(").replace("stddev(", "stddevSamp(")
        return [lambda: self.db.query(f"{sql} format Null")]

    def close(self) -> None:
        self.db.close()


class Hyper(Peer):
    """The compiling engine: a child process on a local socket, with usage reporting off."""

    package = "tableauhyperapi"

    def __init__(self, suite: Suite) -> None:
        import tableauhyperapi as hyper

        self.folder = tempfile.TemporaryDirectory()
        self.process = hyper.HyperProcess(
            hyper.Telemetry.DO_NOT_SEND_USAGE_DATA_TO_TABLEAU, parameters={"log_config": ""}
        )
        self.db = hyper.Connection(
            self.process.endpoint, f"{self.folder.name}/bench.hyper", hyper.CreateMode.CREATE
        )
        for table in suite.tables:
            rows = f"select * from external({quoted(suite.parquet(table))})"
            self.db.execute_command(f"create table {table} as {rows}")

    def query(self, sql: str) -> list[Run]:
        sql = sql.replace("median(v3)", "percentile_cont(0.5) within group (order by v3)")

        def into_table() -> None:
            self.db.execute_command("drop table if exists answer")
            self.db.execute_command(f"create temp table answer as {sql}")

        if self.db.execute_scalar_query(f"select count(*) from ({sql}) as q") > 200:
            return [into_table]
        return [into_table, lambda: self.db.execute_list_query(sql)]

    def close(self) -> None:
        self.db.close()
        self.process.close()
        self.folder.cleanup()


ENGINES: dict[str, type[Peer]] = {
    "duckdb": DuckDb,
    "polars": Polars,
    "datafusion": DataFusion,
    "clickhouse": ClickHouse,
    "hyper": Hyper,
}

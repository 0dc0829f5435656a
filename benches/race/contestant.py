"""SnowQ as a user has it: a crate of `#[snowq::query]` functions, built for release."""

import json
import shutil
import subprocess
import sys
from collections.abc import Iterator
from contextlib import contextmanager
from dataclasses import dataclass
from pathlib import Path

import polars as pl
from suite import HERE, ROOT, Query, Suite

COMPILED, RUNTIME = "compiled", "runtime"

RUST_TYPES: dict[object, str] = {
    pl.Int64: "i64",
    pl.Float64: "f64",
    pl.String: "String",
    pl.Boolean: "bool",
    pl.Date: "snowq::Date",
}

MANIFEST = """\
[package]
name = "race"
edition = "2024"

[dependencies]
snowq = {{ path = {root}, features = ["json", "parquet", "text"] }}

[workspace]
"""

PROGRAM = """\
#![allow(dead_code, unused_imports, unused_variables)]

#[path = "../harness.rs"]
mod harness;

use snowq::{{Csv, Parquet, Query, Schema, Source, Table}};

{items}
fn main() -> Result<(), Box<dyn std::error::Error>> {{
    let data = std::path::PathBuf::from(std::env::args_os().nth(1).ok_or("no data folder")?);
{loads}    harness::serve(&[
{entries}    ])
}}
"""


def paths(query: Query) -> list[str]:
    """Loading or writing a table involves no query text, so it has one path."""
    return [COMPILED, RUNTIME] if "snowq" in query else [COMPILED]


def camel(name: str) -> str:
    return name.title().replace("_", "")


def schema_struct(suite: Suite, table: str) -> str:
    frame = pl.scan_parquet(suite.parquet(table))
    nulls = frame.null_count().collect().row(0, named=True)
    fields = ""
    for name, dtype in frame.collect_schema().items():
        rust = RUST_TYPES[dtype.base_type()]
        fields += f"    pub {name}: {f'Option<{rust}>' if nulls[name] else rust},\n"
    return f"#[derive(Schema)]\npub struct {camel(table)}Row {{\n{fields}}}\n"


def program(suite: Suite) -> str:
    def load(table: str) -> str:
        return f'Table::<{camel(table)}Row>::read_csv(data.join("{table}.csv"))'

    def source(table: str) -> str:
        if suite.source == "memory":
            return f"&{table}"
        reader = f"{suite.source.title()}::<{camel(table)}Row>"
        return f'{reader}::open(data.join("{table}.{suite.source}"))?'

    items, entries = [schema_struct(suite, table) for table in suite.tables], ""
    for name, query in suite.queries.items():
        if "load" in query:
            runs = [f"{load(query['load'])}.map(Table::into_dyn)"]
        elif "write" in query:
            runs = [f"Ok({query['write']}.as_dyn().clone())"]
        else:
            used, text = suite.tables_of(query), query["snowq"]
            parameters = ", ".join(f"{table}: Source<{camel(table)}Row>" for table in used)
            signature = f"pub fn {name}({parameters}) -> Query<{camel(name)}>"
            items.append(f"#[snowq::query]\n{signature} {{\n{text}\n}}\n")
            arguments = ", ".join(map(source, used))
            named = ", ".join(f'("{t}", Source::into_dyn_source({source(t)}))' for t in used)
            runs = [
                f"{name}({arguments}).collect().map(Table::into_dyn)",
                f'harness::from_text(r##"{text}"##, [{named}])',
            ]
        for path, run in zip(paths(query), runs, strict=True):
            entries += f'        ("{name}", "{path}", &|| {run}),\n'
    loaded = suite.tables if suite.source == "memory" else []
    loads = "".join(f"    let {table} = {load(table)}?;\n" for table in loaded)
    return PROGRAM.format(items="\n".join(items), loads=loads, entries=entries)


def build(suite: Suite) -> Path:
    """Compiles the suite's queries, and returns the program."""
    target, binary = ROOT / "target", f"race-{suite.name}"
    crate = target / "race"
    files = {
        "Cargo.toml": MANIFEST.format(root=json.dumps(str(ROOT), ensure_ascii=False)),
        "src/harness.rs": (HERE / "harness.rs").read_text(),
        f"src/bin/{binary}.rs": program(suite),
    }
    for name, text in files.items():
        file = crate / name
        # Cargo rebuilds a file that has been written, even with the same text.
        if not file.exists() or file.read_text() != text:
            file.parent.mkdir(parents=True, exist_ok=True)
            file.write_text(text)
    shutil.copy(ROOT / "Cargo.lock", crate)
    command = ["cargo", "build", "--release", "--quiet", "--bin", binary]
    if subprocess.run([*command, "--target-dir", target], cwd=crate, check=False).returncode:
        sys.exit(f"the {suite.name} suite does not compile")
    return target / "release" / binary


@dataclass
class Contestant:
    """The running program. `harness.rs` lists its commands."""

    process: subprocess.Popen[str]

    def ask(self, *words: object) -> str:
        assert self.process.stdin and self.process.stdout
        print(*words, file=self.process.stdin, flush=True)
        if not (reply := self.process.stdout.readline()):
            sys.exit(f"SnowQ stopped at: {' '.join(map(str, words))}")
        return str(reply)


@contextmanager
def start(binary: Path, suite: Suite) -> Iterator[Contestant]:
    pipe = subprocess.PIPE
    with subprocess.Popen([binary, suite.data], stdin=pipe, stdout=pipe, text=True) as process:
        yield Contestant(process)

"""Race `snowq query` against DuckDB on data of over ten times the memory limit. It needs Unix.

Each engine is a new process that reads Parquet and writes Parquet. The two results must have the
same rows, and for the sort in the same order.
"""

import argparse
import os
import subprocess
import sys
import tempfile
import time
from pathlib import Path

import duckdb
from peers import quoted
from results import RESULTS, host, page
from suite import ROOT, names

LIMIT_MIB = 256
# 44 bytes a row, so 2,686 MiB. Doubles are multiples of 1/64, which add up exactly in any order.
TABLES = {
    "events": """
        select (hash(i % 50000000) >> 2)::bigint as account, (hash(i, 1) >> 2)::bigint as stamp,
            (hash(i, 2) >> 28)::bigint as amount, (hash(i, 3) >> 28) / 64 as price,
            't' || (10000000000 + hash(i, 4) % 89999999999) as tag
        from range(64000000) as t(i)""",
    "accounts": """
        select (hash(i * 7 % 50000000) >> 2)::bigint as account,
            (hash(i, 5) >> 2)::bigint as opened, (hash(i, 6) >> 28) / 64 as balance
        from range(50000000) as t(i)""",
}
QUERIES = {
    "group": (
        "events.group_by(account).aggregate(n = count(), stamp = max(stamp),"
        " amount = sum(amount), price = sum(price), tag = min(tag))",
        "select account, count(*) as n, max(stamp) as stamp, sum(amount)::bigint as amount,"
        " sum(price) as price, min(tag) as tag from events group by account",
    ),
    "sort": ("events.sort(stamp)", "from events order by stamp"),
    "join": ("events.join(accounts, using(account))", "from events join accounts using (account)"),
}
DUCKDB = "import duckdb, sys; duckdb.connect().execute(sys.argv[1])"


def measure(command: list[str], scratch: str) -> tuple[float, float] | None:
    """The seconds and the peak resident MB of a process, unless it fails."""
    start = time.perf_counter()
    with subprocess.Popen(command, env=os.environ | {"TMPDIR": scratch}) as process:
        _, status, usage = os.wait4(process.pid, 0)
        process.returncode = os.waitstatus_to_exitcode(status)
    peak = usage.ru_maxrss * (1 if sys.platform == "darwin" else 1024) / 1e6
    return None if process.returncode else (time.perf_counter() - start, peak)


def fingerprint(rows: str, is_ordered: bool) -> object:
    """The number of `rows`, and a sum of hashes that any changed value changes."""
    numbered = f"select row_number() over () as place, * from ({rows})" if is_ordered else rows
    return duckdb.execute(f"select count(*), sum(hash(*columns(*))) from ({numbered})").fetchall()


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("data", type=Path, help="a folder for 4 GB of tables, made if missing")
    parser.add_argument("--only", type=names, metavar="A,B", help="run just these queries")
    parser.add_argument("--snowq", type=Path, help="the program; by default it is built")
    args = parser.parse_args()
    if not args.snowq:
        subprocess.run(["cargo", "build", "--release", "-p", "snowq-cli"], cwd=ROOT, check=True)
    snowq = str(args.snowq or ROOT / "target" / "release" / "snowq")
    args.data.mkdir(parents=True, exist_ok=True)
    duckdb.execute("set enable_progress_bar = false")
    files = {table: args.data / f"{table}.parquet" for table in TABLES}
    views = "".join(f"create view {t} as from {quoted(file)};" for t, file in files.items())
    for table, file in files.items():
        if not file.exists():
            duckdb.execute(f"copy ({TABLES[table]}) to {quoted(file)}")

    report = [["Query", "SnowQ s", "DuckDB s", "Ratio", "SnowQ MB", "DuckDB MB"]]
    for name in args.only or QUERIES:
        (text, sql), is_ordered = QUERIES[name], name == "sort"
        with tempfile.TemporaryDirectory(dir=args.data) as scratch:
            own, other = Path(scratch, "snowq.parquet"), Path(scratch, "duckdb.parquet")
            flags = [f"--memory-limit={LIMIT_MIB}M", f"--output={own}"]
            ours = measure([snowq, "query", text, *map(str, files.values()), *flags], scratch)
            if not ours:
                sys.exit(f"SnowQ cannot run {name}")
            script = (
                f"set memory_limit = '{LIMIT_MIB}MiB'; set enable_progress_bar = false;"
                f" set temp_directory = {quoted(Path(scratch))};"
                f" set preserve_insertion_order = {is_ordered};"
                f" {views} copy ({sql}) to {quoted(other)}"
            )
            theirs = measure([sys.executable, "-c", DUCKDB, script], scratch)
            # Where DuckDB fails under the limit, it gives the answer without one.
            duckdb.execute(views.replace("create", "create or replace"))
            wanted = fingerprint(f"from {quoted(other)}" if theirs else sql, is_ordered)
            if fingerprint(f"from {quoted(own)}", is_ordered) != wanted:
                sys.exit(f"the answers to {name} differ")
        peer = ["fails", "", ""]
        if theirs:
            peer = [f"{theirs[0]:.1f}", f"{theirs[0] / ours[0]:.2f}", f"{theirs[1]:.0f}"]
        report.append([name, f"{ours[0]:.1f}", *peer[:2], f"{ours[1]:.0f}", peer[2]])
    note = (
        f"One run of each whole process under a limit of {LIMIT_MIB} MiB, with its peak resident"
        " size.\nDuckDB's includes Python. Temporary files stay in the page cache."
    )
    rows = {"Rows": "events 64,000,000 with 50,000,000 accounts, accounts 50,000,000"}
    text = page("Spilling", note, report, rows | host(["duckdb"]))
    print(text)
    if not args.only:
        (RESULTS / "spill.md").write_text(text)


if __name__ == "__main__":
    main()

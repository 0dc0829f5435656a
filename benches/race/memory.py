"""Measure each query's working memory in SnowQ and in DuckDB. It needs Linux with glibc.

Working memory is the peak resident size during a query's first run, less the resident size with
the tables loaded. Each query has a new process, whose allocator first gives back what loading
freed.
"""

import argparse
import ctypes
import os
import re
from concurrent.futures import ProcessPoolExecutor
from contextlib import closing
from multiprocessing import get_context
from pathlib import Path

import answers
import contestant
from contestant import COMPILED
from peers import DuckDb, Run
from results import RESULTS, page, setting
from suite import Suite, add_arguments, from_arguments


def peak_mib(pid: int) -> float:
    [kib] = re.findall(r"VmHWM:\s*(\d+) kB", Path(f"/proc/{pid}/status").read_text())
    return int(kib) / 1024


def working_mib(pid: int, run: Run) -> float:
    # Writing 5 lowers the peak to the present resident size.
    Path(f"/proc/{pid}/clear_refs").write_text("5")
    loaded = peak_mib(pid)
    run()
    return peak_mib(pid) - loaded


def in_snowq(binary: Path, suite: Suite, name: str) -> float:
    with contestant.start(binary, suite) as snowq:
        snowq.ask("trim")
        used = working_mib(snowq.process.pid, lambda: snowq.ask("rows", name, COMPILED))
        answers.check(snowq, suite, name)
        return used


def in_duckdb(suite: Suite, name: str) -> float:
    query = suite.queries[name]
    with closing(DuckDb(suite.only([name]))) as peer:
        # The first way keeps the result in DuckDB, and loads no Arrow library.
        run = peer.query(query.get("duckdb", query["sql"]))[0]
        ctypes.CDLL(None).malloc_trim(0)
        return working_mib(os.getpid(), run)


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    add_arguments(parser)
    args = parser.parse_args()
    suite = from_arguments(parser, args)
    if suite.source != "memory":
        parser.error(f"{suite.name} has no loaded tables to measure from")
    if any("write" in query for query in suite.queries.values()):
        parser.error(f"{suite.name} has no queries to measure")
    # DuckDB allocates through jemalloc, which otherwise keeps freed pages for some seconds.
    os.environ["DUCKDB_JE_MALLOC_CONF"] = "dirty_decay_ms:0,muzzy_decay_ms:0"
    binary, table = contestant.build(suite), [["Query", "SnowQ", "DuckDB"]]
    with ProcessPoolExecutor(1, get_context("spawn"), max_tasks_per_child=1) as pool:
        for name in suite.queries:
            sizes = in_snowq(binary, suite, name), pool.submit(in_duckdb, suite, name).result()
            table.append([name, *(f"{size:.1f}" for size in sizes)])
    note = "Peak resident MiB above that of the loaded tables, on all cores."
    text = page(f"Working memory: {suite.name}", note, table, setting(suite, ["duckdb"]))
    print(text)
    if folder := args.results or (None if args.only else RESULTS):
        folder.mkdir(parents=True, exist_ok=True)
        (folder / f"memory_{suite.name}.md").write_text(text)


if __name__ == "__main__":
    main()

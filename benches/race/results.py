"""A race's figures, and their saved forms."""

import json
import os
import platform
import re
import subprocess
from collections.abc import Iterable
from dataclasses import asdict, dataclass
from importlib.metadata import version
from pathlib import Path
from statistics import geometric_mean

from contestant import COMPILED, RUNTIME
from peers import ENGINES
from suite import ROOT, Suite

RESULTS = ROOT / "benches" / "results"

TITLES = {
    COMPILED: "SnowQ compiled",
    RUNTIME: "SnowQ run-time",
    "duckdb": "DuckDB",
    "polars": "Polars",
    "datafusion": "DataFusion",
    "clickhouse": "ClickHouse",
    "hyper": "Hyper",
}

# A figure for each query that has one.
Column = dict[str, float]


def setting(suite: Suite, engines: Iterable[str]) -> dict[str, str]:
    rows = ", ".join(f"{table} {suite.rows(table):,}" for table in suite.tables)
    return {"Rows": rows} | host(engines)


def host(engines: Iterable[str]) -> dict[str, str]:
    """What a reader needs to repeat a measurement, with nothing that identifies the machine."""
    info = Path("/proc/cpuinfo")
    model = re.search(r"model name\s*: (.*)", info.read_text() if info.exists() else "")
    facts = {
        "CPU": model[1] if model else platform.processor(),
        "Cores": str(os.cpu_count()),
        "OS": f"{platform.system()}, {platform.machine()}",
        "Compiler": subprocess.check_output(["rustc", "--version"], cwd=ROOT, text=True).strip(),
    }
    for engine in engines:
        package = ENGINES[engine].package
        facts[TITLES[engine]] = f"{package} {version(package)}"
    return facts


def page(title: str, note: str, table: list[list[str]], facts: dict[str, str]) -> str:
    """Markdown, padded so that it reads on a terminal too. The table's first line is its header."""
    widths = [max(map(len, column)) for column in zip(*table, strict=True)]
    rule = ["-" * widths[0], *("-" * (width - 1) + ":" for width in widths[1:])]
    lines = [
        "| " + " | ".join([label.ljust(widths[0]), *map(str.rjust, cells, widths[1:])]) + " |"
        for label, *cells in [table[0], rule, *table[1:]]
    ]
    listed = [f"- {label}: {fact}" for label, fact in facts.items()]
    return "\n".join([f"# {title}", "", note, "", *lines, "", *listed, ""])


@dataclass(frozen=True)
class Race:
    suite: str
    setting: dict[str, str]
    # Median milliseconds, for each of SnowQ's paths and for each peer.
    snowq: dict[str, Column]
    peers: dict[str, Column]

    def ratios(self, path: str) -> Column:
        """The fastest peer's time over SnowQ's, for each query that some peer ran."""
        ratios = {}
        for name, ours in self.snowq.get(path, {}).items():
            if theirs := [times[name] for times in self.peers.values() if name in times]:
                ratios[name] = min(theirs) / ours
        return ratios

    def markdown(self) -> str:
        columns = {TITLES[engine]: times for engine, times in (self.peers | self.snowq).items()}
        columns["Compiled ratio"] = self.ratios(COMPILED)
        columns["Run-time ratio"] = self.ratios(RUNTIME)
        columns = {title: column for title, column in columns.items() if column}
        table = [["Query", *columns]]
        for name in self.snowq[COMPILED]:
            table.append([name, *(f"{c[name]:.2f}" if name in c else "" for c in columns.values())])
        means = (f"{geometric_mean(column.values()):.2f}" for column in columns.values())
        table.append(["Geometric mean", *means])
        note = (
            "Median milliseconds of warm runs on all cores. A ratio is the fastest peer's time over"
            " SnowQ's.\nA mean is of the figures above it."
        )
        return page(f"The {self.suite} race", note, table, self.setting)

    def save(self, folder: Path) -> None:
        folder.mkdir(parents=True, exist_ok=True)
        (folder / f"race_{self.suite}.json").write_text(json.dumps(asdict(self), indent=2) + "\n")
        (folder / f"race_{self.suite}.md").write_text(self.markdown())


def saved(folder: Path) -> list[Race]:
    return [Race(**json.loads(file.read_text())) for file in sorted(folder.glob("race_*.json"))]

"""Draw race.svg from the races saved in a folder."""

import argparse
from pathlib import Path
from statistics import geometric_mean

import matplotlib
from contestant import COMPILED, RUNTIME
from matplotlib.axes import Axes
from matplotlib.figure import Figure
from results import RESULTS, TITLES, Race, saved

COLOURS = {COMPILED: "#0072b2", RUNTIME: "#56b4e9"}
PEER_COLOUR = "#b0b7bf"

SUITE_TITLES = {
    "core": "Scan, filter, group and sort",
    "csv": "From CSV files",
    "h2o": "db-benchmark group-by",
    "joins": "Joins",
    "tpch": "TPC-H",
    "tpch_parquet": "TPC-H from Parquet files",
    "write": "Writing CSV and JSON Lines",
}


def panel(axes: Axes, race: Race) -> None:
    """Every bar covers the same queries, so an engine that lacks one of them has no bar."""
    queries = race.snowq[COMPILED].keys()
    means = {
        engine: geometric_mean(times.values())
        for engine, times in (race.snowq | race.peers).items()
        if times.keys() == queries
    }
    engines = sorted(means, key=means.__getitem__)
    bars = axes.barh(
        [TITLES[engine] for engine in engines],
        [means[engine] for engine in engines],
        color=[COLOURS.get(engine, PEER_COLOUR) for engine in engines],
    )
    axes.bar_label(bars, fmt="{:,.1f} ms", padding=4)
    title = f"{SUITE_TITLES.get(race.suite, race.suite)} ({len(queries)} queries)"
    axes.set_title(title, loc="left", fontsize=11, fontweight="bold")
    axes.invert_yaxis()
    axes.margins(x=0.3)
    axes.set_xticks([])
    axes.tick_params(length=0)
    axes.spines[["top", "right", "bottom"]].set_visible(False)


def draw(folder: Path) -> None:
    races = saved(folder)
    if not races:
        raise SystemExit(f"{folder} has no saved race")
    rows = (len(races) + 1) // 2
    figure = Figure(figsize=(9.5, 0.5 + 1.8 * rows), layout="constrained")
    for place, race in enumerate(races, 1):
        panel(figure.add_subplot(rows, 2, place), race)
    hosts = sorted({f"{race.setting['Cores']} cores of {race.setting['CPU']}" for race in races})
    note = f"Geometric mean of query times; shorter is faster. {'; '.join(hosts)}."
    figure.supxlabel(note, fontsize=9)
    # With a fixed salt and no date, the same figures give the same file.
    with matplotlib.rc_context({"svg.hashsalt": "snowq"}):
        figure.savefig(folder / "race.svg", metadata={"Date": None})


if __name__ == "__main__":
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("folder", type=Path, nargs="?", default=RESULTS)
    draw(parser.parse_args().folder)

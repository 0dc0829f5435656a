"""Race SnowQ against its peers, after checking every answer against DuckDB's.

A ratio is the fastest peer's time over SnowQ's. The exit status is 1 for a wrong answer, and for a
ratio of the compiled path that is under --mean or --floor.
"""

import argparse
import statistics
import sys
import time
from contextlib import closing

import answers
import chart
import contestant
from contestant import COMPILED, RUNTIME
from peers import ENGINES, Run
from results import RESULTS, Column, Race, setting
from suite import Suite, add_arguments, from_arguments, names


def median_ms(run: Run, tidy: Run = lambda: None) -> float:
    """Follows the same rule as `median_ms` in `harness.rs`, which times SnowQ.

    `tidy` follows each run, and is not timed.
    """
    run()
    tidy()
    times: list[float] = []
    while len(times) < 3 or (len(times) < 15 and sum(times) < 0.5):
        start = time.perf_counter()
        result = run()
        times.append(time.perf_counter() - start)
        del result
        tidy()
    return statistics.median(times) * 1e3


def time_snowq(suite: Suite) -> dict[str, Column]:
    times: dict[str, Column] = {COMPILED: {}, RUNTIME: {}}
    with contestant.start(contestant.build(suite), suite) as snowq:
        for name in suite.queries:
            answers.check(snowq, suite, name)
        for name, query in suite.queries.items():
            if "write" in query:
                with answers.new_file(query) as file:
                    times[COMPILED][name] = float(snowq.ask("time-write", name, COMPILED, file))
                continue
            for path in contestant.paths(query):
                times[path][name] = float(snowq.ask("time", name, path))
    return times


def time_peer(engine: str, suite: Suite) -> Column:
    times = {}
    with closing(ENGINES[engine](suite)) as peer:
        for name, query in suite.queries.items():
            try:
                if "write" in query:
                    with answers.new_file(query) as file:
                        ways = peer.write(query["write"], file)
                        times[name] = min(median_ms(way, file.unlink) for way in ways)
                    continue
                if "load" in query:
                    ways = peer.read_csv(suite.csv(query["load"]))
                else:
                    ways = peer.query(query.get(engine, query["sql"]))
                times[name] = min(map(median_ms, ways))
            # Each engine has its own exceptions, and a query that one lacks must not end the race.
            except Exception as error:
                print(f"{engine} cannot run {name}: {str(error)[:200]}", file=sys.stderr)
    return times


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    add_arguments(parser)
    parser.add_argument(
        "--engines", type=names, metavar="A,B", help="the suite's by default, and none for ''"
    )
    parser.add_argument("--mean", type=float, default=0, help="the least geometric mean of ratios")
    parser.add_argument("--floor", type=float, default=0, help="the least ratio of any query")
    args = parser.parse_args()
    suite = from_arguments(parser, args)
    engines = suite.engines if args.engines is None else args.engines
    if unknown := [engine for engine in engines if engine not in ENGINES]:
        parser.error(f"{unknown[0]} is not one of {', '.join(ENGINES)}")

    facts, ours = setting(suite, engines), time_snowq(suite)
    race = Race(suite.name, facts, ours, {engine: time_peer(engine, suite) for engine in engines})
    print(race.markdown(), flush=True)
    is_whole = not args.only and args.engines is None
    if folder := args.results or (RESULTS if is_whole else None):
        race.save(folder)
        chart.draw(folder)

    if args.mean or args.floor:
        ratios = race.ratios(COMPILED)
        if unraced := [name for name in suite.queries if name not in ratios]:
            sys.exit(f"no peer ran {', '.join(unraced)}")
        if (mean := statistics.geometric_mean(ratios.values())) < args.mean:
            sys.exit(f"the mean ratio is {mean:.2f}, under {args.mean}")
        if slow := [name for name, ratio in ratios.items() if ratio < args.floor]:
            sys.exit(f"under the floor of {args.floor}: {', '.join(slow)}")


if __name__ == "__main__":
    main()

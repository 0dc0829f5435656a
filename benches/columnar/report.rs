//! Writes the reports as Markdown. It is a test target too, so it names no other module.

use std::time::Duration;

/// A label, and what it was in this run.
pub type Fact = (&'static str, String);

/// The durations of one or more runs, shortest first.
pub struct Times(Vec<Duration>);

impl Times {
    /// Takes the durations in any order.
    pub fn new(mut runs: Vec<Duration>) -> Self {
        runs.sort_unstable();
        Times(runs)
    }

    /// The least time in milliseconds that `percent` of the runs, from 1 to 100, stayed within.
    pub fn percentile(&self, percent: usize) -> f64 {
        self.0[(self.0.len() * percent).div_ceil(100) - 1].as_secs_f64() * 1e3
    }
}

/// One query on both engines.
pub struct Comparison {
    /// The query's name.
    pub name: &'static str,
    /// SnowQ's times.
    pub columnar: Times,
    /// The row engine's times.
    pub by_row: Times,
}

/// One query at each batch size.
pub struct Sweep {
    /// The query's name.
    pub name: &'static str,
    /// In the order of the sizes.
    pub times: Vec<Times>,
}

/// The report of SnowQ against the row engine.
pub fn row_engine(comparisons: &[Comparison], setting: &[Fact]) -> String {
    let lines = |Comparison { name, columnar, by_row }: &Comparison| {
        [("SnowQ", columnar), ("row engine", by_row)].map(|(engine, times)| {
            let [p50, p95, p99] = [50, 95, 99].map(|p| format!("{:.3}", times.percentile(p)));
            let ratio = format!("{:.1}x", by_row.percentile(50) / times.percentile(50));
            vec![(*name).to_owned(), engine.to_owned(), p50, p95, p99, ratio]
        })
    };
    let header = ["Query", "Engine", "p50", "p95", "p99", "Speed at p50"];
    let table = table(&header, 2, comparisons.iter().flat_map(lines));
    let note = "Milliseconds on one thread, with profiling off. Percentiles are by nearest rank.";
    page("Columns against rows", note, &table, setting)
}

/// The report of the sweep, which shows its plot.
pub fn batch_sizes(sizes: &[usize], sweeps: &[Sweep], setting: &[Fact]) -> String {
    let line = |(at, size): (usize, &usize)| {
        let medians = sweeps.iter().map(|sweep| format!("{:.3}", sweep.times[at].percentile(50)));
        [size.to_string()].into_iter().chain(medians).collect()
    };
    let header = Vec::from_iter(["Batch size"].into_iter().chain(sweeps.iter().map(|s| s.name)));
    let table = table(&header, 0, sizes.iter().enumerate().map(line));
    let note = "![Time per row by batch size](batch_sizes.svg)\n\n\
                Median milliseconds on one thread, with profiling off.";
    page("Batch sizes", note, &table, setting)
}

fn page(title: &str, note: &str, table: &str, setting: &[Fact]) -> String {
    let facts =
        String::from_iter(setting.iter().map(|(label, fact)| format!("- {label}: {fact}\n")));
    format!("# {title}\n\n{note}\n\n{table}\n{facts}")
}

/// The first `labels` columns are aligned to the left, and the others to the right.
fn table(header: &[&str], labels: usize, lines: impl Iterator<Item = Vec<String>>) -> String {
    let rule = Vec::from_iter((0..header.len()).map(|at| if at < labels { "---" } else { "--:" }));
    let top = [header.join(" | "), rule.join(" | ")].into_iter();
    top.chain(lines.map(|cells| cells.join(" | "))).map(|line| format!("| {line} |\n")).collect()
}

#[test]
fn percentiles_are_by_nearest_rank() {
    let of = |runs: u64| {
        let times = Times::new((1..=runs).rev().map(Duration::from_secs).collect());
        [50, 95, 99].map(|percent| times.percentile(percent) / 1e3)
    };
    assert_eq!(of(1), [1.0, 1.0, 1.0]);
    assert_eq!(of(30), [15.0, 29.0, 30.0]);
    assert_eq!(of(200), [100.0, 190.0, 198.0]);
}

#[test]
fn the_comparison_has_percentiles_ratios_and_the_setting() {
    let times =
        |step: u64| Times::new((1..=100).map(|n| Duration::from_micros(n * step)).collect());
    let scan = Comparison { name: "scan", columnar: times(10), by_row: times(825) };
    let text = row_engine(&[scan], &[("Cores", "2".into()), ("Compiler", "rustc 1.95".into())]);
    let expected = "
| Query | Engine | p50 | p95 | p99 | Speed at p50 |
| --- | --- | --: | --: | --: | --: |
| scan | SnowQ | 0.500 | 0.950 | 0.990 | 82.5x |
| scan | row engine | 41.250 | 78.375 | 81.675 | 1.0x |

- Cores: 2
- Compiler: rustc 1.95
";
    assert!(text.starts_with("# Columns against rows\n") && text.ends_with(expected), "{text}");
}

#[test]
fn the_sweep_has_a_line_for_each_size_and_a_column_for_each_query() {
    let sweep = |name, times: [u64; 2]| Sweep {
        name,
        times: times.map(|ms| Times::new(vec![Duration::from_millis(ms)])).into(),
    };
    let text = batch_sizes(&[1, 2], &[sweep("a", [8, 4]), sweep("b", [6, 3])], &[]);
    let expected = "
| Batch size | a | b |
| --: | --: | --: |
| 1 | 8.000 | 6.000 |
| 2 | 4.000 | 3.000 |
";
    assert!(text.contains(expected), "{text}");
}

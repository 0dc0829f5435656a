//! The fixed half of the program that `contestant.py` generates. It answers each line of standard
//! input with one line, so the race can check an answer before it asks for a time.

use std::error::Error;
use std::path::Path;
use std::time::Instant;

use snowq::format::{json, replace_file};
use snowq::{DynQuery, DynSource, DynTable, ExecutionContext};

/// A query's name, its path (`compiled` or `runtime`), and one run of it.
pub type Entry<'a> = (&'a str, &'a str, &'a dyn Fn() -> snowq::Result<DynTable>);

/// The whole run-time path: parsing, checking, planning and running.
pub fn from_text<const N: usize>(
    text: &str,
    tables: [(&str, DynSource); N],
) -> snowq::Result<DynTable> {
    DynQuery::parse(text, tables)?.collect(&ExecutionContext::new())
}

/// Obeys `rows NAME PATH`, `write NAME PATH FILE`, `time NAME PATH`, `time-write NAME PATH FILE`
/// and `trim`.
pub fn serve(entries: &[Entry]) -> Result<(), Box<dyn Error>> {
    let find = |name: &str, path: &str| {
        let entry = entries.iter().find(|entry| (entry.0, entry.1) == (name, path));
        entry.map(|entry| entry.2).ok_or_else(|| format!("no {path} query is named {name}"))
    };
    for line in std::io::stdin().lines() {
        match line?.splitn(4, ' ').collect::<Vec<_>>()[..] {
            ["rows", name, path] => println!("{}", find(name, path)?()?.len()),
            ["time", name, path] => println!("{}", median_ms(find(name, path)?, &|| Ok(()))?),
            ["time-write", name, path, file] => {
                let table = find(name, path)?()?;
                let remove = || std::fs::remove_file(file);
                println!("{}", median_ms(&|| write(&table, file.as_ref()), &remove)?);
            }
            ["write", name, path, file] => {
                write(&find(name, path)?()?, file.as_ref())?;
                println!("done");
            }
            ["trim"] => {
                trim();
                println!("done");
            }
            ref words => return Err(format!("{words:?} is not a command").into()),
        }
    }
    Ok(())
}

/// Writes JSON Lines if the extension says so, and otherwise CSV.
fn write(table: &DynTable, file: &Path) -> snowq::Result<()> {
    if file.extension().is_some_and(|extension| extension == "jsonl") {
        return replace_file(file, |out| json::write_lines(&ExecutionContext::new(), table, out));
    }
    table.write_csv(file)
}

/// Follows the same rule as `median_ms` in `race.py`, which times the peers.
fn median_ms<T>(
    run: &dyn Fn() -> snowq::Result<T>,
    tidy: &dyn Fn() -> std::io::Result<()>,
) -> Result<f64, Box<dyn Error>> {
    run()?;
    tidy()?;
    let mut times: Vec<f64> = Vec::new();
    while times.len() < 3 || (times.len() < 15 && times.iter().sum::<f64>() < 0.5) {
        let start = Instant::now();
        let _result = std::hint::black_box(run()?);
        times.push(start.elapsed().as_secs_f64());
        tidy()?;
    }
    times.sort_by(f64::total_cmp);
    Ok(times[times.len() / 2] * 1e3)
}

/// Returns freed memory to the system, so that a query cannot hide its own in what loading left.
fn trim() {
    #[cfg(all(target_os = "linux", target_env = "gnu"))]
    {
        // SAFETY: this is glibc's signature, and any argument is valid.
        unsafe extern "C" {
            safe fn malloc_trim(pad: usize) -> i32;
        }
        malloc_trim(0);
    }
}

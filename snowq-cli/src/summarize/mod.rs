//! `snowq summarize`: what each column of a file holds.

mod column;
mod sheet;

use std::time::Instant;

use clap::Args;
use snowq::format::escape;
use snowq::{ExecutionContext, Result, exec};

use self::column::Summary;
use crate::census::{Census, over};
use crate::output::{Destination, Format, print_profile};
use crate::progress::watch;
use crate::report::{Failure, print_notes};
use crate::settings::Settings;
use crate::tables::OneFile;
use crate::typed::Table;

/// The cells that are loaded in one pass over a file of text: about a gigabyte of numbers.
const CELLS_AT_ONCE: i64 = 1 << 27;

#[derive(Args)]
pub struct Summarize {
    #[command(flatten)]
    file: OneFile,
    #[command(flatten)]
    destination: Destination,
    #[command(flatten)]
    settings: Settings,
}

impl Summarize {
    pub fn run(self, ctx: ExecutionContext) -> Result<(), Failure> {
        let (ctx, start) = (self.settings.apply(ctx), Instant::now());
        let format = self.destination.format()?;
        let mut table = self.file.open(&ctx)?;
        let census = Census::take(&ctx, &mut table, |_| true)?;
        print_notes(&Vec::from_iter(table.omissions()));
        table.require_a_column()?;
        let summaries = summarize(&ctx, &table, &census)?;
        if format == Format::Table {
            let title = escape(&table.name);
            let text = sheet::text(self.destination.screen(), &title, census.rows, &summaries)?;
            self.destination.print(&text)?;
        } else {
            let rows = over(sheet::table(census.rows, &summaries)?, |all| all)?;
            self.destination.answer(&ctx, format, &rows)?;
        }
        print_profile(&ctx, start);
        Ok(())
    }
}

fn summarize(ctx: &ExecutionContext, table: &Table, census: &Census) -> Result<Vec<Summary>> {
    // A file that keeps each column apart costs no more for being read a few columns at a time.
    let cells = if table.is_text() { CELLS_AT_ONCE } else { CELLS_AT_ONCE / 8 };
    let width = (cells / census.rows.max(1)).clamp(1, 4096) as usize;
    let mut summaries = Vec::new();
    for columns in census.columns.chunks(width) {
        let names = columns.iter().map(|(field, _)| field.name.as_str());
        let query = over(table.source(), |all| all.select(names))?;
        let loaded =
            watch(ctx, "reading", |ctx| exec::collect(ctx, &mut *query.build(ctx)?, true))?;
        let each =
            ctx.map(columns.iter().enumerate().collect(), |(at, (field, nulls))| {
                match *nulls == census.rows {
                    true => Ok(Summary::blank(field.clone(), *nulls)),
                    false => Summary::of(ctx, loaded.pick(&[at]), *nulls),
                }
            });
        summaries.extend(each.into_iter().collect::<Result<Vec<_>>>()?);
    }
    Ok(summaries)
}

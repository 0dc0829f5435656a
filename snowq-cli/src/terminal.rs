//! What the terminal, if there is one, can show.

use std::env;
use std::io::{self, IsTerminal};

use snowq::format::Screen;

/// The width of a terminal that does not tell its own.
const USUAL_WIDTH: usize = 80;

pub fn has_colour(stream: &impl IsTerminal) -> bool {
    stream.is_terminal()
        && env::var_os("NO_COLOR").is_none_or(|set| set.is_empty())
        && env::var_os("TERM").is_none_or(|name| name != "dumb")
}

/// The terminal that standard output is.
pub fn screen() -> Screen {
    let given = env::var("COLUMNS").ok().and_then(|width| width.parse().ok());
    let own = || terminal_size::terminal_size_of(io::stdout()).map(|(width, _)| width.0);
    let width =
        given.filter(|&width: &u16| width > 0).or_else(own).map_or(USUAL_WIDTH, usize::from);
    Screen { width: Some(width), has_colour: has_colour(&io::stdout()) }
}

//! Numbers and dates as they are written in different countries.

use serde::{Deserialize, Serialize};

/// A way to write the numbers or the dates of a column, other than the plain one.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize, Deserialize)]
#[serde(rename_all = "kebab-case")]
pub enum Style {
    /// `1234,5` and `1.234,5`.
    DecimalComma,
    /// `1,234.5`.
    ThousandsComma,
    /// `31/01/2024`, with `/`, `.` or `-`, and perhaps a time of day.
    DayFirst,
    /// `1/31/2024`, likewise.
    MonthFirst,
    /// `2024/1/31`, likewise.
    YearFirst,
}

impl Style {
    /// Every style.
    pub const ALL: [Style; 5] = [
        Style::DecimalComma,
        Style::ThousandsComma,
        Style::DayFirst,
        Style::MonthFirst,
        Style::YearFirst,
    ];

    /// The name in plans and on the command line.
    pub fn name(self) -> &'static str {
        match self {
            Style::DecimalComma => "decimal-comma",
            Style::ThousandsComma => "thousands-comma",
            Style::DayFirst => "day-first",
            Style::MonthFirst => "month-first",
            Style::YearFirst => "year-first",
        }
    }

    /// The plain spelling of a trimmed cell, if it has the form of this style.
    pub(super) fn plain(self, cell: &[u8]) -> Option<String> {
        let cell = str::from_utf8(cell).ok()?;
        match self {
            Style::DecimalComma => number(cell, '.', ','),
            Style::ThousandsComma => number(cell, ',', '.'),
            Style::DayFirst => date(cell, [2, 1, 0]),
            Style::MonthFirst => date(cell, [2, 0, 1]),
            Style::YearFirst => date(cell, [0, 1, 2]),
        }
    }
}

fn is_digits(text: &str, lengths: std::ops::RangeInclusive<usize>) -> bool {
    lengths.contains(&text.len()) && text.bytes().all(|byte| byte.is_ascii_digit())
}

fn number(cell: &str, separator: char, point: char) -> Option<String> {
    let unsigned = cell.strip_prefix(['-', '+']).unwrap_or(cell);
    let (whole, fraction) = unsigned.split_once(point).unwrap_or((unsigned, ""));
    let is_sound = match whole.split_once(separator) {
        Some((first, rest)) => {
            is_digits(first, 1..=3)
                && !first.starts_with('0')
                && rest.split(separator).all(|group| is_digits(group, 3..=3))
        }
        None => fast_float2::parse::<f64, _>(whole).is_ok(),
    };
    (is_sound && !fraction.contains(separator))
        .then(|| cell.replace(separator, "").replace(point, "."))
}

/// `places` has those of the year, the month and the day among the three parts.
fn date(cell: &str, places: [usize; 3]) -> Option<String> {
    let (date, clock) = cell.split_once([' ', 'T']).unwrap_or((cell, ""));
    let separator = date.chars().find(|c| "/.-".contains(*c))?;
    let parts: [&str; 3] = Vec::from_iter(date.split(separator)).try_into().ok()?;
    let [year, month, day] = places.map(|place| parts[place]);
    let joint = match clock.find(':') {
        None if clock.is_empty() => "",
        Some(1) => "T0",
        _ => "T",
    };
    (is_digits(year, 4..=4) && is_digits(month, 1..=2) && is_digits(day, 1..=2))
        .then(|| format!("{year}-{month:0>2}-{day:0>2}{joint}{clock}"))
}

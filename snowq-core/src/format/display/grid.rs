//! Aligns columns of text, and fits them to a width.

use snowq_plan::Type;
use unicode_width::{UnicodeWidthChar, UnicodeWidthStr};

use super::ELLIPSIS;

const GAP: &str = "  ";
/// Columns are left out before a text or a name gets narrower than this.
const LEGIBLE_WIDTH: usize = 16;
/// The narrowest fraction: a point, four digits and an ellipsis.
const SHORTEST_FRACTION: usize = 6;

const BOLD: &str = "\x1b[1m";
const FAINT: &str = "\x1b[2m";
const RESET: &str = "\x1b[0m";

#[derive(Clone, Copy, PartialEq, Eq)]
pub(super) enum Align {
    Left,
    Right,
    /// To the right, and never shortened.
    Whole,
    /// On the decimal point. Only the digits after it are shortened.
    Point,
}

#[derive(Clone)]
pub(super) enum Cell {
    Value(String),
    /// What stands where there is no value.
    Mark(&'static str),
}

/// One column, as it is drawn.
pub(super) struct Strip {
    name: String,
    ty: Option<String>,
    align: Align,
    cells: Vec<Cell>,
    /// The widest part of a value before its point, and the widest from there on.
    sides: [usize; 2],
    width: usize,
    /// The width that the type, the marks and what cannot be shortened need.
    narrowest: usize,
}

impl Strip {
    pub fn new(name: String, ty: Option<Type>, align: Align, cells: Vec<Cell>) -> Strip {
        let ty = ty.map(|ty| ty.to_string());
        let (mut sides, mut shortest_rest) = ([0; 2], 0);
        let mut fixed = ty.as_ref().map_or(1, String::len);
        for cell in &cells {
            match cell {
                Cell::Mark(mark) => fixed = fixed.max(mark.width()),
                Cell::Value(text) => {
                    let [whole, fraction, exponent] = parts(text, align).map(str::width);
                    sides = [sides[0].max(whole), sides[1].max(fraction + exponent)];
                    shortest_rest = shortest_rest.max(fraction.min(SHORTEST_FRACTION) + exponent);
                }
            }
        }
        let is_number = matches!(align, Align::Whole | Align::Point);
        let narrowest = fixed.max(if is_number { sides[0] + shortest_rest } else { 0 });
        let width = narrowest.max(name.width()).max(sides[0] + sides[1]);
        Strip { name, ty, align, cells, sides, width, narrowest }
    }

    pub fn unbroken(self) -> Strip {
        Strip { narrowest: self.width, ..self }
    }

    /// The width that it has when none may pass `cap` without need.
    fn capped(&self, cap: usize) -> usize {
        self.width.min(cap).max(self.narrowest)
    }

    /// `text`, shortened and padded to the width.
    fn place(&self, text: &str, style: Option<&str>) -> String {
        let text = cut(text, self.width);
        let padding = " ".repeat(self.width - text.width());
        let text = paint(text, style);
        if self.align == Align::Left { text + &padding } else { padding + &text }
    }

    /// A value, with as much after its point as the others have.
    fn pointed(&self, text: &str) -> String {
        let [whole, fraction, exponent] = parts(text, self.align);
        let room = self.sides[1].min(self.width.saturating_sub(self.sides[0]));
        let rest = cut(fraction, room.saturating_sub(exponent.len())) + exponent;
        format!("{whole}{rest:room$}")
    }

    fn lines(&self, has_colour: bool) -> impl Iterator<Item = String> {
        let [bold, faint] = [BOLD, FAINT].map(|style| has_colour.then_some(style));
        let (ty, rule) = (self.ty.iter().cloned(), "-".repeat(self.width));
        let heading = ty.chain([rule]).map(move |text| self.place(&text, faint));
        let cells = self.cells.iter().map(move |cell| match cell {
            Cell::Value(text) => self.place(&self.pointed(text), None),
            Cell::Mark(mark) => self.place(mark, faint),
        });
        [self.place(&self.name, bold)].into_iter().chain(heading).chain(cells)
    }
}

/// What comes before the point, the point with its digits, and the exponent.
fn parts(text: &str, align: Align) -> [&str; 3] {
    if align != Align::Point {
        return [text, "", ""];
    }
    let (digits, exponent) = text.split_at(text.find('e').unwrap_or(text.len()));
    let (whole, fraction) = digits.split_at(digits.find('.').unwrap_or(digits.len()));
    [whole, fraction, exponent]
}

/// `text`, or as much of it as fits in `width` with an ellipsis.
fn cut(text: &str, width: usize) -> String {
    if text.width() <= width {
        return text.to_owned();
    }
    let mut used = 0;
    let fits = |character: &char| {
        used += character.width().unwrap_or(0);
        used < width
    };
    let mut kept = String::from_iter(text.chars().take_while(fits));
    // A sequence, such as a symbol and the mark that makes it an emoji, can be wider than its parts.
    while kept.width() >= width && kept.pop().is_some() {}
    kept + ELLIPSIS
}

fn paint(text: String, style: Option<&str>) -> String {
    match style {
        Some(style) if !text.is_empty() => format!("{style}{text}{RESET}"),
        _ => text,
    }
}

fn total(widths: impl Iterator<Item = usize>) -> usize {
    widths.map(|width| width + GAP.len()).sum::<usize>().saturating_sub(GAP.len())
}

/// Puts an ellipsis in place of those in the middle of `strips` that `width` has no room for, and
/// gives their names. The first always stays.
pub(super) fn elide(strips: &mut Vec<Strip>, width: usize) -> Vec<String> {
    let legible = |strip: &Strip| match strip.align {
        Align::Point => strip.capped(strip.name.width().min(LEGIBLE_WIDTH)),
        _ => strip.capped(LEGIBLE_WIDTH),
    };
    if strips.len() < 2 || total(strips.iter().map(legible)) <= width {
        return Vec::new();
    }
    let mut room = width.saturating_sub(total([legible(&strips[0]), 1].into_iter()));
    let mut take = |strip: &Strip| {
        room.checked_sub(GAP.len() + legible(strip)).map(|left| room = left).is_some()
    };
    let mut hidden = 1..strips.len();
    loop {
        let count = hidden.len();
        hidden.end -= usize::from(hidden.len() > 1 && take(&strips[hidden.end - 1]));
        hidden.start += usize::from(hidden.len() > 1 && take(&strips[hidden.start]));
        if hidden.len() == count {
            break;
        }
    }
    let marks = vec![Cell::Mark(ELLIPSIS); strips[0].cells.len()];
    let gap = Strip::new(ELLIPSIS.to_owned(), None, Align::Left, marks);
    let gap = Strip { ty: Some(String::new()), ..gap };
    strips.splice(hidden, [gap]).map(|strip| strip.name).collect()
}

/// Narrows the widest of `strips` until all fit in `width`, or none can be narrower.
pub(super) fn shorten(strips: &mut [Strip], width: Option<usize>) {
    let Some(width) = width else { return };
    strips.iter_mut().for_each(|strip| strip.width = strip.capped(width));
    // The last digits of a fraction are missed less than the end of a short text.
    let claim = |strip: &Strip| match strip.align {
        Align::Point if strip.width > strip.name.width() => strip.width.max(LEGIBLE_WIDTH + 1),
        _ => strip.width,
    };
    for _ in width..total(strips.iter().map(|strip| strip.width)) {
        let slack = strips.iter_mut().filter(|strip| strip.width > strip.narrowest);
        let Some(widest) = slack.max_by_key(|strip| (claim(strip), strip.width)) else { return };
        widest.width -= 1;
    }
}

/// The lines of `strips` side by side, each with its newline.
pub(super) fn draw(strips: &[Strip], has_colour: bool) -> String {
    let mut columns = Vec::from_iter(strips.iter().map(|strip| strip.lines(has_colour)));
    let mut text = String::new();
    while let Some(cells) = columns.iter_mut().map(Iterator::next).collect::<Option<Vec<_>>>()
        && !cells.is_empty()
    {
        text.extend([cells.join(GAP).trim_end_matches(' '), "\n"]);
    }
    text
}

/// A line that is not data.
pub(super) fn aside(line: &str, width: Option<usize>, has_colour: bool) -> String {
    paint(cut(line, width.unwrap_or(usize::MAX)), has_colour.then_some(FAINT))
}

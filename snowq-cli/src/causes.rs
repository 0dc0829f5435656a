//! Tells the author of a query why a column that it takes for something else is a String.

use snowq::plan::Type;

use crate::report::Failure;
use crate::typed::Table;

/// `failure`, with a hint if it is about a String column that a few cells made text, or one
/// that stands for a column that SnowQ cannot read.
///
/// That is taken to be the String column that the query names nearest to the mistake.
pub fn with_text_cause(mut failure: Failure, tables: &[Table]) -> Failure {
    let Failure::InText { diagnostic, bytes, text, .. } = &mut failure else { return failure };
    let is_word = |c: Option<char>| c.is_some_and(unicode_ident::is_xid_continue);
    let distance = |name: &str| {
        let spans = text.match_indices(name).map(|(start, _)| (start, start + name.len()));
        let whole = spans.filter(|&(start, end)| {
            !is_word(text[..start].chars().next_back()) && !is_word(text[end..].chars().next())
        });
        whole
            .map(|(start, end)| start.saturating_sub(bytes.end) + bytes.start.saturating_sub(end))
            .min()
    };
    let columns = tables.iter().flat_map(|table| {
        let texts = table.schema().iter().filter(|field| field.ty == Type::String);
        texts.filter_map(|field| Some((distance(&field.name)?, cause(table, &field.name))))
    });
    let nearest = columns.min_by_key(|(distance, cause)| (*distance, cause.is_none()));
    if let Some((_, Some(cause))) = nearest.filter(|_| diagnostic.message.contains("String")) {
        diagnostic.hint = Some(match diagnostic.hint.take() {
            Some(hint) => format!("{cause}; {hint}"),
            None => cause,
        });
    }
    failure
}

fn cause(table: &Table, column: &str) -> Option<String> {
    match table.unreadable(column) {
        Some(what) => Some(format!("{column:?} is {what}, which SnowQ cannot read")),
        None => table.csv()?.text_cause(column).map(str::to_owned),
    }
}

//! The fields that `#[query]` gives the columns of its result.

use unicode_ident::{is_xid_continue, is_xid_start};

/// The keywords that have no raw form, and so can name nothing.
pub const RESERVED: [&str; 5] = ["_", "crate", "self", "Self", "super"];

/// The field for `column`, which is always an identifier in its raw form.
///
/// It is the name itself if Rust allows that, and otherwise its words in snake case: `unit_price`
/// for `Unit Price ($)`.
pub fn of(column: &str) -> String {
    let lowercase = column.to_lowercase();
    let words = lowercase.split(|c| !is_xid_continue(c)).filter(|word| !word.is_empty());
    let snake = Vec::from_iter(words).join("_");
    let prefixed = format!("column_{snake}");
    let plain = [column, &snake].into_iter().find(|name| is_identifier(name));
    plain.unwrap_or(prefixed.trim_end_matches('_')).to_owned()
}

fn is_identifier(name: &str) -> bool {
    name.starts_with(|c| c == '_' || is_xid_start(c))
        && name.chars().all(is_xid_continue)
        && !RESERVED.contains(&name)
}

#[cfg(test)]
mod tests {
    #[test]
    fn any_column_has_a_field() {
        let columns = ["Größe", "type", "Unit Price ($)", "2nd", "Self", "_", "%", ""];
        let fields = "Größe type unit_price column_2nd column_self column column column";
        assert_eq!(columns.map(super::of).join(" "), fields);
    }
}

//! Rust's names for tables and columns, whatever they are called in their files.
//!
//! All are ASCII, since rustc warns of many other characters and no item can allow that.

use std::collections::HashSet;

use heck::{ToSnakeCase, ToUpperCamelCase};
use snowq::plan::field_name::RESERVED;

/// A different name in snake case for each of `names`, and none of those that are `taken`. A name
/// that is already such a name stays as it is. One with no letters or digits is `kind` and a number.
pub fn snake_case(names: &[&str], kind: &str, taken: &[&str]) -> Vec<String> {
    let stays = |name: &str| is_snake_case(name) && !taken.contains(&name);
    let kept = names.iter().filter(|name| stays(name));
    let mut used = HashSet::from_iter(kept.chain(taken).map(|&name| name.to_owned()));
    let name = |(name, number): (&&str, usize)| {
        if stays(name) {
            return (*name).to_owned();
        }
        let words = ascii(name).to_snake_case();
        let base = match words.as_str() {
            "" => format!("{kind}_{number}"),
            words if is_snake_case(words) => words.to_owned(),
            words => format!("{kind}_{words}"),
        };
        unique(&mut used, &base, "_")
    };
    names.iter().zip(1..).map(name).collect()
}

/// A different name for the struct of each of `tables`. Its `Row` keeps it from hiding `String`.
pub fn structs(tables: &[&str]) -> Vec<String> {
    let mut used = HashSet::new();
    let name = |table: &&str| {
        let words = ascii(table).to_upper_camel_case();
        let starts_well = words.starts_with(|c: char| c.is_ascii_alphabetic());
        let base = if starts_well { format!("{words}Row") } else { format!("Row{words}") };
        unique(&mut used, &base, "")
    };
    tables.iter().map(name).collect()
}

/// `base`, with a number after `joint` if that is `used` already.
pub fn unique(used: &mut HashSet<String>, base: &str, joint: &str) -> String {
    let (mut name, mut number) = (base.to_owned(), 1);
    while !used.insert(name.clone()) {
        number += 1;
        name = format!("{base}{joint}{number}");
    }
    name
}

fn ascii(name: &str) -> String {
    deunicode::deunicode_with_tofu(name, " ")
}

fn is_snake_case(name: &str) -> bool {
    is_word(name)
        && !name.contains(|c: char| c.is_ascii_uppercase())
        && !name.trim_matches('_').contains("__")
}

/// Whether `name` is an ASCII identifier, in the raw form if need be.
fn is_word(name: &str) -> bool {
    name.starts_with(|c: char| !c.is_ascii_digit())
        && name.chars().all(|c| c == '_' || c.is_ascii_alphanumeric())
        && !RESERVED.contains(&name)
}

/// The token for the identifier `name`.
pub fn ident(name: &str) -> String {
    // `syn` takes `gen` for an identifier, as editions before 2024 do.
    let is_keyword = name == "gen" || syn::parse_str::<syn::Ident>(name).is_err();
    format!("{}{name}", if is_keyword { "r#" } else { "" })
}

/// How a query names `column`.
pub fn reference(column: &str) -> String {
    if is_word(column) && column != "None" { ident(column) } else { format!("col({column:?})") }
}

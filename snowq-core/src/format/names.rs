//! How the names of a schema meet those of a file.

use std::collections::{HashMap, HashSet};

use snowq_plan::definition::MAX_COLUMNS;

use super::excerpt;

/// The most names that an error lists.
const SHOWN: usize = 100;

/// Why a file with this many columns is refused, if it is.
pub(super) fn too_many(columns: usize) -> Option<String> {
    (columns > MAX_COLUMNS).then(|| format!("the file has more than {MAX_COLUMNS} columns"))
}

/// The name of the column at `place`, if the file gives it none.
pub(super) fn numbered(place: usize) -> String {
    format!("column_{}", place + 1)
}

/// `names`, with a number for each that is blank and a suffix for each that is repeated.
pub(super) fn distinct(names: &[String]) -> Vec<String> {
    let spelt: HashSet<&String> = names.iter().collect();
    // The last suffix that each name has had, or 1 for a name that has had none.
    let mut used = HashMap::new();
    let name = |(place, name): (usize, &String)| {
        let is_blank = name.trim().is_empty();
        let base = if is_blank { numbered(place) } else { name.clone() };
        let (mut unique, mut suffix) = (base.clone(), used.get(&base).copied().unwrap_or(1));
        while used.contains_key(&unique) || unique != *name && spelt.contains(&unique) {
            suffix += 1;
            unique = format!("{base}_{suffix}");
        }
        if unique != base {
            used.entry(base).and_modify(|last| *last = suffix);
        }
        used.insert(unique.clone(), 1);
        unique
    };
    names.iter().enumerate().map(name).collect()
}

/// Each name that is repeated and not blank, with the [`distinct`] name of each of its repeats.
pub(super) fn repeats(names: &[String]) -> Vec<(String, String)> {
    let pairs = names.iter().cloned().zip(distinct(names));
    pairs.filter(|(name, own)| name != own && !name.trim().is_empty()).collect()
}

/// The place of the one name that is `wanted`: exactly or, failing that, in spite of letter case
/// and surrounding spaces. Otherwise, how many there are.
pub(super) fn find(names: &[String], wanted: &str) -> Result<usize, usize> {
    let places = |matches: &dyn Fn(&str) -> bool| -> Vec<usize> {
        (0..names.len()).filter(|&place| matches(&names[place])).collect()
    };
    let mut found = places(&|name| name == wanted);
    if found.is_empty() {
        let folded = wanted.trim().to_lowercase();
        found = places(&|name| name.trim().to_lowercase() == folded);
    }
    if let [place] = found[..] { Ok(place) } else { Err(found.len()) }
}

/// Says that `holder` has `count` columns of a name, and not one.
pub(super) fn mismatch(holder: &str, count: usize) -> String {
    match count {
        0 => format!("{holder} has no such column"),
        _ => format!("{holder} has {count} columns of this name"),
    }
}

/// The first of `names`, fit to print.
pub(super) fn list(names: &[String]) -> String {
    let shown = names.iter().take(SHOWN).map(|name| excerpt(name.as_bytes()));
    let more = (names.len() > SHOWN).then(|| "…".to_owned());
    shown.chain(more).collect::<Vec<_>>().join(", ")
}

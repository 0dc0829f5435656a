//! First inputs, made from the project's own queries and files.

use std::fs;
use std::path::PathBuf;

use proc_macro2::{Delimiter, TokenStream, TokenTree};

/// The text of each query in the corpus.
pub fn queries() -> Vec<String> {
    let file: TokenStream = include_str!("../../tests/proof/corpus/queries.rs").parse().unwrap();
    let Some(TokenTree::Group(corpus)) = file.into_iter().last() else { panic!("no corpus") };
    let body = |tree| match tree {
        TokenTree::Group(group) if group.delimiter() == Delimiter::Brace => {
            Some(group.stream().to_string().replace(" . ", ".").replace(" (", "("))
        }
        _ => None,
    };
    let queries = Vec::from_iter(corpus.stream().into_iter().filter_map(body));
    assert!(!queries.is_empty());
    queries
}

/// Fills the folder that `SNOWQ_FUZZ` names with `corpus/` and `dictionary`. libFuzzer reads them
/// after a target's `init`.
pub fn plant<'a>(
    seeds: impl IntoIterator<Item = impl AsRef<[u8]>>,
    words: impl Iterator<Item = &'a str>,
) {
    let Some(folder) = std::env::var_os("SNOWQ_FUZZ").map(PathBuf::from) else { return };
    fs::create_dir_all(folder.join("corpus")).unwrap();
    for (number, seed) in seeds.into_iter().enumerate() {
        fs::write(folder.join(format!("corpus/seed-{number}")), seed).unwrap();
    }
    let entry = |word: &str| {
        format!("\"{}\"\n", String::from_iter(word.bytes().map(|byte| format!("\\x{byte:02x}"))))
    };
    fs::write(folder.join("dictionary"), String::from_iter(words.map(entry))).unwrap();
}

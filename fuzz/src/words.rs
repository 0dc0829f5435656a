//! The words of the language, and a mutation that usually keeps a query well formed.

use std::sync::LazyLock;

use fastrand::Rng;
use regex::bytes::Regex;

/// Each line has words that can stand for one another, in text or in JSON.
const KINDS: &str = r#"
t u
id n big
price x id n
id kind note n big price x flag day at
0 1 2 3 7 64 255 65536 4294967296 9007199254740993 9223372036854775807 0.0 0.5 1.5 1e308 1e-320
true false None null flag
+ - * / %
== != < <= > >=
&& ||
add sub mul div rem
eq ne lt le gt ge
and or
sum avg min max count count_distinct variance stddev median first last
sum cum_sum lag lead
row_number rank dense_rank
over order_by
abs sqrt floor ceil round ln exp is_null is_not_null neg not as_f64 as_i64
len trim to_lowercase to_uppercase
starts_with ends_with contains like is_match
substring split_part replace
year month day hour minute second weekday
days months years hours minutes seconds
i64 f64 bool Date Timestamp
select derive
limit offset
join left_join full_join semi_join anti_join
"" "tea" "é" "%e_" "a+" "{}" "12" "2024-02-29" "%Y-%m-%d"
"#;

/// Every word, for a dictionary.
pub fn all() -> impl Iterator<Item = &'static str> {
    KINDS.split_whitespace()
}

/// Swaps a word of `data[..size]` for one of its kind, or leaves the change to libFuzzer.
pub fn mutate(data: &mut [u8], size: usize, max_size: usize, seed: u32) -> usize {
    let rng = &mut Rng::with_seed(seed.into());
    match rng.bool().then(|| swapped(&data[..size], rng)).flatten() {
        Some(new) if new.len() <= max_size => {
            data[..new.len()].copy_from_slice(&new);
            new.len()
        }
        _ => libfuzzer_sys::fuzzer_mutate(data, size, max_size),
    }
}

fn swapped(text: &[u8], rng: &mut Rng) -> Option<Vec<u8>> {
    static WORD: LazyLock<Regex> =
        LazyLock::new(|| Regex::new(r#"(?-u)\d[\d.]*|\w+|[-+*/%]|[=!<>]=|[<>]|&&|\|\|"#).unwrap());
    let words = Vec::from_iter(WORD.find_iter(text));
    (0..8).find_map(|_| {
        let word = rng.choice(&words)?;
        let is_number = word.as_bytes()[0].is_ascii_digit();
        let wanted = if is_number { b"0" } else { word.as_bytes() };
        let has_it = |kind: &&str| kind.split(' ').any(|own| own.as_bytes() == wanted);
        let kind = rng.choice(Vec::from_iter(KINDS.lines().filter(has_it)))?;
        let other = rng.choice(Vec::from_iter(kind.split(' ')))?;
        Some([&text[..word.start()], other.as_bytes(), &text[word.end()..]].concat())
    })
}

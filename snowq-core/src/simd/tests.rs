//! Every function that chooses a vector level, at each level that this CPU has, against plain loops.

use std::cell::Cell;

use fastrand::Rng;
use fearless_simd::{Level, Simd};
use snowq_plan::{Field, Schema, Type, Value};

use super::*;
use crate::data::Buffer;
use crate::exec::ExecutionContext;
use crate::format::csv::{CsvOptions, RawCsv};

thread_local! {
    /// The level that this thread uses in place of the widest.
    pub(super) static LEVEL: Cell<Option<Level>> = const { Cell::new(None) };
}

/// Runs `test` at each level, with the same random numbers.
fn at_each_level(test: impl Fn(&mut Rng)) {
    let widest = Level::new();
    let mut levels = vec![Level::fallback()];
    #[cfg(any(target_arch = "x86", target_arch = "x86_64"))]
    {
        levels.extend(widest.as_sse2().map(Level::Sse2));
        levels.extend(widest.as_sse4_2().map(Level::Sse4_2));
        levels.extend(widest.as_avx2().map(Level::Avx2));
    }
    let is_known = |level: &Level| std::mem::discriminant(level) == std::mem::discriminant(&widest);
    levels.extend((!levels.iter().any(is_known)).then_some(widest));
    for chosen in levels {
        LEVEL.set(Some(chosen));
        println!("at {:?}", fearless_simd::dispatch!(level(), simd => Simd::level(simd)));
        test(&mut Rng::with_seed(7));
    }
    LEVEL.set(None);
}

const LENGTHS: [usize; 6] = [0, 1, 63, 64, 200, 1024];

/// A mask of `len` rows, whose words are empty, sparse, dense and full.
fn any_mask(rng: &mut Rng, len: usize) -> Buffer<u64> {
    let mut mask = Buffer::new();
    fill(&mut mask, len);
    for word in mask.iter_mut() {
        *word &= [0, 1 << rng.u8(..64), rng.u64(..), u64::MAX, u64::MAX][rng.usize(..5)];
    }
    mask
}

fn ones(mask: &[u64]) -> Vec<usize> {
    (0..64 * mask.len()).filter(|row| mask[row / 64] >> (row % 64) & 1 == 1).collect()
}

fn check_values<T: Ranged + bytemuck::Pod + std::fmt::Debug>(rng: &mut Rng, edges: &[T]) {
    let pick = |rng: &mut Rng| edges[rng.usize(..edges.len())];
    for (len, invert) in LENGTHS.into_iter().flat_map(|len| [(len, false), (len, true)]) {
        let values = Vec::from_iter((0..len).map(|_| pick(rng)));
        let mask = any_mask(rng, len);
        for (&min, &max) in edges.iter().flat_map(|min| edges.iter().map(move |max| (min, max))) {
            let (mut kept, mut expected) = (mask.clone(), ones(&mask));
            expected.retain(|&row| (min <= values[row] && values[row] <= max) != invert);
            T::keep_between(&values, min, max, invert, &mut kept);
            assert_eq!(ones(&kept), expected, "{min:?} to {max:?}");
        }
        let mut packed = vec![edges[0]; len + 128];
        let count = compress(&values, &mask, &mut packed);
        let whole =
            ones(&mask).into_iter().filter(|&row| row < len / 64 * 64 && size_of::<T>() < 8);
        assert_eq!(packed[..count], Vec::from_iter(whole.map(|row| values[row])));
    }
}

#[test]
fn ranges_and_packing() {
    at_each_level(|rng| {
        check_values(rng, &[i8::MIN, -1, 0, 5, i8::MAX]);
        check_values(rng, &[i16::MIN, -1, 0, 300, i16::MAX]);
        check_values(rng, &[i32::MIN, -1, 0, 1 << 20, i32::MAX]);
        check_values(rng, &[i64::MIN, -1, 0, 1 << 31, 1 << 40, i64::MAX]);
        check_values(rng, &[f64::NEG_INFINITY, -0.0, 0.0, 1.5, f64::NAN]);
    });
}

#[test]
fn positions_and_counts() {
    at_each_level(|rng| {
        for len in LENGTHS {
            let (mask, mut rows) = (any_mask(rng, len), vec![0; len + 64]);
            positions(&mask, &mut rows);
            let found = rows[..count_ones(&mask)].iter().map(|&row| row as usize);
            assert_eq!(Vec::from_iter(found), ones(&mask));
            let fitting = (1..=mask.len()).filter(|&words| ones(&mask[..words]).len() <= 100);
            assert_eq!(words_within(&mask, 100), fitting.count());
        }
    });
}

#[test]
fn members_in_and_past_a_bitmap() {
    at_each_level(|rng| {
        for words in [0, 1, 40] {
            let bitmap: Box<[u32]> = (0..words).map(|_| rng.u32(..)).chain([0]).collect();
            let any = |_| if rng.bool() { rng.u32(..32 * words + 70) } else { rng.u32(..) };
            let values = Vec::from_iter((0..640).map(any));
            let mut mask = any_mask(rng, values.len());
            let has = |n: u32| bitmap.get(n as usize / 32).is_some_and(|w| w >> (n % 32) & 1 == 1);
            let expected = Vec::from_iter(ones(&mask).into_iter().filter(|&row| has(values[row])));
            assert_eq!(keep_members(&values, |value| value, &bitmap, &mut mask), 10);
            assert_eq!(ones(&mask), expected);
            prefetch(&bitmap, usize::MAX / 8);
        }
    });
}

/// Rows of a number and a text that is full of what divides fields, and their schema.
fn awkward_rows(rng: &mut Rng) -> (Schema, Vec<Vec<Value>>) {
    let row = |_| {
        let len = [1, 3, 70][rng.usize(..3)];
        let text =
            (0..len).map(|_| rng.choice(['a', 'a', 'é', ',', '"', '\\', '\n', '}']).unwrap());
        vec![Value::String(text.collect()), Value::Int64(rng.i64(..) >> rng.u8(..64))]
    };
    let fields = [Field::required("s", Type::String), Field::required("n", Type::Int64)];
    (Schema::new(fields), (0..300).map(row).collect())
}

fn lines(rows: &[Vec<Value>], line: impl Fn(&str, i64) -> String) -> String {
    let line = |row: &Vec<Value>| match &row[..] {
        [Value::String(text), Value::Int64(n)] => line(text, *n),
        _ => unreachable!(),
    };
    rows.iter().map(line).collect()
}

#[test]
fn csv() {
    at_each_level(|rng| {
        let (schema, rows) = awkward_rows(rng);
        let text = lines(&rows, |text, n| format!("\"{}\",{n}\r\n", text.replace('"', "\"\"")));
        let file = RawCsv::spool("t", text.as_bytes(), CsvOptions::new().no_header()).unwrap();
        let file = file.with_schema(schema).unwrap().with_chunk_size(5000);
        let table = file.load(&ExecutionContext::new().with_threads(1)).unwrap();
        assert_eq!(Vec::from_iter(table.rows()), rows);
    });
}

#[cfg(feature = "json")]
#[test]
fn json_lines() {
    use crate::format::{FileFormat, RawDataFile};
    at_each_level(|rng| {
        let (schema, rows) = awkward_rows(rng);
        let text = lines(&rows, |text, n| format!("{{\"s\":{text:?},\"n\":{n}}}\n"));
        let file = RawDataFile::spool("t", text.as_bytes(), FileFormat::Jsonl).unwrap();
        let table =
            file.with_schema(schema).unwrap().load(&ExecutionContext::new().with_threads(1));
        assert_eq!(Vec::from_iter(table.unwrap().rows()), rows);
    });
}

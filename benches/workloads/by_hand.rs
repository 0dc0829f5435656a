//! The workloads as a Rust programmer would write them: one loop over plain vectors, on one thread.
//!
//! Each computes the whole result, and gives the column that the query has last.

use std::hash::Hash;
use std::hint::black_box;

use hashbrown::HashMap;

use crate::data::{FEW, H2o, SYMBOLS, Trades};

pub fn scan(t: &Trades) -> Vec<f64> {
    black_box((t.size.iter().sum::<i64>(), t.has_size.iter().filter(|&&has| has).count()));
    vec![t.price.iter().sum()]
}

pub fn filter_half(t: &Trades) -> Vec<f64> {
    let (mut symbol, mut has_notional, mut notional) = (Vec::new(), Vec::new(), Vec::new());
    for row in (0..t.price.len()).filter(|&row| t.price[row] > 105.0) {
        symbol.push(t.symbol[row]);
        has_notional.push(t.has_size[row]);
        notional.push(t.price[row] * t.size[row] as f64);
    }
    black_box((symbol, has_notional));
    notional
}

pub fn filter_rare(t: &Trades) -> Vec<f64> {
    let (mut others, mut price) = (Vec::new(), Vec::new());
    for row in 0..t.price.len() {
        if t.price[row] > 190.0 && t.has_size[row] && t.size[row] < 2000 && t.is_buy[row] {
            others.push((t.ts[row], t.symbol[row]));
            price.push(t.price[row]);
        }
    }
    black_box(others);
    price
}

/// Folds each row into the state at its slot, and finishes those that got any.
fn by_slot<S: Clone>(
    (slots, initial): (usize, S),
    rows: impl Iterator<Item = (usize, usize)>,
    update: impl Fn(&mut S, usize),
    finish: impl Fn(&S, f64) -> f64,
) -> Vec<f64> {
    let mut states = vec![(0u64, initial); slots];
    for (row, slot) in rows {
        let (count, state) = &mut states[slot];
        *count += 1;
        update(state, row);
    }
    let seen = black_box(&states).iter().filter(|(count, _)| *count > 0);
    seen.map(|(count, state)| finish(state, *count as f64)).collect()
}

fn slots(keys: &[impl Copy + Into<u32>]) -> impl Iterator<Item = (usize, usize)> {
    keys.iter().map(|&key| key.into() as usize).enumerate()
}

/// The count and sum of `values` for each key.
fn by_hash<K: Hash + Eq>(keys: impl Iterator<Item = K>, values: &[f64]) -> Vec<f64> {
    let mut groups = HashMap::with_hasher(foldhash::fast::RandomState::default());
    for (key, value) in keys.zip(values) {
        let (count, sum) = groups.entry(key).or_insert((0u64, 0.0));
        *count += 1;
        *sum += value;
    }
    black_box(&groups).values().map(|(_, sum)| *sum).collect()
}

pub fn group_1k(t: &Trades) -> Vec<f64> {
    let update = |(volume, low, high, sum): &mut (i64, f64, f64, f64), row: usize| {
        let price = t.price[row];
        (*volume, *low, *high, *sum) =
            (*volume + t.size[row], low.min(price), high.max(price), *sum + price);
    };
    by_slot((SYMBOLS, (0, f64::MAX, f64::MIN, 0.0)), slots(&t.symbol), update, |state, n| {
        state.3 / n
    })
}

pub fn filter_group(t: &Trades) -> Vec<f64> {
    let rows = slots(&t.symbol).filter(|&(row, _)| t.price[row] > 105.0 && t.is_buy[row]);
    by_slot(
        (SYMBOLS, 0.0),
        rows,
        |sum, row| *sum += t.price[row] * t.size[row] as f64,
        |&sum, _| sum,
    )
}

pub fn group_sparse(t: &Trades) -> Vec<f64> {
    by_hash(t.account.iter(), &t.price)
}

pub fn q1(h: &H2o) -> Vec<f64> {
    by_slot((FEW, 0), slots(&h.ids[0]), |sum, row| *sum += h.v1[row], |&sum, _| sum as f64)
}

pub fn q2(h: &H2o) -> Vec<f64> {
    let rows = slots(&h.ids[0]).zip(&h.ids[1]).map(|((row, a), &b)| (row, a * FEW + b as usize));
    by_slot((FEW * FEW, 0), rows, |sum, row| *sum += h.v1[row], |&sum, _| sum as f64)
}

pub fn q3(h: &H2o) -> Vec<f64> {
    let update =
        |sums: &mut (i64, f64), row: usize| *sums = (sums.0 + h.v1[row], sums.1 + h.v3[row]);
    by_slot((h.many, (0, 0.0)), slots(&h.ids[2]), update, |sums, n| sums.1 / n)
}

fn three_sums(h: &H2o) -> impl Fn(&mut (i64, i64, f64), usize) {
    |sums, row| *sums = (sums.0 + h.v1[row], sums.1 + h.v2[row], sums.2 + h.v3[row])
}

pub fn q4(h: &H2o) -> Vec<f64> {
    by_slot((FEW, (0, 0, 0.0)), slots(&h.ids[3]), three_sums(h), |sums, n| sums.2 / n)
}

pub fn q5(h: &H2o) -> Vec<f64> {
    by_slot((h.many, (0, 0, 0.0)), slots(&h.ids[5]), three_sums(h), |sums, _| sums.2)
}

pub fn q7(h: &H2o) -> Vec<f64> {
    let update =
        |ends: &mut (i64, i64), row: usize| *ends = (h.v1[row].max(ends.0), h.v2[row].min(ends.1));
    by_slot((h.many, (i64::MIN, i64::MAX)), slots(&h.ids[2]), update, |ends, _| {
        (ends.0 - ends.1) as f64
    })
}

pub fn q10(h: &H2o) -> Vec<f64> {
    by_hash((0..h.v3.len()).map(|row| h.ids.each_ref().map(|ids| ids[row])), &h.v3)
}

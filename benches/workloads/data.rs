//! Seeded tables for the benchmarks, as plain columns and as SnowQ tables.

use fastrand::Rng;
use snowq::{Schema, Table};

#[derive(Schema)]
pub struct Trade {
    pub ts: i64,
    pub symbol: String,
    pub price: f64,
    pub size: Option<i64>,
    pub is_buy: bool,
    pub account: i64,
}

/// Ticks: 1,000 symbols, 2% null sizes, and a sparse 62-bit account for every five rows.
pub struct Trades {
    pub ts: Vec<i64>,
    pub symbol: Vec<u16>,
    pub price: Vec<f64>,
    /// 0 where `has_size` is false.
    pub size: Vec<i64>,
    pub has_size: Vec<bool>,
    pub is_buy: Vec<bool>,
    pub account: Vec<i64>,
}

pub const SYMBOLS: usize = 1000;

fn column<T>(rows: usize, value: impl FnMut() -> T) -> Vec<T> {
    std::iter::repeat_with(value).take(rows).collect()
}

impl Trades {
    pub fn new(rows: usize) -> Self {
        let (mut rng, mut ts) = (Rng::with_seed(1), 1_700_000_000_000_000);
        let accounts = column(rows.div_ceil(5), || rng.i64(0..1 << 62));
        let has_size = column(rows, || rng.u8(0..50) > 0);
        Trades {
            ts: column(rows, || {
                ts += rng.i64(1..2000);
                ts
            }),
            symbol: column(rows, || rng.u16(0..SYMBOLS as u16)),
            price: column(rows, || f64::from(rng.u16(1000..20_000)) / 100.0),
            size: has_size.iter().map(|&has| i64::from(has) * rng.i64(1..10_000)).collect(),
            has_size,
            is_buy: column(rows, || rng.bool()),
            account: column(rows, || accounts[rng.usize(..accounts.len())]),
        }
    }

    pub fn table(&self) -> Table<Trade> {
        let row = |at: usize| Trade {
            ts: self.ts[at],
            symbol: format!("SYM{:04}", self.symbol[at]),
            price: self.price[at],
            size: self.has_size[at].then_some(self.size[at]),
            is_buy: self.is_buy[at],
            account: self.account[at],
        };
        (0..self.ts.len()).map(row).collect()
    }
}

#[derive(Schema)]
pub struct Fact {
    pub id1: String,
    pub id2: String,
    pub id3: String,
    pub id4: i64,
    pub id5: i64,
    pub id6: i64,
    pub v1: i64,
    pub v2: i64,
    pub v3: f64,
}

/// The db-benchmark's group-by table. `id3` and `id6` have `many` values, the other ids [`FEW`].
pub struct H2o {
    pub many: usize,
    pub ids: [Vec<u32>; 6],
    pub v1: Vec<i64>,
    pub v2: Vec<i64>,
    pub v3: Vec<f64>,
}

pub const FEW: usize = 100;

impl H2o {
    pub fn new(rows: usize) -> Self {
        let (mut rng, many) = (Rng::with_seed(2), rows.div_ceil(FEW));
        H2o {
            many,
            ids: [FEW, FEW, many, FEW, FEW, many]
                .map(|ids| column(rows, || rng.u32(0..ids as u32))),
            v1: column(rows, || rng.i64(1..=5)),
            v2: column(rows, || rng.i64(1..=15)),
            v3: column(rows, || f64::from(rng.u32(0..100_000_000)) / 1e6),
        }
    }

    pub fn table(&self) -> Table<Fact> {
        let row = |at: usize| Fact {
            id1: format!("id{:03}", self.ids[0][at]),
            id2: format!("id{:03}", self.ids[1][at]),
            id3: format!("id{:010}", self.ids[2][at]),
            id4: self.ids[3][at].into(),
            id5: self.ids[4][at].into(),
            id6: self.ids[5][at].into(),
            v1: self.v1[at],
            v2: self.v2[at],
            v3: self.v3[at],
        };
        (0..self.v1.len()).map(row).collect()
    }
}

//! The macros and the typed API, used as a strict crate would use them.

#![deny(warnings, missing_docs, clippy::pedantic)]
#![forbid(unsafe_code)]

use snowq::{Csv, Date, ExecutionContext, Query, Schema, Source, Table, Timestamp};

/// Schemas and queries in a module of their own.
pub mod market {
    use snowq::{Query, Schema, Source};

    /// Trades of at least some size. It stands before the struct that it reads.
    #[snowq::query]
    pub fn large(trades: Source<Trade>, least: i64) -> Query<Large> {
        trades.filter(size >= least).select(symbol, col("Total Value ($)") = price * size, r#type)
    }

    /// One trade.
    #[derive(Schema, Debug, Clone, PartialEq)]
    pub struct Trade {
        /// What was traded.
        pub symbol: String,
        /// The price of one.
        pub price: f64,
        /// How many.
        #[snowq(rename = "Lot Size")]
        pub size: Option<i64>,
        /// The kind of order.
        pub r#type: String,
    }
}

use market::Trade;

fn trades() -> Table<Trade> {
    let trade = |(symbol, price, size): (&str, _, _)| Trade {
        symbol: symbol.to_owned(),
        price,
        size,
        r#type: "limit".to_owned(),
    };
    let rows = [("A", 1.5, Some(10)), ("B", 2.0, None), ("A", 4.0, Some(100)), ("B", 8.0, Some(1))];
    rows.into_iter().map(trade).collect()
}

fn rows<T: Schema>(query: &Query<T>) -> Vec<T> {
    query.collect().unwrap().rows().collect()
}

#[test]
fn a_query_reads_another_from_another_module() {
    #[snowq::query]
    fn total(large: Source<market::Large>) -> Query<Total> {
        large.aggregate(by_field = sum(total_value), by_name = sum(col("Total Value ($)")))
    }

    let found = rows(&total(market::large(trades(), 10)));
    assert_eq!(found, [Total { by_field: Some(415.0), by_name: Some(415.0) }]);
}

#[test]
fn renames_and_raw_names_reach_files() {
    let folder = tempfile::tempdir().unwrap();
    let (input, output) = (folder.path().join("in.csv"), folder.path().join("out.csv"));
    let header = |path| std::fs::read_to_string(path).unwrap().lines().next().unwrap().to_owned();
    trades().write_csv(&input).unwrap();
    assert_eq!(header(&input), "symbol,price,Lot Size,type");
    assert!(Table::<Trade>::read_csv(&input).unwrap().rows().eq(trades()));

    let file = Csv::<Trade>::open(&input).unwrap();
    let context = ExecutionContext::new().with_threads(2).with_batch_size(1);
    let large = market::large(&file, 100).collect_with(&context).unwrap();
    large.write_csv(&output).unwrap();
    assert_eq!(header(&output), "symbol,Total Value ($),type");
    let (symbol, r#type) = ("A".to_owned(), "limit".to_owned());
    let expected = [market::Large { symbol, total_value: Some(400.0), r#type }];
    assert!(Table::<market::Large>::read_csv(&output).unwrap().rows().eq(expected));
}

#[test]
fn any_text_names_an_output() {
    #[snowq::query]
    fn odd(trades: Source<Trade>) -> Query<Odd> {
        trades.aggregate(
            col("self") = 1,
            col("2024") = 2,
            col("\"`\n") = 3,
            col("match") = 4,
            col("Größe") = 5,
        )
    }

    let expected = Odd { column_self: 1, column_2024: 2, column: 3, r#match: 4, Größe: 5 };
    assert_eq!(rows(&odd(trades())), [expected]);
    assert_eq!(Odd::schema()[2].name, "\"`\n");
}

#[derive(Schema, Debug, Clone, PartialEq)]
struct Everything {
    int: i64,
    double: Option<f64>,
    text: Option<String>,
    flag: bool,
    day: Date,
    at: Option<Timestamp>,
}

fn everything(n: i32) -> Everything {
    Everything {
        int: n.into(),
        double: (n % 3 != 0).then(|| f64::from(n) / 4.0),
        text: (n % 5 != 0).then(|| "é".repeat(usize::try_from(n % 4).unwrap())),
        flag: n % 2 == 0,
        day: Date::new(i16::try_from(1900 + n % 200).unwrap(), 2, 28).unwrap(),
        at: (n % 7 != 0).then(|| Timestamp::from_microsecond(i64::from(n) * 1001 - 5000).unwrap()),
    }
}

#[test]
fn rows_come_back_as_they_went_in() {
    // The largest table has several blocks.
    for len in [0, 1, 4096, 4097, 270_000] {
        let table: Table<Everything> = (0..len).map(everything).collect();
        assert_eq!((table.len(), table.is_empty()), (usize::try_from(len).unwrap(), len == 0));
        assert!(table.rows().eq((0..len).map(everything)));
        assert!(table.rows().step_by(5000).eq((0..len).step_by(5000).map(everything)));
        assert_eq!(table.rows().skip(1).len(), table.len().saturating_sub(1));
    }
}

#[test]
fn parameters_have_every_field_type() {
    #[snowq::query]
    fn echo(
        all: Source<Everything>,
        a: i64,
        b: Option<f64>,
        c: Option<&str>,
        d: bool,
        e: Date,
        f: Option<Timestamp>,
    ) -> Query<Echo> {
        all.filter(int == a && day == e).select(
            int = a,
            double = b,
            text = c,
            flag = d,
            day,
            at = f,
        )
    }

    let table: Table<Everything> = (0..40).map(everything).collect();
    for row in &table {
        let Everything { int, double, text, flag, day, at } = row;
        let query = echo(&table, int, double, text.as_deref(), flag, day, at);
        assert_eq!(rows(&query), [Echo { int, double, text, flag, day, at }]);
    }
}

#[test]
fn a_query_outlives_its_arguments_and_moves_between_threads() {
    #[snowq::query]
    fn either(trades: impl Source<Trade>, one: &str, other: String) -> Query<Either> {
        trades.filter(symbol == one || symbol == other).aggregate(n = count())
    }

    fn shared<T: Send + Sync + Clone + 'static>(value: T) -> T {
        value
    }

    let query = {
        let (table, one) = (shared(trades()), String::from("A"));
        shared(either(&table, &one, "Z".to_owned()))
    };
    assert_eq!(std::thread::spawn(move || rows(&query)).join().unwrap(), [Either { n: 2 }]);
}

#[test]
fn each_source_keeps_its_own_schema() {
    #[snowq::query]
    fn second(all: Source<Everything>, least: f64, trades: Source<Trade>) -> Query<Second> {
        let _unread = all.filter(flag);
        trades.filter(price > least).select(price)
    }

    let all: Table<Everything> = (0..3).map(everything).collect();
    assert_eq!(rows(&second(all, 4.0, trades())), [Second { price: 8.0 }]);
}

#[test]
fn a_field_is_optional_only_if_it_can_be_null() {
    #[snowq::query]
    fn summary(trades: Source<Trade>) -> Query<Summary> {
        trades.filter(symbol == "B").group_by(symbol).aggregate(
            plain = sum(price),
            nullable = max(size),
            filtered = min(price).filter(size > 50),
            counted = count().filter(size.is_none()),
            keyed = if symbol == "B" { count(size) } else { 0 },
        )
    }

    let symbol = "B".to_owned();
    let expected =
        Summary { symbol, plain: 10.0, nullable: Some(1), filtered: None, counted: 1, keyed: 1 };
    assert_eq!(rows(&summary(trades())), [expected]);
}

#[test]
fn a_macro_can_write_schemas_and_queries() {
    macro_rules! totals {
        ($row:ident, $ty:ty, $function:ident, $result:ident, $factor:expr) => {
            #[derive(Schema)]
            pub struct $row {
                value: $ty,
            }

            #[snowq::query]
            fn $function(rows: Source<$row>) -> Query<$result> {
                rows.aggregate(total = sum(value * $factor))
            }
        };
    }
    totals!(Whole, i64, whole, WholeTotal, 1 + 1);
    totals!(Real, Option<f64>, real, RealTotal, -2);

    let (ints, reals) = ([Whole { value: 3 }], [Real { value: Some(0.25) }]);
    assert_eq!(rows(&whole(Table::from_iter(ints))), [WholeTotal { total: Some(6) }]);
    assert_eq!(rows(&real(Table::from_iter(reals))), [RealTotal { total: Some(-0.5) }]);
}

/// Generated code relies on no name of the prelude, and a second `pub struct Trade` is no clash.
#[no_implicit_prelude]
pub mod bare {
    /// Another trade.
    #[derive(::snowq::Schema)]
    pub struct Trade {
        /// Its one column.
        pub price: ::core::option::Option<f64>,
    }

    /// Doubles each price.
    #[::snowq::query]
    pub fn doubled(trades: ::snowq::Source<Trade>) -> ::snowq::Query<Doubled> {
        trades.filter(price > 0).derive(price = price * 2)
    }
}

#[test]
fn generated_code_needs_no_prelude() {
    let table = Table::from_iter([bare::Trade { price: Some(1.5) }]);
    assert_eq!(rows(&bare::doubled(table)), [bare::Doubled { price: Some(3.0) }]);
}

macro_rules! twins {
    ($($module:ident: $step:literal),*) => {$(
        /// The same public names and fields as its twin, from the same tokens.
        #[allow(missing_docs)]
        pub mod $module {
            #[derive(snowq::Schema)]
            pub struct Number {
                pub n: i64,
            }

            #[snowq::query]
            pub fn next(numbers: snowq::Source<Number>) -> snowq::Query<Next> {
                numbers.select(n = n + $step)
            }
        }
    )*};
}

twins!(by_one: 1, by_two: 2);

#[test]
fn a_macro_can_write_the_same_public_struct_in_two_modules() {
    let one = by_one::next(Table::from_iter([by_one::Number { n: 0 }]));
    let two = by_two::next(Table::from_iter([by_two::Number { n: 0 }]));
    assert_eq!((rows(&one)[0].n, rows(&two)[0].n), (1, 2));
}

//! The corpus. `=> "SQL"` asks DuckDB the same question, and `=> Fault` names the error that the
//! query must give on the whole of `data/corpus.csv`.

use super::{Case, Expected, Item};
use crate::row_engine::Fault;

macro_rules! expected {
    ($sql:literal) => {
        Expected::Sql($sql)
    };
    ($fault:ident) => {
        Expected::Fault(Fault::$fault)
    };
}

/// Makes each query a compiled function and a text, in which a parameter is a `let`.
macro_rules! corpus {
    ($($name:ident $(($($parameter:ident: $ty:ty = $value:expr),*))? { $($body:tt)* } => $expected:tt)*) => {
        $(mod $name {
            use super::Item;

            #[snowq::query]
            pub fn compiled(t: snowq::Source<Item> $($(, $parameter: $ty)*)?) -> snowq::Query<Out> {
                $($body)*
            }

            #[test]
            fn agrees() {
                CASE.check();
            }

            pub const CASE: super::Case = super::Case {
                name: stringify!($name),
                text: stringify!($($(let $parameter = $value;)*)? $($body)*),
                compiled: |t| compiled(t $($(, $value)*)?).into_dyn(),
                expected: { use super::*; expected!($expected) },
            };
        })*

        pub const CORPUS: &[Case] = &[$($name::CASE),*];
    };
}

corpus! {
    every_column { t } => "from t"

    steps {
        t.filter(id > 2).derive(price = price * 2, next = id + 1).drop(big, at, x)
            .rename(r#type = kind, id = next, next = id)
    } => "select id as next, kind as type, note, n, price * 2 as price, flag, day, id + 1 as id
          from t where t.id > 2"

    outputs_see_the_input { t.select(id = n, n = id, both = id + n) }
        => "select t.n as id, t.id as n, t.id + t.n as both from t"

    names {
        let cheap = t.filter(t.price < 50).derive(col("Unit Price") = price / 4);
        cheap.filter(cheap.id != 3).select(id, r#type = kind, col("Unit Price"))
    } => r#"select id, kind as type, price / 4 as "Unit Price" from t where price < 50 and id != 3"#

    parameters(least: i64 = 3, rate: f64 = 1.5, wanted: &str = "tea", absent: Option<i64> = None) {
        let factor = 1 + rate / 100;
        t.filter(id >= least && kind != wanted).select(id, gross = price * factor, m = n.unwrap_or(absent))
    } => "select id, price * (1 + 1.5e0 / 100) as gross, n as m from t where id >= 3 and kind != 'tea'"

    arithmetic {
        t.select(a = id + n, b = id - n, c = id * n, d = n % 4, e = -n, f = n / 2, g = price + n,
                 h = price - x, i = price * n, j = price % 7, k = -x)
    } => "select id + n as a, id - n as b, id * n as c, n % 4 as d, -n as e, n / 2 as f,
          price + n as g, price - x as h, price * n as i, price % 7 as j, -x as k from t"

    division_is_ieee { t.select(a = id / n, b = n / 0, c = 1 / x, d = x / x) }
        => "select id / n as a, n / 0 as b, 1 / x as c, x / x as d from t"

    casts { t.select(a = big as f64, b = (price - 50) as i64, c = flag as i64, d = n as i64) }
        => "select big::double as a, trunc(price - 50)::bigint as b, flag::bigint as c, n as d from t"

    comparisons_with_null_are_false {
        t.select(eq = n == 5, ne = n != 5, lt = n < 5, le = n <= 5, gt = n > 5, ge = n >= id)
    } => "select (n = 5) is true as eq, (n != 5) is true as ne, (n < 5) is true as lt,
          (n <= 5) is true as le, (n > 5) is true as gt, (n >= id) is true as ge from t"

    negation_keeps_nulls { t.filter(!(n > 5)).select(id, n) }
        => "select id, n from t where (n > 5) is not true"

    logic_takes_null_as_false {
        t.filter(flag || !(kind == "tea" && x > 0)).select(id, a = flag && n > 0, o = flag || n > 0, no = !flag)
    } => "select id, (flag and n > 0) is true as a, (flag or n > 0) is true as o, flag is not true as no
          from t where flag or (kind = 'tea' and x > 0) is not true"

    nan_is_greatest_and_zeros_are_equal {
        t.select(nan = x == f64::NAN, top = x > f64::INFINITY, zero = x == 0.0, below = x < -0.0, same = x == x)
    } => "select isnan(x) is true as nan, isnan(x) is true as top, (x = 0) is true as zero,
          (x < 0) is true as below, x is not null as same from t"

    numbers_compare_by_exact_value {
        t.filter(x > -1e30 && x < 1e30 && x % 1 == 0).select(id, eq = big == x, lt = big < x, gt = x > big)
    } => "select id, (big = x::hugeint) is true as eq, (big < x::hugeint) is true as lt,
          (x::hugeint > big) is true as gt from t where x > -1e30 and x < 1e30 and x = trunc(x)"

    text_compares_by_bytes {
        t.select(note, empty = note == "", low = note < "a", high = note > "zz", first = kind <= note)
    } => "select note, note = '' as empty, note < 'a' as low, note > 'zz' as high,
          (kind <= note) is true as first from t"

    dates_and_timestamps {
        t.filter(day < date("2024-02-29") || at >= timestamp("2024-01-31T10:00:00"))
            .select(at, day = day.unwrap_or(date("1970-01-01")))
    } => r#"select "at", coalesce(day, date '1970-01-01') as day from t
            where t.day < date '2024-02-29' or "at" >= timestamp '2024-01-31 10:00:00'"#

    null_methods {
        t.select(a = n.is_none(), b = kind.is_some(), c = n.unwrap_or(id), d = n.unwrap_or(0.5),
                 e = kind.unwrap_or(note), f = flag.unwrap_or(true), g = x.unwrap_or(n))
    } => "select n is null as a, kind is not null as b, coalesce(n, id) as c, coalesce(n, 0.5e0) as d,
          coalesce(kind, note) as e, coalesce(flag, true) as f, coalesce(x, n) as g from t"

    ranges {
        t.select(a = (0..5).contains(n), b = (0..=5).contains(&n), c = (9.99..).contains(price),
                 d = (.."tea").contains(kind))
    } => "select (n >= 0 and n < 5) is true as a, (n between 0 and 5) is true as b, price >= 9.99 as c,
          (kind < 'tea') is true as d from t"

    branches_widen {
        t.select(a = if flag { n } else { price }, b = if n > 5 { "many" } else if n > 0 { note } else { None },
                 c = if let Some(m) = n { m * 2 } else { -1 }, d = if flag { big } else { 0.0 } == big)
    } => "select if(flag, n, price) as a, case when n > 5 then 'many' when n > 0 then note end as b,
          coalesce(n * 2, -1) as c,
          (if(flag, big::double, 0)::hugeint = big) is true as d from t"

    patterns {
        t.select(
            a = match n { None => "none", Some(..=0) => "low", Some(1 | 2) => "few", Some(m) if m > id => "above", _ => note },
            b = match flag { Some(true) => 1, Some(false) => 0.5 },
            c = matches!(kind, "tea" | ""),
            d = matches!(n, Some(m @ 1..10) if m % 2 == 1),
        )
    } => "select case when n is null then 'none' when n <= 0 then 'low' when n in (1, 2) then 'few'
          when n > id then 'above' else note end as a, case flag when true then 1e0 when false then 0.5e0 end as b,
          (kind in ('tea', '')) is true as c, (n in (1, 3, 5, 7, 9)) is true as d from t"

    overflow { t.select(y = big + 1) } => Overflow

    negation_overflows { t.filter(-big > 0) } => Overflow

    cast_of_nan { t.filter(x == f64::NAN).select(y = x as i64) } => Overflow

    remainder_of_zero { t.select(y = id % n) } => DivisionByZero

    the_first_row_decides_the_error { t.filter(big * 2 != 1).select(y = id % n) } => DivisionByZero

    rows_that_are_not_reached_do_not_fail {
        t.filter(n != 0 && id % n >= 0).filter((-1000..1000).contains(big) || big.is_none())
            .select(id, a = big * big, b = if id < 0 { id % 0 } else { id % n }, c = n.unwrap_or(id % 0))
    } => "select id, big * big as a, id % n as b, n as c from t
          where n != 0 and (big between -1000 and 999 or big is null)"

    nulls_do_not_fail { t.filter(n.is_none()).select(id, a = n % 0, b = n + big) }
        => "select id, n as a, n as b from t where n is null"

    totals {
        t.aggregate(rows = count(), known = count(n), s = sum(n), m = avg(n), total = sum(price),
                    mean = avg(price), nan = sum(x))
    } => "select count(*) as rows, count(n) as known, sum(n)::bigint as s, avg(n) as m,
          sum(price) as total, avg(price) as mean, sum(x) as nan from t"

    extremes {
        t.aggregate(a = min(big), b = max(big), c = min(x), d = max(x), e = min(kind), f = max(note),
                    g = min(flag), h = max(day), i = min(at))
    } => r#"select min(big) as a, max(big) as b, min(x) as c, max(x) as d, min(kind) as e,
            max(note) as f, min(flag) as g, max(day) as h, min("at") as i from t"#

    one_row_of_no_rows { t.filter(id < 0).aggregate(rows = count(), known = count(n), s = sum(id), m = avg(price), low = min(note)) }
        => "select count(*) as rows, count(n) as known, sum(id)::bigint as s, avg(price) as m,
            min(note) as low from t where id < 0"

    parts_of_dates {
        t.select(
            y = day.year(), m = day.month(), d = day.day(), w = day.weekday(), at_y = at.year(),
            at_m = at.month(), at_d = at.day(), at_w = at.weekday(), h = at.hour(), i = at.minute(),
            at_day = at.date(), apart = at.date() - day, made = date(2000 + id, 2, 28),
        )
    } => r#"select year(day) as y, month(day) as m, day(day) as d, isodow(day) as w, year("at") as at_y,
            month("at") as at_m, day("at") as at_d, isodow("at") as at_w, hour("at") as h, minute("at") as i,
            "at"::date as at_day, "at"::date - day as apart, make_date(2000 + id, 2, 28) as made from t"#

    moved_dates(step: i64 = 1) {
        t.filter(id != 7 && id != 8).select(
            a = day + days(n), b = day + months(step), c = day - years(id), d = months(n) + at,
            e = at - days(id), f = day < date("2024-01-31") + months(step) || id == 4,
        )
    } => r#"select day + n::int as a, (day + interval 1 month)::date as b, (day - to_years(id::int))::date as c,
            "at" + to_months(n::int) as d, "at" - to_days(id::int) as e,
            coalesce(day < date '2024-02-29', false) or id = 4 as f from t where id not in (7, 8)"#

    moved_clocks(step: i64 = 90) {
        t.filter(id != 7 && id != 8).select(
            a = at + hours(id), b = at - minutes(step), c = seconds(n) + day, s = (at - seconds(id)).second(),
            apart = at.trunc("second").as_second() - day.as_second(),
        )
    } => r#"select "at" + to_hours(id) as a, "at" - to_minutes(90) as b, day + to_seconds(n) as c,
            second("at" - to_seconds(id)) as s, date_diff('second', day::timestamp, date_trunc('second', "at")) as apart
            from t where id not in (7, 8)"#

    truncated_dates {
        t.select(
            y = day.trunc("year"), q = day.trunc("quarter"), w = day.trunc("week"), m = at.trunc("month"),
            d = at.trunc("day"), h = at.trunc("hour"), i = at.trunc("minute"), s = at.trunc("second"),
        )
    } => r#"select date_trunc('year', day)::date as y, date_trunc('quarter', day)::date as q,
            date_trunc('week', day)::date as w, date_trunc('month', "at")::timestamp as m,
            date_trunc('day', "at")::timestamp as d, date_trunc('hour', "at") as h,
            date_trunc('minute', "at") as i, date_trunc('second', "at") as s from t"#

    a_date_is_its_midnight {
        t.filter(at < date("9999-12-31")).select(same = at == day, before = at < day, either = at.unwrap_or(day))
    } => r#"select coalesce("at" = day, false) as same, coalesce("at" < day, false) as before,
            coalesce("at", day) as either from t where "at" < date '9999-12-31'"#

    the_last_date_is_no_timestamp { t.select(earlier = day - hours(20)) } => TimeOutOfRange

    past_the_last_date { t.select(next = day + days(1)) } => TimeOutOfRange

    not_a_leap_year { t.select(leap = date(2003 + id, 2, 29)) } => NoSuchDate

    text_that_is_no_date { t.select(read = kind.parse_date("%d/%m/%Y")) } => NotInFormat

    tests_of_text {
        t.select(
            a = note.like("%long%word%o"), b = kind.like("t__"), c = note.like("%_g_é%"), d = note.like(kind),
            e = !kind.contains("e"), f = note.contains(kind), g = kind.starts_with("t"), h = note.ends_with(kind),
        )
    } => "select note like '%long%word%o' as a, kind like 't__' as b, note like '%_g_é%' as c, note like kind as d,
          not coalesce(contains(kind, 'e'), false) as e, contains(note, kind) as f, starts_with(kind, 't') as g,
          ends_with(note, kind) as h from t"

    parts_of_text {
        t.select(
            len = note.len(), a = note.substring(1, 2), b = note.substring(-2, 5),
            c = note.substring(2, n), d = note.substring(-9, 3), e = kind.substring(id, 1),
        )
    } => "select length(note) as len, substring(note, 2, 2) as a, substring(note, -2, 5) as b,
          substring(note, 3, n) as c, substring(note, -9, 3) as d, substring(kind, id + 1, 1) as e from t"

    no_groups_of_no_rows { t.filter(id < 0).group_by(kind).aggregate(rows = count(), s = sum(price)) }
        => "select kind, count(*) as rows, sum(price) as s from t where id < 0 group by all"

    only_the_true_total_must_fit { t.aggregate(s = sum(big), rows = count()) }
        => "select sum(big)::bigint as s, count(*) as rows from t"

    total_overflows { t.filter(big > 0).aggregate(s = sum(big)) } => Overflow

    avg_never_overflows { t.filter(big > 0).aggregate(high = avg(big) > 1e18, rows = count()) }
        => "select avg(big) > 1e18 as high, count(*) as rows from t where big > 0"

    null_keys_form_one_group {
        t.group_by(kind).aggregate(rows = count(), n = sum(n), mean = avg(price), high = max(note))
    } => "select kind, count(*) as rows, sum(n)::bigint as n, avg(price) as mean, max(note) as high
          from t group by kind"

    double_keys { t.group_by(x).aggregate(rows = count(), first = min(id)) }
        => "select x, count(*) as rows, min(id) as first from t group by x"

    several_keys { t.group_by(flag, day, k = n % 3).aggregate(total = sum(price * id)) }
        => "select flag, day, n % 3 as k, sum(price * id) as total from t group by all"

    keys_alone { t.group_by(big, at, note).aggregate() } => r#"select distinct big, "at", note from t"#

    filtered_and_wrapped_aggregates {
        t.group_by(k = id % 3).aggregate(
            share = count().filter(flag) / count(), rest = sum(id % n).filter(n != 0) + k,
            spread = (max(n) - min(n)).unwrap_or(0), never = min(note).filter(id < 0),
        )
    } => "select id % 3 as k, count(*) filter (flag) / count(*) as share,
          sum(id % nullif(n, 0))::bigint + id % 3 as rest, coalesce(max(n) - min(n), 0) as spread,
          min(note) filter (id < 0) as never from t group by id % 3"

    groups_of_groups {
        t.group_by(kind, flag).aggregate(rows = count(), s = sum(id)).filter(s > 10)
            .group_by(rows).aggregate(groups = count(), s = max(s))
    } => "select rows, count(*) as groups, max(s) as s from
          (select count(*) as rows, sum(id)::bigint as s from t group by kind, flag) where s > 10 group by rows"

    duplicate_rows_stay { t.group_by(n).aggregate(rows = count()).select(rows, known = n.is_some()) }
        => "select count(*) as rows, n is not null as known from t group by n"

    spreads {
        t.group_by(kind).aggregate(v = variance(n), s = stddev(price), r = corr(n, price),
                                   whole = corr(id, n).filter(id > 2), late = stddev(id).filter(id > 15))
    } => "select kind, var_samp(n) as v, stddev_samp(price) as s, corr(n, price) as r,
            corr(id, n) filter (id > 2) as whole, stddev_samp(id) filter (id > 15) as late from t group by kind"

    spreads_of_all { t.aggregate(v = variance(price), s = stddev(n), r = corr(id, n), total = sum(n)) }
        => "select var_samp(price) as v, stddev_samp(n) as s, corr(id, n) as r, sum(n)::bigint as total from t"

    quantiles(q: f64 = 0.9) {
        t.group_by(flag).aggregate(m = median(price), high = quantile(price, q), low = quantile(n, 0.25),
                                   late = median(id).filter(id > 18), s = stddev(price))
    } => "select flag, median(price) as m, quantile_cont(price, 0.9) as high, quantile_cont(n, 0.25) as low,
            median(id) filter (id > 18) as late, stddev_samp(price) as s from t group by flag"

    quantiles_of_all { t.aggregate(m = median(x), least = quantile(n, 0), kinds = count_distinct(kind)) }
        => "select median(x) as m, quantile_cont(n, 0) as least, count(distinct kind) as kinds from t"

    ends_skip_nulls {
        t.group_by(kind).aggregate(a = first(n), b = last(x), c = first(flag), d = last(day),
                                   e = last(note).filter(id < 12), flags = count_distinct(flag))
    } => "select kind, arg_min(n, id) as a, arg_max(x, id) as b, arg_min(flag, id) as c, arg_max(day, id) as d,
            arg_max(note, id) filter (id < 12) as e, count(distinct flag) as flags from t group by kind"

    ends_follow_a_sort {
        t.sort(desc(price), id).aggregate(a = first(kind), b = last(kind), c = first(at), d = last(price))
    } => r#"select first(kind order by price desc, id) filter (kind is not null) as a,
            last(kind order by price desc, id) filter (kind is not null) as b,
            first("at" order by price desc, id) filter ("at" is not null) as c, min(price) as d from t"#

    distinct_counts {
        t.group_by(flag).aggregate(kinds = count_distinct(kind), xs = count_distinct(x),
                                   some = count_distinct(n).filter(id > 5), rows = count(), low = min(note))
    } => r#"select flag, count(distinct kind) as kinds, count(distinct x) as xs,
            count(distinct n) filter (id > 5) as "some", count(*) as rows, min(note) as low from t group by flag"#

    an_aggregate_of_none_is_an_int64 { t.aggregate(ids = count_distinct(id), top = max(None)) }
        => "select count(distinct id) as ids, max(null::bigint) as top from t"

    nothing_is_distinct { t.filter(id < 0).aggregate(kinds = count_distinct(kind), s = sum(id)) }
        => "select count(distinct kind) as kinds, sum(id)::bigint as s from t where id < 0"

    distinct_rows { t.select(kind, flag, zero = x * 0).distinct() } => "select distinct kind, flag, x * 0 as zero from t"

    sorts_are_stable_with_nulls_last { t.sort(desc(kind), flag).select(id) }
        => "select id from t order by kind desc nulls last, flag nulls last, id"

    nan_sorts_above_numbers { t.sort(desc(x), -id).select(id, x) }
        => "select id, x from t order by x desc nulls last, id desc"

    a_page(skip: i64 = 3, rows: i64 = 5) { t.sort(day, desc(note)).offset(skip).limit(rows).select(id, day) }
        => "select id, day from t order by day nulls last, note desc, id limit 5 offset 3"

    a_limit_comes_before_a_filter { t.limit(9).offset(2).filter(flag).select(id) }
        => "select id from (from t limit 7 offset 2) where flag order by id"

    no_error_past_a_limit { t.select(y = id % n).limit(2) } => "select id % n as y from t limit 2"

    an_error_within_a_limit { t.select(y = id % n).limit(3) } => DivisionByZero

    no_error_in_a_concat_past_a_limit { t.select(id).concat(t.filter(id > 2).aggregate(id = sum(id % n))).limit(2) }
        => "select id from t limit 2"

    an_error_in_the_second_of_a_concat { t.select(id).concat(t.aggregate(id = sum(id % n))) } => DivisionByZero

    a_limit_reaches_the_second_of_a_concat { t.select(id).limit(1).concat(t.aggregate(id = sum(id % n))).limit(2) }
        => DivisionByZero

    the_first_of_a_concat_fails_first { t.select(y = big + 1).concat(t.aggregate(y = sum(id % n))) } => Overflow

    no_error_in_a_shared_chain_past_its_limits {
        let rests = t.select(id, y = id % n);
        rests.limit(2).select(y).concat(rests.limit(1).select(y = id))
    } => "(select id % n as y from t limit 2) union all (select id from t limit 1)"

    an_error_in_a_shared_chain {
        let rests = t.select(y = id % n);
        rests.limit(2).concat(rests)
    } => DivisionByZero

    concat_matches_names { t.select(id, v = n).concat(t.filter(flag).select(v = price, id)) }
        => "select id, n::double as v from t union all select id, price from t where flag"

    clashes_take_the_right_name {
        let u = t.limit(9).select(id, n, kind);
        t.select(id, kind, key = n).join(u, key == u.n)
    } => "select t.id, t.kind, t.n as key, u.id as u_id, u.n, u.kind as u_kind
          from t join (from t limit 9) u on t.n = u.n"

    using_keys_appear_once {
        let u = t.limit(9).select(kind, flag, other = id);
        t.select(id, flag, kind).join(u, using(kind, flag) && id != other)
    } => "select t.id, t.flag, t.kind, u.id as other from t join (from t limit 9) u using (kind, flag)
          where t.id != u.id"

    double_keys_match_nan_and_both_zeros {
        let u = t.limit(9);
        t.join(u, t.x == u.x).select(t.id, u.id)
    } => "select t.id, u.id as u_id from t join (from t limit 9) u on t.x = u.x"

    terms_are_part_of_a_left_match {
        let u = t.limit(9);
        t.left_join(u, using(day) && t.id > 3 && (u.flag || t.price < u.price)).select(t.id, t.day, u.day, u.note)
    } => "select t.id, t.day, u.day as u_day, u.note from t left join (from t limit 9) u
          on t.day = u.day and t.id > 3 and (u.flag or t.price < u.price)"

    a_filter_sees_the_padding {
        let u = t.limit(9);
        t.left_join(u, t.id == u.n + 1).filter(!(u.price > 10)).select(t.id, u.price)
    } => "select t.id, u.price from t left join (from t limit 9) u on t.id = u.n + 1
          where (u.price > 10) is not true"

    a_full_join_merges_its_key {
        let u = t.limit(9).select(id = n, note);
        t.full_join(u, using(id)).select(id, ours = t.id, theirs = u.id, t.note, u.note)
    } => "select coalesce(t.id, u.n) as id, t.id as ours, u.n as theirs, t.note, u.note as u_note
          from t full join (from t limit 9) u on t.id = u.n"

    a_semi_join_gives_a_row_once {
        let u = t.limit(9);
        t.semi_join(u, using(kind) && t.id != u.id).select(id)
    } => "select id from t semi join (from t limit 9) u on t.kind = u.kind and t.id != u.id"

    an_anti_join_keeps_null_keys { t.anti_join(t.limit(9), using(at)).select(id) }
        => r#"select id from t anti join (from t limit 9) u using ("at")"#

    every_pair { t.select(id).cross_join(t.limit(2).select(id, kind)) }
        => "select t.id, u.id as t_id, u.kind from t, (from t limit 2) u"

    joins_in_a_row {
        let u = t.limit(9);
        let w = u;
        t.join(u, t.n == u.id).left_join(w, u.n == w.id).filter(t.flag && u.id > 1 || w.id == 7 && u.id < 9)
            .group_by(w.kind).aggregate(rows = count(), total = sum(t.price))
    } => "select w.kind, count(*) as rows, sum(t.price) as total from t join (from t limit 9) u on t.n = u.id
          left join (from t limit 9) w on u.n = w.id where t.flag and u.id > 1 or w.id = 7 and u.id < 9 group by all"

    unmatched_rows_do_not_fail {
        let u = t.limit(9).filter(n != 0).select(n);
        t.join(u, using(n)).filter(id % n == 0).select(id)
    } => "select t.id from t join (from t limit 9) u using (n) where n != 0 and t.id % n = 0"

    scalars {
        let all = t.aggregate(mean = avg(price), top = max(kind));
        let dear = t.filter(price > all.mean).aggregate(low = min(price));
        let absent = t.filter(id < 0).aggregate(n = max(n));
        t.filter(price < dear.low).select(id, is_top = kind == all.top, gap = dear.low - price, n = absent.n)
    } => "with dear as (select min(price) as low from t where price > (select avg(price) from t))
          select id, (kind = (select max(kind) from t)) is true as is_top, low - price as gap,
          null::bigint as n from t, dear where price < low"

    a_chain_has_the_same_values_twice {
        let sums = t.group_by(kind).aggregate(total = sum(price));
        let best = sums.aggregate(total = max(total));
        sums.filter(total == best.total)
    } => "select kind, sum(price) as total from t group by kind order by total desc limit 1"

    methods_of_numbers {
        t.select(
            id,
            size = n.abs().max(2),
            band = n.div_euclid(4),
            tens = (n * 7).round(-1),
            tenths = price.round(1),
            whole = price.round() + price.floor() - price.ceil(),
            length = (price.powi(2) + 1).sqrt().min(9.5),
            grown = (price.abs() + 1).ln().powf(1.5) + (id / 10).exp(),
        )
    } => "select id, if(n is null, null, greatest(abs(n), 2)) as size, floor(n / 4)::bigint as band,
          round(n * 7, -1) as tens, round(price, 1) as tenths, round(price) + floor(price) - ceil(price) as whole,
          if(price is null, null, least(sqrt(price * price + 1), 9.5)) as length,
          pow(ln(abs(price) + 1), 1.5) + exp(id / 10) as grown from t"

    methods_of_text(pattern: &str = "^[tc]") {
        t.filter(kind.is_match(pattern) || note.is_match("(?i)^z")).select(
            label = format!("{}-{id:03}", kind.trim().to_uppercase()),
            start = kind.to_lowercase().replace("ff", "e").split_part("e", 0),
            number = format!("{n}0").parse::<i64>() + kind.parse::<i64>().unwrap_or(1),
        )
    } => "select upper(trim(kind)) || printf('-%03d', id) as label,
          string_split(replace(lower(kind), 'ff', 'e'), 'e')[1] as start,
          n * 10 + coalesce(try_cast(kind as bigint), 1) as number
          from t where regexp_matches(kind, '^[tc]') or regexp_matches(note, '(?i)^z')"
}

//! The workloads as SnowQ queries. Each puts the column that is checked last.

use snowq::{Query, Source};

use crate::data::{Fact, Trade};
pub use crate::shapes::{filter_group, filter_half, group_1k, scan};

#[snowq::query]
pub fn filter_rare(trades: Source<Trade>) -> Query<FilterRare> {
    trades.filter(price > 190.0 && size < 2000 && is_buy).select(ts, symbol, price)
}

#[snowq::query]
pub fn group_sparse(trades: Source<Trade>) -> Query<GroupSparse> {
    trades.group_by(account).aggregate(n = count(), total = sum(price))
}

#[snowq::query]
pub fn q1(h2o: Source<Fact>) -> Query<Q1> {
    h2o.group_by(id1).aggregate(v1 = sum(v1))
}

#[snowq::query]
pub fn q2(h2o: Source<Fact>) -> Query<Q2> {
    h2o.group_by(id1, id2).aggregate(v1 = sum(v1))
}

#[snowq::query]
pub fn q3(h2o: Source<Fact>) -> Query<Q3> {
    h2o.group_by(id3).aggregate(v1 = sum(v1), v3 = avg(v3))
}

#[snowq::query]
pub fn q4(h2o: Source<Fact>) -> Query<Q4> {
    h2o.group_by(id4).aggregate(v1 = avg(v1), v2 = avg(v2), v3 = avg(v3))
}

#[snowq::query]
pub fn q5(h2o: Source<Fact>) -> Query<Q5> {
    h2o.group_by(id6).aggregate(v1 = sum(v1), v2 = sum(v2), v3 = sum(v3))
}

#[snowq::query]
pub fn q7(h2o: Source<Fact>) -> Query<Q7> {
    h2o.group_by(id3).aggregate(range = max(v1) - min(v2))
}

#[snowq::query]
pub fn q10(h2o: Source<Fact>) -> Query<Q10> {
    h2o.group_by(id1, id2, id3, id4, id5, id6).aggregate(n = count(), v3 = sum(v3))
}

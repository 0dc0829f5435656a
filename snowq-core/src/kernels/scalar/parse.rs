//! Values that text spells. Each is `None` for text that spells none.

use snowq_plan::time;

#[inline(always)]
pub fn parse_i64(text: &str) -> Option<i64> {
    text.parse().ok()
}

#[inline(always)]
pub fn parse_f64(text: &str) -> Option<f64> {
    text.parse().ok()
}

#[inline(always)]
pub fn parse_bool(text: &str) -> Option<bool> {
    text.parse().ok()
}

#[inline(always)]
pub fn parse_iso_date(text: &str) -> Option<i64> {
    time::parse_date(text.as_bytes())
}

#[inline(always)]
pub fn parse_timestamp(text: &str) -> Option<i64> {
    time::parse_timestamp(text.as_bytes())
}

#[inline(always)]
pub fn parse_date(text: &str, format: &str) -> Option<i64> {
    time::parse_date_as(text, format)
}

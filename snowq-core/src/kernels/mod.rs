//! Kernels.

/// An integer that sorts as the Double does: NaN above all, and the two zeros as one.
#[inline(always)]
pub fn order_key(value: f64) -> i64 {
    let bits = if value.is_nan() { f64::NAN.to_bits() } else { (value + 0.0).to_bits() } as i64;
    bits ^ ((bits >> 63) as u64 >> 1) as i64
}

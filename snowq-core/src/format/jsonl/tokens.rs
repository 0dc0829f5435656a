//! Finds where a value ends, 32 bytes at a time. What this does not accept is left to serde_json.

use fearless_simd::{Simd, SimdBase, SimdMask, u8x32};
use serde::de::IgnoredAny;

const LANES: usize = 32;

/// The end of the valid value at `start`, apart from its UTF-8. Its line has LF and padding after it.
#[inline(always)]
pub(super) fn value_end<S: Simd>(simd: S, bytes: &[u8], start: usize) -> Option<usize> {
    let text = bytes.get(start..)?.first_chunk::<LANES>()?;
    let word = |word: &[u8]| text.starts_with(word).then_some(start + word.len());
    match text[0] {
        b'"' => string_end(simd, bytes, start + 1),
        b'-' | b'0'..=b'9' => Some(start + number_len(simd, text)?),
        // One branch for both, since a Bool is hard to predict.
        b't' | b'f' => {
            let is_false = text.starts_with(b"false");
            (is_false | text.starts_with(b"true")).then_some(start + 4 + usize::from(is_false))
        }
        b'n' => word(b"null"),
        b'[' | b'{' => Some(start + nested_len(&bytes[start..])?),
        _ => None,
    }
}

#[inline(always)]
fn string_end<S: Simd>(simd: S, bytes: &[u8], mut at: usize) -> Option<usize> {
    loop {
        let mut stops = string_stops(simd, bytes.get(at..at + LANES)?);
        // Long text goes on by two vectors at a time, for half as many branches.
        if stops == 0 {
            at += LANES;
            loop {
                let (low, high) = bytes.get(at..at + 2 * LANES)?.split_at(LANES);
                stops = string_stops(simd, low) | string_stops(simd, high) << LANES;
                if stops != 0 {
                    break;
                }
                at += 2 * LANES;
            }
        }
        at += stops.trailing_zeros() as usize;
        at += match bytes.get(at..)?.first_chunk::<6>()? {
            [b'"', ..] => return Some(at + 1),
            [b'\\', b'"' | b'\\' | b'/' | b'b' | b'f' | b'n' | b'r' | b't', ..] => 2,
            [b'\\', b'u', code @ ..] if code.iter().all(u8::is_ascii_hexdigit) => 6,
            _ => return None,
        };
    }
}

/// A bit for each of [`LANES`] bytes that does not stand for itself in a string.
#[inline(always)]
fn string_stops<S: Simd>(simd: S, text: &[u8]) -> u64 {
    let lanes = u8x32::from_slice(simd, text);
    (lanes.simd_eq(b'"') | lanes.simd_eq(b'\\') | lanes.simd_lt(b' ')).to_bitmask()
}

/// The length of a number that is shorter than `text`.
#[inline(always)]
fn number_len<S: Simd>(simd: S, text: &[u8; LANES]) -> Option<usize> {
    let others = !(u8x32::from_slice(simd, text) - b'0').simd_lt(10).to_bitmask();
    let digits_end = |start: usize| {
        let end = start + (others >> start).trailing_zeros() as usize;
        (start < end && end < LANES - 1).then_some(end)
    };
    // The next value waits for `end`, so the sign is only checked and takes no part in it.
    let (sign, mut end) = (usize::from(text[0] == b'-'), (others & !1).trailing_zeros() as usize);
    if (end == sign) | (end >= LANES - 1) | (text[sign] == b'0') & (end > sign + 1) {
        return None;
    }
    if text[end] == b'.' {
        end = digits_end(end + 1)?;
    }
    if text[end] | 0x20 == b'e' {
        end = digits_end(end + 1 + usize::from(matches!(text[end + 1], b'+' | b'-')))?;
    }
    Some(end)
}

#[inline(never)]
fn nested_len(text: &[u8]) -> Option<usize> {
    let mut values = serde_json::Deserializer::from_slice(text).into_iter::<IgnoredAny>();
    values.next()?.ok()?;
    let len = values.byte_offset();
    memchr::memchr(b'\n', &text[..len]).is_none().then_some(len)
}

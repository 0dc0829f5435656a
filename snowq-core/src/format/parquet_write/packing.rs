//! Parquet's encodings of integers.

/// The values in a run of the hybrid encoding, and in a block of differences.
const BLOCK: usize = 256;
/// The differences that share a width.
const MINIBLOCK: usize = 64;

/// The bits that `value` needs.
pub fn width_of(value: u64) -> usize {
    (u64::BITS - value.leading_zeros()) as usize
}

/// Appends `width` bits of each value, lowest first, with zeros up to a multiple of eight values.
pub fn pack<T: Copy + Default + Into<u64>>(values: &[T], width: usize, out: &mut Vec<u8>) {
    let (whole, rest) = values.as_chunks::<8>();
    let mut last = [T::default(); 8];
    last[..rest.len()].copy_from_slice(rest);
    let (start, len) = (out.len(), values.len().div_ceil(8) * width);
    out.resize(start + len + size_of::<u128>(), 0);
    pack_eights(whole, width, &mut out[start..]);
    if !rest.is_empty() {
        pack_eights(&[last], width, &mut out[start + len - width..]);
    }
    out.truncate(start + len);
}

/// Eight values take `width` bytes. Up to 16 bytes after the last are overwritten.
fn pack_eights<T: Copy + Into<u64>>(eights: &[[T; 8]], width: usize, out: &mut [u8]) {
    let join = |values: &[T]| values.iter().rfold(0, |word, &value| word << width | value.into());
    for (index, eight) in eights.iter().enumerate() {
        let out = &mut out[index * width..];
        if width <= 8 {
            out[..8].copy_from_slice(&u64::to_le_bytes(join(eight)));
        } else if width <= 16 {
            let word = u128::from(join(&eight[..4])) | u128::from(join(&eight[4..])) << (4 * width);
            out[..16].copy_from_slice(&word.to_le_bytes());
        } else {
            let (mut word, mut bits, mut at) = (0, 0, 0);
            for &value in eight {
                word |= u128::from(value.into()) << bits;
                out[at..at + 16].copy_from_slice(&word.to_le_bytes());
                let bytes = (bits + width) / 8;
                (word, bits, at) = (word >> (8 * bytes), (bits + width) % 8, at + bytes);
            }
        }
    }
}

/// Appends the hybrid of repeated and bit-packed runs.
pub fn hybrid<T: Copy + Default + Eq + Into<u64>>(values: &[T], width: usize, out: &mut Vec<u8>) {
    let mut rest = values;
    while let Some(&first) = rest.first() {
        let is_same = |block: &&[T]| block.iter().all(|&value| value == first);
        let mut len = rest.chunks(BLOCK).take_while(is_same).map(<[T]>::len).sum();
        if len > 0 {
            repeated(first.into(), len, width, out);
        } else {
            len = rest.len().min(BLOCK);
            varint((len.div_ceil(8) as u64) << 1 | 1, out);
            pack(&rest[..len], width, out);
        }
        rest = &rest[len..];
    }
}

/// Appends one repeated run of the hybrid encoding.
pub fn repeated(value: u64, count: usize, width: usize, out: &mut Vec<u8>) {
    varint((count as u64) << 1, out);
    out.extend_from_slice(&value.to_le_bytes()[..width.div_ceil(8)]);
}

/// Appends `values`, of which there is at least one, as `DELTA_BINARY_PACKED`. Twice the distance
/// between any two must fit their type.
pub fn deltas(values: &[i64], out: &mut Vec<u8>) {
    let zigzag = |value: i64| (value << 1 ^ value >> 63).cast_unsigned();
    for number in [BLOCK, BLOCK / MINIBLOCK, values.len()] {
        varint(number as u64, out);
    }
    varint(zigzag(values[0]), out);
    for (before, after) in values.chunks(BLOCK).zip(values[1..].chunks(BLOCK)) {
        let steps = || before.iter().zip(after).map(|(before, after)| after - before);
        let (mut excess, mut widths) = ([0; BLOCK], [0; BLOCK / MINIBLOCK]);
        let least = crate::simd::vectorize(
            #[inline(always)]
            || {
                let least = steps().fold(i64::MAX, i64::min);
                for (slot, step) in excess.iter_mut().zip(steps()) {
                    *slot = (step - least).cast_unsigned();
                }
                for (width, part) in widths.iter_mut().zip(excess.chunks_exact(MINIBLOCK)) {
                    *width = width_of(part.iter().fold(0, |all, step| all | step)) as u8;
                }
                least
            },
        );
        varint(zigzag(least), out);
        out.extend_from_slice(&widths);
        for (&width, part) in widths.iter().zip(excess.chunks_exact(MINIBLOCK)) {
            pack(part, width.into(), out);
        }
    }
}

fn varint(mut value: u64, out: &mut Vec<u8>) {
    while value >= 0x80 {
        out.push(value as u8 | 0x80);
        value >>= 7;
    }
    out.push(value as u8);
}

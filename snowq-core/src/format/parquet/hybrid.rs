//! Decodes Parquet's mix of repeated and bit-packed runs, which holds nulls and dictionary indices.

use bytes::Bytes;

use super::Damage;

const CUT_SHORT: &str = "a page has fewer values than it says";

#[derive(Clone, Copy)]
enum Run {
    Repeated(u32),
    /// Packed values, of which the next starts at this bit of the page.
    Packed(usize),
}

/// A place in a sequence of runs.
#[derive(Clone)]
pub(super) struct Hybrid {
    bytes: Bytes,
    width: usize,
    run: Run,
    /// The values left in the run, and the offset of the run after it.
    left: usize,
    next: usize,
}

impl Hybrid {
    /// The runs in `bytes`, whose values have `width` bits.
    pub fn new(bytes: Bytes, width: u8) -> Result<Self, Damage> {
        if width > 32 {
            return Err("a page has indices of more than 32 bits".into());
        }
        Ok(Hybrid { bytes, width: width.into(), run: Run::Repeated(0), left: 0, next: 0 })
    }

    /// One run of single bits, with no header.
    pub fn of_bits(bytes: Bytes) -> Self {
        Hybrid { width: 1, run: Run::Packed(0), left: 8 * bytes.len(), next: bytes.len(), bytes }
    }

    /// Moves on to a run that has values left.
    #[inline]
    fn settle(&mut self) -> Result<(), Damage> {
        while self.left == 0 {
            let rest = &self.bytes[self.next..];
            let last = rest.iter().take(5).position(|byte| byte & 0x80 == 0).ok_or(CUT_SHORT)?;
            let header = rest[..=last].iter().rfold(0, |n, &byte| n << 7 | u64::from(byte & 0x7f));
            let (count, rest) = ((header >> 1) as usize, &rest[last + 1..]);
            self.next += last + 1;
            if header & 1 == 0 {
                let value = rest.get(..self.width.div_ceil(8)).ok_or(CUT_SHORT)?;
                self.run =
                    Run::Repeated(value.iter().rfold(0, |n, &byte| n << 8 | u32::from(byte)));
                (self.left, self.next) = (count, self.next + value.len());
            } else {
                // Some writers leave out the padding of the last group.
                let len = count.saturating_mul(self.width).min(rest.len());
                self.left = (8 * len).checked_div(self.width).unwrap_or(count.saturating_mul(8));
                (self.run, self.next) = (Run::Packed(8 * self.next), self.next + len);
            }
        }
        Ok(())
    }

    /// Passes over up to `most` values of one run, and gives them.
    #[inline]
    fn take(&mut self, most: usize) -> Result<(Run, usize), Damage> {
        self.settle()?;
        let (run, count) = (self.run, most.min(self.left));
        self.left -= count;
        if let Run::Packed(bit) = &mut self.run {
            *bit += count * self.width;
        }
        Ok((run, count))
    }

    /// Passes over the next `count` values if one run says that they are all 1.
    pub fn take_ones(&mut self, count: usize) -> Result<bool, Damage> {
        self.settle()?;
        let are_ones = matches!(self.run, Run::Repeated(1)) && count <= self.left;
        self.left -= if are_ones { count } else { 0 };
        Ok(are_ones)
    }

    /// Passes over `count` values.
    pub fn skip(&mut self, mut count: usize) -> Result<(), Damage> {
        while count > 0 {
            count -= self.take(count)?.1;
        }
        Ok(())
    }

    /// Fills `out` with the next values.
    pub fn read(&mut self, mut out: &mut [u32]) -> Result<(), Damage> {
        while !out.is_empty() {
            let (run, count) = self.take(out.len())?;
            let (part, rest) = out.split_at_mut(count);
            match run {
                Run::Repeated(value) => part.fill(value),
                Run::Packed(bit) => unpack(&self.bytes, bit, self.width, part),
            }
            out = rest;
        }
        Ok(())
    }
}

/// Fills `out` with the values of `width` bits that start at `bit`, all of which `bytes` has.
fn unpack(bytes: &[u8], bit: usize, width: usize, out: &mut [u32]) {
    macro_rules! by_width {
        ($($width:literal)*) => { [$(unpack_groups::<$width>),*] };
    }
    type Unpack = fn(&[u8], &mut [[u32; 8]]) -> usize;
    const GROUPS: [Unpack; 33] = by_width!(
        0 1 2 3 4 5 6 7 8 9 10 11 12 13 14 15 16 17 18 19 20 21 22 23 24 25 26 27 28 29 30 31 32
    );
    let bit_of = |at: usize| bit + at * width;
    let head = (0..out.len()).find(|&at| bit_of(at) % 8 == 0).unwrap_or(out.len());
    let groups = GROUPS[width](&bytes[bit_of(head) / 8..], out[head..].as_chunks_mut().0);
    for at in (0..head).chain(head + 8 * groups..out.len()) {
        let word = bytes[bit_of(at) / 8..].iter().take(5).rfold(0, |n, &b| n << 8 | u64::from(b));
        out[at] = (word >> (bit_of(at) % 8) & ((1 << width) - 1)) as u32;
    }
}

/// Unpacks groups of eight values while whole words can be loaded for them, and counts the groups.
fn unpack_groups<const WIDTH: usize>(bytes: &[u8], out: &mut [[u32; 8]]) -> usize {
    for (at, group) in out.iter_mut().enumerate() {
        let Some(bytes) = bytes.get(at * WIDTH..(at + 1) * WIDTH + 8) else { return at };
        *group = std::array::from_fn(|value| {
            let word =
                bytes[value * WIDTH / 8..].first_chunk().map_or(0, |w| u64::from_le_bytes(*w));
            (word >> (value * WIDTH % 8) & ((1 << WIDTH) - 1)) as u32
        });
    }
    out.len()
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn runs_of_every_width_are_read_in_pieces_of_any_size() {
        let mut random = fastrand::Rng::with_seed(1);
        for width in 0..=32 {
            let (mut bytes, mut values) = (Vec::new(), Vec::new());
            for _ in 0..12 {
                let (count, is_packed) = (random.u8(..20), random.bool());
                let mut value = || (random.u64(..) & ((1 << width) - 1)) as u32;
                bytes.push(count << 1 | u8::from(is_packed));
                if is_packed {
                    let run = Vec::from_iter((0..8 * count).map(|_| value()));
                    let bit = |at: usize| (run[at / width] >> (at % width) & 1) as u8;
                    let byte = |at: usize| (0..8).map(|low| bit(8 * at + low) << low).sum::<u8>();
                    bytes.extend((0..usize::from(count) * width).map(byte));
                    values.extend(run);
                } else {
                    let value = value();
                    bytes.extend(&value.to_le_bytes()[..width.div_ceil(8)]);
                    values.extend(vec![value; count.into()]);
                }
            }
            let (mut runs, mut rest) =
                (Hybrid::new(bytes.into(), width as u8).unwrap(), &values[..]);
            while !rest.is_empty() {
                let mut piece = vec![0; random.usize(..=rest.len().min(70))];
                if random.u8(..4) == 0 {
                    runs.skip(piece.len()).unwrap();
                } else {
                    runs.read(&mut piece).unwrap();
                    assert_eq!(piece, rest[..piece.len()], "width {width}");
                }
                rest = &rest[piece.len()..];
            }
            assert!(runs.read(&mut [0]).is_err());
        }
    }
}

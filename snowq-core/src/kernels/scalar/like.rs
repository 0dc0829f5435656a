//! SQL's `LIKE`, without backtracking.
//!
//! The pattern is cut at each `%`. The first piece must start the text and the last must end it.
//! Each of the others takes its earliest place after the one before, which leaves the most room.

use memchr::memmem::Finder;
use smallvec::{SmallVec, smallvec};
use snowq_plan::definition::MAX_PATTERN;

use crate::kernels::Pattern;

pub struct Like<'a> {
    first: &'a str,
    middle: SmallVec<[Piece<'a>; 2]>,
    /// `None` if the pattern has no `%`.
    last: Option<&'a str>,
}

/// The same, of a pattern that the checker knows to be short enough.
pub type CheckedLike<'a> = Like<'a>;

impl<'a> Pattern<'a> for Like<'a> {
    const LONGEST: usize = MAX_PATTERN;

    fn new(pattern: &'a str) -> Self {
        let mut pieces = pattern.split('%');
        let (first, last) = (pieces.next().unwrap_or_default(), pieces.next_back());
        let middle = pieces.filter(|piece| !piece.is_empty()).map(Piece::new).collect();
        Like { first, middle, last }
    }

    #[inline]
    fn matches(&self, text: &str) -> bool {
        let mut rest = text.chars();
        let fits =
            |wanted, found: Option<char>| found.is_some_and(|c| wanted == '_' || wanted == c);
        if !self.first.chars().all(|wanted| fits(wanted, rest.next())) {
            return false;
        }
        let Some(last) = self.last else { return rest.next().is_none() };
        last.chars().rev().all(|wanted| fits(wanted, rest.next_back()))
            && self.middle.iter().try_fold(rest.as_str(), |rest, piece| piece.after(rest)).is_some()
    }

    fn required(&self) -> Option<&Finder<'a>> {
        let literals = self.middle.iter().filter_map(|piece| match piece {
            Piece::Literal(finder) => Some(finder),
            Piece::Gapped(_) => None,
        });
        literals.max_by_key(|finder| finder.needle().len())
    }
}

/// What stands between two `%`.
#[expect(clippy::large_enum_variant, reason = "the large variant is the usual one")]
enum Piece<'a> {
    Literal(Finder<'a>),
    Gapped(Gapped),
}

impl<'a> Piece<'a> {
    fn new(piece: &'a str) -> Self {
        if piece.contains('_') {
            Piece::Gapped(Gapped::new(piece.as_bytes()))
        } else {
            Piece::Literal(Finder::new(piece))
        }
    }

    /// What follows the first occurrence in `text`.
    #[inline]
    fn after<'t>(&self, text: &'t str) -> Option<&'t str> {
        let end = match self {
            Piece::Literal(finder) => finder.find(text.as_bytes())? + finder.needle().len(),
            Piece::Gapped(gapped) => text.ceil_char_boundary(gapped.end(text.as_bytes())?),
        };
        text.get(end..)
    }
}

/// A piece with `_` in it, found by the shift-and method: bit `i` of the state says that the text
/// so far ends with the piece up to its byte `i`. One pass tries 64 places in each step.
struct Gapped {
    len: usize,
    /// The bits of the `_`s.
    gaps: Vec<u64>,
    /// For each byte value in turn, the bits of the places that hold it.
    places: Vec<u64>,
}

impl Gapped {
    fn new(piece: &[u8]) -> Self {
        let words = piece.len().div_ceil(64);
        let (mut gaps, mut places) = (vec![0; words], vec![0; 256 * words]);
        for (at, &byte) in piece.iter().enumerate() {
            let bits = if byte == b'_' { &mut gaps } else { &mut places[byte as usize * words..] };
            bits[at / 64] |= 1 << (at % 64);
        }
        Gapped { len: piece.len(), gaps, places }
    }

    /// Where the first occurrence ends. After a last `_`, that is one byte into its character.
    fn end(&self, text: &[u8]) -> Option<usize> {
        let words = self.gaps.len();
        let mut state: SmallVec<[u64; 4]> = smallvec![0; words];
        let last = text.iter().position(|&byte| {
            let places = &self.places[byte as usize * words..];
            let continues_character = byte & 0xc0 == 0x80;
            let mut carry = 1;
            for ((state, places), gaps) in state.iter_mut().zip(places).zip(&self.gaps) {
                let advanced = *state << 1 | carry;
                carry = *state >> 63;
                // A `_` takes a character's first byte, and then stays put for the others.
                *state =
                    advanced & places | gaps & if continues_character { *state } else { advanced };
            }
            state[words - 1] >> ((self.len - 1) % 64) & 1 != 0
        });
        last.map(|at| at + 1)
    }
}

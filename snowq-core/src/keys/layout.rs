//! How many bits each key column needs.

use snowq_plan::Type;

use crate::data::{Bounds, Coding, Facts};

/// One column of a key. Its *digit* is 0 for null, else counts up from the least value.
#[derive(Clone, Debug)]
pub(super) struct Part {
    pub ty: Type,
    pub coding: Coding,
    pub bounds: Bounds,
    pub nullable: bool,
    pub bits: u32,
    pub shift: u32,
}

impl Part {
    /// Whether the part is text with no dictionary, which has no digit.
    pub fn is_raw_text(&self) -> bool {
        self.ty == Type::String && self.coding == Coding::Plain
    }

    fn greatest_digit(&self) -> u128 {
        u128::from(self.bounds.span()) + u128::from(self.nullable)
    }
}

/// The parts of a key, the first in the highest bits.
#[derive(Clone, Debug)]
pub(crate) struct KeyLayout {
    pub(super) parts: Vec<Part>,
}

impl KeyLayout {
    pub fn new(columns: impl IntoIterator<Item = (Type, Facts)>) -> Self {
        let part = |(ty, facts): (Type, Facts)| Part {
            ty,
            coding: facts.dictionary.map_or(Coding::Plain, Coding::Text),
            bounds: if facts.bounds.is_empty() { Bounds { min: 0, max: 0 } } else { facts.bounds },
            nullable: facts.may_be_null,
            bits: 0,
            shift: 0,
        };
        let mut parts: Vec<Part> = columns.into_iter().map(part).collect();
        let mut shift = 0;
        for part in parts.iter_mut().rev() {
            (part.bits, part.shift) = (u128::BITS - part.greatest_digit().leading_zeros(), shift);
            shift += part.bits;
        }
        KeyLayout { parts }
    }

    /// The layout in which keys can be added up, field by field: each part has `headroom` more bits,
    /// and one more than that are free below them all.
    pub fn spread(mut self, headroom: u32) -> Self {
        let mut shift = headroom + 1;
        for part in self.parts.iter_mut().rev() {
            (part.bits, part.shift) = (part.bits + headroom, shift);
            shift += part.bits;
        }
        self
    }

    /// One part's bits of `word`, and the value that a digit of 0 would stand for if it were not null.
    #[inline]
    pub fn field(&self, part: usize, word: u64) -> (u64, i128) {
        let part = &self.parts[part];
        let digits = word.unbounded_shr(part.shift) & !u64::MAX.unbounded_shl(part.bits);
        (digits, i128::from(part.bounds.min) - i128::from(part.nullable))
    }

    /// The width of the packed key, if it can be packed.
    pub fn bits(&self) -> Option<u32> {
        let is_packable = !self.parts.iter().any(Part::is_raw_text);
        is_packable.then(|| self.parts.iter().map(|part| part.bits).sum())
    }

    /// A number above every packed key, if those fit 31 bits.
    pub fn slots(&self) -> Option<usize> {
        self.bits().filter(|&bits| bits < 32)?;
        Some(
            self.parts
                .first()
                .map_or(1, |first| (first.greatest_digit() as usize + 1) << first.shift),
        )
    }
}

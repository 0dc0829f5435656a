//! `is_match`.

use std::collections::HashMap;

use regex::Regex;
use snowq_plan::definition::MAX_PATTERN;

use super::Prepared;
use crate::data::Array;
use crate::kernels::{Fault, Lane, Marking, Operand, Operands, compute_once};

/// The most patterns that a worker keeps compiled. Each may take megabytes.
const MOST_KEPT: usize = 64;

/// Tests operand 0 by the pattern in operand 1. A copy shares the compiled patterns.
#[derive(Clone, Default)]
pub struct Matcher {
    /// `None` for text that is not a regular expression.
    compiled: Vec<Option<Regex>>,
    places: HashMap<Box<str>, usize>,
}

impl Matcher {
    pub fn new(constant: Option<&str>) -> Self {
        let mut matcher = Matcher::default();
        constant
            .filter(|pattern| pattern.len() <= MAX_PATTERN)
            .map(|pattern| matcher.place(pattern));
        matcher
    }

    fn place(&mut self, pattern: &str) -> usize {
        if let Some(&place) = self.places.get(pattern) {
            return place;
        }
        if self.compiled.len() == MOST_KEPT {
            *self = Matcher::default();
        }
        self.places.insert(pattern.into(), self.compiled.len());
        self.compiled.push(Regex::new(pattern).ok());
        self.compiled.len() - 1
    }
}

impl Prepared for Matcher {
    fn run(&mut self, operands: &Operands<'_>, out: &mut Array) -> bool {
        let (texts, codes) = (operands.marked::<&str>(0), operands.marked::<i64>(1));
        let (_, patterns) = <&str>::values(operands, 1);
        // The code of the last pattern, and its place.
        let mut last = (-1, 0);
        compute_once(operands, out, Marking::Always, |row| {
            texts.at(row).zip(codes.at(row)).call(|(text, code)| {
                if patterns.span(code).len() > MAX_PATTERN {
                    return Lane::or_fault(None, Fault::TooLong);
                }
                if code != last.0 {
                    last = (code, self.place(patterns.get(code)));
                }
                let found = self.compiled[last.1].as_ref().map(|regex| regex.is_match(text));
                Lane::or_fault(found, Fault::BadPattern)
            })
        })
    }

    fn fork(&self) -> Box<dyn Prepared> {
        Box::new(self.clone())
    }
}

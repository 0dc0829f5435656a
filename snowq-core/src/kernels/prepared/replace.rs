//! `replace`.

use super::Prepared;
use super::growth::grow;
use crate::data::Array;
use crate::kernels::Operands;

/// Gives operand 0 with operand 2 in place of each occurrence of operand 1.
pub struct Replace;

impl Prepared for Replace {
    fn run(&mut self, operands: &Operands<'_>, out: &mut Array) -> bool {
        let arguments = [0, 1, 2].map(|operand| operands.plain::<&str>(operand));
        grow(operands, out, |row, most, out| {
            let [text, from, to] = arguments.map(|argument| argument.at(row).value);
            let mut done = 0;
            let swap = |(start, found): (usize, &str)| {
                out.extend([&text[done..start], to]);
                done = start + found.len();
                out.len() <= most
            };
            let is_whole = match *from.as_bytes() {
                [byte] => text.match_indices(char::from(byte)).all(swap),
                _ => text.match_indices(from).all(swap),
            };
            if is_whole {
                *out += &text[done..];
            }
        })
    }

    fn fork(&self) -> Box<dyn Prepared> {
        Box::new(Replace)
    }
}

//! Finds what nests with no brackets, such as `a = b = c`, `match match a` or `|a| |b| c`.
//!
//! `syn` recurses over each, and a macro cannot choose the size of its stack.

use proc_macro2::{Delimiter, Spacing, TokenTree};

/// The words that an expression follows.
const OPENERS: [&str; 8] = ["if", "match", "return", "break", "while", "for", "yield", "move"];

/// Stands for any token that is not an operator.
const OPERAND: char = ' ';

/// What the tokens so far leave open.
#[derive(Default)]
pub struct Unclosed(Vec<Level>);

/// The same inside one pair of brackets.
#[derive(Clone, Default)]
struct Level {
    open: usize,
    /// The last two tokens, the later first.
    last: [char; 2],
    /// Whether the last token is joined to the next.
    is_joint: bool,
    is_in_parameters: bool,
    /// Whether the last `|` ended the parameters of a closure.
    has_closure: bool,
}

impl Unclosed {
    /// The most constructs that can be open after `token`, which has `depth` brackets around it.
    pub fn after(&mut self, token: &TokenTree, depth: usize) -> usize {
        self.0.resize(depth + 1, Level::default());
        self.0[depth].add(token);
        self.0.iter().map(|level| level.open).sum()
    }
}

impl Level {
    fn add(&mut self, token: &TokenTree) {
        let (mut character, mut is_joint) = (OPERAND, false);
        match token {
            TokenTree::Ident(word) if word == "else" => self.open = 0,
            TokenTree::Ident(word) if OPENERS.iter().any(|own| word == own) => self.open += 1,
            TokenTree::Group(group) if group.delimiter() == Delimiter::Brace => {
                self.open = self.open.saturating_sub(1);
            }
            TokenTree::Punct(punct) => {
                (character, is_joint) = (punct.as_char(), punct.spacing() == Spacing::Joint);
                self.add_operator(character, is_joint);
            }
            _ => {}
        }
        (self.last, self.is_joint) = ([character, self.last[0]], is_joint);
    }

    fn add_operator(&mut self, character: char, is_joint: bool) {
        match (character, self.last) {
            ('>', ['=', _]) => (self.open, self.is_in_parameters) = (0, false),
            (',' | ';', _) if !self.is_in_parameters => self.open = 0,
            ('|', _) if self.is_in_parameters => {
                (self.is_in_parameters, self.has_closure) = (false, true);
            }
            ('|', [OPERAND, _]) => self.has_closure = false,
            ('|', ['|', OPERAND]) if self.is_joint && !self.has_closure => {}
            ('|', _) => (self.open, self.is_in_parameters) = (self.open + 1, true),
            ('=', ['=' | '!' | '<' | '>' | '.', _]) => {}
            ('=', _) if !is_joint => self.open += 1,
            ('<', [OPERAND, '<']) => self.open += 1,
            ('.', ['.', before]) if before != OPERAND && before != '|' => self.open += 1,
            _ => {}
        }
    }
}

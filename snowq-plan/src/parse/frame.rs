//! The range of a window's `rows(..)`.

use syn::spanned::Spanned;

use super::{Parser, Result};
use crate::Value;
use crate::definition::Expr;

impl Parser<'_> {
    /// The first and the last row of `range`, with `None` for an open end.
    pub(super) fn frame(&mut self, range: &syn::ExprRange) -> Result<[Expr; 2]> {
        let span = range.limits.span();
        let mut bound = |bound: &Option<Box<syn::Expr>>| match bound {
            Some(bound) => self.expr(bound),
            None => Ok(Expr::Literal(Value::Null, self.spans.add(span))),
        };
        let (first, end) = (bound(&range.start)?, bound(&range.end)?);
        let last = match end {
            _ if range.end.is_none() || matches!(range.limits, syn::RangeLimits::Closed(_)) => end,
            Expr::Literal(Value::Int64(end), at) => {
                Expr::Literal(Value::Int64(end.saturating_sub(1)), at)
            }
            _ => {
                let one = Expr::Literal(Value::Int64(1), end.location());
                self.call("sub", span, [end, one])
            }
        };
        Ok([first, last])
    }
}

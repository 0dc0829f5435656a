//! Reads window functions as they are written. [`super::window_plan`] makes operators of them.

use super::aggregate::is_aggregate;
use super::count_distinct::Measure;
use super::expr::{Place, Role};
use super::{Checker, Result};
use crate::definition::{self, Name};
use crate::window::{Rank, WindowFunction};
use crate::{Diagnostic, Expr, ExprKind, Location, Value};

const CLAUSES: [&str; 3] = ["over", "order_by", "rows"];
const OTHERS: [&str; 3] = ["lag", "lead", "cum_sum"];

/// The name of every window function and clause.
pub fn window_names() -> impl Iterator<Item = &'static str> {
    Rank::ALL.map(Rank::name).into_iter().chain(OTHERS).chain(CLAUSES)
}

/// One use of a window function.
#[derive(Clone, PartialEq)]
pub struct Call {
    pub partition: Vec<Expr>,
    /// Each key, and whether it descends.
    pub order: Vec<(Expr, bool)>,
    pub function: WindowFunction,
}

/// The arguments of one of [`CLAUSES`], and where it is.
type Clause<'a> = Option<(&'a [definition::Expr], Location)>;

impl Checker<'_> {
    /// The column that will hold the window function `written`: one past those of the input.
    pub(super) fn window_call(
        &mut self,
        written: &definition::Expr,
        place: &mut Place,
    ) -> Result<Expr> {
        let (inner, [over, order_by, rows]) = clauses(written)?;
        if self.windows.is_none() || !matches!(place.role, Role::Row) {
            let message = "a window can be used only in `select`, `derive`, `filter` and `sort`";
            let is_pick = ["first", "last"].iter().any(|name| inner.call_of(name).is_some());
            let hint = match place.role {
                Role::Group(_) if is_pick && over.is_none() => {
                    "`sort` before this step, and leave the window out"
                }
                Role::Group(_) => {
                    "name the aggregates here, and put the window in a later `derive`"
                }
                _ => "give it a name in an earlier `derive`",
            };
            return Err(Diagnostic::new(inner.location(), message).hint(hint));
        }
        let is_order = |key: &&definition::Expr| {
            ["order_by", "desc"].iter().any(|name| key.call_of(name).is_some())
        };
        if let Some(key) = over.iter().flat_map(|over| over.0).find(is_order) {
            return Err(Diagnostic::new(key.location(), "`over` takes only the partition's keys")
                .hint("put the order after it, as in `.over(key).order_by(desc(x))`"));
        }
        let function = self.window_function(inner, rows, place)?;
        let (mut partition, mut order) = (Vec::new(), Vec::new());
        for key in over.iter().flat_map(|over| over.0) {
            partition.push(self.window_key(key, place)?);
        }
        for key in order_by.iter().flat_map(|order_by| order_by.0) {
            order.push(match key.call_of("desc") {
                Some([value]) => (self.window_key(value, place)?, true),
                _ => (self.window_key(key, place)?, false),
            });
        }
        if let Some(([], location)) = order_by {
            return Err(Diagnostic::new(location, "`order_by` needs at least one key")
                .hint("leave it out to take rows in the order that they have"));
        }
        if let (WindowFunction::Rank(rank @ (Rank::Gapped | Rank::Dense)), None) =
            (&function, order_by)
        {
            let name = rank.name();
            return Err(Diagnostic::new(inner.location(), format!("`{name}` needs an order"))
                .hint(format!("write `{name}().order_by(desc(x))`")));
        }
        let (ty, nullable) = (function.ty(), function.is_nullable());
        let calls = self.windows.get_or_insert_default();
        let at = crate::fuse::position_or_push(calls, Call { partition, order, function });
        Ok(Expr { kind: ExprKind::Column(place.scope.columns.len() + at), ty, nullable })
    }

    fn window_key(&mut self, key: &definition::Expr, place: &mut Place) -> Result<Expr> {
        if let definition::Expr::Literal(_, location) = key {
            return Err(Diagnostic::new(*location, "this key is the same for every row")
                .hint("name a column, with no quotes"));
        }
        self.expr(key, place)
    }

    fn window_function(
        &mut self,
        written: &definition::Expr,
        rows: Clause<'_>,
        place: &mut Place,
    ) -> Result<WindowFunction> {
        let not_one = || {
            Diagnostic::new(written.location(), "this is not an aggregate or a window function")
                .hint("put the window on the function itself, as in `x / sum(x).over(key)`")
        };
        let definition::Expr::Call(name @ Name { text, location }, arguments) = written else {
            return Err(not_one());
        };
        if is_aggregate(name, arguments) {
            let frame = self.frame(rows, place)?;
            return self.framed(written, frame, place);
        }
        if !window_names().any(|known| known == text) {
            super::call::exists(name)?;
            return Err(not_one());
        }
        if let Some((_, location)) = rows {
            return Err(Diagnostic::new(location, format!("`{text}` takes no `rows`"))
                .hint("only an aggregate has a frame, as in `sum(x).rows(-6..=0)`"));
        }
        let rank = Rank::ALL.into_iter().find(|rank| rank.name() == text);
        let usage = match (text.as_str(), rank, &arguments[..]) {
            (_, Some(rank), []) => return Ok(WindowFunction::Rank(rank)),
            ("cum_sum", _, [_]) => {
                let sum = Name { text: "sum".to_owned(), location: *location };
                let frame = [None, Some(Expr::literal(Value::Int64(0)))];
                return self.framed(&definition::Expr::Call(sum, arguments.clone()), frame, place);
            }
            ("lag" | "lead", _, [value, rest @ ..]) if rest.len() < 2 => {
                let value = self.expr(value, place)?;
                let rows = match rest.first() {
                    Some(rows) => self.whole_number(rows, text, place.scope)?,
                    None => Expr::literal(Value::Int64(1)),
                };
                return Ok(WindowFunction::Shift { value, rows, is_lead: text == "lead" });
            }
            (_, Some(_), _) => format!("{text}().order_by(x)"),
            ("cum_sum", ..) => "cum_sum(x)".to_owned(),
            _ => format!("{text}(x)` or `{text}(x, rows).unwrap_or(default)"),
        };
        Err(Diagnostic::new(*location, format!("`{text}` cannot take these arguments"))
            .hint(format!("write `{usage}`")))
    }

    fn framed(
        &mut self,
        written: &definition::Expr,
        frame: [Option<Expr>; 2],
        place: &mut Place,
    ) -> Result<WindowFunction> {
        let Measure { aggregate, is_distinct } = self.measure(written, place)?;
        Ok(WindowFunction::Framed { aggregate, is_distinct, frame })
    }

    fn frame(&mut self, rows: Clause<'_>, place: &Place) -> Result<[Option<Expr>; 2]> {
        use definition::Expr::Literal;
        const HINT: &str = "write `rows(-6..=0)` for this row and the six before it";
        let mut bound = |bound: &definition::Expr| match bound {
            Literal(Value::Null, _) => Ok(None),
            _ => self.whole_number(bound, "rows", place.scope).map(Some),
        };
        match rows {
            None => Ok([None, None]),
            Some(([Literal(Value::Int64(first), _), Literal(Value::Int64(last), _)], location))
                if first > last =>
            {
                Err(Diagnostic::new(location, "this frame holds no rows").hint(HINT))
            }
            Some(([first, last], _)) => Ok([bound(first)?, bound(last)?]),
            Some((_, location)) => {
                Err(Diagnostic::new(location, "`rows` takes one range").hint(HINT))
            }
        }
    }
}

/// The mistake in `written`, if it is a `filter` on a window.
pub fn filtered_window(written: &definition::Expr) -> Option<Diagnostic> {
    let [definition::Expr::Call(Name { text, .. }, _), _] = written.call_of("filter")? else {
        return None;
    };
    let (message, hint) = match window_names().find(|known| known == text)? {
        clause if CLAUSES.contains(&clause) => (
            format!("`filter` goes directly after an aggregate, before `{clause}`"),
            "write `sum(x).filter(condition).over(key)`",
        ),
        "cum_sum" => (
            "`cum_sum` takes no `filter`".to_owned(),
            "write `sum(x).filter(condition).rows(..=0)`",
        ),
        name => (format!("`{name}` takes no `filter`"), "filter the rows in an earlier step"),
    };
    Some(Diagnostic::new(written.location(), message).hint(hint))
}

/// The function inside the clauses of `written`, and each of those.
fn clauses(mut written: &definition::Expr) -> Result<(&definition::Expr, [Clause<'_>; 3])> {
    let mut found = [None; 3];
    while let definition::Expr::Call(Name { text, location }, arguments) = written
        && let Some(at) = CLAUSES.iter().position(|clause| clause == text)
    {
        let Some((inner, rest)) = arguments.split_first() else {
            return Err(Diagnostic::new(*location, format!("`{text}` is a method"))
                .hint(format!("write `sum(x).{text}(..)`")));
        };
        if let Some((_, later)) = found[at].replace((rest, *location)) {
            return Err(Diagnostic::new(later, format!("this window has `{text}` twice"))
                .hint("give one of them all the arguments"));
        }
        written = inner;
    }
    Ok((written, found))
}

//! From a [`definition`](crate::definition) to a [`Plan`]: resolves names, infers types and
//! nullability, and inserts casts.
//!
//! `step` checks each step against the `scope` of columns that reach it, `expr` resolves the names
//! in an expression, `call` picks overloads, and `aggregate` splits the outputs of a grouping.
//! `join`, `table` and `lets` have the steps and names that involve whole chains.

mod aggregate;
mod call;
mod count_distinct;
mod dates;
mod expr;
mod extension;
mod host;
mod join;
mod lets;
mod narrow;
mod rows;
mod scope;
mod step;
mod table;
mod text;
mod window;
mod window_plan;

#[cfg(feature = "parse")]
pub(crate) use self::aggregate::aggregate_names;
#[cfg(feature = "parse")]
pub(crate) use self::call::{is_built_in, is_scalar, no_untyped_call};
pub use self::extension::Extension;
use self::lets::Scalars;
use self::rows::Rows;
use self::scope::Scope;
use crate::definition::{
    BYTES_PER_OPERATION, Chain, MAX_COLUMNS, MAX_NESTED_CHAINS, MAX_SIZE, MAX_STEPS, Name, Query,
};
use crate::diagnostic::{quoted, suggest};
use crate::host::{Host, UserCall};
use crate::{
    Diagnostic, Expr, ExprKind, Location, Node, Plan, Schema, Type, Value, inline_single_uses,
};

type Result<T> = std::result::Result<T, Diagnostic>;

/// A source that a query may read.
#[derive(Clone, Debug)]
pub struct Table {
    /// Its name in the query.
    pub name: String,
    /// Its columns.
    pub schema: Schema,
    /// Second names for some columns, each with the column's position. A first name wins over them.
    pub aliases: Vec<(usize, String)>,
}

impl Table {
    /// A table whose columns have one name each.
    pub fn new(name: impl Into<String>, schema: Schema) -> Self {
        Table { name: name.into(), schema, aliases: Vec::new() }
    }
}

/// A value that a query is given when it is called.
#[derive(Clone, Debug)]
pub struct Parameter {
    /// Its name in the query.
    pub name: Name,
    /// Its type.
    pub ty: Type,
    /// Whether it may be null.
    pub nullable: bool,
    /// Whether it is a slice of such values.
    pub is_slice: bool,
}

/// A query with no mistake in it.
#[derive(Clone, Debug)]
pub struct Checked {
    /// The operators, before any rewrite. Each scan lists all the columns of its source.
    pub plan: Plan,
    /// Where each column of the result got its name.
    pub origins: Vec<Location>,
    /// The user's functions that it calls, in the order of their indices.
    pub calls: Vec<UserCall>,
}

/// Checks `query`, and stops at its first mistake.
///
/// The plan's scans and parameters hold positions in `tables` and `parameters`.
pub fn check(query: &Query, tables: &[Table], parameters: &[Parameter]) -> Result<Checked> {
    check_extended(query, tables, parameters, &[])
}

/// As [`check`], for a query that may use `extensions`. The plan holds their positions too.
pub fn check_extended(
    query: &Query,
    tables: &[Table],
    parameters: &[Parameter],
    extensions: &[&dyn Extension],
) -> Result<Checked> {
    run(Checker { tables, extensions, ..Checker::default() }, query, parameters)
}

/// As [`check`], for a query that is compiled as Rust, and so may call the user's functions.
pub fn check_compiled(
    query: &Query,
    tables: &[Table],
    parameters: &[Parameter],
) -> Result<Checked> {
    run(Checker { tables, calls: Some(Vec::new()), ..Checker::default() }, query, parameters)
}

fn run<'a>(
    mut checker: Checker<'a>,
    query: &'a Query,
    parameters: &'a [Parameter],
) -> Result<Checked> {
    for &Parameter { ref name, ty, nullable, is_slice } in parameters {
        let value = if is_slice {
            checker.slices += 1;
            Host::leaf(&name.text, checker.slices - 1, ty, false)
        } else {
            checker.parameters += 1;
            Expr { kind: ExprKind::Parameter(checker.parameters - 1, Value::Null), ty, nullable }
        };
        checker.names.push((name, Named::Scalar(value)));
    }
    query.lets.iter().try_for_each(|binding| checker.bind(binding))?;
    let rows = checker.chain(&query.chain)?.settled()?;
    let Rows { plan, scope, .. } = checker.with_scalars(rows)?;
    let origins = scope.columns.iter().map(|column| column.origin).collect();
    Ok(Checked {
        plan: inline_single_uses(plan),
        origins,
        calls: checker.calls.unwrap_or_default(),
    })
}

/// What a parameter or a `let` stands for.
enum Named {
    Scalar(Expr),
    /// `first` is there if the chain is one row: the parameter that its first column is.
    Chain {
        rows: Rows,
        first: Option<usize>,
    },
}

#[derive(Default)]
struct Checker<'a> {
    tables: &'a [Table],
    extensions: &'a [&'a dyn Extension],
    /// Parameters and `let`s. A later one hides an earlier one, or a table, of the same name.
    names: Vec<(&'a Name, Named)>,
    /// The operations made so far.
    size: usize,
    /// The expressions that are being checked, each inside the last.
    depth: usize,
    /// The chains that are being checked, each inside the last.
    nesting: usize,
    /// The parameters so far, with those that stand for the columns of `scalars`.
    parameters: usize,
    scalars: Vec<Scalars>,
    /// The parameters that are slices, which are counted apart.
    slices: usize,
    /// The user's functions so far, if the query may call any.
    calls: Option<Vec<UserCall>>,
    /// The shared chains so far.
    shared: usize,
    /// The window functions of the step being checked, if it is one that can have any.
    windows: Option<Vec<window::Call>>,
}

impl<'a> Checker<'a> {
    fn named(&self, name: &str) -> Option<&(&'a Name, Named)> {
        self.names.iter().rfind(|(known, _)| known.text == name)
    }

    fn grow(&mut self, size: usize, location: Location) -> Result<()> {
        self.size += size;
        if self.size > MAX_SIZE { Err(Diagnostic::too_large(location)) } else { Ok(()) }
    }

    fn chain(&mut self, chain: &Chain) -> Result<Rows> {
        /// A step may hold something for every column, so this many count as one operation.
        const COLUMNS_PER_OPERATION: usize = 16;
        if self.nesting > MAX_NESTED_CHAINS {
            let message = format!("this chain is inside more than {MAX_NESTED_CHAINS} others");
            return Err(Diagnostic::new(chain.table.location, message).hint("name it with `let`"));
        }
        self.nesting += 1;
        let before = self.size;
        let mut rows = self.table(&chain.table)?;
        for step in &chain.steps {
            rows = self.step(rows, step)?;
            let long_names = rows.plan.schema.iter().map(|f| f.name.len() / BYTES_PER_OPERATION);
            let size = rows.scope.columns.len() / COLUMNS_PER_OPERATION + long_names.sum::<usize>();
            self.grow(1 + size, step.location)?;
            (rows.steps, rows.size) = (rows.steps + 1, self.size - before);
            within_limits(&rows, step.location)?;
        }
        self.nesting -= 1;
        Ok(rows)
    }

    fn table(&mut self, name: &Name) -> Result<Rows> {
        match self.named(&name.text) {
            Some((_, Named::Chain { rows, .. })) => {
                let rows = rows.clone();
                self.grow(rows.size, name.location)?;
                Ok(rows)
            }
            Some((_, Named::Scalar(_))) => {
                let message = format!("{} is one value, not a table", quoted(&name.text));
                Err(Diagnostic::new(name.location, message))
            }
            None => self.scan(name),
        }
    }

    fn scan(&self, name: &Name) -> Result<Rows> {
        let Some(source) = self.tables.iter().position(|table| table.name == name.text) else {
            let message = format!("there is no table named {}", quoted(&name.text));
            return Err(Diagnostic::new(name.location, message).hint(suggest(
                &name.text,
                "tables",
                self.table_names(),
            )));
        };
        let table = &self.tables[source];
        if table.schema.len() > MAX_COLUMNS {
            let message = format!("{} has more than {MAX_COLUMNS} columns", quoted(&name.text));
            return Err(Diagnostic::new(name.location, message));
        }
        for field in table.schema.iter() {
            if let Some((scalar, Named::Scalar(_))) = self.named(&field.name) {
                return Err(named_like_a_column(scalar));
            }
        }
        let columns = (0..table.schema.len()).collect();
        let node = Node::Scan { source, name: table.name.clone(), columns };
        Ok(Rows::combine(node, Vec::new(), Scope::of_table(table, name.location)))
    }

    fn table_names(&self) -> impl Iterator<Item = &str> {
        let chains = self.names.iter().filter(|(_, named)| matches!(named, Named::Chain { .. }));
        let sources = self.tables.iter().map(|table| table.name.as_str());
        sources.chain(chains.map(|(name, _)| name.text.as_str()))
    }
}

/// Refuses a plan too deep for the later stages, which recurse over it.
fn within_limits(rows: &Rows, location: Location) -> Result<()> {
    if rows.steps > MAX_STEPS {
        Err(Diagnostic::new(location, format!("this chain has more than {MAX_STEPS} steps"))
            .hint("one step can hold many conditions or columns"))
    } else if rows.height > 2 * MAX_STEPS + 1 {
        Err(Diagnostic::new(location, "the steps that lead here need too many operators")
            .hint("run the first of them as a query of their own"))
    } else {
        Ok(())
    }
}

fn named_like_a_column(scalar: &Name) -> Diagnostic {
    let message = format!("{} is also the name of a column", quoted(&scalar.text));
    Diagnostic::new(scalar.location, message).hint("give the parameter or constant another name")
}

//! Checked plans: the operator definitions that the registry builds.

use serde::{Deserialize, Serialize};

use crate::window::{Window, WindowFunction};
use crate::{Aggregate, Expr, Options, Schema};

/// An operator's definition, with those of its inputs and the schema of its output.
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
pub struct Plan {
    /// What the operator does.
    pub node: Node,
    /// The operators that it pulls from.
    pub inputs: Vec<Plan>,
    /// The columns that it gives.
    pub schema: Schema,
}

/// The kinds of operator.
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
pub enum Node {
    /// Reads one of the query's sources.
    Scan {
        /// The position of the source.
        source: usize,
        /// Its name in the query.
        name: String,
        /// The positions of the source's columns to give, in rising order.
        columns: Vec<usize>,
    },
    /// Keeps the rows for which a Bool is true.
    Filter {
        /// The test.
        predicate: Expr,
    },
    /// Computes each output column from the input row.
    Project {
        /// One expression for each field of the schema.
        columns: Vec<Expr>,
    },
    /// Gives one row for each distinct key, or exactly one row if there are no keys.
    HashAggregate {
        /// The first columns of the output.
        keys: Vec<Expr>,
        /// The rest.
        aggregates: Vec<Aggregate>,
    },
    /// Passes every column of its input to an operator that the user has registered.
    Extension {
        /// Its position among the query's extensions.
        index: usize,
        /// The name that it is registered under.
        name: String,
        /// Its settings.
        options: Options,
    },
    /// Matches the rows of two inputs. Positions count through the left's columns, then the right's.
    Join {
        /// Which rows are given.
        kind: JoinKind,
        /// Pairs of a left and a right column of one type, each counted within its own input, that
        /// must be equal and not null. With none, every pair of rows is tried.
        keys: Vec<(usize, usize)>,
        /// What else must be true of a pair.
        condition: Option<Expr>,
        /// The columns to give, in rising order: only the left's for a semi or an anti join.
        columns: Vec<usize>,
        /// Whether the pairs of an inner join must come in the order of the left rows.
        keeps_order: bool,
    },
    /// Orders rows, stably and with nulls last.
    Sort {
        /// The first decides first.
        keys: Vec<SortKey>,
        /// If there are any, only as many rows are needed as these constant Int64s add up to.
        top: Vec<Expr>,
    },
    /// Adds a column for each function of a window. Rows keep their order.
    Window(Window),
    /// Skips some rows, and stops after some. Each number is a constant Int64.
    Limit {
        /// The rows to skip.
        offset: Option<Expr>,
        /// The most rows to give after those.
        count: Option<Expr>,
    },
    /// Gives the rows of each input in turn. Their columns have the same types, in the same order.
    Concat,
    /// Gives the rows of its input, which is computed once for all the nodes with this `id`.
    Shared {
        /// Nodes with one id have equal inputs.
        id: usize,
        /// The positions of the input's columns to give, in rising order.
        columns: Vec<usize>,
    },
    /// Gives the rows of its second input, in whose expressions the columns of the first input's
    /// one row are parameters.
    Scalars {
        /// The position of the parameter that the first column is. The others follow it.
        first: usize,
    },
}

/// Which rows a join gives.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize, Deserialize)]
#[serde(rename_all = "snake_case")]
pub enum JoinKind {
    /// Each matching pair.
    Inner,
    /// Those, and each left row that matches nothing, with nulls on the right.
    Left,
    /// Those, and likewise each right row that matches nothing.
    Full,
    /// Each left row that matches something, once.
    Semi,
    /// Each left row that matches nothing.
    Anti,
}

/// A column to sort by.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize, Deserialize)]
pub struct SortKey {
    /// Its position.
    pub column: usize,
    /// Whether greater values come first.
    pub descending: bool,
}

impl Node {
    /// The name under which the registry holds the node's creator.
    pub fn kind(&self) -> &str {
        match self {
            Node::Scan { .. } => "scan",
            Node::Filter { .. } => "filter",
            Node::Project { .. } => "project",
            Node::HashAggregate { .. } => "hash_aggregate",
            Node::Join { .. } => "join",
            Node::Sort { .. } => "sort",
            Node::Window(_) => "window",
            Node::Limit { .. } => "limit",
            Node::Concat => "concat",
            Node::Shared { .. } => "shared",
            Node::Scalars { .. } => "scalars",
            Node::Extension { .. } => "extension",
        }
    }

    /// Every expression of the node.
    pub fn expressions_mut(&mut self) -> Vec<&mut Expr> {
        match self {
            Node::Scan { .. } | Node::Extension { .. } => Vec::new(),
            Node::Concat | Node::Shared { .. } | Node::Scalars { .. } => Vec::new(),
            Node::Join { condition, .. } => condition.iter_mut().collect(),
            Node::Sort { top, .. } => top.iter_mut().collect(),
            Node::Window(Window { functions, top, .. }) => {
                let all = functions.iter_mut().flat_map(WindowFunction::expressions_mut);
                all.chain(top.as_mut().map(|(_, count)| count)).collect()
            }
            Node::Limit { offset, count } => offset.iter_mut().chain(count).collect(),
            Node::Filter { predicate } => vec![predicate],
            Node::Project { columns } => columns.iter_mut().collect(),
            Node::HashAggregate { keys, aggregates } => keys
                .iter_mut()
                .chain(aggregates.iter_mut().flat_map(|a| &mut a.arguments))
                .collect(),
        }
    }
}

impl Plan {
    /// Calls `edit` on the position and the value of every parameter.
    pub fn edit_parameters(&mut self, mut edit: impl FnMut(&mut usize, &mut crate::Value)) {
        let mut leaf = |leaf: &mut Expr| {
            if let crate::ExprKind::Parameter(position, value) = &mut leaf.kind {
                edit(position, value);
            }
        };
        self.edit(&mut |plan| {
            plan.node.expressions_mut().into_iter().for_each(|e| e.edit_leaves(&mut leaf))
        });
    }

    /// A number above the id of every shared chain and the position of every parameter.
    pub fn number_limit(&mut self) -> usize {
        let mut limit = 0;
        self.edit_parameters(|position, _| limit = limit.max(*position + 1));
        self.edit(&mut |plan| match plan.node {
            Node::Shared { id, .. } => limit = limit.max(id + 1),
            Node::Scalars { first } => limit = limit.max(first + plan.inputs[0].schema.len()),
            _ => {}
        });
        limit
    }

    /// Calls `edit` on each operator, inputs first.
    pub fn edit(&mut self, edit: &mut impl FnMut(&mut Plan)) {
        self.inputs.iter_mut().for_each(|input| input.edit(edit));
        edit(self);
    }
}

/// The form in which a macro hands a checked plan or a kernel's shape to the runtime. Only the same
/// version of this crate reads it.
pub mod encoding {
    use serde::Serialize;
    use serde::de::DeserializeOwned;

    /// The bytes of `value`.
    pub fn encode(value: &impl Serialize) -> Vec<u8> {
        postcard::to_allocvec(value).expect("plans hold nothing that postcard refuses")
    }

    /// The value that [`encode`] wrote, or `None` for other bytes.
    pub fn decode<T: DeserializeOwned>(bytes: &[u8]) -> Option<T> {
        postcard::from_bytes(bytes).ok()
    }
}

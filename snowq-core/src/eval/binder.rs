//! Chooses the kernels for expressions.

use std::sync::Arc;

use snowq_plan::fuse::{self, Shape};
use snowq_plan::signature;
use snowq_plan::{Expr, ExprKind, Field, Function, Schema, Type, Value};

use super::Program;
use super::guard::{self, Guard};
use super::list::{List, Lookup};
use super::program::{Bound, Code, Step};
use crate::data::{Array, Batch, Bounds, Buffer, Coding, Column, DynTable, Facts, Strings};
use crate::exec::{Extent, Operator};
use crate::kernels::user::UserFunction;
use crate::kernels::{Fault, FusedKernel, FusedKernels, matrix, prepared};

type FactsOf<'a> = Box<dyn Fn(usize) -> Facts + 'a>;

/// Binds expressions over the output of one operator.
pub(crate) struct Binder<'a> {
    schema: &'a Schema,
    /// What is known of each column, and about how many rows there are.
    input: Option<(FactsOf<'a>, usize)>,
    kernels: Option<&'a FusedKernels>,
}

/// The steps so far, each with the expression that it computes, so that none is computed twice.
pub(super) type Steps<'e> = Vec<(Option<&'e Expr>, Step)>;

/// Adds a step that nothing else will ask for, and gives its register.
pub(super) fn push(steps: &mut Steps<'_>, step: Step) -> usize {
    steps.push((None, step));
    steps.len() - 1
}

/// How an output must be stored.
#[derive(Clone, Copy, PartialEq)]
pub(crate) enum Form {
    /// As kernels read it.
    Working,
    /// In any way, which spares a column its decoding.
    Stored,
}

impl Form {
    /// The form in which a key's column is encoded.
    pub fn of_key(key: &Expr) -> Form {
        if key.ty == Type::Double { Form::Working } else { Form::Stored }
    }
}

impl<'a> Binder<'a> {
    /// A binder for the output of `input`, which is prepared and has this extent.
    pub fn new(input: &'a dyn Operator, extent: Extent, kernels: &'a FusedKernels) -> Self {
        Binder::over(input.schema(), |column| input.facts(column), extent.rows, kernels)
    }

    /// A binder for about this many `rows`, of which `facts` hold.
    pub fn over(
        schema: &'a Schema,
        facts: impl Fn(usize) -> Facts + 'a,
        rows: usize,
        kernels: &'a FusedKernels,
    ) -> Self {
        Binder { schema, input: Some((Box::new(facts), rows)), kernels: Some(kernels) }
    }

    /// The value of `expr`, which reads no column.
    pub fn constant(expr: &Expr) -> crate::Result<Value> {
        let schema = Schema::default();
        evaluate(expr, &schema, &[])
            .map_err(|fault| super::failure::error(Some(fault), expr, &schema, &[]))
    }

    /// A binder that knows only the schema, and uses only the matrix.
    fn plain(schema: &'a Schema) -> Self {
        Binder { schema, input: None, kernels: None }
    }

    pub fn type_of(&self, column: usize) -> Type {
        self.schema[column].ty
    }

    /// The program whose outputs are `expressions`, in working form.
    pub fn bind<'e>(&self, expressions: impl IntoIterator<Item = &'e Expr>) -> Program {
        self.bind_forms(expressions.into_iter().map(|expr| (expr, Form::Working)))
    }

    /// The program whose outputs are these expressions, each in its form.
    pub fn bind_forms<'e>(
        &self,
        expressions: impl IntoIterator<Item = (&'e Expr, Form)>,
    ) -> Program {
        let mut steps = Steps::new();
        let output = |(expr, form): (&'e Expr, Form)| {
            let register = match expr.as_column().filter(|_| form == Form::Stored) {
                Some(column) => push(&mut steps, Step::Pack(column)),
                None => self.register(expr, None, &mut steps),
            };
            (register, expr.clone(), self.facts(expr, &steps[register].1))
        };
        let outputs = Vec::from_iter(expressions.into_iter().map(output));
        let calls_user = outputs.iter().any(|(_, expr, _)| expr.calls_user());
        let steps = steps.into_iter().map(|(_, step)| step).collect();
        Program::new(Arc::new(Bound { steps, outputs, input: self.schema.clone(), calls_user }))
    }

    fn register<'e>(&self, expr: &'e Expr, guard: Guard, steps: &mut Steps<'e>) -> usize {
        if let Some(register) = steps.iter().position(|(other, _)| *other == Some(expr)) {
            return register;
        }
        let guard = guard.filter(|_| expr.calls_user());
        let step = self.step(expr, guard, steps);
        // A guarded step lacks some rows, so nothing else may use it.
        steps.push((guard.is_none().then_some(expr), step));
        steps.len() - 1
    }

    fn step<'e>(&self, expr: &'e Expr, guard: Guard, steps: &mut Steps<'e>) -> Step {
        let (function, arguments) = match &expr.kind {
            ExprKind::Column(position) => return Step::Load(*position),
            ExprKind::Literal(value) | ExprKind::Parameter(_, value) => {
                return Step::Constant(Column::from_values(expr.ty, [value]));
            }
            ExprKind::Host(_) => unreachable!("a function or a slice is not an operand"),
            ExprKind::Call(function, arguments) => (*function, arguments),
        };
        if self.input.is_some()
            && let Some(value) = constant_value(expr)
        {
            return Step::Constant(Column::from_values(expr.ty, [&value]));
        }
        if let Some((column, table)) = self.dictionary_table(expr) {
            return Step::Lookup { column, table };
        }
        if let Some(dictionary) = labels(expr) {
            let codes = self.label_codes(expr, &dictionary, guard, steps);
            return Step::Label { codes, dictionary };
        }
        if guard.is_none()
            && let Some((kernel, operands)) = self.fused(expr)
        {
            let is_stored = matches!(kernel, Code::Calling { takes_spares: true, .. });
            let register = |operand: &'e Expr| match operand.as_column().filter(|_| is_stored) {
                Some(column) => push(steps, Step::Pack(column)),
                None => self.register(operand, None, steps),
            };
            let operands = operands.into_iter().map(register).collect();
            return Step::Call { kernel, operands, result: expr.ty };
        }
        let mut operands = Vec::new();
        let kernel = if let Some(user) = user_function(expr) {
            let always = || Step::Constant(Column::from_values(Type::Bool, [&Value::Bool(true)]));
            operands.push(guard.unwrap_or_else(|| push(steps, always())));
            Code::Plain(user.kernel)
        } else if let Some((list, _)) = List::test(expr) {
            Code::Prepared(Box::new(Lookup(list, Buffer::new())))
        } else if function.form == signature::Form::Prepared {
            Code::Prepared(prepared::prepare(function, arguments, constant_value))
        } else {
            Code::Plain(matrix::scalar_kernel(function))
        };
        for (at, argument) in arguments.iter().enumerate().filter(|(_, a)| a.as_host().is_none()) {
            let guard = guard::of_argument(expr, at, &operands, guard, steps);
            operands.push(self.register(argument, guard, steps));
        }
        Step::Call { kernel, operands, result: expr.ty }
    }

    /// The fused kernel for the top of `expr`, and its operands.
    fn fused<'e>(&self, expr: &'e Expr) -> Option<(Code, Vec<&'e Expr>)> {
        let kernels = self.kernels.filter(|kernels| !kernels.is_empty())?;
        let ((shape, operands), mut user) = (fuse::fuse(expr)?, None);
        // No rewrite joins the calls of two queries in one expression, so any call finds the query.
        shape.any(&mut |part| {
            user = user_function(part);
            user.is_some()
        });
        let (takes_spares, shape) = (fuse::takes_spares(&shape), Shape::Expr(shape));
        match user.map_or_else(|| kernels.find(&shape), |user| user.find(&shape))? {
            FusedKernel::Expr(kernel) if expr.calls_user() => {
                let is_narrow = operands.iter().all(|operand| self.is_narrow(operand));
                Some((Code::Calling { kernel, is_narrow, takes_spares }, operands))
            }
            FusedKernel::Expr(kernel) => Some((Code::Plain(kernel), operands)),
            _ => None,
        }
    }

    /// Whether `expr` is known to give no Int64 that needs more than 32 bits.
    fn is_narrow(&self, expr: &Expr) -> bool {
        let fits = |known: Bounds| known.min >= i32::MIN.into() && known.max <= i32::MAX.into();
        expr.ty != Type::Int64
            || self.input.as_ref().is_some_and(|(facts, _)| fits(super::bounds::of(expr, facts)))
    }

    /// The register of the code in `dictionary` of `expr`, which only chooses among its strings.
    fn label_codes<'e>(
        &self,
        expr: &'e Expr,
        dictionary: &Strings,
        guard: Guard,
        steps: &mut Steps<'e>,
    ) -> usize {
        let step = match (&expr.kind, Function::find("if", &[Type::Bool, Type::Int64, Type::Int64]))
        {
            (ExprKind::Call(_, arguments), Some(choose)) => {
                let mut operands = vec![self.register(&arguments[0], guard, steps)];
                for (at, branch) in arguments.iter().enumerate().skip(1) {
                    let guard = guard::of_argument(expr, at, &operands, guard, steps);
                    operands.push(self.label_codes(branch, dictionary, guard, steps));
                }
                Step::of(choose, operands)
            }
            (ExprKind::Literal(Value::String(text)), _) => {
                let code = dictionary.find(text).map_or(Value::Null, Value::Int64);
                Step::Constant(Column::from_values(Type::Int64, [&code]))
            }
            _ => Step::Constant(Column::from_values(Type::Int64, [&Value::Null])),
        };
        push(steps, step)
    }

    /// If `expr` reads only a dictionary column that repeats itself: that column, and the value of
    /// `expr` for each code and then for null. An entry that fails leaves it to be computed by row.
    pub fn dictionary_table(&self, expr: &Expr) -> Option<(usize, Column)> {
        let ((facts, rows), column) = (self.input.as_ref()?, fuse::sole_text_column(expr)?);
        // A dictionary has entries that no selected row has, which a user's function must not see.
        let dictionary =
            facts(column).dictionary.filter(|d| d.count() <= rows / 2 && !expr.calls_user())?;
        let mut expr = expr.clone();
        expr.renumber(|_| 0);
        let schema = Schema::new([Field::nullable("", Type::String)]);
        let entries = Batch::unchecked(dictionary.count() + 1, vec![entries(dictionary)]);
        let mut program = Binder::plain(&schema).bind([&expr]);
        if program.compute(&entries) {
            return None;
        }
        let mut table = program.output(0, &entries).slice(0..entries.len());
        if expr.ty == Type::String {
            // A table's text is a dictionary, which makes the result a cheap key in its turn.
            table =
                DynTable::new(schema, [Batch::unchecked(table.len(), vec![table])]).ok()?.column(0);
        }
        Some((column, table))
    }

    fn facts(&self, expr: &Expr, step: &Step) -> Facts {
        match (step, &self.input) {
            (Step::Load(column) | Step::Pack(column), Some((facts, _))) => facts(*column),
            (Step::Lookup { table, .. } | Step::Constant(table), Some(_)) => {
                let dictionary = table.strings().filter(|strings| strings.is_dictionary()).cloned();
                let is_ordered = expr.ty != Type::String || dictionary.is_some();
                let bounds = if is_ordered { Bounds::of_column(table) } else { Bounds::ALL };
                Facts { bounds, dictionary, may_be_null: expr.nullable }
            }
            (Step::Label { dictionary, .. }, _) => {
                let bounds = Bounds { min: 0, max: dictionary.count() as i64 - 1 };
                Facts {
                    bounds,
                    dictionary: Some(Arc::clone(dictionary)),
                    may_be_null: expr.nullable,
                }
            }
            (_, Some((facts, _))) => Facts {
                bounds: super::bounds::of(expr, facts),
                ..Facts::of_type(expr.ty, expr.nullable)
            },
            _ => Facts::of_type(expr.ty, expr.nullable),
        }
    }
}

fn user_function(call: &Expr) -> Option<Arc<UserFunction>> {
    Some(call.user_function()?.get().expect("a compiled query is given its functions"))
}

/// If `expr` is an `if` that only chooses among literal strings, a dictionary of those.
fn labels(expr: &Expr) -> Option<Arc<Strings>> {
    let (mut texts, mut branches) = (Vec::new(), vec![expr]);
    while let Some(branch) = branches.pop() {
        match &branch.kind {
            _ if branch.ty != Type::String => return None,
            ExprKind::Literal(Value::String(text)) if !text.is_empty() => texts.push(text.as_str()),
            ExprKind::Literal(_) => {}
            _ => branches.extend(&branch.call_of("if")?[1..]),
        }
    }
    texts.sort_unstable();
    texts.dedup();
    Some(Arc::new(Strings::dictionary(texts.into_iter())))
}

/// Each string of `dictionary`, then a null.
fn entries(dictionary: Arc<Strings>) -> Column {
    let mut array = Array::default();
    let count = dictionary.count();
    let codes = array.reset_coded::<i64>(Type::String, &Coding::Text(dictionary));
    codes.values.extend_with(count, |code| code as i64);
    codes.push(None);
    array.into()
}

/// The value of `expr` for one row of `schema`, or why it has none.
pub(super) fn evaluate(expr: &Expr, schema: &Schema, row: &[Value]) -> Result<Value, Fault> {
    if let ExprKind::Literal(value) | ExprKind::Parameter(_, value) = &expr.kind {
        return Ok(value.clone());
    }
    let columns =
        schema.iter().zip(row).map(|(field, value)| Column::from_values(field.ty, [value]));
    let batch = Batch::unchecked(1, columns.collect());
    let mut program = Binder::plain(schema).bind([expr]);
    program.compute_reached(&batch);
    let result = program.output(0, &batch);
    result
        .nulls()
        .and_then(|marks| Fault::in_mark(marks[0]))
        .map_or_else(|| Ok(result.value(0)), Err)
}

/// The value of `expr` if it reads no column and does not fail. One that fails is an error only for
/// the rows that reach it.
pub(crate) fn constant_value(expr: &Expr) -> Option<Value> {
    expr.is_constant().then(|| evaluate(expr, &Schema::default(), &[]).ok())?
}

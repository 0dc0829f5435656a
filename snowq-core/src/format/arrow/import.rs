//! Arrow's schemas and record batches as SnowQ's.

use std::ops::Range;
use std::sync::Arc;

use arrow_array::cast::AsArray;
use arrow_array::{ArrayRef, RecordBatch, make_array};
use snowq_plan::{Field, Schema, Type};

use super::convert::{Convert, converter, value_type};
use super::scan::{Cells, Origin, scan};
use super::{dictionary, in_column};
use crate::data::{Batch, Column, DynTable, Narrow};
use crate::exec::{self, ExecutionContext};
use crate::format::data_file::{Misfit, Wanted, widens};
use crate::format::names;
use crate::{Error, Result};

/// The schema that Arrow data of this schema is read with.
///
/// A column whose type SnowQ has no match for is an error.
pub fn from_schema(schema: &arrow_schema::Schema) -> Result<Schema> {
    let fields = schema.fields().iter().map(|field| {
        let (ty, _) = supported(field)?;
        let nullable = field.is_nullable() || ty == Type::Null;
        Ok(Field { name: field.name().clone(), ty, nullable })
    });
    Ok(Schema::new(fields.collect::<Result<Vec<_>>>()?))
}

/// A copy of `batch`, which must fit `schema` as [`from_schema`] reads its types.
///
/// A decimal becomes the nearest Double. Any other value that SnowQ cannot hold exactly is an error.
pub fn from_record_batch(schema: &Schema, batch: &RecordBatch) -> Result<Batch> {
    let columns = batch.schema_ref().fields().iter().zip(batch.columns()).map(|(field, array)| {
        let mut column = Column::default();
        cells(field, array, &mut None)?
            .convert(0..array.len(), &mut column)
            .map_err(|Misfit { row, reason }| in_row(field.name(), row as u64 + 1, reason))?;
        Ok(column)
    });
    let copy = Batch::unchecked(batch.num_rows(), columns.collect::<Result<_>>()?);
    copy.check(schema)?;
    Ok(copy)
}

/// A table of the rows of `batches`, each read as by [`from_record_batch`], on all cores.
pub fn from_record_batches<E: Into<Error>>(
    schema: &arrow_schema::Schema,
    batches: impl IntoIterator<Item = Result<RecordBatch, E>>,
) -> Result<DynTable> {
    let schema = from_schema(schema)?;
    let in_order = |found: &arrow_schema::Schema| match found.fields().len() {
        len if len == schema.len() => Ok(Vec::from_iter(0..len)),
        len => Err(Error::Schema(format!("{len} columns for a schema of {}", schema.len()))),
    };
    let batches = batches.into_iter().map(|batch| batch.map_err(Into::into));
    collect(&ExecutionContext::new(), &schema, &[], batches, in_order)
}

/// A table of the columns of `batches` that `schema` names, with values within `narrow`.
pub(crate) fn by_name(
    ctx: &ExecutionContext,
    schema: &Schema,
    narrow: &[Option<Narrow>],
    batches: impl Iterator<Item = RecordBatch>,
) -> Result<DynTable> {
    collect(ctx, schema, narrow, batches.map(Ok), |found| {
        let spelt = Vec::from_iter(found.fields().iter().map(|field| field.name().clone()));
        let place = |Field { name, .. }: &Field| {
            names::find(&spelt, name).map_err(|count| {
                let reason = names::mismatch("the record batch", count);
                in_column(name, format!("{reason}: `{}`", names::list(&spelt)))
            })
        };
        schema.iter().map(place).collect()
    })
}

/// A table of `schema`, whose fields stand in each batch at the `places` for that batch's schema.
fn collect(
    ctx: &ExecutionContext,
    schema: &Schema,
    narrow: &[Option<Narrow>],
    batches: impl Iterator<Item = Result<RecordBatch>>,
    places: impl Fn(&arrow_schema::Schema) -> Result<Vec<usize>>,
) -> Result<DynTable> {
    let (mut held, mut dictionaries) = (Vec::new(), vec![None; schema.len()]);
    for batch in batches {
        let batch = batch?;
        let columns = places(batch.schema_ref())?.into_iter().zip(schema.iter());
        let columns = columns.zip(&mut dictionaries).map(|((place, field), last)| {
            let found = batch.schema_ref().field(place);
            match supported(found)? {
                (ty, _) if widens(ty, field.ty) => cells(found, batch.column(place), last),
                (ty, _) => Err(in_column(
                    &field.name,
                    format!("the record batch has {ty} here, and the schema says {}", field.ty),
                )),
            }
        });
        held.push((batch.num_rows(), columns.collect::<Result<_>>()?));
    }
    let wanted = schema.iter().enumerate().map(|(place, field)| Wanted {
        place,
        key: field.name.clone(),
        field: field.clone(),
        narrow: narrow.get(place).copied().flatten(),
    });
    // The producer's memory is released here, and not by whichever worker ends last.
    let held = Arc::<[_]>::from(held);
    exec::collect(ctx, &mut *scan(Held(held.clone()), wanted.collect()), true)
}

fn supported(field: &arrow_schema::Field) -> Result<(Type, Convert)> {
    converter(value_type(field.data_type())).ok_or_else(|| {
        in_column(field.name(), format!("the type {} is not supported", field.data_type()))
    })
}

/// Makes `array` ready to convert. `last` keeps a dictionary, which the next array may share.
fn cells(
    field: &arrow_schema::Field,
    array: &ArrayRef,
    last: &mut Option<(ArrayRef, Column)>,
) -> Result<Cells> {
    let (ty, convert) = supported(field)?;
    let Some(keyed) = array.as_any_dictionary_opt() else {
        return Ok(Cells::Plain(array.clone(), convert));
    };
    let values = keyed.values();
    let entries = match last.take() {
        Some((known, entries)) if known.to_data().ptr_eq(&values.to_data()) => entries,
        _ => dictionary::entries(ty, convert, std::slice::from_ref(values))
            .map_err(|fault| in_column(field.name(), fault))?,
    };
    *last = Some((values.clone(), entries.clone()));
    Ok(Cells::Keyed(make_array(keyed.keys().to_data()), entries))
}

fn in_row(name: &str, row: u64, reason: String) -> Error {
    Error::Arrow(format!("row {row}, column {name:?}: {reason}"))
}

/// The number of rows and the wanted columns of each of some record batches.
struct Held(Arc<[(usize, Vec<Cells>)]>);

impl Origin for Held {
    fn batches(&self) -> impl Iterator<Item = (usize, bool)> {
        self.0.iter().map(|&(rows, _)| (rows, true))
    }

    fn load(&self, at: usize, rows: Range<usize>) -> Result<Vec<Cells>> {
        let slice = |cells: &Cells| {
            let mut cells = cells.clone();
            let (Cells::Plain(array, _) | Cells::Keyed(array, _)) = &mut cells;
            *array = array.slice(rows.start, rows.len());
            cells
        };
        Ok(self.0[at].1.iter().map(slice).collect())
    }

    fn error(&self, wanted: &Wanted, row: u64, reason: String) -> Error {
        in_row(&wanted.field.name, row, reason)
    }
}

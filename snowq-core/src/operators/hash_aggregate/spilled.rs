//! A worker's runs in a temporary file, from which one partition at a time is read.

use std::ops::Range;
use std::sync::Arc;

use snowq_plan::Type;

use super::Accumulator;
use super::runs::{Run, Store};
use crate::Result;
use crate::data::{Buffer, Column};
use crate::exec::ExecutionContext;
use crate::kernels::States;
use crate::keys::Keys;
use crate::spill::{SpillFiles, Stored};

/// What was a [`Store`].
pub(super) struct Spilled {
    /// Its runs, without their starts.
    pub runs: Vec<Run>,
    pub len: usize,
    /// The type of each operand.
    pub types: Vec<Type>,
    files: Arc<SpillFiles>,
    /// Each partition's rows and states of all the runs, unless it has none.
    partitions: Vec<Option<Stored>>,
}

impl Spilled {
    pub fn write<K: Keys>(
        ctx: &ExecutionContext,
        files: &Arc<SpillFiles>,
        accumulator: &Accumulator,
        store: Store<K>,
    ) -> Result<Spilled> {
        let (mut scratch, mut states, mut places) =
            (Buffer::new(), States::default(), Buffer::new());
        let mut picked = [Buffer::<u32>::new(), Buffer::new()];
        let write = |partition: usize| {
            ctx.check()?;
            picked.iter_mut().for_each(Buffer::clear);
            let spans = Vec::from_iter(store.runs.iter().map(|run| {
                let Range { start, end } = run.starts[partition]..run.starts[partition + 1];
                let picked = &mut picked[usize::from(run.holds_states)];
                picked.extend_with(end - start, |at| (start + at) as u32);
                [picked.len() - (end - start), picked.len()]
            }));
            let [rows, groups] = &picked;
            if rows.is_empty() && groups.is_empty() {
                return Ok(None);
            }
            // Merging into empty states copies just the text that these groups hold.
            states.clear();
            accumulator.grow(&mut states, groups.len());
            places.clear();
            places.extend_with(groups.len(), |at| at as u32);
            accumulator.merge(&mut states, &places, &store.states, groups);
            let stored = files.store(&mut scratch, |out| {
                out.list(&spans);
                store.rows.keys.write(rows, out);
                store.rows.operands.iter().for_each(|operand| out.column(operand, rows));
                store.state_keys.write(groups, out);
                states.write(out);
            });
            stored.map(Some)
        };
        let count = store.runs.first().map_or(0, |run| run.starts.len() - 1);
        let partitions = (0..count).map(write).collect::<Result<_>>()?;
        let runs = store.runs.iter().map(|run| Run { starts: Vec::new(), ..*run }).collect();
        let types = store.rows.operands.iter().map(Column::ty).collect();
        Ok(Spilled { runs, len: store.len(), types, files: Arc::clone(files), partitions })
    }

    /// Overwrites `store` with one partition, and gives where each
    /// run's part of it starts and ends. There are none if the partition is empty.
    pub fn read<K: Keys>(
        &self,
        partition: usize,
        scratch: &mut Buffer<u8>,
        store: &mut Store<K>,
    ) -> Result<Vec<[usize; 2]>> {
        let Some(stored) = &self.partitions[partition] else { return Ok(Vec::new()) };
        let from = &mut self.files.load(stored, scratch)?;
        let spans = from.list().to_vec();
        store.rows.keys.read(from);
        for (operand, &ty) in store.rows.operands.iter_mut().zip(&self.types) {
            from.column(ty, operand.overwrite());
        }
        store.state_keys.read(from);
        store.states.read(from);
        Ok(spans)
    }
}

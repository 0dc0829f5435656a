//! Joins inputs whose smaller does not fit in memory.
//!
//! Both are dealt into partitions by a hash of their keys, in temporary files. A few partitions make
//! a morsel, which one worker joins as it would any two inputs. If one is still too large, that join
//! spills in its turn, by another hash.

use std::hash::BuildHasher;
use std::ops::Range;
use std::sync::{Arc, Mutex, PoisonError};

use snowq_plan::Schema;

use super::Join;
use crate::Result;
use crate::data::{Batch, Buffer, Column, IntCell, each_int};
use crate::exec::{
    self, BoxedOperator, ExecutionContext, Extent, MorselReader, Operator, Piece, Slot,
    SourceOperator,
};
use crate::kernels::order_key;
use crate::keys::Partitioner;
use crate::spill::{Block, Spool, SpoolReader};

const PARTITIONS: usize = 256;
/// What a morsel's smaller side should cost, so that its index stays near the cache.
const MORSEL_COST: usize = 16 << 20;

/// One input, in partitions.
pub(super) struct Side {
    spool: Arc<Spool>,
    keys: Vec<usize>,
    /// The same for both sides.
    hasher: crate::hash::Mixed,
    blocks: Mutex<Vec<Vec<Block>>>,
}

impl Side {
    pub fn new(
        ctx: &ExecutionContext,
        input: &dyn Operator,
        keys: &[usize],
        hasher: &crate::hash::Mixed,
    ) -> Self {
        let (spool, blocks) = (Arc::new(Spool::of(ctx, input)), Mutex::default());
        Side { spool, keys: keys.to_vec(), hasher: hasher.clone(), blocks }
    }

    pub fn add(&self, ctx: &ExecutionContext, piece: Piece) -> Result<()> {
        let batch = exec::contiguous(ctx, piece.table)?.as_batch();
        let mut hashes = Buffer::filled(batch.len(), 0);
        self.keys.iter().try_for_each(|&key| self.mix(ctx, &batch.columns()[key], &mut hashes))?;
        let (mut partitioner, mut scratch) = (Partitioner::new(PARTITIONS), Buffer::new());
        let (rows, starts) =
            partitioner.sort_by(batch.len(), |row| hashes[row] as usize % PARTITIONS);
        for (partition, &[start, end]) in starts.array_windows().enumerate() {
            // A partition with many rows of one key is cut, so that no block is large.
            for rows in rows[start..end].chunks((batch.len() / (PARTITIONS / 4)).max(1024)) {
                ctx.check()?;
                let block = self.spool.write(&batch, rows, &mut scratch)?;
                let mut blocks = self.blocks.lock().unwrap_or_else(PoisonError::into_inner);
                blocks.resize(PARTITIONS, Vec::new());
                blocks[partition].push(block);
            }
        }
        Ok(())
    }

    /// Adds a key column to each row's hash, by its values, however they are stored.
    fn mix(&self, ctx: &ExecutionContext, column: &Column, hashes: &mut [u32]) -> Result<()> {
        let mut part = Column::default();
        for (at, hashes) in hashes.chunks_mut(1024).enumerate() {
            ctx.check()?;
            part.overwrite().decode_range(column, 1024 * at..1024 * at + hashes.len(), None);
            for (row, hash) in hashes.iter_mut().enumerate() {
                let number = each_int!(part.cells(), v => v[row].wide(), v => order_key(v[row]));
                *hash = match part.strings() {
                    // A null matches nothing, so such rows may go anywhere.
                    _ if part.is_null(row) => self.hasher.hash_one((at, row)),
                    Some(strings) => self.hasher.hash_one((*hash, strings.get(number))),
                    None => self.hasher.hash_one((*hash, number)),
                } as u32;
            }
        }
        Ok(())
    }

    fn into_parts(self) -> (Arc<Spool>, Vec<Vec<Block>>) {
        let mut blocks = self.blocks.into_inner().unwrap_or_else(PoisonError::into_inner);
        blocks.resize(PARTITIONS, Vec::new());
        (self.spool, blocks)
    }
}

struct Shared {
    join: Join,
    /// For the left and the right, the blocks of each partition.
    sides: [(Arc<Spool>, Vec<Vec<Block>>); 2],
    morsels: Vec<Range<usize>>,
}

/// One worker's reader of the joined partitions.
pub(super) struct Partitions {
    shared: Arc<Shared>,
    /// The join of the morsel that is being read, and the context of one thread that it runs in.
    running: Option<(BoxedOperator, ExecutionContext)>,
}

impl Partitions {
    /// Each worker is to hold about `room` bytes at most.
    pub fn new(join: Join, sides: [Side; 2], room: usize) -> Self {
        let (sides, room) = (sides.map(Side::into_parts), room.min(MORSEL_COST));
        let (mut morsels, mut filled) = (Vec::<Range<usize>>::new(), [0; 2]);
        for partition in 0..PARTITIONS {
            let cost = |block: &Block| super::COST.of(block.size(), block.rows);
            let costs = sides
                .each_ref()
                .map(|(_, blocks)| blocks[partition].iter().map(cost).sum::<usize>());
            filled = [0, 1].map(|side| filled[side] + costs[side]);
            match morsels.last_mut() {
                // The larger side is bounded too, so that the workers have morsels to share.
                Some(last)
                    if filled[0].min(filled[1]) <= room && filled[0].max(filled[1]) <= 8 * room =>
                {
                    last.end += 1
                }
                _ => {
                    morsels.push(partition..partition + 1);
                    filled = costs;
                }
            }
        }
        Partitions { shared: Arc::new(Shared { join, sides, morsels }), running: None }
    }
}

impl MorselReader for Partitions {
    const NAME: &'static str = "HashJoin";

    fn schema(&self) -> &Schema {
        &self.shared.join.schema
    }

    fn prepare(&mut self, _: &ExecutionContext, _: Slot) -> Result<Extent> {
        let Shared { sides, morsels, .. } = &*self.shared;
        let rows = sides
            .each_ref()
            .map(|(_, blocks)| blocks.iter().flatten().map(|block| block.rows).sum::<usize>());
        Ok(Extent { seeks_slowly: true, ..Extent::new(Some(morsels.len()), rows[0].max(rows[1])) })
    }

    fn fork(&self) -> Self {
        Partitions { shared: Arc::clone(&self.shared), running: None }
    }

    fn seek(&mut self, ctx: &ExecutionContext, morsel: usize) -> Result<bool> {
        self.running = None;
        let Shared { join, sides, morsels } = &*self.shared;
        let Some(partitions) = morsels.get(morsel) else { return Ok(false) };
        let input = |(spool, blocks): &(Arc<Spool>, Vec<Vec<Block>>)| {
            let (blocks, columns) = (blocks[partitions.clone()].concat(), 0..spool.schema.len());
            SourceOperator::boxed(SpoolReader::new(spool, blocks.into(), columns.collect()))
        };
        let join = Join { spills: join.spills + 1, ..join.clone() };
        let (mut operator, ctx) = (join.operator(sides.iter().map(input).collect()), ctx.alone());
        operator.open(&ctx).and_then(|()| operator.prepare(&ctx))?;
        self.running = Some((operator, ctx));
        Ok(true)
    }

    fn read(&mut self, ctx: &ExecutionContext, batch: &mut Batch) -> Result<bool> {
        let Some((operator, alone)) = &mut self.running else { return Ok(false) };
        ctx.check()?;
        while operator.next(alone, batch)? {
            if !batch.is_empty() {
                return Ok(true);
            }
        }
        self.running = None;
        Ok(false)
    }

    fn close(&mut self, _: &ExecutionContext) {
        self.running = None;
    }
}

//! Sorts keys into partitions by a hash that is the same in every run, since it decides row order.

use std::hash::BuildHasher;

use super::Keys;
use crate::data::Buffer;

/// One worker's memory for partitioning.
pub(crate) struct Partitioner {
    partitions: usize,
    of_row: Buffer<u16>,
    order: Buffer<u32>,
}

impl Partitioner {
    /// The most partitions.
    pub const LIMIT: usize = 1024;

    pub fn new(partitions: usize) -> Self {
        assert!((1..=Self::LIMIT).contains(&partitions));
        Partitioner { partitions, of_row: Buffer::new(), order: Buffer::new() }
    }

    pub fn partitions(&self) -> usize {
        self.partitions
    }

    /// The places of `keys` sorted by partition, stably; and where each partition starts among them,
    /// then where the last ends.
    pub fn sort<K: Keys>(&mut self, keys: &K) -> (&[u32], Vec<usize>) {
        let (hasher, scale) = (crate::hash::fixed(), self.partitions as u64);
        self.sort_by(keys.count(), |at| {
            (((hasher.hash_one(keys.key(at)) >> 32) * scale) >> 32) as usize
        })
    }

    /// As [`sort`](Self::sort), for `len` rows whose partitions are given.
    pub fn sort_by(
        &mut self,
        len: usize,
        partition_of: impl Fn(usize) -> usize,
    ) -> (&[u32], Vec<usize>) {
        let Partitioner { partitions, of_row, order } = self;
        if *partitions == 1 {
            order.clear();
            order.extend_with(len, |at| at as u32);
            return (order, vec![0, len]);
        }
        let mut next = [0u32; Self::LIMIT];
        of_row.clear();
        of_row.extend_with(len, |at| {
            let partition = partition_of(at);
            next[partition % Self::LIMIT] += 1;
            partition as u16
        });
        let mut starts = Vec::with_capacity(*partitions + 1);
        starts.push(0);
        for next in &mut next[..*partitions] {
            let start = starts[starts.len() - 1];
            starts.push(start + std::mem::replace(next, start as u32) as usize);
        }
        order.resize(len, 0);
        let order = &mut order[..];
        for (&partition, row) in of_row.iter().zip(0..) {
            let next = &mut next[usize::from(partition) % Self::LIMIT];
            order[*next as usize] = row;
            *next += 1;
        }
        (order, starts)
    }
}

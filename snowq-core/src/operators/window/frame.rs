//! Which positions a frame holds. Neither of its ends ever moves back.

use std::ops::Range;

use super::partitions::{self, Partitions, TASK_ROWS};

pub(super) struct Frame<'a> {
    pub partitions: &'a Partitions,
    /// From a row to the start of its frame and to its end, before those are held to the partition.
    start: i64,
    end: i64,
    /// Whether every frame starts where its partition does.
    pub is_cumulative: bool,
    reaches_an_end: bool,
}

impl<'a> Frame<'a> {
    /// The frame from `first` to `last`, or to the partition's end where there is none.
    pub fn new([first, last]: [Option<i64>; 2], partitions: &'a Partitions) -> Self {
        let reach = partitions.longest() as i64;
        let start = first.unwrap_or(-reach).clamp(-reach, reach);
        let end = (last.unwrap_or(reach).clamp(-reach - 1, reach) + 1).max(start);
        let is_cumulative = start == -reach;
        Frame {
            partitions,
            start,
            end,
            is_cumulative,
            reaches_an_end: is_cumulative || end > reach,
        }
    }

    /// The most rows in a frame, or 1 if that is none.
    pub fn width(&self) -> usize {
        (self.end - self.start).max(1) as usize
    }

    /// Runs of positions, so long that their frames hold few others.
    pub fn tasks(&self) -> Vec<Range<usize>> {
        match self.reaches_an_end {
            true => self.partitions.whole_tasks(),
            false => partitions::cut(self.partitions.rows().len(), TASK_ROWS.max(4 * self.width())),
        }
    }

    /// Calls `visit` with each of `positions` and the positions of its frame.
    #[inline(always)]
    pub fn each(&self, positions: Range<usize>, mut visit: impl FnMut(usize, Range<usize>)) {
        for partition in self.partitions.within(positions.clone()) {
            let held = |at: i64| at.max(partition.start as i64).min(partition.end as i64) as usize;
            for at in partition.start.max(positions.start)..partition.end.min(positions.end) {
                visit(at, held(at as i64 + self.start)..held(at as i64 + self.end));
            }
        }
    }

    /// From the start of the first frame of `positions`, which are not none, to the end of the last.
    pub fn span(&self, positions: Range<usize>) -> Range<usize> {
        let mut span = 0..0;
        self.each(positions.start..positions.start + 1, |_, frame| span.start = frame.start);
        self.each(positions.end - 1..positions.end, |_, frame| span.end = frame.end);
        span
    }
}

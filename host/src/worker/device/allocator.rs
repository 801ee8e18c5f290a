//! Placing buffers in an arena, for programs, populations and batches alike.
//!
//! A buffer either keeps its memory for as long as the arena lives, or is a [`Temporary`], which
//! shares a block with others that are never alive at the same time.

use std::cmp::Reverse;
use std::collections::BTreeMap;
use std::ops::Range;

/// A temporary takes no block that is more than this many times its size, which a larger one may soon need.
const MAX_OVERSIZE: usize = 4;

/// Where a buffer starts in a device's memory.
#[derive(Clone, Copy)]
pub enum Place {
    /// At this offset of the arena.
    Arena(usize),
    /// At this address, in memory that something else owns.
    Outside(u64),
}

/// The order in which kernels run. Each is a *stage*, and is known by its position.
pub struct Stages {
    /// For each stage, the earlier ones that it waits for.
    predecessors: Vec<Vec<usize>>,
    is_sequence: bool,
}

impl Stages {
    /// Each waits for the one before it.
    pub fn in_turn(count: usize) -> Self {
        let predecessors = (0..count).map(|stage| Vec::from_iter(stage.checked_sub(1))).collect();
        Self { predecessors, is_sequence: true }
    }

    /// Each waits only for its own predecessors, and may run beside any other.
    pub fn graph(predecessors: Vec<Vec<usize>>) -> Self {
        Self { predecessors, is_sequence: false }
    }

    pub fn predecessors(&self, stage: usize) -> &[usize] {
        &self.predecessors[stage]
    }

    /// The most stages that depend on each other in a row.
    pub fn depth(&self) -> usize {
        let mut depths = Vec::with_capacity(self.predecessors.len());
        for earlier in &self.predecessors {
            depths.push(1 + earlier.iter().map(|&stage| depths[stage]).max().unwrap_or(0));
        }
        depths.into_iter().max().unwrap_or(0)
    }
}

/// A buffer that is dead once the stages that read it have ended.
#[derive(Clone, Copy)]
pub struct Temporary {
    bytes: usize,
    writer: usize,
    /// The writer itself, while no other stage reads it.
    last_reader: usize,
    has_several_readers: bool,
}

impl Temporary {
    pub fn new(bytes: usize, writer: usize) -> Self {
        Self { bytes, writer, last_reader: writer, has_several_readers: false }
    }

    /// Adds a reader, which is no earlier than the others.
    pub fn read_in(&mut self, stage: usize) {
        self.has_several_readers |= self.last_reader != self.writer && self.last_reader != stage;
        self.last_reader = stage;
    }
}

/// Hands out the offsets of one arena. Sizes saturate, so an absurd request is refused when the arena is allocated.
#[derive(Default)]
pub struct Allocator {
    end: usize,
}

impl Allocator {
    /// The bytes handed out so far.
    pub fn end(&self) -> usize {
        self.end
    }

    /// Memory that nothing else gets. A large block starts on a boundary that suits the GPU's memory transactions.
    pub fn take(&mut self, bytes: usize) -> Range<usize> {
        let alignment = if bytes >= 1024 { 256 } else { 16 };
        let start = self.end.checked_next_multiple_of(alignment).unwrap_or(usize::MAX);
        self.end = start.saturating_add(bytes);
        start..self.end
    }

    /// The offset of each temporary. They share memory only with each other.
    ///
    /// What is free when a stage ends passes to the first stage that waits for it. So reuse never
    /// makes a stage wait for one that it could have run beside.
    pub fn share(&mut self, stages: &Stages, temporaries: &[Temporary]) -> Vec<usize> {
        let mut waiting = Vec::from_iter((0..temporaries.len()).filter(|&k| temporaries[k].bytes > 0));
        waiting.sort_by_key(|&k| (temporaries[k].writer, Reverse(temporaries[k].bytes)));
        let mut waiting = waiting.into_iter().peekable();

        let mut block_sizes = Vec::new();
        let mut blocks = vec![None; temporaries.len()];
        let mut free_after = vec![FreeList::default(); stages.predecessors.len()];
        for (stage, predecessors) in stages.predecessors.iter().enumerate() {
            let mut free = FreeList::default();
            predecessors.iter().for_each(|&earlier| free.merge(std::mem::take(&mut free_after[earlier])));
            while let Some(k) = waiting.next_if(|&k| temporaries[k].writer == stage) {
                let temporary = temporaries[k];
                let block = free.remove_nearest(temporary.bytes).unwrap_or_else(|| {
                    block_sizes.push(0);
                    block_sizes.len() - 1
                });
                block_sizes[block] = temporary.bytes.max(block_sizes[block]);
                blocks[k] = Some(block);
                // In a graph, the end of the last reader says nothing about the other readers.
                if stages.is_sequence || !temporary.has_several_readers {
                    free_after[temporary.last_reader].insert(block, block_sizes[block]);
                }
            }
            free_after[stage].merge(free);
        }
        // Blocks may grow until here, so they get their offsets last.
        let offsets = Vec::from_iter(block_sizes.into_iter().map(|bytes| self.take(bytes).start));
        blocks.into_iter().map(|block| block.map_or(self.end, |block| offsets[block])).collect()
    }
}

/// The numbers of free blocks, by their size.
#[derive(Clone, Default)]
struct FreeList(BTreeMap<usize, Vec<usize>>);

impl FreeList {
    fn insert(&mut self, block: usize, bytes: usize) {
        self.0.entry(bytes).or_default().push(block);
    }

    fn merge(&mut self, mut other: Self) {
        if other.0.len() > self.0.len() {
            std::mem::swap(self, &mut other);
        }
        for (bytes, blocks) in other.0 {
            self.0.entry(bytes).or_default().extend(blocks);
        }
    }

    /// The smallest block that holds `bytes` without being far too large, or else the one that must grow least.
    fn remove_nearest(&mut self, bytes: usize) -> Option<usize> {
        let fitting = self.0.range(bytes..=bytes.saturating_mul(MAX_OVERSIZE)).next();
        let (&size, _) = fitting.or_else(|| self.0.range(..bytes).next_back())?;
        let blocks = self.0.get_mut(&size)?;
        let block = blocks.pop();
        if blocks.is_empty() {
            self.0.remove(&size);
        }
        block
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    /// The arena's size for stages in turn, each of which reads only what the one before it wrote.
    fn pipeline_bytes(sizes: &[usize]) -> usize {
        let temporary = |(stage, &bytes)| {
            let mut temporary = Temporary::new(bytes, stage);
            temporary.read_in(stage + 1);
            temporary
        };
        let temporaries = Vec::from_iter(sizes.iter().enumerate().map(temporary));
        let mut allocator = Allocator::default();
        allocator.share(&Stages::in_turn(sizes.len() + 1), &temporaries);
        allocator.end()
    }

    #[test]
    fn a_pipeline_needs_two_blocks_even_if_its_values_grow() {
        assert_eq!(pipeline_bytes(&[1024; 50]), 2 * 1024);
        assert_eq!(pipeline_bytes(&[1024, 2048, 3072, 4096, 5120]), 4096 + 5120);
    }

    #[test]
    fn a_small_value_leaves_a_large_block_to_a_large_one() {
        assert_eq!(pipeline_bytes(&[1 << 20, 1024, 1024, 1 << 20]), (1 << 20) + 2 * 1024);
    }

    #[test]
    fn temporaries_overlap_only_where_one_is_dead_before_the_other_is_written() {
        const STAGES: usize = 40;
        let mut state = 1_u64;
        let mut random = |bound: usize| {
            state = state.wrapping_mul(6364136223846793005).wrapping_add(1442695040888963407);
            (state >> 33) as usize % bound
        };
        let mut overlaps = [0; 2];
        for round in 0..200 {
            // Temporary k is the result of stage k, and its readers are the stages that wait for it.
            let reads = Vec::from_iter(
                (0..STAGES).map(|k| Vec::from_iter((0..random(3).min(k)).map(|_| k - 1 - random(k.min(5))))),
            );
            let mut temporaries = Vec::from_iter((0..STAGES).map(|k| Temporary::new(200 * random(12), k)));
            let mut users = Vec::from_iter((0..STAGES).map(|k| 1_u64 << k));
            for (stage, read) in reads.iter().enumerate() {
                read.iter().for_each(|&k| temporaries[k].read_in(stage));
                read.iter().for_each(|&k| users[k] |= 1 << stage);
            }
            let stages = if round % 2 == 0 { Stages::in_turn(STAGES) } else { Stages::graph(reads) };
            let mut ancestors: Vec<u64> = Vec::new();
            for earlier in &stages.predecessors {
                ancestors.push(earlier.iter().fold(0, |all, &k| all | ancestors[k] | 1 << k));
            }

            let mut allocator = Allocator::default();
            let offsets = allocator.share(&stages, &temporaries);
            let end = |k: usize| offsets[k] + temporaries[k].bytes;
            for later in 0..STAGES {
                assert!(offsets[later].is_multiple_of(16) || temporaries[later].bytes == 0);
                assert!(end(later) <= allocator.end());
                for earlier in (0..later).filter(|&k| offsets[k].max(offsets[later]) < end(k).min(end(later)))
                {
                    assert_eq!(
                        users[earlier] & !ancestors[later],
                        0,
                        "{earlier} and {later} in round {round}"
                    );
                    overlaps[round % 2] += 1;
                }
            }
        }
        assert!(overlaps.iter().all(|&count| count > 100), "{overlaps:?}");
    }
}

//! Sizes that decide the speed. None of them changes a bit of any result.

/// Threads in a block.
pub const BLOCK_THREADS: usize = 128;
/// The most blocks in a grid. A grid barrier slows with their number, and these fill an H100.
pub const MAX_BLOCKS: usize = 1024;
/// Planned work, in elements, that is worth one more block.
pub const WORK_PER_BLOCK: usize = 2048;
/// The most words in a value that threads hand to each other.
pub const MAX_SHARED_WORDS: usize = 16;
/// Shared memory through which the warps of a block exchange values.
pub const EXCHANGE_BYTES: usize = BLOCK_THREADS / 32 * MAX_SHARED_WORDS * 8;
/// Shared memory for the tiles of sorts, matrix products and grouped stores.
pub const TILE_BYTES: usize = 20 * 1024;
/// Elements for each block of a grid from which a sort deals them into buckets first.
pub const LONG_SORT: usize = 4096;
/// Work, in loads and additions, below which the CPU does not fork.
pub const CPU_GRAIN: usize = 1 << 16;
/// What an item of a tally costs more, in the same unit, once CPU threads share the counters.
pub const CPU_ATOMIC_COST: usize = 40;

/// The zeroed words that a launch of `blocks` blocks needs for its barrier and its exchanges.
pub const fn workspace_words(blocks: usize) -> usize {
    if blocks > 1 { (1 + 2 * blocks) * MAX_SHARED_WORDS } else { 0 }
}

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

/// The largest order at which a GPU's elimination updates all later columns after each group of eight.
pub(crate) const RIGHT_LOOKING_ORDER: usize = 8192;
/// The bisections that a CPU thread runs side by side. So many independent divisions keep its divider busy.
pub(crate) const SEARCHES_PER_THREAD: usize = 16;
/// The column sums that a CPU thread runs side by side, to hide the latency of each `fma`.
pub(crate) const COLUMNS_PER_THREAD: usize = 32;
/// The results that a CPU thread writes before it looks for those that need the slow path.
pub(crate) const CPU_CHECKED_TILE: usize = 512;
/// The cost from which an item of a reduction is too long for the CPU to unroll a leaf of them.
pub(crate) const CPU_COSTLY_ITEM: usize = 16;
/// The shortest run of a sort that is worth a fork.
pub(crate) const CPU_SORT_RUN: usize = 1 << 12;
/// The most items that a GPU thread loads before it computes, in a map or a fold.
pub(crate) const LOADS_AHEAD: usize = 8;
/// The cost from which an item is a search or a loop, so that a GPU thread had better take one at a time.
pub(crate) const LONG_ITEM: usize = 64;

/// The choices of the algorithms that depend on the kind of team.
pub struct Tuning {
    /// The rows that [`Team::factor_cholesky_rows`](super::Team::factor_cholesky_rows) takes.
    pub cholesky_rows: usize,
    /// The rows that one update of Cholesky's method takes. Few skip most of the lower triangle, but a
    /// GPU needs many to be busy.
    pub cholesky_update_rows: usize,
    /// The longest array that is first sorted with its positions packed into the low bits of its keys. A
    /// CPU sorts single words twice as fast as pairs, and in a short array few keys differ only there.
    pub packed_sort: Option<usize>,
    /// Whether a Fourier transform joins two passes, to halve its trips through memory.
    pub joins_fourier_passes: bool,
    /// Whether one thread takes many neighbouring columns of a frame, as the lanes of its vectors.
    pub vectorises_columns: bool,
    /// Whether one thread sums up neighbouring samples. On a GPU, neighbouring threads take those.
    pub sums_neighbours: bool,
    /// Whether a pass that adds a reflection also starts the next. That spares a barrier, and costs a CPU more than it saves.
    pub joins_reflections: bool,
}

impl Tuning {
    /// For the CPU, and for one thread anywhere.
    pub const PORTABLE: Self = Self {
        cholesky_rows: super::GROUP,
        cholesky_update_rows: 256,
        packed_sort: Some(1 << 14),
        joins_fourier_passes: false,
        vectorises_columns: true,
        sums_neighbours: true,
        joins_reflections: false,
    };
    /// For a block or a grid.
    pub const DEVICE: Self = Self {
        cholesky_rows: 32,
        cholesky_update_rows: 2048,
        packed_sort: None,
        joins_fourier_passes: true,
        vectorises_columns: false,
        sums_neighbours: false,
        joins_reflections: true,
    };
}

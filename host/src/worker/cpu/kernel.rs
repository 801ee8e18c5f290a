//! Kernels on the CPU: each instruction runs over a tile of elements that stays in the cache.

use std::ops::Range;
use std::sync::{Mutex, PoisonError};

use mathblocks_ops::Slot;
use mathblocks_ops::runtime::reduction::Tiles;
use mathblocks_ops::runtime::{CPU_GRAIN, Stop};

use super::CpuWorker;
use super::tile::{Sink, TILE, TileRunner};
use crate::Operation;
use crate::batch::Feed;
use crate::plan::kernel::Kernel;

impl CpuWorker {
    /// Computes the `elements` of the feeds into the sinks, and tells whether the outputs as a whole are valid.
    pub(in crate::worker) fn run_kernel(
        &self,
        kernel: &Kernel,
        feeds: &[Feed],
        mut sinks: Vec<Sink>,
        elements: Range<usize>,
    ) -> bool {
        let grain = if !kernel.is_straight() {
            TILE
        } else {
            (2 * CPU_GRAIN / kernel.body.len().max(1)).max(16 * TILE)
        };
        let Some(threads) = self.threads.as_ref().filter(|_| elements.len() > grain) else {
            let mut runner = TileRunner::new(kernel, feeds, self.isa, elements.len());
            let mut tiles = elements.clone().step_by(TILE).map(|first| first..elements.end.min(first + TILE));
            return tiles.all(|tile| runner.run(tile.clone(), &mut sinks, tile.start - elements.start));
        };
        let half = (elements.len() / 2).next_multiple_of(TILE);
        let (left, right) = sinks.into_iter().map(|sink| sink.split(half)).unzip();
        let (left, right) = threads.join(
            || self.run_kernel(kernel, feeds, left, elements.start..elements.start + half),
            || self.run_kernel(kernel, feeds, right, elements.start + half..elements.end),
        );
        left && right
    }

    /// The slot of the reduction that ends a kernel of `len` elements.
    pub(super) fn reduce_kernel(
        &self,
        kernel: &Kernel,
        feeds: &[Feed],
        reduction: Operation,
        len: usize,
    ) -> Result<Slot, Stop> {
        // There is a runner for each of the pool's threads, and a last one for the calling thread.
        let runners: Vec<Mutex<Option<TileRunner>>> =
            (0..=self.threads()).map(|_| Mutex::default()).collect();
        let fill = |first: usize, operands: [&mut [f64]; 2]| {
            let thread = self.threads.as_ref().and_then(|threads| threads.current());
            let mut own =
                runners[thread.unwrap_or(self.threads())].lock().unwrap_or_else(PoisonError::into_inner);
            let runner = own.get_or_insert_with(|| TileRunner::new(kernel, feeds, self.isa, len));
            let tile = first..first + operands[0].len();
            runner.run(tile, &mut operands.map(Sink::Numbers)[..kernel.stores.len()], 0)
        };
        let end = reduction.chain_end().expect("only such operations end a chain");
        (end.cpu)(&self.team(), Tiles { len, cost: (1 + kernel.body.len()).min(8), fill: &fill })
    }
}

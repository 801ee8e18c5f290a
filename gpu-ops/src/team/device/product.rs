//! The matrix product on the GPU: each block keeps a 128 by 64 tile of chains in registers.
//!
//! The chains are laid out as the matrix unit wants them. Without one, and for the last inner
//! indices that do not fill a panel, plain `fma` extends the same chains.

use super::{DeviceTeam, WARP};
use crate::arch::{Thread, fma, unroll_on_device as unroll, unrolled};
use crate::memory::{Mat, MatOut};
use crate::team::lane::product_chains;
use crate::team::tuning::{BLOCK_THREADS, TILE_BYTES};
use crate::team::{Lane, Product};

const ROWS: usize = 128;
const COLUMNS: usize = 64;
/// Inner indices in a panel.
const DEPTH: usize = 8;
/// Inner indices in one step of the matrix unit.
const STEP: usize = 4;
/// Padding that puts the elements of one step on different banks.
const PAD: usize = 4;
/// The rows and the columns of one thread's chains. A warp has 64 rows and 32 columns.
const MINE: usize = 8;
const _: () = assert!(DEPTH * (ROWS + COLUMNS + 2 * PAD) * 8 <= TILE_BYTES && DEPTH == 2 * STEP);

/// `DEPTH` inner indices of an operand's `WIDTH` rows or columns, on their way through shared memory.
struct Panel<const WIDTH: usize> {
    thread: Thread,
    /// Where it starts in the tile.
    start: u32,
    /// This thread's first element of the next panel, and the bytes to its next load and its next panel.
    address: *const f64,
    strides: (usize, usize),
    /// Where its first load goes in shared memory, and the stride to the next.
    places: (u32, u32),
    /// The inner indices from its first load to the matrix's edge, and between two of its loads.
    depths: (i32, i32),
    /// How many of its loads lie within the matrix's rows or columns.
    inside: i32,
    loaded: [f64; MINE],
}

impl<const WIDTH: usize> Panel<WIDTH> {
    const LOADS: usize = WIDTH * DEPTH / BLOCK_THREADS;

    /// Inner indices run down the rows of `from`. Neighbouring threads load neighbouring addresses.
    #[inline(always)]
    fn new(from: Mat, thread: Thread, start: u32) -> Self {
        let me = thread.index();
        let (first, stride) = match from.is_row_major() {
            true => ((me / WIDTH, me % WIDTH), (BLOCK_THREADS / WIDTH, 0)),
            false => ((me % DEPTH, me / DEPTH), (0, BLOCK_THREADS / DEPTH)),
        };
        let bytes = |(depth, across)| {
            (from.address(depth, across) as usize).wrapping_sub(from.address(0, 0) as usize)
        };
        let place = |(depth, across): (usize, usize)| (depth * (WIDTH + PAD) + across) as u32;
        Self {
            thread,
            start,
            address: from.address(first.0, first.1),
            strides: (bytes(stride), bytes((DEPTH, 0))),
            places: (place(first), place(stride)),
            depths: (from.rows() as i32 - first.0 as i32, stride.0 as i32),
            inside: (0..MINE).filter(|load| first.1 + load * stride.1 < from.columns()).count() as i32,
            loaded: [0.0; MINE],
        }
    }

    /// Starts loading the next panel; zeros stand beyond the edges.
    #[inline(always)]
    fn fetch(&mut self, lane: &Lane) {
        let mut address = self.address;
        unroll::<MINE>(
            #[inline(always)]
            |load| {
                if load < Self::LOADS {
                    let inside = (load as i32) < self.inside && load as i32 * self.depths.1 < self.depths.0;
                    // SAFETY: only an element of the view is loaded.
                    self.loaded[load] = if inside { unsafe { lane.load(address) } } else { 0.0 };
                    address = address.wrapping_byte_add(self.strides.0);
                }
            },
        );
        self.address = self.address.wrapping_byte_add(self.strides.1);
        self.depths.0 -= DEPTH as i32;
    }

    /// # Safety
    /// No thread reads the panel between the block barriers around this.
    #[inline(always)]
    unsafe fn publish(&self, sign: u64) {
        unroll::<MINE>(
            #[inline(always)]
            |load| {
                if load < Self::LOADS {
                    let value = f64::from_bits(self.loaded[load].to_bits() ^ sign);
                    // SAFETY: each place in the panel has one writer.
                    unsafe {
                        self.thread
                            .tile_write(self.start + self.places.0 + load as u32 * self.places.1, value)
                    };
                }
            },
        );
    }

    /// # Safety
    /// The panel has been published, and the place lies within it.
    #[inline(always)]
    unsafe fn at(&self, depth: u32, across: u32) -> f64 {
        // SAFETY: the caller's duty.
        unsafe { self.thread.tile_read(self.start + depth * (WIDTH + PAD) as u32 + across) }
    }
}

#[inline(never)]
pub fn product(team: &DeviceTeam, out: &mut MatOut, a: Mat, b: Mat, mode: Product) {
    if out.rows().min(out.columns()) < 24 {
        return product_chains(team, out, a, b, mode);
    }
    let (lane, thread, me) = (&team.lane(), team.thread, team.thread.index() as u32);
    let (warp, g, t) = (me / WARP as u32, me % WARP as u32 / 4, me % 4);
    let (top_of_warp, left_of_warp) = (warp / 2 * 64, warp % 2 * 32);
    let row = |i: usize| top_of_warp + g + 8 * i as u32;
    let column = |j: usize| left_of_warp + 2 * t + (8 * (j / 2) + j % 2) as u32;
    let (inner, across) = (a.columns(), out.columns().div_ceil(COLUMNS).max(1));
    let sign = u64::from(mode == Product::Subtract) << 63;
    for index in team.my_tiles(out.rows().div_ceil(ROWS) * across) {
        let (top, left) = (index / across * ROWS, index % across * COLUMNS);
        let mut a = Panel::<ROWS>::new(a.block(top, 0, ROWS, inner).transpose(), thread, 0);
        let mut b =
            Panel::<COLUMNS>::new(b.block(0, left, inner, COLUMNS), thread, (DEPTH * (ROWS + PAD)) as u32);
        let tile = out.block(top, left, ROWS, COLUMNS);
        let address = |i, j| {
            let (i, j) = (row(i) as usize, column(j) as usize);
            (i < tile.rows() && j < tile.columns()).then(|| tile.address(i, j))
        };
        let mut chains = [[0.0; MINE]; MINE];
        a.fetch(lane);
        b.fetch(lane);
        // SAFETY: each chain within the tile belongs to one thread. Block barriers stand between the
        // panels' writes and reads, which stay within them.
        unsafe {
            if mode != Product::Assign {
                each_pair::<MINE, MINE>(
                    #[inline(always)]
                    |i, j| chains[i][j] = address(i, j).map_or(0.0, |address| lane.load(address)),
                );
            }
            // Two loops, not one with a branch, so that the chains keep their registers.
            let mut left = inner as u32;
            while thread.has_matrix_unit() && left >= DEPTH as u32 {
                advance(lane, &mut a, &mut b, sign);
                for depth in [t, t + STEP as u32] {
                    let a: [f64; MINE] = unrolled(|i| a.at(depth, row(i)));
                    let b: [f64; MINE / 2] = unrolled(|j| b.at(depth, left_of_warp + g + 8 * j as u32));
                    each_pair::<{ MINE / 2 }, { MINE / 2 }>(
                        #[inline(always)]
                        |i, j| {
                            let (up, down, first, next) = (2 * i, 2 * i + 1, 2 * j, 2 * j + 1);
                            let old = [
                                chains[up][first],
                                chains[up][next],
                                chains[down][first],
                                chains[down][next],
                            ];
                            [chains[up][first], chains[up][next], chains[down][first], chains[down][next]] =
                                thread.multiply_tile([a[up], a[down]], b[j], old);
                        },
                    );
                }
                left -= DEPTH as u32;
            }
            while left > 0 {
                advance(lane, &mut a, &mut b, sign);
                for depth in 0..left.min(DEPTH as u32) {
                    let a: [f64; MINE] = unrolled(|i| a.at(depth, row(i)));
                    let b: [f64; MINE] = unrolled(|j| b.at(depth, column(j)));
                    each_pair::<MINE, MINE>(
                        #[inline(always)]
                        |i, j| chains[i][j] = fma(a[i], b[j], chains[i][j]),
                    );
                }
                left = left.saturating_sub(DEPTH as u32);
            }
            each_pair::<MINE, MINE>(
                #[inline(always)]
                |i, j| address(i, j).into_iter().for_each(|address| lane.store(address, chains[i][j])),
            );
        }
    }
    team.barrier();
}

/// Replaces the panels in shared memory with those that were fetched, and starts fetching the next.
///
/// # Safety
/// The whole block calls this.
#[inline(always)]
unsafe fn advance(lane: &Lane, a: &mut Panel<ROWS>, b: &mut Panel<COLUMNS>, sign: u64) {
    a.thread.block_barrier();
    // SAFETY: between two block barriers.
    unsafe {
        a.publish(sign);
        b.publish(0);
    }
    a.thread.block_barrier();
    a.fetch(lane);
    b.fetch(lane);
}

#[inline(always)]
fn each_pair<const M: usize, const N: usize>(mut f: impl FnMut(usize, usize)) {
    unroll::<M>(
        #[inline(always)]
        |i| {
            unroll::<N>(
                #[inline(always)]
                |j| f(i, j),
            )
        },
    );
}

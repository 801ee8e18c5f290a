//! The matrix product on the GPU: each block keeps a 128 by 64 tile of chains in registers.
//!
//! The chains are laid out as the matrix unit wants them. Without one, and for the last inner
//! indices that do not fill a panel, plain `fma` extends the same chains.

use super::shallow::shallow_product;
use super::{DeviceTeam, WARP};
use crate::arch::{Thread, afresh, fma, unroll_on_device as unroll, unrolled_on_device as unrolled};
use crate::memory::{Mat, MatOut};
use crate::team::lane::product_chains;
use crate::team::tuning::{BLOCK_THREADS, TILE_BYTES};
use crate::team::{GROUP, Lane, Product};

const ROWS: usize = 128;
const COLUMNS: usize = 64;
/// Inner indices in a panel.
const DEPTH: usize = 8;
/// Inner indices in one step of the matrix unit.
const STEP: usize = 4;
/// The rows or columns of a panel that the block loads at once.
const SWEEP: usize = BLOCK_THREADS / DEPTH;
/// Padding that puts the elements of one step on different banks, and those of the next between them.
const PAD: usize = 4;
/// The rows and the columns of one thread's chains. A warp has 64 rows and 32 columns.
const THREAD_TILE: usize = 8;
/// Up to this many products for each thread take less time than one tile does.
const FEW: usize = 64;
/// Rows of tiles that are taken column by column, so that the tiles in progress share their operands.
const BAND: usize = 8;
const _: () = assert!(DEPTH * (ROWS + COLUMNS + 2 * PAD) * 8 <= TILE_BYTES && DEPTH == 2 * STEP);

/// `DEPTH` inner indices of an operand's `WIDTH` rows or columns, on their way through shared memory.
/// A thread loads one inner index. Beyond an edge it repeats a load, which reaches no chain that is stored.
struct Panel<const WIDTH: usize> {
    thread: Thread,
    /// Where it starts in the tile, and where this thread's first load goes.
    start: u32,
    place: u32,
    /// This thread's first element of the next panel, and the inner indices from there to the edge.
    address: *const f64,
    depth: i32,
    /// The elements from one load to the next, and to the last that lies within the matrix.
    sweep: u32,
    last: u32,
    /// The elements from one panel to the next.
    stride: u32,
    loaded: [f64; THREAD_TILE],
}

impl<const WIDTH: usize> Panel<WIDTH> {
    const LOADS: usize = WIDTH / SWEEP;

    /// Inner indices run down the rows of `from`, which is not empty. Neighbouring threads load
    /// neighbouring addresses.
    #[inline(always)]
    fn new(from: Mat, thread: Thread, start: u32) -> Self {
        let me = thread.index();
        let (depth, across) =
            if from.is_row_major() { (me / SWEEP, me % SWEEP) } else { (me % DEPTH, me / DEPTH) };
        let first = (depth.min(from.rows() - 1), across.min(from.columns() - 1));
        let last = (from.columns() - 1 - first.1) / SWEEP;
        let offset = |depth, across| {
            ((from.address(depth, across) as usize).wrapping_sub(from.address(0, 0) as usize) / 8) as u32
        };
        Self {
            thread,
            start,
            place: start + Self::index(depth as u32, across as u32),
            address: from.address(first.0, first.1),
            depth: (from.rows() - first.0) as i32,
            sweep: if last > 0 { offset(0, SWEEP) } else { 0 },
            last: offset(0, last * SWEEP),
            stride: offset(DEPTH, 0),
            loaded: [0.0; THREAD_TILE],
        }
    }

    #[inline(always)]
    fn index(depth: u32, across: u32) -> u32 {
        depth * (WIDTH + PAD) as u32 + depth / STEP as u32 * (PAD / 2) as u32 + across
    }

    /// Starts loading the next panel.
    #[inline(always)]
    fn fetch(&mut self, lane: &Lane) {
        let sweep = afresh(self.sweep as usize) as u32;
        let mut offset = 0;
        // SAFETY: only elements of the view are named.
        unsafe {
            unroll::<THREAD_TILE>(
                #[inline(always)]
                |load| {
                    if load < Self::LOADS {
                        self.loaded[load] = lane.load(self.address.add(offset as usize));
                        offset = self.last.min(offset + sweep);
                    }
                },
            );
        }
        self.depth -= DEPTH as i32;
        self.address = self.address.wrapping_add(if self.depth > 0 { self.stride } else { 0 } as usize);
    }

    /// # Safety
    /// No thread reads the panel between the block barriers around this.
    #[inline(always)]
    unsafe fn publish(&self, sign: u64) {
        unroll::<THREAD_TILE>(
            #[inline(always)]
            |load| {
                if load < Self::LOADS {
                    let value = f64::from_bits(self.loaded[load].to_bits() ^ sign);
                    // SAFETY: each place in the panel has one writer.
                    unsafe { self.thread.tile_write(self.place + (load * SWEEP) as u32, value) };
                }
            },
        );
    }

    /// # Safety
    /// The panel has been published, and the place lies within it.
    #[inline(always)]
    unsafe fn at(&self, depth: u32, across: u32) -> f64 {
        // SAFETY: the caller's duty.
        unsafe { self.thread.tile_read(self.start + Self::index(depth, across)) }
    }
}

#[inline(never)]
pub fn product(team: &DeviceTeam, out: &mut MatOut, a: Mat, b: Mat, mode: Product) {
    let covered =
        a.rows() >= out.rows() && b.columns() >= out.columns() && (1..=b.rows()).contains(&a.columns());
    let few = out.rows() * out.columns() * a.columns() <= FEW * team.threads() && a.columns() != GROUP;
    if out.rows().min(out.columns()) < 24 || few || !covered {
        return product_chains(team, out, a, b, mode);
    }
    if a.columns() == GROUP && b.is_row_major() {
        return shallow_product(team, out, a, b, mode);
    }
    tiled_product(team, out, a, b, mode);
}

/// `a` and `b` cover `out`, and have inner indices.
#[inline(never)]
fn tiled_product(team: &DeviceTeam, out: &mut MatOut, a: Mat, b: Mat, mode: Product) {
    let lane = &team.lane();
    let thread = team.thread;
    let me = team.thread.index() as u32;
    let warp = me / WARP as u32;
    let g = me % WARP as u32 / 4;
    let t = me % 4;
    let top_of_warp = warp / 2 * 64;
    let left_of_warp = warp % 2 * 32;
    let row = |i: usize| top_of_warp + g + 8 * i as u32;
    let column = |j: usize| left_of_warp + 2 * t + (8 * (j / 2) + j % 2) as u32;
    let inner = a.columns();
    let down = out.rows().div_ceil(ROWS);
    let across = out.columns().div_ceil(COLUMNS);
    let sign = u64::from(mode == Product::Subtract) << 63;
    for index in team.my_tiles(down * across) {
        let band = index / (BAND * across).max(1) * BAND;
        let within = index - band * across;
        let height = BAND.min(down - band).max(1);
        let (top, left) = ((band + within % height) * ROWS, within / height * COLUMNS);
        let mut a = Panel::<ROWS>::new(a.block(top, 0, ROWS, inner).transpose(), thread, 0);
        let mut b =
            Panel::<COLUMNS>::new(b.block(0, left, inner, COLUMNS), thread, (DEPTH * (ROWS + PAD)) as u32);
        let tile = out.block(top, left, ROWS, COLUMNS);
        let (rows, columns) = (tile.rows() as u32, tile.columns() as u32);
        let mut chains = [[0.0; THREAD_TILE]; THREAD_TILE];
        a.fetch(lane);
        b.fetch(lane);
        // SAFETY: each chain within the tile belongs to one thread, and a block barrier follows the loads
        // of those that stand in beyond its edges. Block barriers also stand between the panels' writes
        // and reads, which stay within them.
        unsafe {
            if mode != Product::Assign {
                unroll::<THREAD_TILE>(
                    #[inline(always)]
                    |i| {
                        let start = tile.address(row(i).min(rows - 1) as usize, 0);
                        chains[i] = unrolled(
                            #[inline(always)]
                            |j| lane.load(start.add(column(j).min(columns - 1) as usize)),
                        );
                    },
                );
            }
            let factors = |a: &Panel<ROWS>, b: &Panel<COLUMNS>, depth| -> Factors {
                (
                    unrolled(|i| a.at(depth, row(i))),
                    unrolled(|j| b.at(depth, left_of_warp + g + 8 * j as u32)),
                )
            };
            advance(lane, &mut a, &mut b, sign, || {});
            // Two loops, not one with a branch, so that the chains keep their registers.
            let mut left = inner as u32;
            let mut early = factors(&a, &b, t);
            while thread.has_matrix_unit() && left >= DEPTH as u32 {
                // The unit has work on both sides of each barrier, and while shared memory is read.
                let late = factors(&a, &b, t + STEP as u32);
                extend::<0>(thread, &mut chains, early);
                advance(
                    lane,
                    &mut a,
                    &mut b,
                    sign,
                    #[inline(always)]
                    || {
                        extend::<1>(thread, &mut chains, early);
                        extend::<0>(thread, &mut chains, late);
                    },
                );
                early = factors(&a, &b, t);
                extend::<1>(thread, &mut chains, late);
                left -= DEPTH as u32;
            }
            while left > 0 {
                for depth in 0..left.min(DEPTH as u32) {
                    let a: [f64; THREAD_TILE] = unrolled(|i| a.at(depth, row(i)));
                    let b: [f64; THREAD_TILE] = unrolled(|j| b.at(depth, column(j)));
                    each_pair::<THREAD_TILE, THREAD_TILE>(
                        #[inline(always)]
                        |i, j| chains[i][j] = fma(a[i], b[j], chains[i][j]),
                    );
                }
                advance(lane, &mut a, &mut b, sign, || {});
                left = left.saturating_sub(DEPTH as u32);
            }
            unroll::<THREAD_TILE>(
                #[inline(always)]
                |i| {
                    let start = tile.address(row(i) as usize, column(0) as usize);
                    let place = |j: usize| start.wrapping_add(8 * (j / 2) + j % 2);
                    if row(i) < rows {
                        unroll::<THREAD_TILE>(
                            #[inline(always)]
                            |j| {
                                if column(j) < columns {
                                    lane.store(place(j), chains[i][j])
                                }
                            },
                        );
                    }
                },
            );
        }
    }
    team.barrier();
}

/// A thread's elements of both operands in one step of the matrix unit.
type Factors = ([f64; THREAD_TILE], [f64; THREAD_TILE / 2]);

/// One step of the matrix unit on the upper or the lower half of the warp's chains.
#[inline(always)]
fn extend<const HALF: usize>(
    thread: Thread,
    chains: &mut [[f64; THREAD_TILE]; THREAD_TILE],
    (a, b): Factors,
) {
    each_pair::<{ THREAD_TILE / 4 }, { THREAD_TILE / 2 }>(
        #[inline(always)]
        |i, j| {
            let up = HALF * THREAD_TILE / 2 + 2 * i;
            let first = 2 * j;
            let down = up + 1;
            let next = first + 1;
            let old = [chains[up][first], chains[up][next], chains[down][first], chains[down][next]];
            [chains[up][first], chains[up][next], chains[down][first], chains[down][next]] =
                thread.multiply_tile([a[up], a[down]], b[j], old);
        },
    );
}

/// Replaces the panels in shared memory with those that were fetched, and starts fetching the next.
///
/// # Safety
/// The whole block calls this, and `meanwhile` leaves shared memory alone.
#[inline(always)]
unsafe fn advance(
    lane: &Lane,
    a: &mut Panel<ROWS>,
    b: &mut Panel<COLUMNS>,
    sign: u64,
    meanwhile: impl FnOnce(),
) {
    a.thread.block_barrier();
    // SAFETY: between two block barriers.
    unsafe {
        a.publish(0);
        b.publish(sign);
    }
    a.fetch(lane);
    b.fetch(lane);
    meanwhile();
    a.thread.block_barrier();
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

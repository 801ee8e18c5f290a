//! A warp's width of steps of Cholesky's method within their rows, with no barrier between them.

use super::{DeviceTeam, WARP};
use crate::arch::{fma, sqrt, unrolled_on_device as unrolled};
use crate::memory::{MatOut, REST, from_fn};
use crate::team::tuning::Tuning;
use crate::team::{GROUP, Team};

/// A column of the rows, in groups.
type Column = [[f64; GROUP]; WARP / GROUP];

const _: () = assert!(Tuning::DEVICE.cholesky_rows == WARP);

/// Replaces the `rows` with their part of the factor, but leaves their leading corner as it is.
#[inline(always)]
pub fn factor_beside_corner(team: &DeviceTeam, rows: &mut MatOut) {
    let mut warp = team.warp();
    while (warp + 1) * WARP < rows.columns() {
        // SAFETY: nobody writes the corner, and each warp has its own other columns.
        unsafe { factor_columns(team, rows, (warp + 1) * WARP) };
        warp += team.threads() / WARP;
    }
    team.barrier();
}

/// No step reads an earlier corner, so a GPU factors them last, side by side.
#[inline(never)]
pub fn factor_corners(team: &DeviceTeam, a: &mut MatOut) -> bool {
    let n = a.rows();
    let mut first = team.warp() * WARP;
    while first < n {
        // SAFETY: each corner has one warp.
        unsafe { factor_columns(team, &a.block(first, first, WARP, REST), 0) };
        first += team.threads();
    }
    team.barrier();
    let a = a.view();
    team.all(from_fn(n, move |lane, i| a.at(lane, i, i)), |root| root > 0.0)
}

/// Writes the factor in a warp's width of columns from `left` on. For that the warp factors the corner, in registers.
/// A thread holds a column of each, and a step moves both up by one, so that the current row is always the first.
///
/// # Safety
/// The whole warp calls this. Nobody else touches those columns, or writes the corner.
#[inline(never)]
unsafe fn factor_columns(team: &DeviceTeam, rows: &MatOut, left: usize) {
    let (thread, lane) = (team.thread, &team.lane());
    let me = thread.index() % WARP;
    let j = left + me;
    let (height, width) = (rows.rows(), rows.columns());
    let read = |j: usize| {
        by_row(
            #[inline(always)]
            // SAFETY: within the view.
            |i| if i < height && j < width { unsafe { lane.load(rows.address(i, j)) } } else { 1.0 },
        )
    };
    let (mut corner, mut own) = (read(me), read(j));
    for k in 0..height {
        let root = sqrt(team.shuffle(corner[0][0], k));
        // Below the diagonal stand zeros, whose division would take a slow path.
        let in_corner = if me > k { corner[0][0] } else { root } / root;
        let in_own = if j > k { own[0][0] } else { root } / root;
        // Steps take turns in two places of the tile. Each holds the row twice, so that no index needs to wrap.
        let start = (thread.index() / WARP * 4 * WARP + k % 2 * 2 * WARP) as u32;
        // SAFETY: the caller's duty; a barrier of the warp stands between the writes to a place and its reads.
        let weights = unsafe {
            if j >= k && j < width {
                lane.store(rows.address(k, j), if j == k { root } else { in_own });
            }
            thread.tile_write(start + me as u32, in_corner);
            thread.tile_write(start + (WARP + me) as u32, in_corner);
            thread.warp_barrier();
            by_row(
                #[inline(always)]
                |i| thread.tile_read::<f64>(start + (k + 1 + i) as u32),
            )
        };
        corner = stepped(corner, weights, in_corner);
        own = stepped(own, weights, in_own);
    }
    thread.warp_barrier();
}

#[inline(always)]
fn by_row(element: impl Fn(usize) -> f64) -> Column {
    unrolled(
        #[inline(always)]
        |g| {
            unrolled(
                #[inline(always)]
                |k| element(g * GROUP + k),
            )
        },
    )
}

/// The column without its first element, less the `weights` times what that has become.
#[inline(always)]
fn stepped(column: Column, weights: Column, first: f64) -> Column {
    let (column, weights) = (column.as_flattened(), weights.as_flattened());
    by_row(
        #[inline(always)]
        |i| if i + 1 < WARP { fma(-weights[i], first, column[i + 1]) } else { 0.0 },
    )
}

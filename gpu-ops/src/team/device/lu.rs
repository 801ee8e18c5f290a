//! Gaussian elimination on the GPU. Barriers cost it more than memory does, so each group of columns
//! updates all later ones at once. The chains of `fma`, and so the bits, are those of [`crate::team::lu`].

use super::pivoting::{ROWS_IN_A_BLOCK, eliminate_in_block};
use super::{DeviceTeam, look_ahead};
use crate::arch::{unroll_on_device as unroll, unrolled_on_device as unrolled};
use crate::memory::{Mat, MatOut, REST};
use crate::outcome::Outcome;
use crate::team::groups::{read_triangle, solve_group, write_column};
use crate::team::lu::factor_in_doubling_blocks;
use crate::team::{GROUP, Product, Team};

#[inline(always)]
pub fn factor(gpu: &DeviceTeam, system: &mut MatOut) -> Outcome<bool> {
    let n = system.rows();
    let looks_ahead = look_ahead::fits(gpu, n);
    if looks_ahead {
        look_ahead::clear_postings(gpu);
    } else if gpu.blocks > 1 || n > ROWS_IN_A_BLOCK {
        return factor_in_doubling_blocks(gpu, system);
    }
    let mut odd = false;
    for first in (0..n).step_by(GROUP) {
        let width = GROUP.min(n - first);
        let pivots = if looks_ahead {
            // SAFETY: the substitution reads only the top rows, and ends with a plain barrier.
            unsafe { look_ahead::update_and_eliminate(gpu, system, first, width) }
        } else {
            eliminate_in_block(gpu, &mut system.block(first, first, REST, width))
        };
        let swaps = pivots.swaps()?;
        unroll::<GROUP>(|k| odd ^= swaps[k] != k as u32);
        let mut rest = system.block(first, first, REST, REST);
        let (panel, mut right) = rest.split_columns(width);
        let panel = panel.view();
        swap_and_substitute(gpu, panel, swaps, &mut right);
        if !looks_ahead {
            let (beside, mut below) = right.split_rows(width);
            gpu.product(&mut below, panel.block(width, 0, REST, width), beside.view(), Product::Subtract);
        }
    }
    Ok(odd)
}

/// Brings a group's pivot rows to the top of each column, and solves for them.
#[inline(never)]
fn swap_and_substitute(gpu: &DeviceTeam, panel: Mat, swaps: [u32; GROUP], right: &mut MatOut) {
    // Where the row that ends at `place` comes from. Knowing that, no load waits for a store.
    let origin = move |mut place: u32| {
        unroll::<GROUP>(|step| {
            let k = (GROUP - 1 - step) as u32;
            let other = swaps[GROUP - 1 - step];
            place ^= if (place == k) | (place == other) { k ^ other } else { 0 };
        });
        place as usize
    };
    let width = panel.columns();
    gpu.each(
        right.tiles(panel.rows(), 1),
        GROUP * GROUP,
        #[inline(always)]
        move |lane, _, mut column| {
            let lower = read_triangle(
                width,
                #[inline(always)]
                |i, k| panel.at(lane, i, k),
            );
            let moved: [_; GROUP] = unrolled(
                #[inline(always)]
                |k| match k < width {
                    true => (column.at(lane, origin(k as u32), 0), column.at(lane, origin(swaps[k]), 0)),
                    false => (0.0, 0.0),
                },
            );
            unroll::<GROUP>(
                #[inline(always)]
                |k| {
                    if k < width {
                        column.set(lane, swaps[k] as usize, 0, moved[k].1);
                    }
                },
            );
            write_column(lane, &mut column, solve_group(&lower, unrolled(|k| moved[k].0), false));
        },
    );
}

/// [`Team::solve_triangle`], with a thread for each column.
#[inline(never)]
pub fn substitute_columns(gpu: &DeviceTeam, diagonal: Mat, rows: &mut MatOut, upper: bool) {
    let height = rows.rows();
    gpu.each(
        rows.tiles(GROUP, 1),
        GROUP * GROUP,
        #[inline(always)]
        move |lane, _, mut column| {
            let place = |step: usize| if upper { height - 1 - step } else { step };
            let triangle = read_triangle(
                height,
                #[inline(always)]
                |i, k| diagonal.at(lane, place(i), place(k)),
            );
            let given = unrolled(
                #[inline(always)]
                |step| if step < height { column.at(lane, place(step), 0) } else { 0.0 },
            );
            let solved = solve_group(&triangle, given, upper);
            unroll::<GROUP>(
                #[inline(always)]
                |step| {
                    if step < height {
                        column.set(lane, place(step), 0, solved[step]);
                    }
                },
            );
        },
    );
}

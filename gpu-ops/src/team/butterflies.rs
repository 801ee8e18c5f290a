//! Two passes of a transform in one: the portable form of [`Team::two_passes`].

use super::{Lane, Task, Team};
use crate::Complex;
use crate::arch::{unroll, unrolled};
use crate::memory::MatOut;

/// The radix of the second pass.
pub const SECOND: usize = 16;

/// One thread makes a whole column.
#[inline(always)]
pub fn two_passes<const FIRST: usize>(
    team: &impl Team,
    out: &mut MatOut<Complex>,
    first: impl Fn(&Lane, usize, usize) -> [Complex; FIRST] + Task,
    second: impl Fn(&Lane, usize, usize, [Complex; SECOND]) -> [Complex; SECOND] + Task,
) {
    team.each(out.strips(FIRST * SECOND), 16 * FIRST * SECOND, move |lane, column, mut strip| {
        let made: [_; SECOND] = core::array::from_fn(|r| first(lane, column, r));
        unroll::<FIRST>(|k| {
            strip.set_spaced(lane, (k, 0), FIRST, second(lane, column, k, unrolled(|r| made[r][k])));
        });
    });
}

#[cfg(test)]
mod tests {
    use super::*;
    use crate::arch::Watch;
    use crate::memory::Out;

    #[test]
    fn the_second_pass_gets_one_element_of_each_first_result() {
        const FIRST: usize = 8;
        const COLUMNS: usize = 3;
        let mut cells = [Complex::default(); FIRST * SECOND * COLUMNS];
        // SAFETY: the array outlives the view, and nothing else touches it meanwhile.
        let mut out = unsafe { Out::from_raw(cells.as_mut_ptr(), cells.len()) };
        let label = |column: usize, r: usize, k: usize| (1000 * column + 10 * r + k) as f64;
        Lane::new(Watch::NONE).two_passes::<FIRST>(
            &mut out.matrix(FIRST * SECOND, COLUMNS),
            |_, column, r| unrolled(|k| Complex { re: label(column, r, k), im: 0.0 }),
            |_, column, k, values| values.map(|z| Complex { im: label(column, 0, k), ..z }),
        );
        for (index, cell) in cells.into_iter().enumerate() {
            let (row, column) = (index / COLUMNS, index % COLUMNS);
            let r = row / FIRST;
            let k = row % FIRST;
            assert_eq!(cell, Complex { re: label(column, r, k), im: label(column, 0, k) });
        }
    }
}

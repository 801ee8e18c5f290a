//! Evenly spaced complex numbers, with one check of the bounds for all.

use super::{In, MatOut, Source};
use crate::Complex;
use crate::arch::{afresh, read_pairs, write_pairs};
use crate::team::Lane;

impl<'a> In<'a> {
    /// Each two neighbours as the parts of one number.
    #[inline(always)]
    pub fn paired(self) -> In<'a, Complex> {
        // SAFETY: the same memory, and the two types have the same alignment.
        unsafe { In::from_raw(self.start.cast(), self.len() / 2) }
    }
}

impl In<'_, Complex> {
    /// Elements `first`, `first + stride` and so on, or if `reversed` their negatives modulo the length.
    #[inline(always)]
    pub fn spaced<const N: usize>(
        self,
        lane: &Lane,
        first: usize,
        stride: usize,
        reversed: bool,
    ) -> [Complex; N] {
        let last = first.wrapping_add(stride.wrapping_mul(N - 1));
        if last >= self.len() || (first | stride) >> 48 != 0 || stride == 0 {
            lane.watch().out_of_bounds(last, self.len());
            return [Complex::default(); N];
        }
        let (start, step) =
            if reversed { (self.len() - first, stride.wrapping_neg()) } else { (first, stride) };
        let mut next = self.start.wrapping_add(start);
        let step = afresh(step);
        // SAFETY: the first and the last lie within the view, and so do their mirror images, but for that of 0.
        unsafe {
            read_pairs(
                (self.start as usize).is_multiple_of(16),
                #[inline(always)]
                |k| {
                    let address = if k == 0 && first == 0 { self.start } else { next };
                    next = next.wrapping_add(step);
                    lane.watch().read(address);
                    address
                },
            )
        }
    }
}

impl MatOut<'_, Complex> {
    /// Sets rows `first`, `first + stride` and so on of a column. They belong to the calling thread alone.
    #[inline(always)]
    pub fn set_spaced<const N: usize>(
        &mut self,
        lane: &Lane,
        (first, column): (usize, usize),
        stride: usize,
        values: [Complex; N],
    ) {
        let last = first.saturating_add(stride.saturating_mul(N - 1));
        if last >= self.rows() || column >= self.columns() {
            return lane.watch().out_of_bounds(last, self.rows());
        }
        let mut next = self.address(first, column);
        let step = afresh((self.address(stride, 0) as usize).wrapping_sub(self.address(0, 0) as usize));
        // SAFETY: just checked.
        unsafe {
            write_pairs(
                (next as usize).is_multiple_of(16),
                #[inline(always)]
                || {
                    let address = next;
                    next = next.wrapping_byte_add(step);
                    lane.watch().write(address);
                    address
                },
                values,
            )
        }
    }
}

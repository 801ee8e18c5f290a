//! Looking up and evaluating what the first stages start from.

use super::double::Double;
use crate::arch::{fma, unroll};

/// The bits of double-doubles, aligned so that a GPU loads an entry with one instruction.
#[repr(align(16))]
pub struct Table<const N: usize>(pub [[u64; 2]; N]);

impl<const N: usize> Table<N> {
    /// The entry that the low bits of `index` select. Any index gives some entry.
    #[inline(always)]
    pub fn at(&self, index: u64) -> Double {
        let index = index as usize % const { N.next_power_of_two() };
        Double::from_bits(self.0[if index < N { index } else { N - 1 }])
    }
}

/// The polynomial with these coefficients, in ascending order, by Horner's rule.
#[inline(always)]
pub fn polynomial<const N: usize>(x: f64, coefficients: [f64; N]) -> f64 {
    let mut value = coefficients[N - 1];
    unroll::<N>(
        #[inline(always)]
        |k| {
            if k > 0 {
                value = fma(value, x, coefficients[N - 1 - k]);
            }
        },
    );
    value
}

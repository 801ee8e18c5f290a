//! An exact sum that one thread extends term by term, for a vector that is never stored.
//!
//! Two doubles hold the sum exactly for ordinary data. A term that they cannot take goes to a [`LongSum`].

use super::exact_sum::quick_quotient;
use super::long_sum::{LongSum, Term};
use crate::math::bits::power_of_two;
use crate::math::double::{two_product, two_sum};
use crate::team::Fill;

/// The passes of a cumulative sum: a first one, and one on smaller data for the elements whose partial sums overflowed: the mode,
/// the factor on the data, and its inverse.
pub const SUM_PASSES: [(Fill, f64, f64); 2] =
    [(Fill::Checked, 1.0, 1.0), (Fill::Mend, power_of_two(-40), power_of_two(40))];

/// It is empty if its first [`HEAD_BYTES`](Self::HEAD_BYTES) are zero, whatever the others hold.
#[repr(C)]
pub struct RunningSum {
    high: f64,
    low: f64,
    /// Whether `long` is in use.
    is_long: bool,
    is_invalid: bool,
    long: LongSum,
}

/// The pair with a term added, and whether that is exact. After an overflow or an invalid term, what is lost is NaN.
#[inline(always)]
fn add_to_pair([high, low]: [f64; 2], x: f64) -> ([f64; 2], bool) {
    let (high, error) = two_sum(high, x);
    let (low, lost) = two_sum(low, error);
    ([high, low], lost == 0.0)
}

impl RunningSum {
    /// A sum of no terms.
    pub const EMPTY: Self =
        Self { high: 0.0, low: 0.0, is_long: false, is_invalid: false, long: LongSum::ZERO };
    /// The size of the part that must be cleared before the first use.
    pub const HEAD_BYTES: usize = core::mem::offset_of!(Self, long);

    /// Adds a term. One that is not finite makes the total invalid.
    #[inline(always)]
    pub fn add(&mut self, x: f64) {
        match add_to_pair([self.high, self.low], x) {
            (pair, true) => [self.high, self.low] = pair,
            (_, false) => self.add_long(x, 1.0),
        }
    }

    /// Adds each term to a pair of doubles, for a tile of sums side by side. It leaves in `rests` each term that its pair
    /// cannot take, and zero for the others, and tells whether there is such a term.
    #[cfg(not(target_arch = "nvptx64"))]
    pub fn add_to_pairs(
        isa: crate::arch::isa::Isa,
        [highs, lows, rests]: [&mut [f64]; 3],
        terms: &[f64],
    ) -> bool {
        isa.run(
            (highs, lows, rests),
            #[inline(always)]
            |(highs, lows, rests)| {
                let mut count = 0_u64;
                for (((high, low), rest), &term) in highs.iter_mut().zip(lows).zip(rests).zip(terms) {
                    let (pair, fits) = add_to_pair([*high, *low], term);
                    [*high, *low, *rest] = if fits { [pair[0], pair[1], 0.0] } else { [*high, *low, term] };
                    count = count.wrapping_add((!fits).into());
                }
                count > 0
            },
        )
    }

    /// Adds the exact product of two numbers.
    #[inline(always)]
    pub fn add_product(&mut self, x: f64, y: f64) {
        let (product, error) = two_product(x, y);
        if (power_of_two(-900)..f64::INFINITY).contains(&product.abs()) {
            self.add(product);
            self.add(error);
        } else if product != 0.0 || x != 0.0 && y != 0.0 {
            self.add_long(x, y);
        }
    }

    #[cold]
    #[inline(never)]
    fn add_long(&mut self, x: f64, y: f64) {
        if !core::mem::replace(&mut self.is_long, true) {
            self.long.0.fill(0);
        }
        if x.is_finite() && y.is_finite() {
            self.long.add_term(Term::product(x, y));
        } else {
            self.is_invalid = true;
        }
    }

    /// The sum divided by a whole `divisor` and rounded once, or NaN if that is 0. The sum is then empty.
    #[inline(never)]
    pub fn take(&mut self, divisor: f64) -> f64 {
        let Self { high, low, .. } = *self;
        let quick = match self.is_long {
            true => None,
            false if divisor == 1.0 => Some(high + low + 0.0),
            false => quick_quotient(high, low, 0.0, divisor),
        };
        let total = quick.unwrap_or_else(|| {
            self.add_long(high, 1.0);
            self.add_long(low, 1.0);
            self.long.round(divisor as u32)
        });
        let is_valid = !self.is_invalid && divisor >= 1.0;
        self.high = 0.0;
        self.low = 0.0;
        self.is_long = false;
        self.is_invalid = false;
        if is_valid { total } else { f64::NAN }
    }
}

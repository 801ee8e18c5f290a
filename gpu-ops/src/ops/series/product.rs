//! Products of windows. **The arithmetic here decides released bits.**

use super::anchored::{self, DIRECT, Summary, summaries};
use super::{Windows, is_present, presence, zero_unless};
use crate::arch::floor;
use crate::declare::prelude::*;
use crate::math::bits::{FRACTION_BITS, FRACTION_MASK, ROUNDER, power_of_two};
use crate::memory::element;

operations! {
    /// Cell i is the product of the present cells among i - w + 1 to i, or missing if they are fewer than `least`.
    /// No partial product overflows or underflows.
    #[operation("series.rolling-product@1", family = 19, opcode = 3, Stable, "O(n log w)")]
    #[invalid("w and least are not whole numbers with 1 <= least <= w")]
    #[cases(
        "[2, 3, null, -4, 0], 3, 2 => [null, 6, 6, -12, -0.0]",
        "[1e-300, 1e200, 1e200], 3, 3 => ~[null, null, 1e100]",
        "[1e200, 1e200], 2, 1 => [1e200, null]",
    )]
    #[samples(x = Between(-2.5, 2.5), w = Window, least = Least)]
    fn rolling_product(x: Columns[n, c], w: Count, least: Count) -> Columns[n, c] {
        requires 1 <= least && least <= w;
        scratch anchored::scratch::<Product>(n, c), if w <= DIRECT => 0;
        |team, mut out, scratch| {
            let windows = Windows::new(n, c, w, least);
            summaries(team, &mut out, x, windows, #[inline(always)] |all: Product, _| all.value(), None, scratch)?;
            out.finite()
        }
    }
}

element! {
    /// `significand` times 2 to the `exponent`. Each factor's significand is below 2, so 64 of them stay in range.
    struct Product {
        significand: f64,
        exponent: f64,
        count: f64,
    }
}

impl Product {
    /// `x`, with a significand of 0 or of a magnitude from 1 to 2. It has no branch and no integer conversion.
    #[inline(always)]
    fn of(x: f64, count: f64) -> Self {
        let is_subnormal = x.abs() < f64::MIN_POSITIVE;
        let normal = if is_subnormal { x * power_of_two(64) } else { x };
        let field = f64::from_bits(power_of_two(52).to_bits() | normal.abs().to_bits() >> FRACTION_BITS);
        let significand = f64::from_bits(normal.to_bits() & (1 << 63 | FRACTION_MASK) | 1.0_f64.to_bits());
        let exponent = field - (power_of_two(52) + 1023.0) - zero_unless(is_subnormal, 64.0);
        Self { significand: if x == 0.0 { x } else { significand }, exponent, count }
    }

    #[inline(always)]
    fn times(self, other: Self) -> Self {
        Self {
            significand: self.significand * other.significand,
            exponent: self.exponent + other.exponent,
            count: self.count + other.count,
        }
    }

    /// The first of the two factors is exact, so the result is rounded once.
    #[inline(always)]
    fn value(self) -> f64 {
        let power =
            |exponent: f64| f64::from_bits((exponent + (ROUNDER + 1023.0)).to_bits() << FRACTION_BITS);
        let exponent =
            if self.exponent.abs() > 1800.0 { 1800.0_f64.copysign(self.exponent) } else { self.exponent };
        let half = floor(0.5 * exponent);
        self.significand * power(half) * power(exponent - half)
    }
}

impl Summary for Product {
    type Cell = f64;
    const EMPTY: Self = Self { significand: 1.0, exponent: 0.0, count: 0.0 };

    #[inline(always)]
    fn with_cell(self, cell: f64, _: f64) -> Self {
        self.times(Self::of(if is_present(cell) { cell } else { 1.0 }, presence(cell)))
    }

    #[inline(always)]
    fn with_block(self, block: Self, _: f64) -> Self {
        self.times(block)
    }

    #[inline(always)]
    fn as_block(self) -> Self {
        let normal = Self::of(self.significand, self.count);
        Self { exponent: normal.exponent + self.exponent, ..normal }
    }

    #[inline(always)]
    fn count(self) -> f64 {
        self.count
    }

    #[inline(always)]
    fn origin(self, _: f64) -> Self {
        Self::EMPTY
    }
}

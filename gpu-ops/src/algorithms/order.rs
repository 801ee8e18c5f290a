//! The total order of finite numbers, in which -0 comes before +0, and quantiles in it.

use crate::arch::fma;

/// An integer that sorts as `x` does.
#[inline(always)]
pub fn key(x: f64) -> u64 {
    let bits = x.to_bits();
    bits ^ ((bits as i64 >> 63) as u64 | 1 << 63)
}

/// The number with this [`key`].
#[inline(always)]
pub fn from_key(key: u64) -> f64 {
    f64::from_bits(key ^ ((!key as i64 >> 63) as u64 | 1 << 63))
}

/// Orders keys with their positions: by key, then by position.
#[inline(always)]
pub fn keyed_less(a: (u64, u64), b: (u64, u64)) -> bool {
    (a.0 < b.0) | ((a.0 == b.0) & (a.1 < b.1))
}

/// Where the quantile of `count` sorted values lies (Hyndman and Fan's type 7).
#[derive(Clone, Copy)]
pub struct Quantile {
    /// The index of the order statistic at or below it.
    pub rank: usize,
    /// How far it lies towards the next, in [0, 1).
    pub fraction: f64,
}

impl Quantile {
    /// For a `probability` in [0, 1] and at least one value.
    #[inline(always)]
    pub fn new(count: usize, probability: f64) -> Self {
        let position = probability * (count - 1) as f64;
        let rank = position as usize;
        Self { rank, fraction: position - rank as f64 }
    }

    /// The quantile, given the order statistics at `rank` and `rank + 1`.
    #[inline(always)]
    pub fn between(self, low: f64, high: f64) -> f64 {
        let t = self.fraction;
        let gap = high - low;
        if t == 0.0 || gap == 0.0 {
            low
        } else if gap.is_finite() {
            // The gap is exact for close values; starting from the nearer end keeps the result between them.
            if t < 0.5 { fma(t, gap, low) } else { fma(t - 1.0, gap, high) }
        } else {
            fma(t, high, (1.0 - t) * low)
        }
    }
}

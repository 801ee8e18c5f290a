//! Roots of unity, each within about 2^-53 in both parts.
//!
//! Angles are reduced to an eighth of a turn in integers. Two tables of about sqrt(order) entries,
//! which stay in the cache, give any root by one multiplication.

use core::f64::consts::FRAC_PI_2;

use crate::Complex;
use crate::arch::{fma, unroll};
use crate::declare::plan::Size;
use crate::declare::prelude::*;
use crate::math::double::two_product;

/// pi / 2 - `FRAC_PI_2`.
const QUARTER_TURN_LOW: f64 = 6.123233995736766e-17;

/// 1 - s / (k (k + 1)) (1 - s / ((k + 2) (k + 3)) (...)) from k = `FIRST`: the rest of the series of
/// a sine or a cosine, where s is the square of the angle.
#[inline(always)]
fn series<const FIRST: usize>(square: f64) -> f64 {
    let mut rest = 1.0;
    unroll::<8>(
        #[inline(always)]
        |step| {
            let k = FIRST + 2 * (7 - step);
            rest = 1.0 - square * (1.0 / (k * (k + 1)) as f64) * rest;
        },
    );
    rest
}

/// e^(-2 pi i k / order) - `offset`, for k below the order and an offset of 0 or 1.
#[inline(never)]
pub fn root(k: usize, order: usize, offset: f64) -> Complex {
    let quarters = (4 * k + order / 2) / order.max(1);
    let numerator = ((4 * k) as i64 - (quarters * order) as i64) as f64;
    let order = order as f64;
    let share = numerator / order;
    let (angle, error) = two_product(share, FRAC_PI_2);
    let low = error + share * QUARTER_TURN_LOW + fma(-share, order, numerator) / order * FRAC_PI_2;
    let square = angle * angle;
    let versine = 0.5 * square * series::<3>(square) + angle * low;
    let sine = angle + (low * (1.0 - versine) - angle * square / 6.0 * series::<4>(square));
    match quarters % 4 {
        0 => Complex::new((1.0 - offset) - versine, -sine),
        1 => Complex::new(-offset - sine, versine - 1.0),
        2 => Complex::new(versine - (1.0 + offset), sine),
        _ => Complex::new(sine - offset, 1.0 - versine),
    }
}

/// The powers of e^(-2 pi i / order).
#[derive(Clone, Copy)]
pub struct Roots<'a> {
    /// The first 2^`bits` powers less 1, so that their rounding errors are as small as their angles.
    fine: In<'a, Complex>,
    /// Every 2^`bits`-th power.
    coarse: In<'a, Complex>,
    bits: u32,
}

impl<'a> Roots<'a> {
    #[inline(always)]
    pub fn scratch(order: Size) -> Size {
        words::<Complex>(order.map(|order| Some(5 << fine_bits(order as usize))) + 2)
    }

    #[inline(never)]
    pub fn new(team: &impl Team, order: usize, scratch: &mut Scratch<'a>) -> Outcome<Self> {
        let bits = fine_bits(order);
        let fine = 1 << bits;
        let mut table = scratch.take(fine + ((order - 1) >> bits) + 1)?;
        team.fill(&mut table, 128, move |_, k| {
            if k < fine { root(k, order, 1.0) } else { root((k - fine) << bits, order, 0.0) }
        });
        let table = table.into_view();
        Ok(Self { fine: table.take(fine), coarse: table.skip(fine), bits })
    }

    /// The power `k`, which is below the order.
    #[inline(always)]
    pub fn at(self, lane: &Lane, k: usize) -> Complex {
        let coarse = self.coarse.at(lane, k >> self.bits);
        coarse.plus(coarse.times(self.fine.at(lane, k & ((1 << self.bits) - 1))))
    }
}

#[inline(always)]
fn fine_bits(order: usize) -> u32 {
    order.max(1).ilog2().saturating_sub(1).div_ceil(2)
}

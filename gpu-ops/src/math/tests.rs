//! Each stage by itself, on ordinary arguments: the first two keep their error bounds, measured
//! against the third, and the later stages round as the oracle does.

#[path = "../../tests/math/arguments.rs"]
mod arguments;

use std::println;

use arguments::Random;

use super::bits::{exponent, power_of_two};
use super::estimate::Estimate;
use super::exp::Scaled;
use super::wide::Wide;
use crate::math;

/// Set `MATHBLOCKS_ROUNDS` for a longer run, and pass `--nocapture` to see how tight the bounds are.
fn count() -> usize {
    2000 * std::env::var("MATHBLOCKS_ROUNDS").map_or(1, |rounds| rounds.parse().expect("a whole number"))
}

impl From<Scaled> for Estimate {
    fn from(scaled: Scaled) -> Self {
        scaled.estimate
    }
}

/// The error as a share of its bound. A stage may leave out a power of two.
fn share_of_bound(estimate: impl Into<Estimate>, exact: Wide) -> f64 {
    let Estimate { value, error } = estimate.into();
    let left_out = exponent(1.5 * (exact * Wide::from(value).reciprocal()).scaled(-8).round()) + 8;
    let difference = (Wide::from(value) - exact.scaled(-left_out)).round().abs();
    if difference == 0.0 { 0.0 } else { difference / error }
}

/// Draws arguments and keeps those within the bounds.
fn within(random: &mut Random, dense: f64, least: f64, most: f64) -> (f64,) {
    let mut drawn = core::iter::repeat_with(|| random.argument(least.max(-dense), dense));
    (drawn.find(|&x| least < x && x < most && x != 1.0 && x.abs() > 1e-100).unwrap(),)
}

fn power(random: &mut Random) -> (f64, f64) {
    let ordinary = |&[x, y]: &[f64; 2]| x.is_normal() && x > 0.0 && x != 1.0 && (y * x.ln()).abs() < 700.0;
    core::iter::repeat_with(|| random.power(1000)).find(ordinary).unwrap().into()
}

fn point(random: &mut Random) -> (f64, f64) {
    let y = random.spread(-100, 100).abs();
    let size = if random.whole(0, 3) == 0 { 70 } else { 3 };
    (y, y * random.spread(-size, size))
}

macro_rules! stages {
    ($($name:ident($($x:ident),+): $draw:expr;)*) => {$(
        #[test]
        fn $name() {
            let mut random = Random(3);
            let mut worst = [0.0_f64; 2];
            for _ in 0..count() {
                let ($($x,)+) = $draw(&mut random);
                let (exact, expected) = (math::$name::third($($x),+), core_math::$name($($x),+));
                assert_eq!(exact.round(), expected, "third stage at {:?}", [$($x),+]);
                assert_eq!(math::$name::slow($($x),+), expected, "later stages at {:?}", [$($x),+]);
                let first = share_of_bound(math::$name::first($($x),+), exact);
                let second = share_of_bound(math::$name::second($($x),+), exact);
                assert!(first < 1.0 && second < 1.0, "{first} and {second} of the bounds at {:?}", [$($x),+]);
                worst = [worst[0].max(first), worst[1].max(second)];
            }
            println!("{}: at most {worst:.3?} of the bounds", stringify!($name));
        }
    )*};
}

const TINY: f64 = power_of_two(-27);

stages! {
    exp(x): |random| within(random, 700.0, -700.0, 700.0);
    exp2(x): |random| within(random, 1000.0, -1000.0, 1000.0);
    expm1(x): |random| within(random, 2.0, -700.0, 700.0);
    pow(x, y): power;
    log(x): |random| within(random, 2.0, 0.0, f64::MAX);
    log2(x): |random| within(random, 2.0, 0.0, f64::MAX);
    log10(x): |random| within(random, 2.0, 0.0, f64::MAX);
    log1p(x): |random| within(random, 1.0, -1.0, 1e300);
    sin(x): |random| within(random, 7.0, TINY, 6e10);
    cos(x): |random| within(random, 7.0, TINY, 6e10);
    tan(x): |random| within(random, 7.0, TINY, 6e10);
    asin(x): |random| within(random, 1.0, 0.0, 1.0);
    acos(x): |random| within(random, 1.0, -1.0, 1.0);
    atan2(y, x): point;
    sinh(x): |random| within(random, 3.0, TINY, 700.0);
    cosh(x): |random| within(random, 50.0, TINY, 700.0);
    tanh(x): |random| within(random, 3.0, TINY, 20.0);
    asinh(x): |random| within(random, 3.0, TINY, 1e150);
    acosh(x): |random| within(random, 3.0, 1.0, 1e150);
    atanh(x): |random| within(random, 1.0, TINY, 1.0);
    erf(x): |random| within(random, 6.0, 0.0, 6.0);
    erfc(x): |random| within(random, 26.0, 0.0, 26.0);
}

#[test]
fn cbrt() {
    let mut random = Random(4);
    for _ in 0..count() {
        let x = random.spread(-1022, 1023).abs();
        assert_eq!(math::cbrt::slow(x), core_math::cbrt(x));
        let Estimate { value, error } = math::cbrt::first(x);
        let excess = |root: Wide| root * root * root - x.into();
        let (below, above) = (Wide::from(value) - error.into(), Wide::from(value) + error.into());
        assert!(excess(below).is_negative() && !excess(above).is_negative(), "{x:e}");
    }
}

#[test]
fn hypot() {
    let mut random = Random(9);
    for _ in 0..count() {
        let [x, y] = random.point();
        assert_eq!(math::hypot::slow(x, y), core_math::hypot(x, y), "{x:e}, {y:e}");
        let long = random.between(1.0, 2.0);
        let short = random.spread(-40, -1).abs() * long;
        let square = |side: f64| Wide::from(side) * side.into();
        let exact = (square(long) + square(short)).square_root();
        assert!(share_of_bound(math::hypot::first(long, short), exact) < 1.0, "{long:e}, {short:e}");
    }
}

#[test]
fn later_stages_of_erfc_reflect_and_underflow() {
    let mut random = Random(10);
    for _ in 0..count() {
        for x in [random.argument(-6.5, 0.0), random.between(26.0, 27.5)] {
            assert_eq!(math::erfc::slow(x), core_math::erfc(x), "{x:e}");
        }
    }
}

#[test]
fn later_stages_of_floats() {
    let mut random = Random(5);
    for _ in 0..count() {
        let (x, y) = (random.between(0.0, 9.0) as f32, random.between(-150.0, 130.0) as f32);
        assert_eq!(math::expf::slow(y), core_math::expf(y));
        assert_eq!(math::exp2f::slow(y), core_math::exp2f(y));
        assert_eq!(math::logf::slow(x), core_math::logf(x));
        assert_eq!(math::log2f::slow(x), core_math::log2f(x));
        assert_eq!(math::powf::slow(x, y), core_math::powf(x, y));
    }
}

/// An oracle for doubles cannot see the third stage's last 200 bits. Identities can.
#[test]
fn third_stages_satisfy_identities() {
    use math::{acos, asin, atan2, atanh, cos, erf, erfc, exp, exp2, expm1, log, log1p, sin};
    let assert_close = |a: Wide, b: Wide, bits: i32| {
        let relative = (a * b.reciprocal() - Wide::ONE).round().abs();
        assert!(relative < power_of_two(-bits), "{relative:e} at {:e}", b.round());
    };
    let right_angle = math::tables::wide::RIGHT_ANGLE;
    let mut random = Random(6);
    for _ in 0..count() / 10 {
        let x = random.between(0.01, 1.0);
        let large = random.spread(0, 1020).abs();
        assert_close(exp::third(700.0 * x) * exp::third(-700.0 * x), Wide::ONE, 229);
        assert_close(exp::wide(log::third(large)), large.into(), 228);
        assert_close(exp2::third(x), math::pow::third(2.0, x), 227);
        assert_close(log1p::third(x) - log1p::third(-x), atanh::third(x).scaled(1), 220);
        assert_close(sin::third(2.0 * large), (sin::third(large) * cos::third(large)).scaled(1), 194);
        assert_close(asin::third(x) + acos::third(x), right_angle, 240);
        assert_close(atan2::third(x, 0.75) + atan2::third(0.75, x), right_angle, 240);
        let tiny = x * power_of_two(-30);
        assert_close(math::log::wide_series(expm1::third(tiny)), tiny.into(), 230);
        assert_close(erfc::third(5.0 + x / 2.0), Wide::ONE - erf::third(5.0 + x / 2.0), 180);

        // Taylor's alternating series cancels 52 bits at most.
        let x = 6.0 * x;
        let square = Wide::from(x) * x.into();
        let mut term = Wide::from(x);
        let mut sum = Wide::from(x);
        for n in 1..250 {
            term = -(term * square).divided(n);
            sum = sum + term.divided(2 * n + 1);
        }
        assert_close(erf::third(x), sum * math::tables::wide::ERF_SLOPE, if x < 3.0 { 225 } else { 190 });
    }
}

#[test]
fn first_stages_rarely_fail_to_decide() {
    let mut random = Random(7);
    macro_rules! check {
        ($($name:ident($($least:literal..$most:literal),+))*) => {$(
            let undecided = (0..1 << 17).filter(|_| !math::$name::fast($(random.between($least, $most)),+).1).count();
            println!("{}: {undecided} of 2^17 undecided", stringify!($name));
            assert!(undecided < 1 << 6, "{}", stringify!($name));
        )*};
    }
    check! {
        exp(-700.0..700.0) exp2(-9.0..9.0) pow(0.0..9.0, -50.0..50.0) cbrt(-9.0..9.0) erf(-3.0..3.0)
        expm1(-1.0..1.0) erfc(-3.0..3.0) erfc(3.0..26.0) hypot(-9.0..9.0, -9.0..9.0)
        log(0.5..2.0) log2(0.5..2.0) log10(0.5..2.0) log1p(-0.5..0.5)
        sin(-1e6..1e6) cos(-4.0..4.0) tan(-4.0..4.0)
        asin(-1.0..1.0) acos(-1.0..1.0) atan(-4.0..4.0) atan2(-1.0..1.0, -1.0..1.0)
        sinh(-4.0..4.0) cosh(-4.0..4.0) tanh(-4.0..4.0) asinh(-4.0..4.0) acosh(1.0..4.0) atanh(-1.0..1.0)
    }
}

#[test]
fn the_rough_expm1_is_within_one_unit() {
    let mut random = Random(8);
    for _ in 0..10 * count() {
        let x = random.argument(-40.0, 709.0);
        assert!(math::exp::rough_expm1(x).to_bits().abs_diff(core_math::expm1(x).to_bits()) <= 1, "{x:e}");
    }
}

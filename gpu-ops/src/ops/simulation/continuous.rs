//! The exponential, gamma, beta and Student laws.

use super::counter::{BETA, Counter, EXPONENTIAL, GAMMA, STUDENT_T};
use super::gamma::{Gamma, is_shape};
use super::logarithm::ln;
use super::quantile::quantile;
use super::vectors::{consecutive, draw_each, or_invalid};
use crate::arch::sqrt;
use crate::declare::prelude::*;
use crate::ops::statistics::exp;

operations! {
    /// An exponential random number with mean 1: -ln u, for a uniform u of this law's own. It is above 0
    /// and below 36.74.
    #[operation("random.exponential@1", family = 20, opcode = 10, Stable, "O(1)")]
    #[invalid("an operand is not a whole number from 0 to 2^53")]
    #[derivative("0")]
    #[cases("42, 1, 7 => ~0.192809180039683", "9007199254740992, 9007199254740991, 4294967301 => ~0.22823279060311688", "0, 0, 0.5 => invalid")]
    #[samples(seed = Whole(0, i32::MAX), stream = Whole(0, 9), index = Whole(0, i32::MAX))]
    fn random_exponential(seed: Scalar, stream: Scalar, index: Scalar) -> Scalar { each exponential(seed, stream, index) }

    /// A gamma random number with this shape and scale 1, by Marsaglia and Tsang's rejection. Below shape 1,
    /// it is one of shape + 1 times u^(1 / shape), which may underflow to 0.
    #[operation("random.gamma@1", family = 20, opcode = 11, Stable, "O(1) expected")]
    #[invalid("the seed, the stream or the index is not a whole number from 0 to 2^53, or shape <= 0")]
    #[cases(
        "42, 1, 7, 2.5 => ~2.3587564793487",
        "42, 1, 7, 0.1 => ~0.008525206380848756",
        "42, 1, 7, 1e15 => ~1000000004010469.2",
        "42, 1, 7, 5e-324 => 0",
        "42, 1, 7, 0 => invalid",
        "42, 1, -1, 1 => invalid",
    )]
    #[samples(seed = Whole(0, i32::MAX), stream = Whole(0, 9), index = Whole(0, i32::MAX), shape = Between(0.01, 4.0))]
    fn random_gamma(seed: Scalar, stream: Scalar, index: Scalar, shape: Scalar) -> Scalar {
        each gamma(seed, stream, index, shape)
    }

    /// A beta random number: x / (x + y), for gamma numbers x and y of shapes a and b. Their ratio is formed
    /// before either can underflow. The result may round to 0 or 1.
    #[operation("random.beta@1", family = 20, opcode = 12, Stable, "O(1) expected")]
    #[invalid("the seed, the stream or the index is not a whole number from 0 to 2^53, a <= 0 or b <= 0")]
    #[cases(
        "42, 1, 7, 2, 3.5 => ~0.503793281752666",
        "42, 1, 7, 0.5, 0.25 => ~0.951576220027626",
        "42, 1, 7, 1e308, 1e308 => 0.5",
        "42, 1, 7, 1, 0 => invalid",
        "0.5, 1, 7, 1, 1 => invalid",
    )]
    #[samples(seed = Whole(0, i32::MAX), stream = Whole(0, 9), index = Whole(0, i32::MAX), a = Between(0.01, 4.0), b = Between(0.01, 4.0))]
    fn random_beta(seed: Scalar, stream: Scalar, index: Scalar, a: Scalar, b: Scalar) -> Scalar {
        |team, _, _| {
            let x = team.single(|_| beta(Counter::new(seed, stream, index).law(BETA).key(), index, a, b));
            require(x.is_finite())?;
            Ok(x)
        }
    }

    /// `random.beta`, where the key is `random.key` of its seed, stream and index, and of the law 60.
    #[operation("random.beta-from-key@1", family = 20, opcode = 20, Stable, "O(1) expected")]
    #[invalid("the key or the index is not a whole number from 0 to 2^53, a <= 0 or b <= 0")]
    #[cases("42, 7, 2, 3.5 => ~0.565377749680694", "42, 7, -1, 1 => invalid", "0.5, 7, 1, 1 => invalid")]
    #[samples(key = Whole(0, i32::MAX), index = Whole(0, i32::MAX), a = Between(0.01, 4.0), b = Between(0.01, 4.0))]
    fn beta_from_key(key: Scalar, index: Scalar, a: Scalar, b: Scalar) -> Scalar { each beta(key, index, a, b) }

    /// A random number of Student's t law: z / sqrt(g / h), for a normal z and a gamma number g of the shape
    /// h = freedom / 2. Below a tenth of a degree of freedom, the tails reach beyond the doubles.
    #[operation("random.student-t@1", family = 20, opcode = 13, Stable, "O(1) expected")]
    #[invalid("the seed, the stream or the index is not a whole number from 0 to 2^53, or freedom <= 0")]
    #[cases(
        "42, 1, 7, 5 => ~-0.3811347204895357",
        "42, 1, 7, 0.5 => ~-0.8698333010477746",
        "42, 1, 7, 1e308 => ~-0.4077939982018488",
        "42, 1, 7, 1e-300 => invalid",
        "42, 1, 7, 0 => invalid",
    )]
    #[samples(seed = Whole(0, i32::MAX), stream = Whole(0, 9), index = Whole(0, i32::MAX), freedom = Between(0.5, 8.0))]
    fn random_student_t(seed: Scalar, stream: Scalar, index: Scalar, freedom: Scalar) -> Scalar {
        each student_t(seed, stream, index, freedom)
    }

    /// Element i is `random.exponential` at the index first + i.
    #[operation("random.exponential-vector@1", family = 20, opcode = 110, Stable, "O(n)")]
    #[invalid("the seed, the stream or an index is not a whole number from 0 to 2^53, or n is not one from 0 to 2^31 - 1")]
    #[derivative("0")]
    #[cases("42, 1, 6, 3 => ~[0.8369783010993408, 0.192809180039683, 0.05490258147515435]", "1, 2, 3, 0 => []", "0, 0, 9007199254740992, 2 => invalid")]
    #[samples(seed = Whole(0, i32::MAX), stream = Whole(0, 9), first = Whole(0, i32::MAX), n = Length)]
    fn exponential_vector(seed: Scalar, stream: Scalar, first: Scalar, n: Count) -> Vector[n] {
        |team, out, _| {
            team.emit(out, consecutive(seed, stream, first, n)?, #[inline(always)] |index| exponential(seed, stream, index))
        }
    }

    /// Element i is `random.gamma` at the index first + i.
    #[operation("random.gamma-vector@1", family = 20, opcode = 111, Stable, "O(n) expected")]
    #[invalid("the seed, the stream or an index is not a whole number from 0 to 2^53, n is not one from 0 to 2^31 - 1, or shape <= 0")]
    #[cases("42, 1, 6, 3, 2.5 => ~[1.3619827036208432, 2.3587564793487, 1.5185900142551294]", "1, 2, 3, 0, 1 => []", "1, 2, 3, 0, -1 => invalid")]
    #[samples(seed = Whole(0, i32::MAX), stream = Whole(0, 9), first = Whole(0, i32::MAX), n = Length, shape = Between(0.01, 4.0))]
    fn gamma_vector(seed: Scalar, stream: Scalar, first: Scalar, n: Count, shape: Scalar) -> Vector[n] {
        |team, out, _| {
            require(is_shape(shape))?;
            draw_each(team, out, consecutive(seed, stream, first, n)?, #[inline(always)] |index| gamma(seed, stream, index, shape))
        }
    }

    /// Element i is `random.beta` at the index first + i.
    #[operation("random.beta-vector@1", family = 20, opcode = 112, Stable, "O(n) expected")]
    #[invalid("the seed, the stream or an index is not a whole number from 0 to 2^53, n is not one from 0 to 2^31 - 1, a <= 0 or b <= 0")]
    #[cases("42, 1, 6, 3, 2, 3.5 => ~[0.858417055266237, 0.503793281752666, 0.38335854303925376]", "1, 2, 3, 0, 1, 1 => []", "1, 2, 3, 0, 1, 0 => invalid")]
    #[samples(seed = Whole(0, i32::MAX), stream = Whole(0, 9), first = Whole(0, i32::MAX), n = Length, a = Between(0.01, 4.0), b = Between(0.01, 4.0))]
    fn beta_vector(seed: Scalar, stream: Scalar, first: Scalar, n: Count, a: Scalar, b: Scalar) -> Vector[n] {
        |team, out, _| {
            require(is_shape(a) && is_shape(b))?;
            draw_each(team, out, consecutive(seed, stream, first, n)?, #[inline(always)] |index| {
                beta(Counter::new(seed, stream, index).law(BETA).key(), index, a, b)
            })
        }
    }

    /// Element i is `random.student-t` at the index first + i.
    #[operation("random.student-t-vector@1", family = 20, opcode = 113, Stable, "O(n) expected")]
    #[invalid("the seed, the stream or an index is not a whole number from 0 to 2^53, n is not one from 0 to 2^31 - 1, or freedom <= 0")]
    #[cases("42, 1, 6, 3, 5 => ~[-1.8111140960475312, -0.3811347204895357, -0.3150843338483357]", "1, 2, 3, 0, 1 => []", "1, 2, 3, 0, 0 => invalid")]
    #[samples(seed = Whole(0, i32::MAX), stream = Whole(0, 9), first = Whole(0, i32::MAX), n = Length, freedom = Between(0.5, 8.0))]
    fn student_t_vector(seed: Scalar, stream: Scalar, first: Scalar, n: Count, freedom: Scalar) -> Vector[n] {
        |team, out, _| {
            require(is_shape(freedom))?;
            draw_each(team, out, consecutive(seed, stream, first, n)?, #[inline(always)] |index| student_t(seed, stream, index, freedom))
        }
    }
}

#[inline(always)]
fn exponential(seed: f64, stream: f64, index: f64) -> f64 {
    let counter = Counter::new(seed, stream, index).law(EXPONENTIAL);
    or_invalid((-ln(counter.uniforms()[0]), counter.is_valid))
}

#[inline(always)]
fn gamma(seed: f64, stream: f64, index: f64, shape: f64) -> f64 {
    let counter = Counter::new(seed, stream, index).law(GAMMA);
    if !(counter.is_valid && is_shape(shape)) {
        return f64::NAN;
    }
    let Gamma { base, decay } = Gamma::draw(counter, 0, shape);
    if shape < 1.0 { base * exp(-decay / shape) } else { base }
}

#[inline(always)]
fn beta(key: f64, index: f64, a: f64, b: f64) -> f64 {
    let counter = Counter::new(key, 0.0, index).law(BETA);
    if !(counter.is_valid && is_shape(a) && is_shape(b)) {
        return f64::NAN;
    }
    let first = Gamma::draw(counter, 1, a);
    let second = Gamma::draw(counter, 3, b);
    // The sum of two halves cannot overflow.
    let mut x = 0.5 * first.base;
    let mut y = 0.5 * second.base;
    let least = if a < b { a } else { b };
    if least < 1.0 {
        // For tiny shapes each exponent overflows by itself, and only their difference has a sign.
        let gap = (first.decay * (least / a) - second.decay * (least / b)) / least;
        let factor = exp(-gap.abs());
        if gap > 0.0 { x *= factor } else { y *= factor }
    }
    // Near 1, the complement has the digits.
    let share = (if x < y { x } else { y }) / (x + y);
    if x < y { share } else { 1.0 - share }
}

#[inline(always)]
fn student_t(seed: f64, stream: f64, index: f64, freedom: f64) -> f64 {
    let counter = Counter::new(seed, stream, index).law(STUDENT_T);
    if !(counter.is_valid && is_shape(freedom)) {
        return f64::NAN;
    }
    let shape = 0.5 * freedom;
    let Gamma { base, decay } = Gamma::draw(counter, 0, shape);
    let t = quantile(counter.part(2).uniforms()[0]) * sqrt(shape / base);
    if shape >= 1.0 {
        return t;
    }
    // In two steps, this overflows only if the result does.
    let root = exp(0.5 * decay / freedom);
    t * root * root
}

//! The laws of whole numbers: uniform, Poisson and binomial.

use super::counter::{ATTEMPTS, BINOMIAL, Counter, INTEGER, POISSON, Whole};
use super::counts;
use super::vectors::{consecutive, draw_each, draw_or_mend, or_invalid};
use crate::declare::prelude::*;

operations! {
    /// A whole number from 0 to choices - 1, each exactly as likely, by Lemire's method: the high half of
    /// choices times 64 random bits, which are drawn again if the low half is below 2^64 mod choices.
    #[operation("random.integer@1", family = 20, opcode = 14, Exact, "O(1) expected")]
    #[invalid("an operand is not a whole number from 0 to 2^53, or choices is 0")]
    #[cases(
        "42, 1, 7, 1000 => 971",
        "42, 1, 7, 9007199254740992 => 8754339163480398",
        "42, 1, 7, 1 => 0",
        "42, 1, 7, 0 => invalid",
        "42, 1, 7, 2.5 => invalid",
        "42, 1, 7, 9007199254740994 => invalid",
    )]
    #[samples(seed = Whole(0, i32::MAX), stream = Whole(0, 9), index = Whole(0, i32::MAX), choices = Whole(1, i32::MAX))]
    fn random_integer(seed: Scalar, stream: Scalar, index: Scalar, choices: Scalar) -> Scalar {
        each fast_integer(seed, stream, index, choices) => slow_integer(seed, stream, index, choices)
    }

    /// A Poisson count with this mean: by inversion below a mean of 10, and else by Hörmann's transformed
    /// rejection. A count beyond 2^53 is rounded to a double.
    #[operation("random.poisson@1", family = 20, opcode = 15, Stable, "O(1) expected")]
    #[invalid("the seed, the stream or the index is not a whole number from 0 to 2^53, or mean < 0")]
    #[cases(
        "42, 1, 7, 3.5 => 2",
        "42, 1, 7, 250 => 235",
        "42, 1, 7, 1e15 => 999999970221752",
        "42, 1, 7, 1e308 => 1e308",
        "42, 1, 7, 0 => 0",
        "42, 1, 7, -1 => invalid",
    )]
    #[samples(seed = Whole(0, i32::MAX), stream = Whole(0, 9), index = Whole(0, i32::MAX), mean = Between(0.0, 40.0))]
    fn random_poisson(seed: Scalar, stream: Scalar, index: Scalar, mean: Scalar) -> Scalar {
        each poisson(seed, stream, index, mean)
    }

    /// The successes in so many trials, each with the chance p. The rarer outcome is counted: by inversion
    /// below a mean of 10, and else by Hörmann's transformed rejection.
    #[operation("random.binomial@1", family = 20, opcode = 16, Stable, "O(1) expected")]
    #[invalid("the seed, the stream, the index or trials is not a whole number from 0 to 2^53, or p is outside [0, 1]")]
    #[cases(
        "42, 1, 7, 20, 0.3 => 6",
        "42, 1, 7, 1000, 0.75 => 751",
        "42, 1, 7, 9007199254740992, 0.5 => 4503599622719918",
        "42, 1, 7, 20, 1 => 20",
        "42, 1, 7, 0, 0.5 => 0",
        "42, 1, 7, 2.5, 0.5 => invalid",
        "42, 1, 7, 20, 1.5 => invalid",
    )]
    #[samples(seed = Whole(0, i32::MAX), stream = Whole(0, 9), index = Whole(0, i32::MAX), trials = Whole(0, 200), p = Between(0.0, 1.0))]
    fn random_binomial(seed: Scalar, stream: Scalar, index: Scalar, trials: Scalar, p: Scalar) -> Scalar {
        |team, _, _| {
            let count = team.single(|_| binomial(Counter::new(seed, stream, index).law(BINOMIAL).key(), index, trials, p));
            require(count.is_finite())?;
            Ok(count)
        }
    }

    /// `random.binomial`, where the key is `random.key` of its seed, stream and index, and of the law 87.
    #[operation("random.binomial-from-key@1", family = 20, opcode = 21, Stable, "O(1) expected")]
    #[invalid("the key, the index or trials is not a whole number from 0 to 2^53, or p is outside [0, 1]")]
    #[cases("42, 7, 1000, 0.3 => 291", "42, 7, 20, -0.5 => invalid", "0.5, 7, 20, 0.5 => invalid")]
    #[samples(key = Whole(0, i32::MAX), index = Whole(0, i32::MAX), trials = Whole(0, 200), p = Between(0.0, 1.0))]
    fn binomial_from_key(key: Scalar, index: Scalar, trials: Scalar, p: Scalar) -> Scalar {
        each binomial(key, index, trials, p)
    }

    /// Element i is `random.integer` at the index first + i.
    #[operation("random.integer-vector@1", family = 20, opcode = 114, Exact, "O(n) expected")]
    #[invalid("the seed, the stream or an index is not a whole number from 0 to 2^53, n is not one from 0 to 2^31 - 1, or choices is not one from 1 to 2^53")]
    #[cases("42, 1, 6, 3, 1000 => [239, 971, 876]", "1, 2, 3, 0, 6 => []", "1, 2, 3, 0, 0 => invalid")]
    #[samples(seed = Whole(0, i32::MAX), stream = Whole(0, 9), first = Whole(0, i32::MAX), n = Length, choices = Whole(1, i32::MAX))]
    fn integer_vector(seed: Scalar, stream: Scalar, first: Scalar, n: Count, choices: Scalar) -> Vector[n] {
        |team, out, _| {
            require(are_choices(choices))?;
            draw_or_mend(
                team,
                out,
                consecutive(seed, stream, first, n)?,
                #[inline(always)] |index| or_invalid(fast_integer(seed, stream, index, choices)),
                |index| slow_integer(seed, stream, index, choices),
            )
        }
    }

    /// Element i is `random.poisson` at the index first + i.
    #[operation("random.poisson-vector@1", family = 20, opcode = 115, Stable, "O(n) expected")]
    #[invalid("the seed, the stream or an index is not a whole number from 0 to 2^53, n is not one from 0 to 2^31 - 1, or mean < 0")]
    #[cases("42, 1, 6, 3, 3.5 => [2, 2, 4]", "1, 2, 3, 0, 1 => []", "1, 2, 3, 0, -1 => invalid")]
    #[samples(seed = Whole(0, i32::MAX), stream = Whole(0, 9), first = Whole(0, i32::MAX), n = Length, mean = Between(0.0, 40.0))]
    fn poisson_vector(seed: Scalar, stream: Scalar, first: Scalar, n: Count, mean: Scalar) -> Vector[n] {
        |team, out, _| {
            require(is_mean(mean))?;
            draw_each(team, out, consecutive(seed, stream, first, n)?, #[inline(always)] |index| poisson(seed, stream, index, mean))
        }
    }

    /// Element i is `random.binomial` at the index first + i.
    #[operation("random.binomial-vector@1", family = 20, opcode = 116, Stable, "O(n) expected")]
    #[invalid("the seed, the stream, an index or trials is not a whole number from 0 to 2^53, n is not one from 0 to 2^31 - 1, or p is outside [0, 1]")]
    #[cases("42, 1, 6, 3, 20, 0.3 => [10, 6, 3]", "1, 2, 3, 0, 5, 0.5 => []", "1, 2, 3, 0, 5, 2 => invalid")]
    #[samples(seed = Whole(0, i32::MAX), stream = Whole(0, 9), first = Whole(0, i32::MAX), n = Length, trials = Whole(0, 200), p = Between(0.0, 1.0))]
    fn binomial_vector(seed: Scalar, stream: Scalar, first: Scalar, n: Count, trials: Scalar, p: Scalar) -> Vector[n] {
        |team, out, _| {
            require(are_trials(trials, p))?;
            draw_each(team, out, consecutive(seed, stream, first, n)?, #[inline(always)] |index| {
                binomial(Counter::new(seed, stream, index).law(BINOMIAL).key(), index, trials, p)
            })
        }
    }
}

#[inline(always)]
fn are_choices(choices: f64) -> bool {
    Whole::of(choices).is_valid & (choices >= 1.0)
}

#[inline(always)]
fn is_mean(mean: f64) -> bool {
    (0.0..f64::INFINITY).contains(&mean)
}

#[inline(always)]
fn are_trials(trials: f64, p: f64) -> bool {
    Whole::of(trials).is_valid && (0.0..=1.0).contains(&p)
}

/// The halves of a count of choices times 64 random bits.
struct Product {
    choice: u64,
    rest: u64,
}

impl Product {
    /// In words of 32 bits, which a CPU's vectors can multiply.
    #[inline(always)]
    fn of(counter: Counter, choices: u64) -> Self {
        const WORD: u64 = 0xffff_ffff;
        let [low, high, ..] = counter.words();
        let lowest = low * (choices & WORD);
        let middle = high * (choices & WORD) + (lowest >> 32);
        let other = low * (choices >> 32) + (middle & WORD);
        Self {
            choice: high * (choices >> 32) + (middle >> 32) + (other >> 32),
            rest: other << 32 | lowest & WORD,
        }
    }
}

/// The first attempt, and whether it is accepted for certain. That takes no division.
#[inline(always)]
fn fast_integer(seed: f64, stream: f64, index: f64, choices: f64) -> (f64, bool) {
    let counter = Counter::new(seed, stream, index).law(INTEGER);
    let count = Whole::of(choices).value();
    let Product { choice, rest } = Product::of(counter, count);
    (choice as i64 as f64, counter.is_valid & are_choices(choices) & (rest >= count))
}

#[inline(never)]
fn slow_integer(seed: f64, stream: f64, index: f64, choices: f64) -> f64 {
    let counter = Counter::new(seed, stream, index).law(INTEGER);
    if !(counter.is_valid && are_choices(choices)) {
        return f64::NAN;
    }
    let count = Whole::of(choices).value().max(1);
    let surplus = count.wrapping_neg() % count;
    (0..ATTEMPTS)
        .map(|attempt| Product::of(counter.attempt(attempt), count))
        .find(|product| product.rest >= surplus)
        .map_or(f64::NAN, |product| product.choice as i64 as f64)
}

#[inline(always)]
fn poisson(seed: f64, stream: f64, index: f64, mean: f64) -> f64 {
    let counter = Counter::new(seed, stream, index).law(POISSON);
    if counter.is_valid && is_mean(mean) { counts::poisson(counter, mean) } else { f64::NAN }
}

#[inline(always)]
fn binomial(key: f64, index: f64, trials: f64, p: f64) -> f64 {
    let counter = Counter::new(key, 0.0, index).law(BINOMIAL).part(1);
    if !(counter.is_valid && are_trials(trials, p)) {
        return f64::NAN;
    }
    let rarer = counts::binomial(counter, trials, if p > 0.5 { 1.0 - p } else { p });
    if p > 0.5 { trials.abs() - rarer } else { rarer }
}

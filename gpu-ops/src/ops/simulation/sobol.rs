//! Sobol's points, plain and scrambled. **The scramble decides released bits.**

use super::counter::{Counter, SOBOL, Whole, open_unit};
use super::directions::{DIGITS, DIMENSIONS, DIRECTIONS};
use super::vectors::{consecutive, or_invalid};
use crate::arch::unroll;
use crate::declare::prelude::*;
use crate::math::bits::power_of_two;

operations! {
    /// A coordinate of Sobol's point with this index, in [0, 1), with Joe and Kuo's direction numbers. Both
    /// count from 0. The points come in Gray-code order, and equal SciPy's unscrambled ones.
    #[operation("sequence.sobol@1", family = 20, opcode = 22, Exact, "O(1)")]
    #[invalid("the dimension is not a whole number from 0 to 1023, or the index is not one from 0 to 2^32 - 1")]
    #[derivative("0")]
    #[cases(
        "2, 5 => 0.125",
        "1023, 4294967295 => 0.39498760108835995",
        "7, 0 => 0",
        "1024, 0 => invalid",
        "0, 4294967296 => invalid",
        "0.5, 1 => invalid",
    )]
    #[samples(dimension = Whole(0, 1023), index = Whole(0, i32::MAX))]
    fn sobol(dimension: Scalar, index: Scalar) -> Scalar { each plain(dimension, index) }

    /// `sequence.sobol` with Owen's nested scramble, strictly inside (0, 1). Each of 32 binary digits is
    /// flipped by a hash of the seed, the dimension and the digits before it. Twenty hashed digits and a 1 follow.
    #[operation("random.sobol@1", family = 20, opcode = 18, Exact, "O(1)")]
    #[invalid("the seed is not a whole number from 0 to 2^53, the dimension is not one from 0 to 1023, or the index is not one from 0 to 2^32 - 1")]
    #[derivative("0")]
    #[cases(
        "42, 2, 5 => 0.31447227730529914",
        "9007199254740992, 1023, 4294967295 => 0.5276589861212276",
        "0, 0, 0 => 0.2037155687038389",
        "42, 1024, 0 => invalid",
        "42, 0, 4294967296 => invalid",
        "-1, 0, 0 => invalid",
    )]
    #[samples(seed = Whole(0, i32::MAX), dimension = Whole(0, 1023), index = Whole(0, i32::MAX))]
    fn random_sobol(seed: Scalar, dimension: Scalar, index: Scalar) -> Scalar { each scrambled(seed, dimension, index) }

    /// `sequence.sobol` of each dimension_i and index_i.
    #[operation("vector.sobol@1", family = 20, opcode = 123, Exact, "O(n)")]
    #[invalid("some dimension_i is not a whole number from 0 to 1023, or some index_i is not one from 0 to 2^32 - 1")]
    #[cases("[0, 1, 2], [5, 5, 5] => [0.875, 0.875, 0.125]", "[1024], [0] => invalid")]
    #[samples(dimension = Whole(0, 1023), index = Whole(0, i32::MAX))]
    fn sobol_of_each(dimension: Vector[n], index: Vector[n]) -> Vector[n] { each as sobol }

    /// Element i is `sequence.sobol` at the index first + i.
    #[operation("sequence.sobol-vector@1", family = 20, opcode = 122, Exact, "O(n)")]
    #[invalid("the dimension is not a whole number from 0 to 1023, an index is not one from 0 to 2^32 - 1, or n is not one from 0 to 2^31 - 1")]
    #[derivative("0")]
    #[cases("1, 0, 8 => [0, 0.5, 0.25, 0.75, 0.375, 0.875, 0.125, 0.625]", "1, 2, 0 => []", "1024, 0, 0 => invalid", "0, 4294967295, 2 => invalid")]
    #[samples(dimension = Whole(0, 1023), first = Whole(0, i32::MAX), n = Length)]
    fn sobol_vector(dimension: Scalar, first: Scalar, n: Count) -> Vector[n] {
        |team, out, _| team.emit(out, points(0.0, dimension, first, n)?, #[inline(always)] |index| plain(dimension, index))
    }

    /// Element i is `random.sobol` at the index first + i.
    #[operation("random.sobol-vector@1", family = 20, opcode = 118, Exact, "O(n)")]
    #[invalid("the seed is not a whole number from 0 to 2^53, the dimension is not one from 0 to 1023, an index is not one from 0 to 2^32 - 1, or n is not one from 0 to 2^31 - 1")]
    #[derivative("0")]
    #[cases("42, 2, 4, 3 => [0.7212324399774147, 0.31447227730529914, 0.8710854360770354]", "1, 2, 3, 0 => []", "0.5, 0, 0, 0 => invalid", "1, 0, 4294967295, 2 => invalid")]
    #[samples(seed = Whole(0, i32::MAX), dimension = Whole(0, 1023), first = Whole(0, i32::MAX), n = Length)]
    fn random_sobol_vector(seed: Scalar, dimension: Scalar, first: Scalar, n: Count) -> Vector[n] {
        |team, out, _| {
            team.emit(out, points(seed, dimension, first, n)?, #[inline(always)] |index| scrambled(seed, dimension, index))
        }
    }
}

const POINTS: f64 = power_of_two(DIGITS as i32);

#[inline(always)]
fn exists(dimension: f64, index: f64) -> bool {
    Whole::of(dimension).is_valid
        & (dimension < DIMENSIONS as f64)
        & Whole::of(index).is_valid
        & (index < POINTS)
}

/// The indices of n points from `first` on, if they all exist.
#[inline(always)]
fn points(seed: f64, dimension: f64, first: f64, n: usize) -> Outcome<impl Source<Item = f64>> {
    require(exists(dimension, first) && first + n as f64 <= POINTS)?;
    consecutive(seed, dimension, first, n)
}

/// A coordinate's binary digits: the exclusive or of the directions that the index's Gray code selects.
#[inline(always)]
fn digits(dimension: f64, index: f64) -> u32 {
    let directions = &DIRECTIONS.0[Whole::of(dimension).value() as usize % DIMENSIONS];
    let index = Whole::of(index).value() as u32;
    let gray = index ^ index >> 1;
    let selected = |j: usize| directions[j] & (gray >> j & 1).wrapping_neg();
    let mut digits = 0;
    unroll::<{ DIGITS / 2 }>(
        #[inline(always)]
        |k| digits ^= selected(2 * k) ^ selected(2 * k + 1),
    );
    digits
}

#[inline(always)]
fn plain(dimension: f64, index: f64) -> f64 {
    or_invalid((f64::from(digits(dimension, index)) / POINTS, exists(dimension, index)))
}

#[inline(always)]
fn scrambled(seed: f64, dimension: f64, index: f64) -> f64 {
    /// One hash has a bit for each of the 31 nodes in so many levels of the tree of digits.
    const LEVELS: usize = 5;
    let counter = Counter::new(seed, dimension, 0.0).law(SOBOL);
    let [a, b, c, d] = counter.words();
    let digits = digits(dimension, index);
    // A node is named by a 1 and the digits that lead to it.
    let path = 1 << 31 | digits >> 1;
    let mut flips = 0;
    unroll::<{ DIGITS.div_ceil(LEVELS) }>(
        #[inline(always)]
        |group| {
            let top = LEVELS * group;
            let subtree = hash(path >> (31 - top), [a, b]);
            let inner_path = 1 << 31 | digits << top >> 1;
            unroll::<LEVELS>(
                #[inline(always)]
                |level| {
                    if top + level < DIGITS {
                        flips = flips << 1 | subtree >> (inner_path >> (31 - level)) & 1;
                    }
                },
            );
        },
    );
    let u = open_unit(u64::from(digits ^ flips) << 20 | u64::from(hash(digits, [c, d]) >> 12));
    or_invalid((u, counter.is_valid & exists(dimension, index)))
}

/// Two keyed rounds of MurmurHash3's finaliser.
#[inline(always)]
fn hash(mut word: u32, keys: [u64; 2]) -> u32 {
    unroll::<2>(
        #[inline(always)]
        |round| {
            word ^= keys[round] as u32;
            word = (word ^ word >> 16).wrapping_mul(0x85eb_ca6b);
            word = (word ^ word >> 13).wrapping_mul(0xc2b2_ae35);
            word ^= word >> 16;
        },
    );
    word
}

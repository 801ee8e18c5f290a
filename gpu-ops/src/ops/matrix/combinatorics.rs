//! Counting, and sums over subsets.
//!
//! A count is a quotient of two products of at most 1,100 integers. Each is kept in double-double, so
//! the quotient errs by less than 2^-90 before its one rounding, and a count that is a double is exact.

use crate::arch::fma;
use crate::declare::kinds::{long_whole, whole};
use crate::declare::plan::Size;
use crate::declare::prelude::*;
use crate::math::bits::{power_of_two, scale};
use crate::math::double::Double;

operations! {
    /// n!, which is exact up to 22!.
    #[operation("combinatorics.factorial@1", family = 5, opcode = 2, Stable, "O(1)")]
    #[invalid("n is not a whole number from 0 to 170")]
    #[cases("6 => 720", "0 => 1", "22 => 1124000727777607680000", "170 => 7.257415615307999e306", "171 => invalid")]
    #[samples(n = Whole(0, 175))]
    fn factorial(n: Scalar) -> Scalar { each factorial(n).unwrap_or(f64::NAN) }

    /// The number of ways to choose k among n: 0 if k < 0 or k > n, and exact up to 2^53.
    #[operation("combinatorics.binomial-coefficient@1", family = 5, opcode = 1, Stable, "O(min(k, n - k, 1100))")]
    #[invalid("n or k is not a 32-bit integer, or n < 0")]
    #[cases("10, 3 => 120", "56, 28 => 7648690600760440", "3, -1 => 0", "1030, 515 => invalid", "-1, 0 => invalid")]
    #[samples(n = Whole(0, 1100), k = Whole(-5, 600))]
    fn binomial_coefficient(n: Scalar, k: Scalar) -> Scalar {
        each of_integers(binomial_coefficient, whole, n, k)
    }

    /// The number of ways to choose k among n: 0 if k < 0 or k > n, and exact up to 2^53.
    #[operation("combinatorics.binomial-coefficient@2", family = 5, opcode = 1001, Stable, "O(min(k, n - k, 1100))")]
    #[invalid("n or k is not a whole number of at most 2^53 in magnitude, or n < 0")]
    #[cases(
        "10, 3 => 120",
        "8e9, 3 => 8.533333330133334e28",
        "9007199254740992, 9007199254740991 => 9007199254740992",
        "3, 1e15 => 0",
        "1e15, 5e14 => invalid",
        "1e16, 1 => invalid",
    )]
    #[samples(n = Whole(0, 1100), k = Whole(-5, 600))]
    fn binomial_coefficient_2(n: Scalar, k: Scalar) -> Scalar {
        each of_integers(binomial_coefficient, long_whole, n, k)
    }

    /// In how many orders a votes for one side and b for the other keep the first side strictly ahead:
    /// C(a + b, b) (a - b) / (a + b). It is exact up to 2^53.
    #[operation("combinatorics.ballot-count@1", family = 5, opcode = 0, Stable, "O(min(b, 1100))")]
    #[invalid("a or b is not a 32-bit integer, b < 0, or a <= b")]
    #[cases("4, 3 => 5", "7, 0 => 1", "2147483647, 1 => 2147483646", "3, 3 => invalid")]
    #[samples(a = Whole(300, 900), b = Whole(0, 400))]
    fn ballot_count(a: Scalar, b: Scalar) -> Scalar { each of_integers(ballot_count, whole, a, b) }

    /// In how many orders a votes for one side and b for the other keep the first side strictly ahead:
    /// C(a + b, b) (a - b) / (a + b). It is exact up to 2^53.
    #[operation("combinatorics.ballot-count@2", family = 5, opcode = 1000, Stable, "O(min(b, 1100))")]
    #[invalid("a or b is not a whole number from 0 to 2^53, or a <= b")]
    #[cases("4, 3 => 5", "3e9, 0 => 1", "9007199254740992, 1 => 9007199254740991", "3, 3 => invalid")]
    #[samples(a = Whole(300, 900), b = Whole(0, 400))]
    fn ballot_count_2(a: Scalar, b: Scalar) -> Scalar { each of_integers(ballot_count, long_whole, a, b) }

    /// Element s - 1 is the sum of the x_i for which bit i of s is set. No sum takes part in another
    /// only to be subtracted again.
    #[operation("combinatorics.nonempty-subset-sums@1", family = 5, opcode = 3, Stable, "O(2^n)")]
    #[invalid("n > 20")]
    #[cases("[1, 10, 100] => [1, 10, 11, 100, 101, 110, 111]", "[] => []", "[1e308, 1e308] => invalid")]
    #[largest(13)]
    fn nonempty_subset_sums(x: Vector[n](U)) -> Vector[nonempty_subsets(n)](U) {
        requires n <= MAX_SET;
        scratch words::<f64>(nonempty_subsets(n.div_ceil(2)) + 1) * 2;
        |team, out, scratch| subset_sums(team, out, x, scratch)
    }

    /// `combinatorics.factorial` of each element.
    #[operation("vector.factorial@1", family = 14, opcode = 2, Stable, "O(m)")]
    #[invalid("some n_i is not a whole number from 0 to 170")]
    #[cases("[6, 0, 15] => [720, 1, 1307674368000]", "[171] => invalid")]
    #[samples(n = Whole(0, 170))]
    fn factorial_vector(n: Vector[m]) -> Vector[m] { each as factorial }

    /// `combinatorics.binomial-coefficient` of each n_i and k_i.
    #[operation("vector.binomial-coefficient@1", family = 14, opcode = 1, Stable, "O(m min(k, n - k, 1100))")]
    #[invalid("some n_i or k_i is not a 32-bit integer, or n_i < 0")]
    #[cases("[10, 40, 3], [3, 20, 5] => [120, 137846528820, 0]", "[-1], [0] => invalid")]
    #[samples(n = Whole(0, 1000), k = Whole(-5, 600))]
    fn binomial_coefficient_vector(n: Vector[m], k: Vector[m]) -> Vector[m] { each as binomial_coefficient }

    /// `combinatorics.binomial-coefficient` of each n_i and k_i.
    #[operation("vector.binomial-coefficient@2", family = 14, opcode = 1001, Stable, "O(m min(k, n - k, 1100))")]
    #[invalid("some n_i or k_i is not a whole number of at most 2^53 in magnitude, or n_i < 0")]
    #[cases("[10, 40, 3], [3, 20, 5] => [120, 137846528820, 0]", "[3e9], [1] => [3e9]", "[-1], [0] => invalid")]
    #[samples(n = Whole(0, 1000), k = Whole(-5, 600))]
    fn binomial_coefficient_vector_2(n: Vector[m], k: Vector[m]) -> Vector[m] {
        each as binomial_coefficient_2
    }

    /// `combinatorics.ballot-count` of each a_i and b_i.
    #[operation("vector.ballot-count@1", family = 14, opcode = 0, Stable, "O(n min(b, 1100))")]
    #[invalid("some a_i or b_i is not a 32-bit integer, b_i < 0, or a_i <= b_i")]
    #[cases("[4, 7, 20], [3, 0, 9] => [5, 1, 3798795]", "[3], [3] => invalid")]
    #[samples(a = Whole(300, 700), b = Whole(0, 299))]
    fn ballot_count_vector(a: Vector[n], b: Vector[n]) -> Vector[n] { each as ballot_count }

    /// `combinatorics.ballot-count` of each a_i and b_i.
    #[operation("vector.ballot-count@2", family = 14, opcode = 1000, Stable, "O(n min(b, 1100))")]
    #[invalid("some a_i or b_i is not a whole number from 0 to 2^53, or a_i <= b_i")]
    #[cases("[4, 7, 20], [3, 0, 9] => [5, 1, 3798795]", "[3e9], [1] => [2999999999]", "[3], [3] => invalid")]
    #[samples(a = Whole(300, 700), b = Whole(0, 299))]
    fn ballot_count_vector_2(a: Vector[n], b: Vector[n]) -> Vector[n] { each as ballot_count_2 }
}

/// The most members of a set whose subsets an operation lists.
pub const MAX_SET: i64 = 20;

/// 2^n - 1, for the sets whose subsets are listed.
#[inline(always)]
pub fn nonempty_subsets(n: Size) -> Size {
    n.map(|n| Some((1 << n.clamp(0, MAX_SET)) - 1))
}

/// Worked out by the compiler in 120 bits, and rounded once.
static FACTORIALS: [f64; 171] = {
    let mut table = [1.0; 171];
    let mut significand = 1_u128;
    let mut shift = 0;
    let mut n = 1;
    while n < table.len() {
        significand *= n as u128;
        while significand >> 120 != 0 {
            (significand, shift) = (significand >> 1, shift + 1);
        }
        table[n] = significand as f64 * power_of_two(shift);
        n += 1;
    }
    table
};

#[inline(always)]
fn factorial(n: f64) -> Option<f64> {
    FACTORIALS.get(usize::try_from(whole(n)?).ok()?).copied()
}

/// `count` of two operands that `integer` accepts, and else NaN.
#[inline(always)]
fn of_integers<T: Into<i64>>(
    count: impl Fn(i64, i64) -> Option<f64>,
    integer: impl Fn(f64) -> Option<T>,
    a: f64,
    b: f64,
) -> f64 {
    integer(a).zip(integer(b)).and_then(|(a, b)| count(a.into(), b.into())).unwrap_or(f64::NAN)
}

fn binomial_coefficient(n: i64, k: i64) -> Option<f64> {
    (n >= 0).then(|| if k < 0 || k > n { 0.0 } else { binomial(n, k) })
}

fn ballot_count(a: i64, b: i64) -> Option<f64> {
    (0 <= b && b < a).then(|| share_of_binomial(a + b, b, (a - b, a + b)))
}

/// C(n, k), for k from 0 to n.
pub fn binomial(n: i64, k: i64) -> f64 {
    share_of_binomial(n, k.min(n - k), (1, 1))
}

/// The sum of two counts may need more than 53 bits.
#[inline(always)]
fn exactly(integer: i64) -> Double {
    let high = integer as f64;
    Double { high, low: (integer - high as i64) as f64 }
}

/// C(n, k) times a fraction of at least 1 / n, for k from 0 to n / 2.
#[inline(never)]
fn share_of_binomial(n: i64, k: i64, (numerator, denominator): (i64, i64)) -> f64 {
    /// C(n, k) is at least 2^k.
    const OVERFLOWING: i64 = 1100;
    const STEP: i32 = 512;
    if k > OVERFLOWING {
        return f64::INFINITY;
    }
    let times = |(product, shift): (Double, i32), factor: i64| {
        let step = if product.high > power_of_two(STEP) { STEP } else { 0 };
        (product * exactly(factor).times_exactly(power_of_two(-step)), shift + step)
    };
    let (above, up) = (n - k..n).map(|i| i + 1).fold((exactly(numerator), 0), times);
    let (below, down) = (1..k + 1).fold((exactly(denominator), 0), times);
    let quotient = above.high / below.high;
    let remainder = fma(-quotient, below.high, above.high) + fma(-quotient, below.low, above.low);
    scale(quotient + remainder / below.high, up - down)
}

/// Each sum is one from a table for the first half of `x` plus one from a table for the second.
fn subset_sums(team: &impl Team, out: Out, x: In, mut scratch: Scratch) -> Outcome<Done> {
    let half = x.len().div_ceil(2);
    let mut tables = scratch.take(2 << half)?;
    team.fill_matrix(&mut tables.matrix(2, 1 << half), half, move |lane, table, set| {
        let members = x.skip(table * half).take(half);
        (0..members.len()).filter(|i| set >> i & 1 == 1).fold(-0.0, |sum, i| sum + members.at(lane, i))
    });
    let (low, high) = (tables.view(), tables.view().skip(1 << half));
    let halves = from_fn(out.len(), move |lane, index| {
        (low.at(lane, (index + 1) & ((1 << half) - 1)), high.at(lane, (index + 1) >> half))
    });
    team.emit(out, halves, |(low, high)| low + high)
}

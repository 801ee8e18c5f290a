//! Random numbers that depend on nothing but a seed, a stream and an index.

use super::counter::{Counter, GREATEST_LAW, Whole};
use super::quantile;
use super::vectors::{consecutive, draw_or_mend, or_invalid};
use crate::declare::prelude::*;

operations! {
    /// A uniform random number in (0, 1), by Philox4x32-10. The key is the seed, and the counter is the
    /// index and then the stream, each as two words with the low one first. If k is the leading 52 bits
    /// of word 0 + 2^32 word 1 of the output, the result is (k + 1/2) / 2^52, so u and 1 - u are equally
    /// likely.
    #[operation("random.uniform@1", family = 11, opcode = 4, Exact, "O(1)")]
    #[invalid("an operand is not a whole number from 0 to 2^53")]
    #[derivative("0")]
    #[cases(
        "42, 1, 7 => 0.3222925249251346",
        "0, 0, 0 => 0.8805201978886142",
        "9007199254740992, 9007199254740991, 4294967301 => 0.6054909936075096",
        "-1, 0, 0 => invalid",
        "0, 0.5, 0 => invalid",
        "0, 0, 9007199254740994 => invalid",
    )]
    #[samples(seed = Whole(0, i32::MAX), stream = Whole(0, 9), index = Whole(0, i32::MAX))]
    fn random_uniform(seed: Scalar, stream: Scalar, index: Scalar) -> Scalar {
        each or_invalid(uniform(seed, stream, index))
    }

    /// A standard normal random number: `probability.normal-quantile` of `random.uniform` of the same
    /// operands. Its magnitude is below 8.21. For numbers that are independent of those uniform ones,
    /// take another stream.
    #[operation("random.normal@1", family = 11, opcode = 5, Stable, "O(1)")]
    #[invalid("an operand is not a whole number from 0 to 2^53")]
    #[derivative("0")]
    #[cases(
        "42, 1, 7 => ~-0.46129767910374075",
        "0, 0, 0 => ~1.1775912390542729",
        "9007199254740992, 9007199254740991, 4294967301 => ~0.26758599441644765",
        "0, 0, 0.5 => invalid",
    )]
    #[samples(seed = Whole(0, i32::MAX), stream = Whole(0, 9), index = Whole(0, i32::MAX))]
    fn random_normal(seed: Scalar, stream: Scalar, index: Scalar) -> Scalar {
        each fast_normal(seed, stream, index) => quantile::slow(or_invalid(uniform(seed, stream, index)))
    }

    /// The uniform whole number below 2^53 from which a law with this number makes its draw: the leading
    /// 53 bits of `random.uniform`'s words, with the law's number in the top ten bits of the key. With it,
    /// `random.beta`, `random.binomial` and `random.categorical` can be written out in element functions.
    #[operation("random.key@1", family = 20, opcode = 19, Exact, "O(1)")]
    #[invalid("the seed, the stream or the index is not a whole number from 0 to 2^53, or the law is not one from 1 to 1023")]
    #[cases("42, 1, 7, 5 => 3358509921518182", "42, 1, 7, 1023 => 5762919786857437", "42, 1, 7, 0 => invalid", "42, 1, 7, 1024 => invalid", "42, 1, 0.5, 1 => invalid")]
    #[samples(seed = Whole(0, i32::MAX), stream = Whole(0, 9), index = Whole(0, i32::MAX), law = Whole(1, 1023))]
    fn random_key(seed: Scalar, stream: Scalar, index: Scalar, law: Scalar) -> Scalar {
        each key(Counter::new(seed, stream, index), law)
    }

    /// Element i is `random.uniform` at the index first + i.
    #[operation("random.uniform-vector@1", family = 13, opcode = 4, Exact, "O(n)")]
    #[invalid("the seed, the stream or an index is not a whole number from 0 to 2^53, or n is not one from 0 to 2^31 - 1")]
    #[derivative("0")]
    #[cases(
        "42, 1, 6, 3 => [0.4573093682023567, 0.3222925249251346, 0.9136940966543007]",
        "0, 0, 9007199254740992, 1 => [0.5803699184894248]",
        "0, 0, 9007199254740992, 2 => invalid",
        "1, 2, 3, 0 => []",
        "0.5, 2, 3, 0 => invalid",
    )]
    #[samples(seed = Whole(0, i32::MAX), stream = Whole(0, 9), first = Whole(0, i32::MAX), n = Length)]
    fn uniform_vector(seed: Scalar, stream: Scalar, first: Scalar, n: Count) -> Vector[n] {
        |team, mut out, _| {
            let indices = consecutive(seed, stream, first, n)?;
            team.map(&mut out, indices, #[inline(always)] |index| uniform(seed, stream, index).0);
            out.finite()
        }
    }

    /// Element i is `random.normal` at the index first + i.
    #[operation("random.normal-vector@1", family = 13, opcode = 5, Stable, "O(n)")]
    #[invalid("the seed, the stream or an index is not a whole number from 0 to 2^53, or n is not one from 0 to 2^31 - 1")]
    #[derivative("0")]
    #[cases(
        "42, 1, 6, 3 => ~[-0.10721459579409902, -0.46129767910374075, 1.3638594454105686]",
        "0, 0, 9007199254740992, 1 => ~[0.20283990950127537]",
        "0, 0, 9007199254740992, 2 => invalid",
    )]
    #[samples(seed = Whole(0, i32::MAX), stream = Whole(0, 9), first = Whole(0, i32::MAX), n = Length)]
    fn normal_vector(seed: Scalar, stream: Scalar, first: Scalar, n: Count) -> Vector[n] {
        |team, out, _| draw_or_mend(
            team,
            out,
            consecutive(seed, stream, first, n)?,
            #[inline(always)] |index| or_invalid(quantile::fast(uniform(seed, stream, index).0)),
            |index| quantile::slow(uniform(seed, stream, index).0),
        )
    }
}

/// The uniform number, and whether the operands are in the domain.
#[inline(always)]
fn uniform(seed: f64, stream: f64, index: f64) -> (f64, bool) {
    let counter = Counter::new(seed, stream, index);
    (counter.uniforms()[0], counter.is_valid)
}

#[inline(always)]
fn fast_normal(seed: f64, stream: f64, index: f64) -> (f64, bool) {
    let (u, is_valid) = uniform(seed, stream, index);
    let (x, is_central) = quantile::fast(u);
    (x, is_valid & is_central)
}

#[inline(always)]
fn key(counter: Counter, law: f64) -> f64 {
    let number = Whole::of(law);
    let is_law = number.is_valid & (1.0..=GREATEST_LAW as f64).contains(&law);
    or_invalid((counter.law(number.value()).key(), is_law))
}

//! Random numbers that depend on nothing but a seed, a stream and an index.

use super::quantile;
use crate::arch::{floor, fma};
use crate::declare::prelude::*;
use crate::math::bits::power_of_two;
use crate::math::philox::philox;

operations! {
    /// A uniform random number in (0, 1), by Philox4x32-10. The key is the seed, and the counter is the
    /// index and then the stream, each as two words with the low one first. If k is the leading 52 bits
    /// of word 0 + 2^32 word 1 of the output, the result is (k + 1/2) / 2^52, so u and 1 - u are equally
    /// likely.
    #[operation("random.uniform@1", family = 11, opcode = 4, Exact, "O(1)")]
    #[invalid("an operand is not a whole number from 0 to 2^53")]
    #[cases(
        "42, 1, 7 => 0.3222925249251346",
        "0, 0, 0 => 0.8805201978886142",
        "9007199254740992, 9007199254740991, 4294967301 => 0.6054909936075096",
        "-1, 0, 0 => invalid",
        "0, 0.5, 0 => invalid",
        "0, 0, 9007199254740994 => invalid",
    )]
    #[samples(seed = Whole(0, i32::MAX), stream = Whole(0, 9), index = Whole(0, i32::MAX))]
    fn random_uniform(seed: Scalar, stream: Scalar, index: Scalar) -> Scalar { each uniform(seed, stream, index) }

    /// A standard normal random number: `probability.normal-quantile` of `random.uniform` of the same
    /// operands. Its magnitude is below 8.21. For numbers that are independent of those uniform ones,
    /// take another stream.
    #[operation("random.normal@1", family = 11, opcode = 5, Stable, "O(1)")]
    #[invalid("an operand is not a whole number from 0 to 2^53")]
    #[cases(
        "42, 1, 7 => ~-0.46129767910374075",
        "0, 0, 0 => ~1.1775912390542729",
        "9007199254740992, 9007199254740991, 4294967301 => ~0.26758599441644765",
        "0, 0, 0.5 => invalid",
    )]
    #[samples(seed = Whole(0, i32::MAX), stream = Whole(0, 9), index = Whole(0, i32::MAX))]
    fn random_normal(seed: Scalar, stream: Scalar, index: Scalar) -> Scalar {
        each quantile::fast(uniform(seed, stream, index)) => quantile::slow(uniform(seed, stream, index))
    }

    /// Element i is `random.uniform` at the index first + i.
    #[operation("random.uniform-vector@1", family = 13, opcode = 4, Exact, "O(n)")]
    #[invalid("the seed, the stream or an index is not a whole number from 0 to 2^53, or n is not one from 0 to 2^31 - 1")]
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
            team.map(&mut out, uniforms(seed, stream, first, n)?, #[inline(always)] |u| u);
            out.finite()
        }
    }

    /// Element i is `random.normal` at the index first + i.
    #[operation("random.normal-vector@1", family = 13, opcode = 5, Stable, "O(n)")]
    #[invalid("the seed, the stream or an index is not a whole number from 0 to 2^53, or n is not one from 0 to 2^31 - 1")]
    #[cases(
        "42, 1, 6, 3 => ~[-0.10721459579409902, -0.46129767910374075, 1.3638594454105686]",
        "0, 0, 9007199254740992, 1 => ~[0.20283990950127537]",
        "0, 0, 9007199254740992, 2 => invalid",
    )]
    #[samples(seed = Whole(0, i32::MAX), stream = Whole(0, 9), first = Whole(0, i32::MAX), n = Length)]
    fn normal_vector(seed: Scalar, stream: Scalar, first: Scalar, n: Count) -> Vector[n] {
        |team, out, _| normals(team, out, uniforms(seed, stream, first, n)?)
    }
}

const GREATEST_OPERAND: f64 = power_of_two(53);

/// The low and the high word of an operand, and whether it is in the domain. No conversion to an
/// integer is used, as those do not vectorise.
#[inline(always)]
fn split(x: f64) -> ([u64; 2], bool) {
    const SHIFT: f64 = power_of_two(52);
    let high = floor(x * power_of_two(-32));
    let low = fma(high, -power_of_two(32), x);
    let fits = (0.0..=GREATEST_OPERAND).contains(&x) & ((low + SHIFT) - SHIFT == low);
    ([(low + SHIFT).to_bits(), (high + SHIFT).to_bits()], fits)
}

/// NaN outside the domain.
#[inline(always)]
fn uniform(seed: f64, stream: f64, index: f64) -> f64 {
    let (key, seed_fits) = split(seed);
    let ([c, d], stream_fits) = split(stream);
    let ([a, b], index_fits) = split(index);
    let [low, high, ..] = philox([a, b, c, d], key);
    let above_one = f64::from_bits(1.0_f64.to_bits() | high << 20 | low >> 12);
    if seed_fits & stream_fits & index_fits { above_one - (1.0 - power_of_two(-53)) } else { f64::NAN }
}

#[inline(always)]
fn uniforms(seed: f64, stream: f64, first: f64, n: usize) -> Outcome<impl Source<Item = f64>> {
    require(
        split(seed).1 && split(stream).1 && split(first).1 && n as f64 - 1.0 <= GREATEST_OPERAND - first,
    )?;
    let numbers = from_fn(
        n,
        #[inline(always)]
        move |_, i| uniform(seed, stream, first + f64::from(i as i32)),
    );
    Ok(numbers.costing(16))
}

#[inline(always)]
fn normals(team: &impl Team, mut out: Out, uniforms: impl Source<Item = f64>) -> Outcome<Done> {
    finite(team.store::<_, _, true>(
        &mut out,
        uniforms,
        #[inline(always)]
        |u| match quantile::fast(u) {
            (x, true) => x,
            (_, false) => f64::NAN,
        },
        quantile::slow,
    ))?;
    out.finite()
}

//! The element-wise form: one function of an element serves arrays, fused chains and batches.
//!
//! An element travels as an `f64`, a boolean as 0 or 1, and anything not finite means invalid.

use super::kinds::{self, Done, OperandKind, ResultKind};
use crate::Flag;
use crate::memory::{In, Out, Repeat, Source};
use crate::outcome::Outcome;
use crate::team::Team;

/// The most operands of an element-wise operation.
pub const MAX_ELEMENT_OPERANDS: usize = 4;

/// The elements of the operands; the unused ones hold anything.
pub type Words = [f64; MAX_ELEMENT_OPERANDS];

/// An element as it is stored. The signs and payloads of NaNs differ between targets, so there is only one.
#[inline(always)]
pub fn canonical(word: f64) -> f64 {
    if word.abs() < f64::INFINITY { word } else { f64::NAN }
}

/// How an element function treats an operand that is not finite.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum InvalidOperand {
    /// The result is invalid. The function might hide that, as `1 / x` does, so its caller tests the operands.
    Tested,
    /// The result is not finite either, by IEEE arithmetic, so no test is needed.
    Passed,
    /// The function decides, as a select does that ignores the branch not taken.
    Seen,
}

/// A function of one element of each operand. Several operations may share one.
pub trait Elementwise {
    const ARITY: usize;
    /// The identifier of the operation that declares it.
    const OWNER: &str;
    /// Whether [`slow`](Self::slow) can give what [`fast`](Self::fast) does not.
    const HAS_SLOW: bool;
    const INVALID_OPERAND: InvalidOperand;

    /// The result, or anything not finite to ask for [`slow`](Self::slow).
    fn fast(words: Words) -> f64;

    fn slow(words: Words) -> f64;

    /// The whole function, for operands that may be invalid.
    // The host compiles it once, for chains and for the operation on single values.
    #[cfg_attr(target_arch = "nvptx64", inline(always))]
    #[cfg_attr(not(target_arch = "nvptx64"), inline(never))]
    fn step(words: Words) -> f64 {
        let result = Self::fast(words);
        let result = if Self::HAS_SLOW && !result.is_finite() { Self::slow(words) } else { result };
        let valid = (0..Self::ARITY).fold(true, |valid, k| valid & words[k].is_finite());
        if valid || matches!(Self::INVALID_OPERAND, InvalidOperand::Seen) { result } else { f64::NAN }
    }
}

/// The body of an element-wise operation whose operands and result are arrays of numbers.
#[inline(always)]
pub fn apply_to_numbers<E: Elementwise, const N: usize>(
    team: &impl Team,
    mut out: Out,
    operands: [In; N],
) -> Outcome<Done> {
    kinds::finite(team.map_elements::<E, N>(&mut out, operands))?;
    out.finite()
}

/// Fills the unused operands with copies of the last.
#[inline(always)]
pub fn pad<T: Copy, const N: usize>(words: [T; N]) -> [T; MAX_ELEMENT_OPERANDS] {
    const { assert!(N <= MAX_ELEMENT_OPERANDS) };
    crate::arch::unrolled(
        #[inline(always)]
        |k| words[k.min(N - 1)],
    )
}

/// A kind that the element-wise and reduction forms accept.
pub trait Elements: OperandKind + ResultKind {
    /// An element as the declaration sees it.
    type Item;

    fn item(word: f64) -> Self::Item;

    fn word(item: Self::Item) -> f64;

    /// The elements of an operand; a lone value repeats without end.
    fn words(view: Self::View<'_>) -> impl Source<Item = f64>;

    /// The body of an element-wise operation with this kind of result.
    fn apply<E: Elementwise>(
        team: &impl Team,
        out: Self::Out<'_>,
        source: impl Source<Item = Words>,
    ) -> Outcome<Self::Value>;
}

macro_rules! elements {
    ($($name:ident: $item:ident, $shape:ident;)*) => {$(
        impl Elements for kinds::$name {
            type Item = $item;

            #[inline(always)]
            fn item(word: f64) -> $item {
                elements!(item $item word)
            }

            #[inline(always)]
            fn word(item: $item) -> f64 {
                item.into()
            }

            #[inline(always)]
            fn words(view: Self::View<'_>) -> impl Source<Item = f64> {
                elements!(words $shape view)
            }

            #[inline(always)]
            fn apply<E: Elementwise>(
                team: &impl Team,
                out: Self::Out<'_>,
                source: impl Source<Item = Words>,
            ) -> Outcome<Self::Value> {
                elements!(apply $shape E team out source)
            }
        }
    )*};
    (item f64 $word:ident) => { $word };
    (item bool $word:ident) => { $word != 0.0 };
    (words lone $view:ident) => { Repeat(f64::from($view)) };
    (words numbers $view:ident) => { $view };
    (words flags $view:ident) => { $view.map(|flag| f64::from(flag.get())) };
    (apply lone $form:ident $team:ident $out:ident $source:ident) => {{
        let () = $out;
        Ok(Self::item($team.single(|lane| $source.nearest(lane, 0).map_or(f64::NAN, $form::step))))
    }};
    (apply numbers $form:ident $team:ident $out:ident $source:ident) => {{
        let mut out = $out;
        kinds::finite($team.store::<_, _, true>(
            &mut out,
            $source,
            #[inline(always)]
            |words| $form::fast(words),
            |words| $form::slow(words),
        ))?;
        out.finite()
    }};
    (apply flags $form:ident $team:ident $out:ident $source:ident) => {{
        let mut out = $out;
        $team.map(&mut out, $source, |words| Flag::from($form::fast(words) != 0.0));
        out.finite()
    }};
}

elements! {
    Scalar: f64, lone;
    Boolean: bool, lone;
    OptionalScalar: f64, lone;
    OptionalBoolean: f64, lone;
    Vector: f64, numbers;
    Matrix: f64, numbers;
    BooleanVector: bool, flags;
}

//! The element-wise form: one function of an element serves arrays, fused chains and batches.
//!
//! An element travels as an `f64`, a boolean as 0 or 1, and anything not finite means invalid.

use super::kinds::{self, OperandKind, ResultKind};
use crate::Flag;
#[cfg(not(target_arch = "nvptx64"))]
use crate::arch::isa::Isa;
use crate::memory::{Repeat, Source};
use crate::outcome::Outcome;
use crate::team::Team;

/// The most operands of an element-wise operation.
pub const MAX_ELEMENT_OPERANDS: usize = 4;

/// The elements of the operands; the unused ones hold anything.
pub type Words = [f64; MAX_ELEMENT_OPERANDS];

pub trait Elementwise {
    const ARITY: usize;
    /// Whether [`slow`](Self::slow) can give what [`fast`](Self::fast) does not.
    const HAS_SLOW: bool;

    /// The result, or anything not finite to ask for [`slow`](Self::slow).
    fn fast(words: Words) -> f64;

    fn slow(words: Words) -> f64;

    /// One step of a chain or a batch: NaN unless the operands are valid, so that it never hides an overflow.
    #[inline(always)]
    fn step(words: Words) -> f64 {
        let result = Self::fast(words);
        let result = if Self::HAS_SLOW && !result.is_finite() { Self::slow(words) } else { result };
        let valid = (0..Self::ARITY).fold(true, |valid, k| valid & words[k].is_finite());
        if valid { result } else { f64::NAN }
    }
}

/// One step of a chain or a batch, for the host.
#[cfg(not(target_arch = "nvptx64"))]
#[derive(Clone, Copy, Debug)]
pub struct ElementFunction {
    /// For one element, whose operands may be invalid.
    pub one: fn(Words) -> f64,
    /// For columns as long as the results, on the calling thread. It tells whether all results are
    /// valid, and means nothing where an operand is not.
    pub columns: fn(Isa, [&[f64]; MAX_ELEMENT_OPERANDS], &mut [f64]) -> bool,
    /// Whether its fast form leaves some valid results undecided.
    pub has_slow: bool,
}

#[cfg(not(target_arch = "nvptx64"))]
impl ElementFunction {
    pub(crate) const fn of<E: Elementwise>() -> Self {
        Self { one: E::step, columns: columns::<E>, has_slow: E::HAS_SLOW }
    }
}

#[cfg(not(target_arch = "nvptx64"))]
fn columns<E: Elementwise>(
    isa: Isa,
    [a, b, c, d]: [&[f64]; MAX_ELEMENT_OPERANDS],
    results: &mut [f64],
) -> bool {
    let doubtful = isa.run(
        &mut *results,
        #[inline(always)]
        move |results| {
            // A count as wide as the elements vectorises better than a boolean.
            let mut doubtful = 0_u64;
            for ((((result, &a), &b), &c), &d) in results.iter_mut().zip(a).zip(b).zip(c).zip(d) {
                *result = E::fast([a, b, c, d]);
                doubtful = doubtful.wrapping_add((!crate::memory::Shared::is_finite(*result)).into());
            }
            doubtful
        },
    );
    doubtful == 0 || E::HAS_SLOW && crate::team::cpu::mend(results, &|k| E::slow([a[k], b[k], c[k], d[k]]))
}

/// The first elements of [`Words`].
#[inline(always)]
pub fn pad<const N: usize>(words: [f64; N]) -> Words {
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
    Vector: f64, numbers;
    Matrix: f64, numbers;
    BooleanVector: bool, flags;
}

//! The functions over slices, vectorised on one CPU core. The bits are those of the scalar forms.
//!
//! ```
//! let mut powers = [0.0; 3];
//! mathblocks_ops::math::slice::exp2(&[-1.0, 0.5, 10.0], &mut powers);
//! assert_eq!(powers, [0.5, core::f64::consts::SQRT_2, 1024.0]);
//! ```
//!
//! They use the widest instruction set that the processor has, or the one that `MATHBLOCKS_ISA`
//! names (`baseline`, `avx2` or `avx512`) if it has that. The variable is read once.

use std::sync::LazyLock;

use crate::arch::isa::Isa;
use crate::math;

/// Few enough elements that most tiles have nothing to mend.
const TILE: usize = 256;

static ISA: LazyLock<Isa> = LazyLock::new(|| {
    std::env::var("MATHBLOCKS_ISA").ok().and_then(|name| Isa::named(&name)).unwrap_or_else(Isa::best)
});

/// Runs the first stage over each tile with no branch, leaving NaN where it does not decide, and then
/// mends those elements. A function of one argument gets it twice.
#[inline(always)]
fn apply<T: Copy + PartialEq + From<f32>>(
    [x, y]: [&[T]; 2],
    results: &mut [T],
    fast: impl Fn(T, T) -> (T, bool),
    slow: impl Fn(T, T) -> T,
) {
    assert!(x.len() == results.len() && y.len() == results.len(), "the slices differ in length");
    ISA.run(
        results,
        #[inline(always)]
        |results| {
            for ((results, x), y) in results.chunks_mut(TILE).zip(x.chunks(TILE)).zip(y.chunks(TILE)) {
                let mut undecided = 0_u64;
                for ((result, &x), &y) in results.iter_mut().zip(x).zip(y) {
                    let (value, decided) = fast(x, y);
                    *result = if decided { value } else { f32::NAN.into() };
                    undecided += u64::from(!decided);
                }
                if undecided != 0 {
                    for ((result, &x), &y) in results.iter_mut().zip(x).zip(y) {
                        #[expect(clippy::eq_op, reason = "the test for NaN")]
                        if *result != *result {
                            *result = slow(x, y);
                        }
                    }
                }
            }
        },
    );
}

macro_rules! slice_forms {
    ($type:ident: $($name:ident $operands:tt),*) => {$(slice_forms!(@form $type $name $operands);)*};
    (@form $type:ident $name:ident ($x:ident)) => {
        slice_forms!(@define $type $name ($x) [$x, $x] (x, _) math::$name::fast(x), math::$name::slow(x));
    };
    (@form $type:ident $name:ident ($x:ident, $y:ident)) => {
        slice_forms!(@define $type $name ($x, $y) [$x, $y] (x, y) math::$name::fast(x, y), math::$name::slow(x, y));
    };
    (@define $type:ident $name:ident ($($operand:ident),+) $both:tt ($x:pat, $y:pat) $fast:expr, $slow:expr) => {
        #[doc = concat!("[`", stringify!($name), "`](fn@math::", stringify!($name), "), element by element.")]
        ///
        /// # Panics
        ///
        /// If the slices differ in length.
        #[inline]
        pub fn $name($($operand: &[$type],)+ results: &mut [$type]) {
            apply($both, results, #[inline(always)] |$x, $y| $fast, |$x, $y| $slow);
        }
    };
}

slice_forms!(f64: exp(x), exp2(x), pow(x, y), log(x), log2(x), log10(x), log1p(x), cbrt(x), erf(x));
slice_forms!(f64: expm1(x), erfc(x), hypot(x, y));
slice_forms!(f64: sin(x), cos(x), tan(x), asin(x), acos(x), atan(x), atan2(y, x));
slice_forms!(f64: sinh(x), cosh(x), tanh(x), asinh(x), acosh(x), atanh(x));
slice_forms!(f32: expf(x), exp2f(x), logf(x), log2f(x), powf(x, y));
slice_forms!(@define f64 sqrt (x) [x, x] (x, _) (math::sqrt(x), true), math::sqrt(x));
slice_forms!(@define f32 sqrtf (x) [x, x] (x, _) (math::sqrtf(x), true), math::sqrtf(x));

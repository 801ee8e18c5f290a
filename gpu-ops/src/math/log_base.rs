//! Logarithms to base 2 and 10: each stage of `log`, times a constant.
//!
//! An exact result needs no care, as it is an integer and so far from every midpoint.

macro_rules! logarithm {
    ($name:ident, $factor:ident) => {
        pub mod $name {
            use crate::math::double::Double;
            use crate::math::estimate::Estimate;
            use crate::math::wide::Wide;
            use crate::math::{log, tables};

            const FACTOR: Double = Double::from_bits(tables::log::$factor);

            #[inline(always)]
            pub(in crate::math) fn first(x: f64) -> Estimate {
                log::first(x).times(FACTOR)
            }

            pub(in crate::math) fn second(x: f64) -> Estimate {
                log::second(x).times(FACTOR)
            }

            pub(in crate::math) fn third(x: f64) -> Wide {
                log::third(x) * tables::wide::$factor
            }

            /// The first stage, and whether it decides the result.
            #[inline(always)]
            pub fn fast(x: f64) -> (f64, bool) {
                let (value, decided) = first(x).round();
                (value, decided & log::is_ordinary(x))
            }

            /// The later stages, for any argument.
            #[inline(never)]
            pub fn slow(x: f64) -> f64 {
                log::special(x).unwrap_or_else(|| second(x).round_or(|| third(x)))
            }
        }
    };
}

logarithm!(log2, LOG2_E);
logarithm!(log10, LOG10_E);

//! Exact steps of a random draw, for which each target has a cheaper form of its own.

#[cfg(target_arch = "nvptx64")]
use core::arch::asm;

/// 2^53. Beyond it, doubles skip whole numbers.
pub const GREATEST_WHOLE: f64 = (1_u64 << 53) as f64;

/// The high and the low word of a product of words. Only the low half of `word`, and of the low word, counts.
#[inline(always)]
pub fn multiply_words(word: u64, factor: u32) -> [u64; 2] {
    #[cfg(target_arch = "nvptx64")]
    {
        let high: u32;
        let low: u32;
        // SAFETY: only touches registers. LLVM would multiply in 64 bits, which costs an addition each time.
        unsafe {
            asm!("{{ .reg .b64 product; mul.wide.u32 product, {2}, {3}; mov.b64 {{{1}, {0}}}, product; }}",
                out(reg32) high, out(reg32) low, in(reg32) word as u32, in(reg32) factor, options(pure, nomem, nostack));
        }
        [high.into(), low.into()]
    }
    #[cfg(not(target_arch = "nvptx64"))]
    {
        let product = (word & 0xffff_ffff) * u64::from(factor);
        [product >> 32, product]
    }
}

/// `x` as an integer, and whether it is a whole number from 0 to 2^53. If not, the integer may be anything.
#[inline(always)]
pub fn to_whole(x: f64) -> (u64, bool) {
    #[cfg(target_arch = "nvptx64")]
    {
        let value: u64;
        // SAFETY: only touches registers. `ptxas` folds this for a constant seed, and with it all round keys.
        unsafe {
            asm!("cvt.rzi.u64.f64 {}, {};", out(reg64) value, in(reg64) x, options(pure, nomem, nostack))
        };
        (value, (value as f64 == x) & (x <= GREATEST_WHOLE))
    }
    #[cfg(not(target_arch = "nvptx64"))]
    {
        // AVX2 has no such conversion. From 2^52 to 2^53, the bits of doubles count up in ones.
        const UNIT_STEPS: f64 = GREATEST_WHOLE / 2.0;
        let is_low = x < UNIT_STEPS;
        let shift = if is_low { UNIT_STEPS } else { 0.0 };
        let zero = if is_low { UNIT_STEPS.to_bits() } else { UNIT_STEPS.to_bits() - (1 << 52) };
        let shifted = x + shift;
        (shifted.to_bits().wrapping_sub(zero), (shifted - shift == x.abs()) & (x <= GREATEST_WHOLE))
    }
}

/// Defines `fn NAME(k: usize) -> f64`, which gives element k of up to 32 doubles, for a k that the compiler knows.
///
/// A GPU keeps them in its constant memory. As literals, each would cost two more instructions at every use.
macro_rules! coefficients {
    (fn $name:ident = $bits:expr) => {
        $crate::arch::draws::coefficients!($name, $bits,
            1 2 3 4 5 6 7 8 9 10 11 12 13 14 15 16 17 18 19 20 21 22 23 24 25 26 27 28 29 30 31);
    };
    ($name:ident, $bits:expr, $($k:literal)*) => {
        #[cfg(target_arch = "nvptx64")]
        #[allow(unsafe_code)]
        mod $name {
            use super::*;

            core::arch::global_asm!(
                concat!(".const .align 16 .b64 mathblocks_", stringify!($name), "[32] = {{{0}" $(, ", {", $k, "}")*, "}};"),
                const $bits[0] $(, const $bits[$k % $bits.len()])*
            );
        }

        #[inline(always)]
        #[allow(unsafe_code)]
        fn $name(k: usize) -> f64 {
            const { assert!($bits.len() <= 32) };
            #[cfg(target_arch = "nvptx64")]
            {
                let value;
                // SAFETY: the element lies within the array above, which nothing writes.
                unsafe {
                    core::arch::asm!(
                        concat!("{{ .reg .b64 at; mov.u64 at, mathblocks_", stringify!($name), "; add.u64 at, at, {1}; ld.const.f64 {0}, [at]; }}"),
                        out(reg64) value, in(reg64) k % 32 * 8, options(pure, nomem, nostack));
                }
                value
            }
            #[cfg(not(target_arch = "nvptx64"))]
            f64::from_bits($bits[k])
        }
    };
}

pub(crate) use coefficients;

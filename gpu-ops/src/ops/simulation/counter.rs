//! From a draw's operands to its random bits. **This layout decides released bits.**
//!
//! Philox's key is the seed, and its counter is the index and then the stream, each as two words with the
//! low one first. An operand needs only 22 bits of its high word. The other ten are zero for
//! `random.uniform`, and keep all other draws apart:
//!
//! | above the | stands the |
//! | --- | --- |
//! | seed | law's number |
//! | index | attempt, where a method rejects |
//! | stream | part, where a method needs several independent numbers |

use crate::math::bits::power_of_two;
use crate::math::philox::philox;

/// Beyond this, doubles skip whole numbers.
pub const GREATEST_WHOLE: f64 = power_of_two(53);
/// Where the spare bits of a high word start.
const SPARE: u32 = 22;

/// A double as a whole number from 0 to 2^53, in the words that [`philox`] takes.
#[derive(Clone, Copy)]
pub struct Whole {
    low: u64,
    high: u64,
    /// Whether the double is such a number. If not, the words may hold anything.
    pub is_valid: bool,
}

impl Whole {
    /// This uses no conversion instruction, as those are slow on a GPU and do not vectorise on a CPU.
    #[inline(always)]
    pub fn of(x: f64) -> Self {
        // From 2^52 to 2^53, the bits of doubles count up in ones.
        const UNIT_STEPS: f64 = power_of_two(52);
        let is_low = x < UNIT_STEPS;
        let shift = if is_low { UNIT_STEPS } else { 0.0 };
        let zero = if is_low { UNIT_STEPS.to_bits() } else { UNIT_STEPS.to_bits() - (1 << 52) };
        let shifted = x + shift;
        Self {
            low: shifted.to_bits(),
            high: (shifted.to_bits() >> 32).wrapping_sub(zero >> 32),
            is_valid: (shifted - shift == x.abs()) & (x <= GREATEST_WHOLE),
        }
    }
}

/// The operands of Philox for one draw.
#[derive(Clone, Copy)]
pub struct Counter {
    seed: Whole,
    stream: Whole,
    index: Whole,
    /// Whether the seed, the stream and the index are whole numbers from 0 to 2^53.
    pub is_valid: bool,
}

impl Counter {
    #[inline(always)]
    pub fn new(seed: f64, stream: f64, index: f64) -> Self {
        let seed = Whole::of(seed);
        let stream = Whole::of(stream);
        let index = Whole::of(index);
        Self { seed, stream, index, is_valid: seed.is_valid & stream.is_valid & index.is_valid }
    }

    /// Four random words of 32 bits.
    #[inline(always)]
    pub fn words(self) -> [u64; 4] {
        let Self { seed, stream, index, .. } = self;
        philox([index.low, index.high, stream.low, stream.high], [seed.low, seed.high])
    }

    /// Two independent uniform numbers.
    #[inline(always)]
    pub fn uniforms(self) -> [f64; 2] {
        let [a, b, c, d] = self.words();
        [open_unit(b << 20 | a >> 12), open_unit(d << 20 | c >> 12)]
    }
}

/// (k + 1/2) / 2^52, for a k below 2^52.
#[inline(always)]
pub fn open_unit(k: u64) -> f64 {
    f64::from_bits(1.0_f64.to_bits() | k) - (1.0 - power_of_two(-53))
}

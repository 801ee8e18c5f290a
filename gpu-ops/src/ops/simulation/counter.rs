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

use crate::arch::draws::to_whole;
use crate::math::bits::power_of_two;
use crate::math::philox::philox;

/// Where the spare bits of a high word start.
const SPARE: u32 = 22;
/// The greatest number that the spare bits hold.
pub const GREATEST_LAW: u64 = (1 << (32 - SPARE)) - 1;

/// A method that rejects gives up after so many attempts, which happens less than once in 2^200 draws.
pub const ATTEMPTS: u64 = 128;

pub const BETA: u64 = law("beta");
pub const BINOMIAL: u64 = law("binomial");
pub const CATEGORICAL: u64 = law("categorical");
pub const EXPONENTIAL: u64 = law("exponential");
pub const GAMMA: u64 = law("gamma");
pub const INTEGER: u64 = law("integer");
pub const POISSON: u64 = law("poisson");
pub const SOBOL: u64 = law("sobol");
pub const STUDENT_T: u64 = law("student-t");

/// A law's number, from 1 up, by the 32-bit FNV-1a hash of its name.
const fn law(name: &str) -> u64 {
    let mut hash: u32 = 0x811c_9dc5;
    let mut rest = name.as_bytes();
    while let [byte, later @ ..] = rest {
        hash = (hash ^ *byte as u32).wrapping_mul(0x0100_0193);
        rest = later;
    }
    1 + hash as u64 % GREATEST_LAW
}

// If two laws had one number, the build would stop here.
#[deny(unreachable_patterns)]
const _: bool =
    matches!(0, BETA | BINOMIAL | CATEGORICAL | EXPONENTIAL | GAMMA | INTEGER | POISSON | SOBOL | STUDENT_T);

/// A double as a whole number from 0 to 2^53, in the words that [`philox`] takes.
#[derive(Clone, Copy)]
pub struct Whole {
    low: u64,
    high: u64,
    /// Whether the double is such a number. If not, the words may hold anything.
    pub is_valid: bool,
}

impl Whole {
    #[inline(always)]
    pub fn of(x: f64) -> Self {
        let (value, is_valid) = to_whole(x);
        Self { low: value, high: value >> 32, is_valid }
    }

    #[inline(always)]
    pub fn value(self) -> u64 {
        self.high << 32 | self.low & 0xffff_ffff
    }

    #[inline(always)]
    fn marked(self, mark: u64) -> Self {
        Self { high: self.high ^ mark << SPARE, ..self }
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

    /// The same draw for a law of its own.
    #[inline(always)]
    pub fn law(self, law: u64) -> Self {
        Self { seed: self.seed.marked(law), ..self }
    }

    /// An attempt of a draw that has none yet.
    #[inline(always)]
    pub fn attempt(self, attempt: u64) -> Self {
        Self { index: self.index.marked(attempt), ..self }
    }

    /// A part of a draw that has none yet.
    #[inline(always)]
    pub fn part(self, part: u64) -> Self {
        Self { stream: self.stream.marked(part), ..self }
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

    /// A uniform whole number below 2^53, or NaN if the operands are not valid.
    #[inline(always)]
    pub fn key(self) -> f64 {
        let [low, high, ..] = self.words();
        if self.is_valid { (high << 21 | low >> 11) as i64 as f64 } else { f64::NAN }
    }
}

/// (k + 1/2) / 2^52, for a k below 2^52.
#[inline(always)]
pub fn open_unit(k: u64) -> f64 {
    f64::from_bits(1.0_f64.to_bits() | k) - (1.0 - power_of_two(-53))
}

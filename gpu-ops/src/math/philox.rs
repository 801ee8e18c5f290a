//! Philox4x32-10, the counter-based generator of Salmon, Moraes, Dror and Shaw (2011).

use crate::arch::draws::multiply_words;
use crate::arch::unroll;

const MULTIPLIERS: [u32; 2] = [0xd251_1f53, 0xcd9e_8d57];
const KEY_STEPS: [u64; 2] = [0x9e37_79b9, 0xbb67_ae85];
const WORD: u64 = 0xffff_ffff;

/// The four random words of a counter under a key.
///
/// A word is the low half of a `u64`, and an operand's high half may hold anything. That is how a CPU's
/// vectors multiply words, so the rounds need no packing.
#[inline(always)]
pub fn philox(mut counter: [u64; 4], mut key: [u64; 2]) -> [u64; 4] {
    unroll::<10>(
        #[inline(always)]
        |_| {
            let [a, b, c, d] = counter;
            let [first_high, first_low] = multiply_words(a, MULTIPLIERS[0]);
            let [second_high, second_low] = multiply_words(c, MULTIPLIERS[1]);
            counter = [second_high ^ b ^ key[0], second_low, first_high ^ d ^ key[1], first_low];
            key = [key[0].wrapping_add(KEY_STEPS[0]), key[1].wrapping_add(KEY_STEPS[1])];
        },
    );
    [counter[0] & WORD, counter[1] & WORD, counter[2] & WORD, counter[3] & WORD]
}

#[cfg(test)]
mod tests {
    use super::{WORD, philox};

    /// The known answers that the authors publish with Random123.
    #[test]
    fn gives_the_published_answers() {
        assert_eq!(philox([0; 4], [0; 2]), [0x6627e8d5, 0xe169c58d, 0xbc57ac4c, 0x9b00dbd8]);
        assert_eq!(philox([WORD; 4], [WORD; 2]), [0x408f276d, 0x41c83b0e, 0xa20bc7c6, 0x6d5451fd]);
        assert_eq!(
            philox([0x243f6a88, 0x85a308d3, 0x13198a2e, 0x03707344], [0xa4093822, 0x299f31d0]),
            [0xd16cfe09, 0x94fdcceb, 0x5001e420, 0x24126ea1]
        );
    }
}

//! Sobol's direction numbers, which the compiler works out from Joe and Kuo's initial ones.

use super::joe_kuo::INITIAL;

pub const DIMENSIONS: usize = INITIAL.len();
pub const DIGITS: usize = 32;

/// Aligned so that a GPU loads four numbers with one instruction.
#[repr(align(16))]
pub struct Directions(pub [[u32; DIGITS]; DIMENSIONS]);

/// Each dimension's direction numbers, as binary fractions.
pub static DIRECTIONS: Directions = {
    let mut all = [[0; DIGITS]; DIMENSIONS];
    let mut dimension = 0;
    while dimension < DIMENSIONS {
        all[dimension] = directions(INITIAL[dimension]);
        dimension += 1;
    }
    Directions(all)
};

/// Unpacks the initial numbers, and goes on by the polynomial's recurrence (Bratley and Fox, 1988).
const fn directions(packed: u128) -> [u32; DIGITS] {
    let polynomial = packed as u16;
    let degree = polynomial.ilog2() as usize;
    let mut initial = packed >> 16;
    let mut numbers = [0; DIGITS];
    let mut j = 0;
    while j < DIGITS {
        if j < degree || degree == 0 {
            numbers[j] = ((initial as u32) << 1 | 1) << (DIGITS - 1 - j);
            initial >>= j;
        } else {
            let oldest = j - degree;
            let mut number = numbers[oldest] >> degree;
            let mut terms = polynomial ^ 1 << degree;
            while terms != 0 {
                number ^= numbers[oldest + terms.trailing_zeros() as usize];
                terms &= terms - 1;
            }
            numbers[j] = number;
        }
        j += 1;
    }
    numbers
}

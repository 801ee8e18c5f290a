//! An element function as the host calls it: through pointers, on one element or on columns.

use super::elementwise::{Elementwise, InvalidOperand, MAX_ELEMENT_OPERANDS, Words};
use crate::arch::isa::Isa;
use crate::memory::Shared;

/// A column of each operand. The last operand repeats to fill the unused places.
pub type Columns<'a> = [&'a [f64]; MAX_ELEMENT_OPERANDS];

/// The entry points of an element function.
#[derive(Clone, Copy, Debug)]
pub struct ElementFunction {
    /// The identifier of the operation that declares it, which others may share it with.
    pub owner: &'static str,
    /// The whole function, for operands that may be invalid.
    pub step: fn(Words) -> f64,
    /// Decides what the fast form has left open for valid operands, if it ever does.
    pub slow: Option<fn(Words) -> f64>,
    /// How it treats an invalid operand.
    pub invalid_operand: InvalidOperand,
    /// Writes the fast form's results, and counts those that are not finite.
    fast_columns: fn(Isa, &Columns, &mut [f64]) -> u64,
}

impl ElementFunction {
    pub(crate) const fn of<E: Elementwise>() -> Self {
        Self {
            owner: E::OWNER,
            step: E::step,
            slow: if E::HAS_SLOW { Some(E::slow) } else { None },
            invalid_operand: E::INVALID_OPERAND,
            fast_columns: fast_columns::<E>,
        }
    }

    /// The fast form alone, as a GPU thread runs it.
    pub fn fast(&self, words: Words) -> f64 {
        let mut result = [0.0];
        (self.fast_columns)(Isa::best(), &words.each_ref().map(core::slice::from_ref), &mut result);
        result[0]
    }

    /// [`step`](Self::step) for columns as long as the results, on the calling thread. It tells whether all results
    /// are sure to be valid. Operands that are `all_valid` need no tests.
    #[inline(always)]
    pub fn columns(&self, isa: Isa, operands: &Columns, all_valid: bool, results: &mut [f64]) -> bool {
        let mut undecided = (self.fast_columns)(isa, operands, results);
        let needs_tests = !all_valid && self.invalid_operand == InvalidOperand::Tested;
        if needs_tests {
            undecided = pass_on_invalid(isa, *operands, results);
        }
        let decided = undecided == 0 || self.slow.is_some_and(|slow| decide(slow, *operands, results));
        decided && !needs_tests
    }
}

fn fast_columns<E: Elementwise>(isa: Isa, &[a, b, c, d]: &Columns, results: &mut [f64]) -> u64 {
    isa.run(
        results,
        #[inline(always)]
        move |results| {
            // A count as wide as the elements vectorises better than a boolean.
            let mut not_finite = 0_u64;
            for ((((result, &a), &b), &c), &d) in results.iter_mut().zip(a).zip(b).zip(c).zip(d) {
                *result = E::fast([a, b, c, d]);
                not_finite = not_finite.wrapping_add((!Shared::is_finite(*result)).into());
            }
            not_finite
        },
    )
}

/// Makes a result invalid where an operand is, and counts the other results that are not finite.
fn pass_on_invalid(isa: Isa, [a, b, c, d]: Columns, results: &mut [f64]) -> u64 {
    isa.run(
        results,
        #[inline(always)]
        move |results| {
            let mut undecided = 0_u64;
            for ((((result, &a), &b), &c), &d) in results.iter_mut().zip(a).zip(b).zip(c).zip(d) {
                let is_finite = Shared::is_finite;
                let valid = is_finite(a) & is_finite(b) & is_finite(c) & is_finite(d);
                undecided = undecided.wrapping_add((valid & !is_finite(*result)).into());
                *result = if valid { *result } else { f64::NAN };
            }
            undecided
        },
    )
}

/// Calls `slow` where valid operands have no finite result yet, and tells whether all those now have one.
#[cold]
fn decide(slow: fn(Words) -> f64, operands: Columns, results: &mut [f64]) -> bool {
    let mut all_finite = true;
    for (k, result) in results.iter_mut().enumerate().filter(|(_, result)| !result.is_finite()) {
        let words = operands.map(|operand| operand[k]);
        if words.iter().all(|word| word.is_finite()) {
            *result = slow(words);
            all_finite &= result.is_finite();
        }
    }
    all_finite
}

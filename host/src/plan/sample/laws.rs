//! The random laws that have no element function, written out in those that make their draws from a key.

use super::emitter::{Emitter, Number};
use crate::Operation;

/// The scalar laws with too many operands for an element function: each with its number, and what takes its key.
const KEYED: [(&str, f64, &str); 2] = [
    ("random.beta@1", 60.0, "random.beta-from-key"),
    ("random.binomial@1", 87.0, "random.binomial-from-key"),
];
const CATEGORICAL: f64 = 529.0;

/// Whether [`apply`] takes this operation.
pub fn is_on_numbers(operation: Operation) -> bool {
    operation.element_function().is_some() || KEYED.iter().any(|(id, ..)| *id == operation.id())
}

/// An element function or a keyed law.
pub fn apply(code: &mut Emitter, operation: Operation, operands: &[Number]) -> Number {
    let keyed = KEYED.iter().find(|(id, ..)| *id == operation.id());
    let (Some(&(_, law, from_key)), &[seed, stream, index, first, second]) = (keyed, operands) else {
        return code.apply(operation, operands);
    };
    let key = code.call("random.key", [seed, stream, index, law.into()]);
    code.call(from_key, [key, index, first, second])
}

/// `random.categorical@1`, of at least one weight.
pub fn categorical(code: &mut Emitter, [seed, stream, index]: [Number; 3], weights: &[Number]) -> Number {
    let key = code.call("random.key", [seed, stream, index, CATEGORICAL.into()]);
    let uniform = code.call("multiply", [key, (f64::EPSILON / 2.0).into()]);
    let mut total = Number::literal(0.0);
    let mut sums = Vec::new();
    for &weight in weights {
        let is_fit = code.call("greater-or-equal", [weight, 0.0.into()]);
        let weight = code.call("keep-if", [weight, is_fit]);
        total = code.call("add", [total, weight]);
        sums.push(total);
    }
    // The last share is 1, which counts for nothing, or else invalid.
    sums.into_iter().fold(0.0.into(), |count, sum| {
        let share = code.call("divide", [sum, total]);
        let is_passed = code.call("less-or-equal", [share, uniform]);
        code.call("add", [count, is_passed])
    })
}

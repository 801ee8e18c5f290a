//! Boolean vectors.

use crate::Flag;
use crate::algorithms::compact::{compact, compact_scratch};
use crate::declare::prelude::*;
use crate::ops::scalar;

operations! {
    /// Whether both a_i and b_i hold.
    #[operation("boolean-vector.and@1", family = 10, opcode = 51, Exact, "O(n)")]
    #[cases(
        "[true, true, false, false], [true, false, true, false] => [true, false, false, false]",
        "[], [] => []",
    )]
    fn and(a: BooleanVector[n], b: BooleanVector[n]) -> BooleanVector[n] { each as scalar::logic::and }

    /// Whether at least one of a_i and b_i holds.
    #[operation("boolean-vector.or@1", family = 10, opcode = 54, Exact, "O(n)")]
    #[cases(
        "[true, true, false, false], [true, false, true, false] => [true, true, true, false]",
        "[], [] => []",
    )]
    fn or(a: BooleanVector[n], b: BooleanVector[n]) -> BooleanVector[n] { each as scalar::logic::or }

    /// Whether exactly one of a_i and b_i holds.
    #[operation("boolean-vector.xor@1", family = 10, opcode = 57, Exact, "O(n)")]
    #[cases(
        "[true, true, false, false], [true, false, true, false] => [false, true, true, false]",
        "[], [] => []",
    )]
    fn xor(a: BooleanVector[n], b: BooleanVector[n]) -> BooleanVector[n] { each as scalar::logic::xor }

    /// Whether a_i does not hold.
    #[operation("boolean-vector.not@1", family = 10, opcode = 53, Exact, "O(n)")]
    #[cases("[true, false] => [false, true]", "[] => []")]
    fn not(a: BooleanVector[n]) -> BooleanVector[n] { each as scalar::logic::not }

    /// Whether no element is false.
    #[operation("boolean-vector.all@1", family = 10, opcode = 50, Exact, "O(n)")]
    #[cases("[true, true] => true", "[true, false] => false", "[] => true")]
    fn all(a: BooleanVector[n]) -> Boolean { reduce a => all }

    /// Whether some element is true.
    #[operation("boolean-vector.any@1", family = 10, opcode = 52, Exact, "O(n)")]
    #[cases("[false, true] => true", "[false, false] => false", "[] => false")]
    fn any(a: BooleanVector[n]) -> Boolean { reduce a => any }

    /// How many elements are true.
    #[operation("boolean-vector.true-count@1", family = 10, opcode = 55, Exact, "O(n)")]
    #[cases("[true, false, true] => 2", "[] => 0")]
    fn true_count(a: BooleanVector[n]) -> Scalar { reduce a => count }

    /// Where the true elements are, in ascending order.
    #[operation("boolean-vector.true-indices@1", family = 10, opcode = 56, Exact, "O(n)")]
    #[cases("[true, false, false, true] => [0, 3]", "[false] => []", "[] => []")]
    fn true_indices(a: BooleanVector[n]) -> Vector[..=n] {
        scratch compact_scratch(n);
        |team, out, scratch| compact(team, out, a.map(Flag::get), |_, i| i as f64, scratch)?.finite()
    }

    /// 1 where a_i holds, and +0 elsewhere.
    #[operation("boolean-vector.indicator@1", family = 16, opcode = 1, Exact, "O(n)")]
    #[cases("[true, false, true] => [1, 0, 1]", "[] => []")]
    fn indicator(a: BooleanVector[n]) -> Vector[n] { each f64::from(a) }

    /// The elements x_i for which keep_i holds, in their order.
    #[operation("vector.compress@1", family = 16, opcode = 2, Exact, "O(n)")]
    #[derivative("self(dx, keep)")]
    #[cases("[5, 6, -0.0], [true, false, true] => [5, -0.0]", "[5], [false] => []", "[], [] => []")]
    fn compress(x: Vector[n](U), keep: BooleanVector[n]) -> Vector[..=n](U) {
        scratch compact_scratch(n);
        |team, out, scratch| compact(team, out, keep.map(Flag::get), move |lane, i| x.at(lane, i), scratch)?.finite()
    }
}

fn all(team: &impl Team, flags: impl Source<Item = bool>) -> Outcome<bool> {
    Ok(team.all(flags, |flag| flag))
}

fn any(team: &impl Team, flags: impl Source<Item = bool>) -> Outcome<bool> {
    Ok(!team.all(flags, |flag| !flag))
}

fn count(team: &impl Team, flags: impl Source<Item = bool>) -> Outcome<f64> {
    Ok(team.fold(flags.map(u32::from), 0, u32::wrapping_add, u32::wrapping_add).into())
}

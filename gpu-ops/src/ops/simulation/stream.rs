//! Streams that are named by a label and a step.

use crate::arch::floor;
use crate::declare::prelude::*;
use crate::math::bits::power_of_two;

operations! {
    /// The stream label 2^37 + step. In a formula, `stream("name", step)` makes the label from the name.
    #[operation("random.labelled-stream@1", family = 18, opcode = 40, Exact, "O(1)")]
    #[invalid("the label is not a whole number from 1 to 65,535, or the step is not one from 0 to 2^36")]
    #[derivative("0")]
    #[cases("1, 5 => 137438953477", "1, -1 => invalid", "1, 0.5 => invalid", "0, 0 => invalid")]
    #[samples(label = Whole(1, 65535), step = Whole(0, i32::MAX))]
    fn labelled_stream(label: Scalar, step: Scalar) -> Scalar {
        each if is_whole_within(label, 1.0, 65535.0) & is_whole_within(step, 0.0, power_of_two(36)) {
            label * power_of_two(37) + step
        } else {
            f64::NAN
        }; invalid operands are Passed
    }
}

#[inline(always)]
fn is_whole_within(x: f64, least: f64, most: f64) -> bool {
    (x >= least) & (x <= most) & (floor(x) == x)
}

//! The code from which a reduction gets one element of each operand. An invalid element is not finite.

use super::elements::{Calls, Registers};
use super::emitter::Emitter;
use super::{Caller, ThreadCode};
use crate::plan::kernel::Kernel;

/// A reduction has about fifteen copies of this code, so only a light kernel has its fast forms in place.
const MAX_FAST_WEIGHT: usize = 32;
/// The code of a function with a slow form is about so many times that of an addition.
const SLOW_WEIGHT: usize = 10;

pub fn terms(kernel: &Kernel) -> ThreadCode {
    let mut emitter = Emitter::default();
    let code = &mut emitter;
    let [inputs, index] = [code.word(), code.word()];
    let registers = Registers::new(code, kernel, inputs);
    registers.load(code, index, 0..1);
    let results = [code.real(), code.real()];
    let deliver = |code: &mut Emitter| {
        code.copy(results[0], registers.get(kernel.stores[0], 0));
        code.copy(results[1], registers.get(kernel.stores[kernel.stores.len() - 1], 0));
    };
    let carefully = |code: &mut Emitter| {
        registers.run(code, 1, Calls::Plain);
        deliver(code);
    };
    let weight =
        kernel.body.len() + (SLOW_WEIGHT - 1) * kernel.count_calls(|call| call.function().slow.is_some());
    if weight > MAX_FAST_WEIGHT || !kernel.is_straight() || kernel.expects_invalid() {
        carefully(code);
    } else {
        let all_finite = registers.run_fast(code, 1);
        deliver(code);
        if kernel.has_slow() {
            code.unless(all_finite, carefully);
        } else {
            code.keep_if(results[0], results[0], all_finite);
        }
    }
    emitter.finish(Caller::Reduction, results.into())
}

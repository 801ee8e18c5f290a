//! The code through which the interpreter calls an element function by its number.

use mathblocks_ops::runtime::MAX_ELEMENT_OPERANDS;

use super::elements::{CARRIED, Use, settled_call};
use super::emitter::Emitter;
use super::{Caller, Label, Statement, ThreadCode, Word};
use crate::Operation;

/// The functions are sorted by their numbers.
pub fn dispatch(functions: &[Operation]) -> ThreadCode {
    let mut code = Emitter::default();
    let number = code.word();
    let operands = [(); MAX_ELEMENT_OPERANDS].map(|()| [(); CARRIED].map(|()| code.real()));
    let uses: [Use; CARRIED] = std::array::from_fn(|element| Use {
        target: code.real(),
        operands: operands.map(|operand| operand[element]),
    });
    let done = code.label();
    search(&mut code, functions, number, &uses, done);
    code.place(done);
    code.finish(Caller::Interpreter, uses.map(|one| one.target).into())
}

/// A binary search for the function, and its calls.
fn search(code: &mut Emitter, functions: &[Operation], number: Word, uses: &[Use], done: Label) {
    if let &[function] = functions {
        settled_call(code, function, uses, [true; MAX_ELEMENT_OPERANDS]);
        return code.jump(done);
    }
    let (lower, upper) = functions.split_at(functions.len() / 2);
    let is_lower = code.is_less(number, usize::from(upper[0].number()));
    let to = code.label();
    code.emit(Statement::Branch { to, condition: Some(!is_lower), is_uniform: true });
    search(code, lower, number, uses, done);
    code.place(to);
    search(code, upper, number, uses, done);
}

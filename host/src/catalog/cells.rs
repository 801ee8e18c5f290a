//! The type rule of `each-cell:`, which applies an operation on scalars to series or frames of one shape.

use mathblocks_ops::runtime::{Form, InvalidOperand};
use smallvec::SmallVec;

use super::Argument;
use crate::{Error, Kind, Operation, Result, Type};

/// The type of the result, or why the arguments are unfit.
pub fn resolve(operation: Operation, arguments: &[Argument]) -> Result<Type> {
    if !operation.is_on_scalars() {
        return Err(Error::malformed("`each-cell:` takes an operation on scalars and booleans"));
    }
    let mut of_one_cell = SmallVec::<[_; 4]>::from_slice(arguments);
    let mut shape: Option<Type> = None;
    for (position, (parameter, argument)) in operation.0.operands.iter().zip(&mut of_one_cell).enumerate() {
        let ty = argument.ty;
        let Some(kind) = cells_of(ty.kind) else { continue };
        let known = shape.get_or_insert(Type::new(kind));
        if !known.admits(&Type { sizes: ty.sizes, ..Type::new(kind) }) {
            return Err(Error::unfit_operand(position, parameter.name, format!("a {known}"), ty));
        }
        known.sizes = [0, 1].map(|k| known.sizes[k].or(ty.sizes[k]));
        argument.ty = Type { kind: parameter.kind, sizes: [None; 2], ..ty };
    }
    let unit = operation.resolve(&of_one_cell)?.unit;
    let none =
        || Error::unfit_operands("a series or a frame in place of a scalar", Argument::types(arguments));
    Ok(Type { unit, ..shape.ok_or_else(none)? })
}

/// The kind with holes that an array of this kind stands for.
pub fn cells_of(kind: Kind) -> Option<Kind> {
    match kind {
        Kind::Series | Kind::Vector | Kind::BooleanVector => Some(Kind::Series),
        Kind::Frame | Kind::Matrix => Some(Kind::Frame),
        _ => None,
    }
}

impl Operation {
    /// Whether it may have a result although an operand is invalid.
    pub(crate) fn sees_invalid(self) -> bool {
        matches!(self.0.form, Form::Elementwise(function) if function.invalid_operand == InvalidOperand::Seen)
    }

    /// Whether its operands and its result are all scalars or booleans.
    pub(crate) fn is_on_scalars(self) -> bool {
        self.0.operands.iter().chain([&self.0.result]).all(|parameter| parameter.kind.element_bytes() == 0)
    }
}

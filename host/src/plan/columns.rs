//! Operations along time, whose own bodies take all columns of a frame at once.

use crate::catalog::{Each, Prefix};
use crate::{Kind, Operation};

/// Whether this call needs no panel: it is `each-column:` of such an operation, every series is a frame or a
/// matrix, and all columns share the other operands.
pub(super) fn runs_directly(prefix: Prefix, operation: Operation, kinds: impl Iterator<Item = Kind>) -> bool {
    let mut operands = operation.0.operands.iter().zip(kinds);
    prefix == Prefix::from(Some(Each::Column))
        && operation.0.takes_columns
        && operands.all(|(parameter, kind)| match parameter.kind {
            Kind::Series => Kind::Frame.admits(kind),
            declared => declared == kind,
        })
}

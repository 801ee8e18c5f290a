//! A loss as a tape computes it: a term for each row, their sum or mean, and a function of that.

use super::fragment::by_rows;
use super::{Fragment, Source};
use crate::catalog::{Callee, Holes, Prefix};
use crate::{Node, Program};

#[derive(Clone, Debug)]
pub struct Total {
    pub terms: Fragment,
    pub(super) is_mean: bool,
    /// Whether missing terms are left out. Otherwise they make the total invalid.
    pub(super) has_holes: bool,
    /// The loss, from the total as its operand.
    pub(super) tail: Fragment,
}

/// Whether a node is the mean of one array, or else its sum, if it is either.
fn is_mean(node: Node) -> Option<bool> {
    let Callee::BuiltIn { prefix: Prefix { each: None, holes: None | Some(Holes::Present) }, operation } =
        node.callee()?
    else {
        return None;
    };
    ["vector.sum@1", "vector.mean@1"]
        .iter()
        .position(|&id| id == operation.id())
        .map(|position| position == 1)
}

impl Total {
    /// The form of the scalar `root`, if it has this one. `leaf` is as for [`Fragment::of`].
    pub fn of(program: &Program, root: usize, mut leaf: impl FnMut(Node) -> Option<Source>) -> Option<Self> {
        let mut total = None;
        let tail = Fragment::of(program, root, |node| match leaf(node) {
            // The tail is lowered before any candidate is known, so it takes no other operand.
            Some(source) => matches!(source, Source::Number(_)).then_some(source),
            None if by_rows(node).is_some() || is_mean(node).is_none() => None,
            None => total.replace(node.index()).is_none().then_some(Source::Operand(0)),
        })?;
        let total = program.node(total?);
        let terms = total.operand(0);
        Some(Self {
            terms: Fragment::of(program, terms.index(), leaf)?,
            is_mean: is_mean(total)?,
            has_holes: terms.kind().has_holes(),
            tail,
        })
    }

    /// The terms of a sum or a mean, if the node is one.
    pub fn terms_of(node: Node<'_>) -> Option<Node<'_>> {
        is_mean(node).map(|_| node.operand(0))
    }
}

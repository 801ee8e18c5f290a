//! Choosing an operation and its prefix for series and frames, so that nobody has to write the prefix.

use mathblocks_ops::runtime::Parameter;

use super::choose::Choice;
use crate::catalog::{Holes, Prefix};
use crate::{Kind, Operation};

/// The operations that a hole would pass through, and those that take their place on cells.
const ON_CELLS: [[&str; 2]; 3] = [
    ["scalar.select", "scalar.if@1"],
    ["boolean.and", "boolean.three-valued-and@1"],
    ["boolean.or", "boolean.three-valued-or@1"],
];

/// The first of these that fits: an operation on series, one on scalars for each cell, and one on vectors for
/// the present cells.
pub fn choose(members: impl Iterator<Item = Operation>, prefix: Prefix, kinds: &[Kind]) -> Option<Choice> {
    let members = Vec::from_iter(members);
    let has_holes = kinds.iter().any(|kind| kind.has_holes());
    let across = prefix.each.is_some();
    if across && !kinds.iter().any(|kind| kind.rank() == 2) {
        return None;
    }
    let reading = |holes: Option<Holes>| {
        // Without a hole or a written prefix, vectors reach only the operations that are made for holes.
        let is_meant = |operation: Operation| {
            has_holes
                || prefix.holes.is_some()
                || holes.is_none()
                || holes == Some(Holes::EachCell) && is_about_holes(operation)
        };
        let operation =
            members.iter().copied().find(|&member| is_meant(member) && fits(member, holes, across, kinds))?;
        let replaced = ON_CELLS.iter().find(|[name, _]| prefix.holes.is_none() && *name == operation.name());
        let operation = replaced.and_then(|[_, id]| Operation::lookup(id)).unwrap_or(operation);
        Some(Choice { prefix: Prefix { holes, ..prefix }, operation, swapped: false })
    };
    match prefix.holes {
        Some(holes) => reading(Some(holes)),
        None => [None, Some(Holes::EachCell), Some(Holes::Present)].into_iter().find_map(reading),
    }
}

fn is_about_holes(operation: Operation) -> bool {
    operation.sees_invalid() || operation.last_name() == "keep-if"
}

fn fits(operation: Operation, holes: Option<Holes>, across: bool, kinds: &[Kind]) -> bool {
    let parameters = operation.0.operands;
    let is_series = |kind| Kind::Series.admits(kind) || across && Kind::Frame.admits(kind);
    let kinds = match (holes, kinds) {
        (Some(Holes::ByGroup), [operands @ .., groups]) if is_series(*groups) => operands,
        (Some(Holes::ByGroup), _) => return false,
        _ => kinds,
    };
    let all = |fits: &dyn Fn(&Parameter, Kind) -> bool| {
        // Under `each-row:`, a series may hold a scalar for each row.
        let is_for_each_line =
            |wants: &Parameter, kind| across && wants.kind == Kind::Scalar && Kind::Series.admits(kind);
        parameters.len() == kinds.len()
            && parameters.iter().zip(kinds).all(|(wants, &kind)| {
                wants.kind == kind || fits(wants, kind) || is_for_each_line(wants, kind)
            })
    };
    let takes = |wanted: fn(Kind) -> bool| parameters.iter().any(|parameter| wanted(parameter.kind));
    match holes {
        None => {
            takes(Kind::has_holes)
                && all(&|wants, kind| {
                    wants.kind.admits(kind) || wants.kind == Kind::Series && is_series(kind)
                })
        }
        Some(Holes::EachCell) => {
            let is_array =
                |kind| Kind::Series.admits(kind) || Kind::Frame.admits(kind) || kind == Kind::BooleanVector;
            let has_rank = |rank| kinds.iter().any(|kind| kind.rank() == rank);
            // A series beside a frame could run along either axis, so it needs a prefix.
            operation.is_on_scalars()
                && all(&|_, kind| is_array(kind))
                && (across || has_rank(1) != has_rank(2))
        }
        Some(Holes::Present | Holes::ByGroup) => {
            let is_list = |kind| matches!(kind, Kind::Vector | Kind::BooleanVector);
            takes(is_list) && all(&|wants, kind| is_list(wants.kind) && is_series(kind))
        }
    }
}

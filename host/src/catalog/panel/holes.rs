//! The type rule of `present:` and `by-group:`, and of `each-row:` and `each-column:` over frames.

use mathblocks_ops::runtime::panel::{Mode, Part, Pattern};
use mathblocks_ops::runtime::{MAX_OPERANDS, Parameter};
use smallvec::SmallVec;

use super::{direction, mode};
use crate::catalog::signature::SizeRule;
use crate::catalog::{Argument, Prefix};
use crate::{Error, ErrorKind, Kind, Operation, Result, Type, Unit};

/// The operand that `by-group:` adds.
const GROUPS: Parameter =
    Parameter { name: "groups", kind: Kind::Vector, whole: false, sizes: &[], unit: "" };

fn parameters(operation: Operation, mode: Mode) -> impl Iterator<Item = &'static Parameter> {
    operation.0.operands.iter().chain((mode == Mode::Groups).then_some(&GROUPS))
}

/// How an operand of this kind reaches the parameter. One that fits no other way is shared, and
/// must then be what the operation declares.
fn part_of(prefix: Prefix, parameter: &Parameter, kind: Kind) -> Part {
    let packs = prefix.holes.is_some();
    let has_lines = prefix.each.is_some();
    let is_frame = has_lines && Kind::Frame.admits(kind);
    let is_series = Kind::Series.admits(kind);
    match parameter.kind {
        Kind::Series if is_frame => Part::Cells,
        Kind::Series if is_series => Part::SharedCells,
        Kind::Vector if is_frame && (packs || kind == Kind::Matrix) => Part::Vector,
        Kind::Vector if is_series && packs => Part::SharedCells,
        Kind::BooleanVector if is_frame && packs => Part::Flags,
        Kind::BooleanVector if is_series && packs => Part::SharedFlags,
        // A count decides sizes, so all lines share it.
        Kind::Scalar | Kind::Boolean if has_lines && is_series && !parameter.whole => Part::Scalar,
        Kind::Boolean if has_lines && kind == Kind::BooleanVector => Part::Boolean,
        _ => Part::Shared,
    }
}

/// The pattern for operands of these kinds, unless the result is neither a single value nor a cell for each cell.
pub fn pattern(prefix: Prefix, operation: Operation, kinds: impl Iterator<Item = Kind>) -> Option<Pattern> {
    let mode = mode(prefix, operation);
    let parts =
        parameters(operation, mode).zip(kinds).map(|(parameter, kind)| part_of(prefix, parameter, kind));
    let parts: SmallVec<[_; MAX_OPERANDS]> = parts.collect();
    let signature = operation.signature();
    let keeps_length = || {
        let [SizeRule::Sum { base, terms }] = &signature.result_sizes[..] else { return false };
        let mut series = signature.operands.iter().zip(&parts).filter(|(_, part)| part.is_series());
        // Packed series all have one length. Otherwise a line is as long as its first series.
        let most = if mode == Mode::Series { 1 } else { MAX_OPERANDS };
        terms.is_empty() && series.by_ref().take(most).any(|(rule, _)| rule.sizes == [*base])
    };
    let result = match operation.0.result.kind {
        Kind::Scalar => Part::Scalar,
        Kind::Boolean => Part::Boolean,
        Kind::Vector if keeps_length() => Part::Vector,
        Kind::BooleanVector if keeps_length() => Part::Flags,
        Kind::Series if keeps_length() => Part::Cells,
        _ => return None,
    };
    Some(Pattern::new(direction(prefix), mode, result, &parts))
}

/// Refuses an operation that `present:` and `by-group:` cannot take, whatever its operands.
fn check_is_on_vectors(prefix: Prefix, operation: Operation) -> Result<()> {
    let operands = operation.0.operands;
    let is_array = |parameter: &Parameter| matches!(parameter.kind, Kind::Vector | Kind::BooleanVector);
    let is_single = |parameter: &Parameter| matches!(parameter.kind, Kind::Scalar | Kind::Boolean);
    let fits = operands.iter().any(is_array)
        && operands.iter().chain([&operation.0.result]).all(|each| is_array(each) || is_single(each))
        && parameters(operation, mode(prefix, operation)).count() <= MAX_OPERANDS;
    if fits {
        return Ok(());
    }
    let subject = format!("the operation after `{prefix}`");
    Err(Error::unfit(subject, "one on vectors and single values", operation))
}

/// A size on which several operands must agree.
#[derive(Default)]
struct CommonSize(Option<u32>);

impl CommonSize {
    /// Notes an operand's size, or gives the earlier one from which it differs.
    fn conflict(&mut self, size: Option<u32>) -> Option<u32> {
        self.0 = self.0.or(size);
        self.0.filter(|&common| size.is_some_and(|size| size != common))
    }
}

/// The type of the result, or why the arguments are unfit.
pub fn resolve(prefix: Prefix, operation: Operation, arguments: &[Argument]) -> Result<Type> {
    let mode = mode(prefix, operation);
    let packs = mode != Mode::Series;
    if packs {
        check_is_on_vectors(prefix, operation)?;
    }
    let arity = parameters(operation, mode).count();
    if arguments.len() != arity {
        return Err(ErrorKind::Arity { expected: arity, found: arguments.len() }.into());
    }
    let axis = prefix.each.map_or(0, |each| each.axis());
    let mut of_one_line = SmallVec::<[_; MAX_OPERANDS]>::from_slice(arguments);
    let mut lines = CommonSize::default();
    let mut length = CommonSize::default();
    let mut has_frame = false;
    for (position, (parameter, Argument { ty, .. })) in
        parameters(operation, mode).zip(&mut of_one_line).enumerate()
    {
        let given = *ty;
        let unfit = |expected: String| Err(Error::unfit_operand(position, parameter.name, expected, given));
        let part = part_of(prefix, parameter, ty.kind);
        if part == Part::Shared {
            if packs && parameter.kind.rank() == 1 {
                return unfit(if prefix.each.is_some() { "a frame or a series" } else { "a series" }.into());
            }
            continue;
        }
        has_frame |= part.is_line();
        let [across, along] =
            if part.is_line() { [ty.sizes[axis], ty.sizes[1 - axis]] } else { [ty.sizes[0]; 2] };
        if let Some(lines) = lines.conflict(across.filter(|_| part.varies())) {
            return unfit(format!("{lines} {}", ["rows", "columns"][axis]));
        }
        let along = along.filter(|_| part.is_series());
        if let Some(length) = length.conflict(along.filter(|_| packs || parameter.kind == Kind::Series)) {
            return unfit(format!("{length} cells{}", if part.is_line() { " in each line" } else { "" }));
        }
        if position == operation.arity() && ty.unit != Unit::DIMENSIONLESS {
            return unfit(format!("a {} with no unit", ty.kind));
        }
        // The data decides how many cells are present.
        *ty = Type { kind: parameter.kind, sizes: [along.filter(|_| !packs), None], ..*ty };
    }
    let line = operation.resolve(&of_one_line[..operation.arity()])?;
    if prefix.each.is_some() && !has_frame {
        return Err(Error::unfit_operands("a frame in place of a series", Argument::types(arguments)));
    }
    let Some(pattern) = pattern(prefix, operation, arguments.iter().map(|argument| argument.ty.kind)) else {
        let subject = format!("the operation after `{prefix}`");
        let error = Error::unfit(subject, "one that gives a single value or keeps the length", operation);
        return Err(error.with_types(Argument::types(arguments)));
    };
    let kind = match (pattern.is_single(), pattern.gives_lines()) {
        (true, false) => line.kind,
        (true, true) | (false, false) => Kind::Series,
        (false, true) => Kind::Frame,
    };
    Ok(Type { kind, sizes: pattern.result_sizes(lines.0, length.0.or(line.sizes[0]), None), ..line })
}

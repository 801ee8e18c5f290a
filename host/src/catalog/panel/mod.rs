//! Panels and their type rule. A panel is one operation on each row or each column of matrices,
//! or on the present cells of series and frames.

mod holes;

use mathblocks_ops::runtime::panel::{Direction, Mode, Part, Pattern};
use mathblocks_ops::runtime::{MAX_OPERANDS, Parameter};
use smallvec::SmallVec;

use super::{Argument, Each, Holes, Prefix};
use crate::{Error, Kind, Operation, Result, Type};

/// A kind that an operation takes or gives, and the kind that holds one of those for each line.
struct Stacking {
    part: Part,
    single: Kind,
    stacked: Kind,
}

const STACKINGS: [Stacking; 6] = [
    Stacking { part: Part::Scalar, single: Kind::Scalar, stacked: Kind::Vector },
    Stacking { part: Part::Boolean, single: Kind::Boolean, stacked: Kind::BooleanVector },
    Stacking { part: Part::Complex, single: Kind::Complex, stacked: Kind::ComplexVector },
    Stacking { part: Part::Vector, single: Kind::Vector, stacked: Kind::Matrix },
    Stacking { part: Part::Flags, single: Kind::BooleanVector, stacked: Kind::Matrix },
    Stacking { part: Part::Complexes, single: Kind::ComplexVector, stacked: Kind::ComplexMatrix },
];

fn stacking(single: Kind) -> Option<&'static Stacking> {
    STACKINGS.iter().find(|stacking| stacking.single == single)
}

/// How an operand of this kind reaches the parameter. A count decides sizes, so all lines share it.
fn part_of(parameter: &Parameter, kind: Kind) -> Part {
    let found = stacking(parameter.kind).filter(|stacking| stacking.stacked == kind && !parameter.whole);
    found.map_or(Part::Shared, |stacking| stacking.part)
}

fn direction(prefix: Prefix) -> Direction {
    match prefix.each {
        Some(Each::Row) => Direction::Rows,
        Some(Each::Column) => Direction::Columns,
        None => Direction::Single,
    }
}

fn mode(prefix: Prefix, operation: Operation) -> Mode {
    let mut parameters = operation.0.operands.iter().chain([&operation.0.result]);
    match prefix.holes {
        Some(Holes::Present) => Mode::Present,
        Some(Holes::ByGroup) => Mode::Groups,
        _ if parameters.any(|parameter| parameter.kind.has_holes()) => Mode::Series,
        _ => Mode::Plain,
    }
}

/// An operation, and how each operand and the result are split into lines.
#[derive(Debug, PartialEq, Eq, Hash)]
pub struct Panel {
    pub operation: Operation,
    pub pattern: Pattern,
}

impl Panel {
    /// The panel on operands of these kinds, which [`resolve`](Self::resolve) has accepted.
    pub fn new(prefix: Prefix, operation: Operation, kinds: impl Iterator<Item = Kind>) -> Self {
        if mode(prefix, operation) != Mode::Plain {
            let pattern = holes::pattern(prefix, operation, kinds).expect("the type rule checked the result");
            return Self { operation, pattern };
        }
        let parts = operation.0.operands.iter().zip(kinds).map(|(parameter, kind)| part_of(parameter, kind));
        let parts: SmallVec<[_; MAX_OPERANDS]> = parts.collect();
        let result = stacking(operation.0.result.kind).expect("the type rule checked the result");
        Self { operation, pattern: Pattern::new(direction(prefix), Mode::Plain, result.part, &parts) }
    }

    /// How messages and stored programs name it.
    pub fn id(&self) -> &'static str {
        let each = if self.pattern.by_columns() { Each::Column } else { Each::Row };
        let holes = match self.pattern.mode() {
            Mode::Plain | Mode::Series => None,
            Mode::Present => Some(Holes::Present),
            Mode::Groups => Some(Holes::ByGroup),
        };
        Prefix { each: (!self.pattern.is_single()).then_some(each), holes }.id_of(self.operation)
    }

    /// The type of the result, or why the arguments are unfit.
    pub(super) fn resolve(prefix: Prefix, operation: Operation, arguments: &[Argument]) -> Result<Type> {
        if prefix.holes == Some(Holes::EachCell) {
            return Err(Error::malformed(format!("`{prefix}` does not make a panel")));
        }
        let (Some(each), Mode::Plain) = (prefix.each, mode(prefix, operation)) else {
            return holes::resolve(prefix, operation, arguments);
        };
        let axis = each.axis();
        let mut of_one_line = SmallVec::<[_; MAX_OPERANDS]>::from_slice(arguments);
        let mut lines = None;
        let mut has_matrix = false;
        for (position, (parameter, Argument { ty, .. })) in
            operation.0.operands.iter().zip(&mut of_one_line).enumerate()
        {
            let part = part_of(parameter, ty.kind);
            if part == Part::Shared {
                continue;
            }
            has_matrix |= part.is_line();
            let [count, length] =
                if part.is_line() { [ty.sizes[axis], ty.sizes[1 - axis]] } else { ty.sizes };
            if let Some((lines, _)) = lines.zip(count).filter(|(lines, count)| lines != count) {
                let expected = format!("{lines} {}", ["rows", "columns"][axis]);
                return Err(Error::unfit_operand(position, parameter.name, expected, *ty));
            }
            lines = lines.or(count);
            *ty = Type { kind: parameter.kind, sizes: [length, None], ..*ty };
        }
        let line = operation.resolve(&of_one_line)?;
        if !has_matrix {
            return Err(Error::unfit_operands("a matrix in place of a vector", Argument::types(arguments)));
        }
        let Some(result) = stacking(line.kind) else {
            let error = Error::unfit("the result for one line", "a vector or a single value", line);
            return Err(error.with_types(Argument::types(arguments)));
        };
        let length = line.sizes[0].filter(|&length| length > 0);
        let sizes = match each {
            _ if !result.part.is_line() => [lines, None],
            Each::Row => [lines, length],
            Each::Column => [length, lines],
        };
        Ok(Type { kind: result.stacked, sizes, ..line })
    }
}

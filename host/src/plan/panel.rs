//! The type rule and the plan of a panel: one operation on each row or each column of matrices.

use mathblocks_ops::runtime::panel::{Crew, Part, Pattern};
use mathblocks_ops::runtime::{MAX_OPERANDS, Parameter, Plan, Size, Sketch, WORK_PER_BLOCK};

use crate::{Error, Kind, Operation, Reason, Result, Type};

/// What stands before an operation's identifier, for rows and for columns.
const PREFIXES: [&str; 2] = ["each-row:", "each-column:"];

/// For each part, what the operation sees and what the panel holds.
const PARTS: [(Part, Kind, Kind); 6] = [
    (Part::Scalar, Kind::Scalar, Kind::Vector),
    (Part::Boolean, Kind::Boolean, Kind::BooleanVector),
    (Part::Complex, Kind::Complex, Kind::ComplexVector),
    (Part::Vector, Kind::Vector, Kind::Matrix),
    (Part::Flags, Kind::BooleanVector, Kind::Matrix),
    (Part::Complexes, Kind::ComplexVector, Kind::ComplexMatrix),
];

#[derive(Debug, PartialEq, Eq, Hash)]
pub struct Panel {
    pub id: String,
    pub operation: Operation,
    pub pattern: Pattern,
}

/// How an operand of this kind reaches the parameter. A count decides sizes, so all lines share it.
fn part_of(parameter: &Parameter, kind: Kind) -> Part {
    let found = PARTS.iter().find(|&&(_, seen, held)| (seen, held) == (parameter.kind, kind));
    found.filter(|_| !parameter.whole).map_or(Part::Shared, |found| found.0)
}

impl Panel {
    /// The panel and its result's type, if `id` names one.
    pub fn resolve(id: &str, operands: &[(Type, Option<f64>)]) -> Option<Result<(Self, Type)>> {
        let (axis, inner) = (0..2).find_map(|axis| Some((axis, id.strip_prefix(PREFIXES[axis])?)))?;
        Some(Operation::find(inner).and_then(|operation| Self::of(id, operation, axis, operands)))
    }

    /// `axis` is the size of a matrix that counts its lines.
    fn of(
        id: &str,
        operation: Operation,
        axis: usize,
        operands: &[(Type, Option<f64>)],
    ) -> Result<(Self, Type)> {
        let (mut seen, mut parts, mut lines) = (operands.to_vec(), Vec::new(), None);
        for (parameter, (ty, _)) in operation.0.operands.iter().zip(&mut seen) {
            let part = part_of(parameter, ty.kind);
            parts.push(part);
            if part == Part::Shared {
                continue;
            }
            let [count, length] =
                if part.is_line() { [ty.sizes[axis], ty.sizes[1 - axis]] } else { ty.sizes };
            if let Some((lines, _)) = lines.zip(count).filter(|(lines, count)| lines != count) {
                let expected = format!("{lines} {}", ["rows", "columns"][axis]);
                return Err(Error::unfit(format_args!("operand `{}`", parameter.name), expected, ty));
            }
            lines = lines.or(count);
            *ty = Type { kind: parameter.kind, sizes: [length, None], ..*ty };
        }
        let line = operation.resolve(&seen)?;
        if !parts.iter().any(|part| part.is_line()) {
            let found: Vec<_> = operands.iter().map(|(ty, _)| ty.to_string()).collect();
            return Err(Error::unfit("the operands", "a matrix in place of a vector", found.join(", ")));
        }
        let Some(&(result, _, kind)) = PARTS.iter().find(|part| part.1 == line.kind) else {
            return Err(Error::unfit("the result for one line", "a vector or a single value", line));
        };
        let pattern = Pattern::new(axis == 1, result, &parts);
        let length = line.sizes[0].filter(|&length| length > 0);
        let sizes = if result.is_line() { pattern.turned([lines, length]) } else { [lines, None] };
        Ok((Self { id: id.into(), operation, pattern }, Type { kind, sizes, ..line }))
    }

    /// Whether each array of the operation is a line, and all else is shared: it then does to
    /// whole matrices what it does to vectors, if it is element-wise.
    pub fn cuts_every_array(&self) -> bool {
        let fits = |(k, parameter): (usize, &Parameter)| match self.pattern.operand(k) {
            Part::Shared => parameter.kind.rank() == 0,
            part => part.is_line(),
        };
        self.operation.0.operands.iter().enumerate().all(fits)
    }

    /// What the panel needs for such operands with this crew, unless their numbers of lines differ.
    pub fn plan(&self, operands: &[Sketch], crew: Crew) -> Result<Plan, Reason> {
        let (none, pattern) = (Size::Known(0), self.pattern);
        let (mut seen, mut lines, mut longest, mut copied) =
            ([Sketch::UNKNOWN; MAX_OPERANDS], Size::Unknown, none, none);
        for (k, operand) in operands.iter().enumerate() {
            let part = pattern.operand(k);
            if part == Part::Shared {
                seen[k] = *operand;
                continue;
            }
            let [count, length] =
                if part.is_line() { pattern.turned(operand.sizes) } else { [operand.sizes[0], none] };
            lines = lines.meet(count)?;
            (longest, copied) = (longest.max(length), copied + length * part.words() as i64);
            seen[k].sizes = [length, none];
        }
        // Only the operation itself can tell the kernel that a line has no result, so it gets room to run even then.
        let nothing =
            Plan { result: Sketch::UNKNOWN, capacity: none, bounded: true, scratch: none, work: none };
        let (line, part) = ((self.operation.0.plan)(&seen).unwrap_or(nothing), pattern.result());
        let length = if part.is_line() { line.capacity.max(1) } else { Size::Known(1) };
        let crew = crew.fitted(pattern, lines.get().unwrap_or(0), longest.get().unwrap_or(0));
        let words = copied + length * part.words() as i64 + (Crew::GAP_WORDS * (operands.len() + 1)) as i64;
        let frame = Crew::HEADER_WORDS as i64 + words * crew.group as i64 + line.scratch;
        let sizes = if part.is_line() { pattern.turned([lines, length]) } else { [lines, none] };
        Ok(Plan {
            result: Sketch { sizes, value: None },
            capacity: lines * length,
            bounded: line.bounded,
            scratch: frame * crew.frames as i64,
            work: line.work.max((crew.frames * WORK_PER_BLOCK) as i64),
        })
    }
}

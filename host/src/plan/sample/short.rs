//! Arrays of a few numbers and known sizes, which live in registers, and single numbers of shared arrays.

use super::emitter::{Emitter, Number};
use super::path::{Draw, Scan};
use super::reduce::Reduction;
use super::{Lowered, Lowering, Unfit, laws};
use crate::Operation;

/// The places of a group in the sum along a matrix's row.
const GROUP: usize = 8;

/// A vector or a matrix. It is invalid as a whole if its guard or any element is.
#[derive(Clone)]
pub struct Short {
    /// The length and 0, or the rows and the columns.
    pub sizes: [usize; 2],
    pub elements: Vec<Number>,
    pub guard: Option<Number>,
    /// Whether the guard is invalid if any element is.
    pub is_covered: bool,
}

impl Short {
    pub const MAX_ELEMENTS: usize = 16;

    pub fn new(sizes: [usize; 2], elements: Vec<Number>, guard: Option<Number>) -> Self {
        Self { sizes, elements, guard, is_covered: false }
    }

    /// A number that is valid only if the whole array is.
    pub fn validity(&self, code: &mut Emitter) -> Option<Number> {
        code.all_valid(self.elements.iter().copied().filter(|_| !self.is_covered).chain(self.guard))
    }

    fn cell(&self, row: usize, column: usize) -> Number {
        self.elements[row * self.sizes[1] + column]
    }
}

fn require(holds: bool) -> Lowering<()> {
    if holds { Ok(()) } else { Err(Unfit::Other) }
}

/// The position of a cell in a matrix of these sizes, which is invalid if there is no such cell.
fn position(code: &mut Emitter, [rows, columns]: [usize; 2], row: Number, column: Number) -> Number {
    let row = code.whole_within(row, 0.0, rows as f64 - 1.0);
    let column = code.whole_within(column, 0.0, columns as f64 - 1.0);
    code.call("multiply-add", [row, (columns as f64).into(), column])
}

/// One number or a size of a shared array, if that is what the operation gives.
pub fn of_table(code: &mut Emitter, operation: Operation, operands: &[Lowered]) -> Option<Number> {
    let &Lowered::Table(table) = &operands[0] else { return None };
    let index = match (operation.name(), &operands[1..]) {
        ("series.cell-count" | "frame.row-count", []) => return Some((table.sizes[0] as f64).into()),
        ("frame.column-count", []) => return Some((table.sizes[1] as f64).into()),
        ("series.element", &[Lowered::Number(index)]) => index,
        ("frame.cell", &[Lowered::Number(row), Lowered::Number(column)]) => {
            position(code, table.sizes, row, column)
        }
        _ => return None,
    };
    Some(code.lookup(table, index))
}

/// The element at an index, or an invalid number if there is none.
fn pick(code: &mut Emitter, elements: &[Number], index: Number) -> Number {
    if let Some(index) = index.constant() {
        return elements
            .iter()
            .zip(0..)
            .find(|&(_, k)| f64::from(k) == index)
            .map_or(f64::NAN.into(), |(&element, _)| element);
    }
    elements.iter().zip(0..).fold(f64::NAN.into(), |others, (&element, k)| {
        let is_chosen = code.call("equal", [index, f64::from(k).into()]);
        code.call("if", [is_chosen, element, others])
    })
}

/// A row of a matrix times a vector: a chain for each place of a group, and then a tree.
fn row_product(code: &mut Emitter, row: &[Number], x: &[Number]) -> Number {
    let zero = Number::literal(0.0);
    let mut sums = vec![zero; GROUP];
    for k in 0..row.len().next_multiple_of(GROUP) {
        let [left, right] = [row, x].map(|numbers| numbers.get(k).copied().unwrap_or(zero));
        sums[k % GROUP] = code.call("multiply-add", [left, right, sums[k % GROUP]]);
    }
    while sums.len() > 1 {
        let half = sums.len() / 2;
        sums = (0..half).map(|k| code.call("add", [sums[k], sums[k + half]])).collect();
    }
    sums[0]
}

/// An operation whose operands are all numbers or short arrays.
pub fn apply(code: &mut Emitter, operation: Operation, operands: &[Lowered]) -> Lowering<Lowered> {
    let as_array = |operand: &Lowered| match operand {
        Lowered::Short(array) => Ok((**array).clone()),
        _ => Ok(Short::new([0; 2], vec![operand.number()?], None)),
    };
    let arrays = operands.iter().map(as_array).collect::<Lowering<Vec<_>>>()?;
    let first = &arrays[0];
    if operation.0.result.kind.rank() == 0 {
        return to_number(code, operation, &arrays).map(Lowered::Number);
    }
    let mut guards = Vec::from_iter(arrays.iter().filter_map(|array| array.guard));
    let joined =
        |order: &[usize]| Vec::from_iter(order.iter().flat_map(|&k| arrays[k].elements.iter().copied()));
    let list = |elements: Vec<Number>| ([elements.len(), 0], elements);
    let [rows, columns] = first.sizes;
    let (sizes, elements) = match operation.name() {
        _ if operation.element_function().is_some() => {
            let sizes = arrays.iter().map(|array| array.sizes).max().unwrap_or_default();
            require(arrays.iter().all(|array| array.sizes == sizes || array.sizes == [0; 2]))?;
            let element = |k: usize| {
                let operands = arrays.iter().map(|array| array.elements[k % array.elements.len()]);
                code.apply(operation, &Vec::from_iter(operands))
            };
            (sizes, (0..sizes[0] * sizes[1].max(1)).map(element).collect())
        }
        _ if let Some(draw) = Draw::of(operation, operands)? => {
            guards.push(draw.guard(code));
            list((0..draw.length).map(|k| draw.at(code, (k as f64).into())).collect())
        }
        _ if let Some(scan) = Scan::of(operation) => list(scan.unrolled(code, &first.elements)),
        "vector.pair" | "vector.append" | "vector.concatenate" => list(joined(&[0, 1])),
        "vector.prepend" => list(joined(&[1, 0])),
        "vector.repeat" => list(vec![first.elements[0]; operands[1].count()?]),
        "vector.reverse" => list(first.elements.iter().copied().rev().collect()),
        "matrix.flatten" => list(joined(&[0])),
        "matrix.reshape" => ([operands[1].count()?, operands[2].count()?], joined(&[0])),
        "matrix.stack-rows" if arrays[1].sizes[0] == rows => ([2, rows], joined(&[0, 1])),
        "matrix.append-row" if arrays[1].sizes[0] == columns => ([rows + 1, columns], joined(&[0, 1])),
        "matrix.transpose" => {
            ([columns, rows], (0..rows * columns).map(|k| first.cell(k % rows, k / rows)).collect())
        }
        "vector.slice" => {
            guards.extend(first.validity(code));
            let start = operands[1].count()?;
            list(first.elements.get(start..start + operands[2].count()?).ok_or(Unfit::Other)?.into())
        }
        name @ ("matrix.row" | "matrix.column") => {
            guards.extend(first.validity(code));
            let [length, lines] = if name == "matrix.row" { [columns, rows] } else { [rows, columns] };
            let cell = |line, k| if name == "matrix.row" { first.cell(line, k) } else { first.cell(k, line) };
            let element =
                |k| pick(code, &Vec::from_iter((0..lines).map(|line| cell(line, k))), arrays[1].elements[0]);
            list((0..length).map(element).collect())
        }
        "matrix.multiply-vector" if arrays[1].sizes[0] == columns => list(
            first.elements.chunks(columns).map(|row| row_product(code, row, &arrays[1].elements)).collect(),
        ),
        "matrix.multiply" if arrays[1].sizes[0] == columns => {
            let width = arrays[1].sizes[1];
            let cell = |k: usize| {
                (0..columns).fold(Number::literal(0.0), |sum, inner| {
                    code.call(
                        "multiply-add",
                        [first.cell(k / width, inner), arrays[1].cell(inner, k % width), sum],
                    )
                })
            };
            ([rows, width], (0..rows * width).map(cell).collect())
        }
        _ => return Err(Unfit::Other),
    };
    let count =
        if operation.0.result.kind.rank() == 2 || sizes[1] > 0 { sizes[0] * sizes[1] } else { sizes[0] };
    require(count == elements.len() && (1..=Short::MAX_ELEMENTS).contains(&count))?;
    Ok(Lowered::Short(Short::new(sizes, elements, code.all_valid(guards)).into()))
}

fn to_number(code: &mut Emitter, operation: Operation, arrays: &[Short]) -> Lowering<Number> {
    let first = &arrays[0];
    let index = |k: usize| arrays[k].elements[0];
    let number = match operation.name() {
        "random.categorical" => {
            let choice = laws::categorical(code, [0, 1, 2].map(index), &arrays[3].elements);
            return Ok(code.guarded(choice, arrays[3].guard));
        }
        "series.element" => pick(code, &first.elements, index(1)),
        "frame.cell" => {
            let position = position(code, first.sizes, index(1), index(2));
            pick(code, &first.elements, position)
        }
        "vector.length" | "series.cell-count" | "frame.row-count" => (first.sizes[0] as f64).into(),
        "frame.column-count" => (first.sizes[1] as f64).into(),
        _ => {
            let reduction = Reduction::of(operation).ok_or(Unfit::Other)?;
            require(arrays.iter().all(|array| array.sizes == first.sizes))?;
            let number =
                reduction.unrolled(code, &first.elements, arrays.get(1).map(|second| &*second.elements));
            let guard = code.all_valid(arrays.iter().filter_map(|array| array.guard));
            return Ok(code.guarded(number, guard));
        }
    };
    let validity = first.validity(code);
    Ok(code.guarded(number, validity))
}

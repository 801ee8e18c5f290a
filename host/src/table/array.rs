//! Numbers in rows and columns: what stands between files and values.

use super::refuse;
use crate::value::json::index;
use crate::{Complex, Edge, Error, Kind, Point, Result, Run, Type, Value};

/// What the numbers of an [`Array`] stand for.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Element {
    /// Themselves.
    Real,
    /// Truths, as 0 or 1.
    Boolean,
    /// Complex numbers, as two each.
    Complex,
}

/// An array of up to two dimensions, row by row. NaN is a gap.
#[derive(Debug)]
pub struct Array {
    pub(super) element: Element,
    pub(super) shape: Vec<usize>,
    pub(super) numbers: Vec<f64>,
}

pub fn is_boolean(kind: Kind) -> bool {
    matches!(kind, Kind::Boolean | Kind::BooleanVector)
}

fn truth(number: f64) -> Result<bool> {
    let is_truth = number == 0.0 || number == 1.0;
    if is_truth { Ok(number == 1.0) } else { refuse!("{number} is neither 0 nor 1") }
}

impl Array {
    /// An array of these sizes.
    ///
    /// # Errors
    /// If there are more than two, or they do not fit the numbers.
    pub fn new(element: Element, shape: &[usize], numbers: Vec<f64>) -> Result<Self> {
        let each = if element == Element::Complex { 2 } else { 1 };
        if shape.len() > 2 {
            refuse!("an array has at most two dimensions, and this one has {}", shape.len());
        }
        if shape.iter().try_fold(each, |count: usize, &size| count.checked_mul(size)) != Some(numbers.len()) {
            refuse!("an array of the sizes {shape:?} cannot have {} numbers", numbers.len());
        }
        Ok(Self { element, shape: shape.into(), numbers })
    }

    /// What its numbers stand for, its sizes, and those numbers.
    pub fn into_parts(self) -> (Element, Vec<usize>, Vec<f64>) {
        (self.element, self.shape, self.numbers)
    }

    /// The data of a valid value. Points have two columns, and edges and runs have three.
    pub fn of(value: &Value) -> Option<Self> {
        let sizes = value.ty().sizes().into_iter().flatten().collect();
        let triples =
            |numbers: Vec<[f64; 3]>| (Element::Real, vec![numbers.len(), 3], numbers.into_flattened());
        let (element, shape, numbers) = match value.kind() {
            Kind::Scalar => (Element::Real, sizes, vec![value.as_scalar()?]),
            Kind::Boolean => (Element::Boolean, sizes, vec![value.as_boolean()?.into()]),
            Kind::Complex => (Element::Complex, sizes, value.as_complex().map(|z| vec![z.re, z.im])?),
            Kind::Vector | Kind::Matrix | Kind::Series | Kind::Frame => {
                (Element::Real, sizes, value.as_cells()?.to_vec())
            }
            Kind::BooleanVector => {
                (Element::Boolean, sizes, value.as_flags()?.iter().map(|flag| flag.get().into()).collect())
            }
            Kind::ComplexVector | Kind::ComplexMatrix => {
                (Element::Complex, sizes, bytemuck::cast_slice(value.as_complexes()?).to_vec())
            }
            Kind::PointSet => {
                let points = value.as_points()?;
                (Element::Real, vec![points.len(), 2], bytemuck::cast_slice(points).to_vec())
            }
            Kind::Graph => {
                triples(value.as_edges()?.iter().map(|e| [e.from.into(), e.to.into(), e.weight]).collect())
            }
            _ => {
                triples(value.as_runs()?.iter().map(|r| [r.start.into(), r.length.into(), r.value]).collect())
            }
        };
        Some(Self { element, shape, numbers })
    }

    pub(super) fn rows(&self) -> usize {
        self.shape.first().copied().unwrap_or(1)
    }

    /// The numbers in a row.
    pub(super) fn width(&self) -> usize {
        self.shape.get(1).copied().unwrap_or(1) * if self.element == Element::Complex { 2 } else { 1 }
    }

    pub(super) fn row(&self, row: usize) -> &[f64] {
        &self.numbers[row * self.width()..][..self.width()]
    }

    /// For each row, whether it has no gap.
    pub(super) fn complete_rows(&self) -> impl Iterator<Item = bool> {
        (0..self.rows()).map(|row| !self.row(row).iter().any(|number| number.is_nan()))
    }

    /// Keeps these rows, in this order. The order of a file that runs backwards needs no second copy.
    pub(super) fn select_rows(&mut self, rows: &[usize]) {
        let width = self.width();
        if rows.is_sorted() {
            for (to, from) in rows.iter().enumerate() {
                self.numbers.copy_within(from * width..(from + 1) * width, to * width);
            }
            self.numbers.truncate(rows.len() * width);
        } else if rows.iter().copied().eq((0..self.rows()).rev()) {
            self.numbers.reverse();
            self.numbers.chunks_mut(width).for_each(<[f64]>::reverse);
        } else {
            self.numbers = Vec::from_iter(rows.iter().map(|&row| self.row(row))).concat();
        }
        self.shape[0] = rows.len();
    }

    /// Puts the columns of real numbers in this order.
    pub(super) fn select_columns(&mut self, order: &[usize]) {
        let mut old = vec![0.0; order.len()];
        for row in self.numbers.chunks_mut(order.len()) {
            old.copy_from_slice(row);
            row.iter_mut().zip(order).for_each(|(number, &column)| *number = old[column]);
        }
    }

    /// The kind that it has where no program declares one.
    fn natural_kind(&self) -> Kind {
        match (self.element, self.shape.len()) {
            (Element::Real, 0) => Kind::Scalar,
            (Element::Boolean, 0) => Kind::Boolean,
            (Element::Complex, 0) => Kind::Complex,
            (Element::Real, 1) => Kind::Vector,
            (Element::Boolean, 1) => Kind::BooleanVector,
            (Element::Complex, 1) => Kind::ComplexVector,
            (Element::Complex, _) => Kind::ComplexMatrix,
            _ => Kind::Matrix,
        }
    }

    /// The value of the `declared` kind with these numbers. A lone row or column will do for a vector.
    ///
    /// # Errors
    /// If they do not make one.
    pub fn into_value(self, declared: Option<Type>) -> Result<Value> {
        let kind = declared.map_or(self.natural_kind(), |ty| ty.kind());
        let rows = self.rows();
        let columns = self.shape.get(1).copied().unwrap_or(1);
        let width = self.width();
        let is_line = rows == 1 || columns == 1;
        let is_complex = self.element == Element::Complex;
        let Self { numbers, .. } = self;
        let pairs = |numbers: &[f64]| bytemuck::cast_slice::<f64, Complex>(numbers).to_vec();
        let as_complexes = |numbers: &[f64]| match is_complex {
            true => pairs(numbers),
            false => numbers.iter().map(|&re| Complex { re, im: 0.0 }).collect(),
        };
        let triples =
            || numbers.chunks(3).map(|row| Ok::<_, Error>((index(row[0])?, index(row[1])?, row[2])));
        Ok(match (kind, &numbers[..]) {
            (Kind::Complex, &[re, im]) => Value::complex(re, im)?,
            (Kind::Complex, &[re]) => Value::complex(re, 0.0)?,
            (Kind::ComplexVector, _) if width == 2 => Value::complex_vector(pairs(&numbers))?,
            (Kind::ComplexVector, _) if is_line => Value::complex_vector(as_complexes(&numbers))?,
            (Kind::ComplexMatrix, _) => Value::complex_matrix(rows, columns, as_complexes(&numbers))?,
            _ if is_complex => refuse!("expected a {kind}, found complex numbers"),
            (Kind::Scalar, &[number]) => Value::scalar(number)?,
            (Kind::Boolean, &[number]) => Value::boolean(truth(number)?),
            (Kind::Vector, _) if is_line => Value::vector(numbers)?,
            (Kind::BooleanVector, _) if is_line => {
                Value::boolean_vector(numbers.into_iter().map(truth).collect::<Result<Vec<_>, _>>()?)?
            }
            (Kind::Matrix, _) => Value::matrix(rows, columns, numbers)?,
            (Kind::Series, _) if is_line => Value::series(numbers)?,
            (Kind::Frame, _) => Value::frame(rows, columns, numbers)?,
            (Kind::PointSet, _) if width == 2 => {
                Value::point_set(bytemuck::cast_slice::<f64, Point>(&numbers).to_vec())?
            }
            (Kind::Graph, _) if width == 3 => {
                let edges = triples().map(|row| row.map(|(from, to, weight)| Edge { from, to, weight }));
                let edges = edges.collect::<Result<Vec<_>, _>>()?;
                let named = edges.iter().map(|edge| edge.from.max(edge.to) as usize + 1).max().unwrap_or(0);
                Value::graph(declared.and_then(|ty| ty.sizes()[0]).unwrap_or(named), edges)?
            }
            (Kind::RunSet, _) if width == 3 => {
                let runs =
                    triples().map(|row| row.map(|(start, length, value)| Run { start, length, value }));
                Value::run_set(runs.collect::<Result<_, _>>()?)?
            }
            _ => refuse!("{rows} row(s) of {columns} columns do not make a {kind}"),
        })
    }
}

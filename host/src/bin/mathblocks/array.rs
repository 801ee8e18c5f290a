//! Numbers in rows and columns: what stands between files and values.

use mathblocks::{Complex, Edge, Kind, Point, Run, Type, Value};

use crate::Failure;

#[derive(Clone, Copy, PartialEq)]
pub enum Element {
    Real,
    /// As 0 or 1.
    Boolean,
    /// As two numbers.
    Complex,
}

/// An array of up to two dimensions, row by row. NaN is a gap.
pub struct Array {
    pub element: Element,
    pub shape: Vec<usize>,
    pub numbers: Vec<f64>,
}

pub fn is_boolean(kind: Kind) -> bool {
    matches!(kind, Kind::Boolean | Kind::BooleanVector)
}

fn index(number: f64) -> Result<u32, Failure> {
    let index = number as u32;
    if f64::from(index) == number { Ok(index) } else { Err(format!("{number} is not an index").into()) }
}

fn truth(number: f64) -> Result<bool, Failure> {
    let is_truth = number == 0.0 || number == 1.0;
    if is_truth { Ok(number == 1.0) } else { Err(format!("{number} is neither 0 nor 1").into()) }
}

impl Array {
    /// The data of a valid value. Points have two columns, and edges and runs have three.
    pub fn of(value: &Value) -> Option<Self> {
        let sizes = value.ty().sizes().into_iter().flatten().collect();
        let triples =
            |numbers: Vec<[f64; 3]>| (Element::Real, vec![numbers.len(), 3], numbers.into_flattened());
        let (element, shape, numbers) = match value.kind() {
            Kind::Scalar => (Element::Real, sizes, vec![value.as_scalar()?]),
            Kind::Boolean => (Element::Boolean, sizes, vec![value.as_boolean()?.into()]),
            Kind::Complex => (Element::Complex, sizes, value.as_complex().map(|z| vec![z.re, z.im])?),
            Kind::Vector | Kind::Matrix => (Element::Real, sizes, value.as_reals()?.to_vec()),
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

    pub fn rows(&self) -> usize {
        self.shape.first().copied().unwrap_or(1)
    }

    /// The numbers in a row.
    pub fn width(&self) -> usize {
        self.shape.get(1).copied().unwrap_or(1) * if self.element == Element::Complex { 2 } else { 1 }
    }

    pub fn row(&self, row: usize) -> &[f64] {
        &self.numbers[row * self.width()..][..self.width()]
    }

    pub fn keep_rows(&mut self, kept: &[bool]) {
        let (width, mut positions) = (self.width(), 0..);
        self.numbers.retain(|_| kept[positions.next().unwrap_or_default() / width]);
        if let Some(rows) = self.shape.first_mut() {
            *rows = kept.iter().filter(|&&kept| kept).count();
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
    pub fn into_value(self, declared: Option<Type>) -> Result<Value, Failure> {
        let kind = declared.map_or(self.natural_kind(), |ty| ty.kind());
        let (rows, columns, width) = (self.rows(), self.shape.get(1).copied().unwrap_or(1), self.width());
        let (is_line, is_complex) = (rows == 1 || columns == 1, self.element == Element::Complex);
        let Self { numbers, .. } = self;
        let pairs = |numbers: &[f64]| bytemuck::cast_slice::<f64, Complex>(numbers).to_vec();
        let as_complexes = |numbers: &[f64]| match is_complex {
            true => pairs(numbers),
            false => numbers.iter().map(|&re| Complex { re, im: 0.0 }).collect(),
        };
        let triples =
            || numbers.chunks(3).map(|row| Ok::<_, Failure>((index(row[0])?, index(row[1])?, row[2])));
        Ok(match (kind, &numbers[..]) {
            (Kind::Complex, &[re, im]) => Value::complex(re, im)?,
            (Kind::Complex, &[re]) => Value::complex(re, 0.0)?,
            (Kind::ComplexVector, _) if width == 2 => Value::complex_vector(pairs(&numbers))?,
            (Kind::ComplexVector, _) if is_line => Value::complex_vector(as_complexes(&numbers))?,
            (Kind::ComplexMatrix, _) => Value::complex_matrix(rows, columns, as_complexes(&numbers))?,
            _ if is_complex => return Err(format!("expected a {kind}, found complex numbers").into()),
            (Kind::Scalar, &[number]) => Value::scalar(number)?,
            (Kind::Boolean, &[number]) => Value::boolean(truth(number)?),
            (Kind::Vector, _) if is_line => Value::vector(numbers)?,
            (Kind::BooleanVector, _) if is_line => {
                Value::boolean_vector(numbers.into_iter().map(truth).collect::<Result<Vec<_>, _>>()?)?
            }
            (Kind::Matrix, _) => Value::matrix(rows, columns, numbers)?,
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
            _ => return Err(format!("{rows} row(s) of {columns} number(s) do not make a {kind}").into()),
        })
    }
}

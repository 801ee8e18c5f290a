//! Random operands for any operation, drawn as its declaration suggests.
//!
//! The frozen digests rest on these, so what an existing [`Data`] or [`Sample`] draws must never
//! change. Only integer arithmetic and IEEE operations with one right answer are used.

use std::collections::HashMap;
use std::ops::Range;

use mathblocks_ops::runtime::{Declaration, Parameter, Sample};

use super::random::{RandomBits, SplitMix};
use crate::{Complex, Edge, Kind, Point, Run, Value};

/// The magnitudes of [`Data::Edges`].
const EDGES: [f64; 14] = [
    0.0,
    0.0,
    1.0,
    1.0,
    0.5,
    2.0,
    1.0 + f64::EPSILON,
    1.0 - f64::EPSILON / 2.0,
    f64::EPSILON,
    std::f64::consts::PI,
    (1_u64 << 53) as f64,
    5e-324,
    f64::MIN_POSITIVE,
    f64::MAX,
];

/// What the numbers look like.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Data {
    /// Uniform between -10 and 10.
    Random,
    /// Small integers and both zeros: ties, repeated and collinear points, singular matrices.
    Ties,
    /// Magnitudes from 2^-60 to 2^60, with some subnormal numbers and zeros of both signs.
    Wide,
    /// All near the top, or all near the bottom, of the range.
    Extreme,
    /// Close together, far from zero.
    Offset,
    /// Ascending.
    Sorted,
    /// All the same.
    Constant,
    /// Zero, one and its neighbours, and the ends of the range, with both signs.
    Edges,
}

impl Data {
    /// All but the edges, on which results overflow too often to compare with an oracle.
    pub const ALL: [Self; 7] =
        [Self::Random, Self::Ties, Self::Wide, Self::Extreme, Self::Offset, Self::Sorted, Self::Constant];

    /// `count` such numbers.
    pub fn numbers<Origin>(self, rng: &mut impl RandomBits<Origin>, count: usize) -> Vec<f64> {
        let constant = 20.0 * rng.fraction() - 10.0;
        let extreme = [1e307, 1e160, 1e-160, 1e-310][rng.below(4)];
        let mut number = |k: usize| {
            let uniform = 20.0 * rng.fraction() - 10.0;
            match self {
                Self::Random => uniform,
                Self::Ties => (uniform / 3.0).round(),
                Self::Wide => {
                    let power_of_two = f64::from_bits((1023 - 60 + rng.below(120) as u64) << 52);
                    uniform * [0.0, 5e-324, 1e-310, power_of_two][rng.below(12).min(3)]
                }
                Self::Extreme => uniform * extreme,
                Self::Offset => 1e9 + uniform,
                Self::Sorted => (k as f64 + rng.fraction()) * 20.0 / count as f64 - 10.0,
                Self::Constant => constant,
                Self::Edges => EDGES[rng.below(EDGES.len())].copysign(uniform),
            }
        };
        (0..count).map(&mut number).collect()
    }
}

/// The largest size that a quick test of this operation can bear.
pub(super) fn largest_size(operation: &Declaration) -> usize {
    let has_matrix =
        operation.operands.iter().chain([&operation.result]).any(|parameter| parameter.kind.rank() == 2);
    if operation.largest == usize::MAX && has_matrix { 300 } else { operation.largest }
}

/// `size`, cut down to what a quick test of this operation can bear.
pub fn bearable(operation: &Declaration, size: usize) -> usize {
    let largest = largest_size(operation);
    if size <= largest { size } else { largest - size % largest.div_ceil(2) }
}

/// Operands whose first size is `size`. The other sizes equal it if `square`, and else are drawn up to it.
pub fn operands(operation: &Declaration, size: usize, square: bool, data: Data, seed: u64) -> Vec<Value> {
    let rng = SplitMix(seed);
    let mut draw =
        Draw { rng, letters: HashMap::new(), first: None, factored: 1, window: 1, size, square, data };
    let sample = |name| {
        operation
            .samples
            .iter()
            .find(|(sampled, _)| *sampled == name)
            .map_or(Sample::Any, |&(_, sample)| sample)
    };
    operation.operands.iter().map(|parameter| draw.value(parameter, sample(parameter.name))).collect()
}

struct Draw {
    rng: SplitMix,
    letters: HashMap<&'static str, usize>,
    /// The first size that was drawn.
    first: Option<usize>,
    /// The product of the factors that were drawn.
    factored: usize,
    /// The window's width or the size that was drawn last.
    window: usize,
    size: usize,
    square: bool,
    data: Data,
}

impl Draw {
    fn size(&mut self, parameter: &Parameter, axis: usize, sample: Sample) -> usize {
        let Some(&letter) = parameter.sizes.get(axis) else { return 1 };
        let drawn = match sample {
            Sample::Elements(count) => count,
            // Beyond 20 elements the operands stop fitting each other, and stay small.
            Sample::Subsets => 1 << self.first.filter(|&first| first <= 20).unwrap_or(0),
            Sample::PowerOfTwo => 1 << self.size.max(1).ilog2(),
            _ if parameter.kind == Kind::Graph && axis == 1 => {
                self.size * if self.square { 4 } else { self.rng.below(7) }
            }
            _ if self.square || self.first.is_none() => self.size,
            _ => self.size - self.rng.below(self.size),
        };
        let size = letter.parse().unwrap_or_else(|_| *self.letters.entry(letter).or_insert(drawn));
        self.first.get_or_insert(size);
        self.window = size.max(1);
        size
    }

    fn numbers(&mut self, sample: Sample, rows: usize, columns: usize) -> Vec<f64> {
        let mut numbers = self.data.numbers(&mut self.rng, rows * columns);
        let first = self.first.unwrap_or(self.size);
        let rng = &mut self.rng;
        match sample {
            Sample::Any | Sample::Elements(_) | Sample::PowerOfTwo | Sample::Subsets => {}
            Sample::Factor | Sample::LastFactor => {
                let left = first.max(1) / self.factored;
                let small: Vec<_> =
                    (1..=left.isqrt()).filter(|&divisor| left.is_multiple_of(divisor)).collect();
                let factor = if sample == Sample::Factor {
                    small[small.len() / 2 + rng.below(small.len().div_ceil(2))]
                } else {
                    left
                };
                self.factored *= factor;
                numbers.fill(factor as f64);
            }
            Sample::Positive => numbers.iter_mut().for_each(|x| *x = if *x == 0.0 { 1.0 } else { x.abs() }),
            Sample::Between(low, high) if self.data == Data::Ties => {
                numbers.fill_with(|| low + (high - low) * rng.below(5) as f64 / 4.0);
            }
            Sample::Between(low, high) => numbers.fill_with(|| low + (high - low) * rng.fraction()),
            Sample::Whole(low, high) => {
                numbers.fill_with(|| f64::from(low) + rng.below(high.abs_diff(low) as usize + 1) as f64)
            }
            Sample::Index => numbers.fill_with(|| rng.below(first) as f64),
            Sample::Width if self.square => numbers.fill((first / 2).clamp(1, 101) as f64),
            Sample::Width => numbers.fill_with(|| {
                // Each number of binary digits is as likely as any other.
                let least = 1 << rng.below(first.max(1).ilog2() as usize + 1);
                (least + rng.below(least)).min(first.max(1)) as f64
            }),
            Sample::Window => {
                let least = 1 << rng.below(first.max(1).ilog2() as usize + 2);
                self.window = least + rng.below(least);
                numbers.fill(self.window as f64);
            }
            Sample::Least => {
                // A high count leaves most results missing, so it is the rarer choice.
                let most =
                    if rng.below(4) == 0 { self.window } else { self.window.min(first / 4).div_ceil(3) };
                numbers.fill((1 + rng.below(most.max(1))) as f64);
            }
            Sample::Length => numbers.fill(self.size as f64),
            Sample::Distribution => normalize(&mut numbers),
            Sample::Stochastic => numbers.chunks_mut(columns).for_each(normalize),
            Sample::Symmetric if rows == columns => {
                (0..rows * rows).for_each(|k| numbers[k] = numbers[k.min(k % rows * rows + k / rows)]);
            }
            Sample::Symmetric => {}
            Sample::PositiveDefinite => {
                numbers = self.numbers(Sample::Symmetric, rows, columns);
                let largest = numbers.iter().fold(f64::MIN_POSITIVE, |largest, x| largest.max(x.abs()));
                for (k, x) in numbers.iter_mut().enumerate() {
                    *x = if k / columns == k % columns { largest } else { *x / columns as f64 };
                }
            }
            Sample::NearlySymmetric | Sample::NearlyPositiveDefinite => {
                let definite = sample == Sample::NearlyPositiveDefinite;
                let exact = if definite { Sample::PositiveDefinite } else { Sample::Symmetric };
                numbers = self.numbers(exact, rows, columns);
                for x in &mut numbers {
                    *x *= 1.0 - 1e-12 * self.rng.fraction();
                }
            }
            Sample::Ascending => numbers = Data::Sorted.numbers(rng, rows * columns),
        }
        numbers
    }

    /// Numbers in which each column may have a flat stretch, a late start, a long gap and scattered holes.
    fn cells(&mut self, sample: Sample, rows: usize, columns: usize) -> Vec<f64> {
        let mut cells = self.numbers(sample, rows, columns);
        for column in 0..if rows == 0 { 0 } else { columns } {
            let flat = self.stretch(rows);
            let late_start = 0..self.stretch(rows).len();
            let gap = self.stretch(rows);
            let holes_in_ten = [0, 1, 1, 5][self.rng.below(4)];
            let level = cells[flat.start * columns + column];
            for row in 0..rows {
                let is_scattered = self.rng.below(10) < holes_in_ten;
                if is_scattered || late_start.contains(&row) || gap.contains(&row) {
                    cells[row * columns + column] = f64::NAN;
                } else if flat.contains(&row) {
                    cells[row * columns + column] = level;
                }
            }
        }
        cells
    }

    /// Up to about a third of the rows, and half of the time none.
    fn stretch(&mut self, rows: usize) -> Range<usize> {
        let start = self.rng.below(rows);
        start..start + self.rng.below(2) * self.rng.below(rows / 3 + 2)
    }

    fn value(&mut self, parameter: &Parameter, sample: Sample) -> Value {
        let least = usize::from(parameter.kind.rank() == 2);
        let rows = self.size(parameter, 0, sample).max(least);
        let columns = self.size(parameter, 1, sample).max(least);
        let sample = if parameter.whole && sample == Sample::Any { Sample::Whole(1, 5) } else { sample };
        let mut pairs = || {
            let first = self.numbers(sample, rows, columns);
            let second = self.numbers(sample, rows, columns);
            first.into_iter().zip(second)
        };
        match parameter.kind {
            Kind::Complex => pairs().map(|(re, im)| Value::complex(re, im)).next().expect("one pair"),
            Kind::ComplexVector => {
                Value::complex_vector(pairs().map(|(re, im)| Complex { re, im }).collect())
            }
            Kind::ComplexMatrix => {
                Value::complex_matrix(rows, columns, pairs().map(|(re, im)| Complex { re, im }).collect())
            }
            Kind::PointSet => Value::point_set(pairs().map(|(x, y)| Point { x, y }).collect()),
            Kind::Scalar => Value::scalar(self.numbers(sample, 1, 1)[0]),
            Kind::Boolean => Ok(Value::boolean(self.rng.below(2) == 1)),
            Kind::Vector => Value::vector(self.numbers(sample, rows, 1)),
            Kind::BooleanVector => {
                Value::boolean_vector(Vec::from_iter(self.numbers(sample, rows, 1).iter().map(|&x| x > 0.0)))
            }
            Kind::Matrix => Value::matrix(rows, columns, self.numbers(sample, rows, columns)),
            Kind::Series => Value::series(self.cells(sample, rows, 1)),
            Kind::Frame => Value::frame(rows, columns, self.cells(sample, rows, columns)),
            Kind::Graph => {
                // The first edges join each vertex to an earlier one, so a graph with enough of them is connected.
                let weights = self.numbers(sample, if rows == 0 { 0 } else { columns }, 1);
                let edge = |(weight, k): (f64, u32)| match (k as usize) < rows {
                    true => Edge { from: self.rng.below(k as usize) as u32, to: k, weight },
                    false => {
                        Edge { from: self.rng.below(rows) as u32, to: self.rng.below(rows) as u32, weight }
                    }
                };
                Value::graph(rows, weights.into_iter().zip(1..).map(edge).collect())
            }
            Kind::RunSet => {
                let runs = self.numbers(sample, rows, 1).into_iter().zip(0..);
                Value::run_set(runs.map(|(value, start)| Run { start, length: 1, value }).collect())
            }
            kind => unimplemented!("drawing a {kind}"),
        }
        .expect("finite numbers in a fit shape")
    }
}

fn normalize(weights: &mut [f64]) {
    let largest = weights.iter().fold(0.0_f64, |largest, x| largest.max(x.abs()));
    weights.iter_mut().for_each(|x| *x = if largest == 0.0 { 1.0 } else { x.abs() / largest });
    let total: f64 = weights.iter().sum();
    weights.iter_mut().for_each(|x| *x /= total);
}

//! `v[k]`, `m[r, c]`, and lists of expressions.

use super::compose::{Composer, Operand};
use crate::{Error, Kind, Result, Unit};

impl Composer {
    /// An element or a row of the first operand. A negative literal counts from the end.
    pub(super) fn index(&mut self, operands: &[Operand]) -> Result<Operand> {
        let array = operands[0];
        let ty = self.argument(array)?.ty;
        let (function, counts): (_, &[_]) = match (ty.kind, operands.len() - 1) {
            (Kind::Vector | Kind::Series, 1) => ("series.element@1", &["series.cell-count@1"]),
            (Kind::Matrix, 1) => ("matrix.row@1", &["frame.row-count@1"]),
            (Kind::Frame, 1) => ("frame.row@1", &["frame.row-count@1"]),
            (Kind::Matrix | Kind::Frame, 2) => {
                ("frame.cell@1", &["frame.row-count@1", "frame.column-count@1"])
            }
            (Kind::BooleanVector, 1) => {
                let bits = self.named("indicator", &[array])?;
                let bit = self.index(&[bits, operands[1]])?;
                return self.named("greater-than", &[bit, Operand::Number(0.0)]);
            }
            (_, indices) => {
                let expected = "a vector or a series with one index, or a matrix or a frame with one or two";
                return Err(Error::unfit("`[...]`", expected, format_args!("a {ty} with {indices}")));
            }
        };
        let mut operands = operands.to_vec();
        for ((index, count), size) in operands[1..].iter_mut().zip(counts).zip(ty.sizes) {
            *index = match (*index, size) {
                (Operand::Number(back), Some(size)) if back < 0.0 => Operand::Number(f64::from(size) + back),
                (Operand::Number(back), None) if back < 0.0 => {
                    let size = self.named(count, &[array])?;
                    self.named("add", &[size, *index])?
                }
                _ => *index,
            };
        }
        self.named(function, &operands)
    }

    /// A vector of scalars, a boolean vector of booleans, or a matrix of vectors. There is at least one item.
    pub(super) fn list(&mut self, items: &[Operand]) -> Result<Operand> {
        let types = items.iter().map(|&item| Ok(self.argument(item)?.ty)).collect::<Result<Vec<_>>>()?;
        let kind = types[0].kind;
        if let Some(other) = types
            .iter()
            .find(|ty| ty.kind != kind || !matches!(kind, Kind::Scalar | Kind::Boolean | Kind::Vector))
        {
            return Err(Error::unfit(
                "an item of the list",
                "scalars, booleans or vectors, all of one kind",
                other,
            ));
        }
        match (kind, items) {
            (Kind::Boolean, _) => {
                let bits =
                    items.iter().map(|&item| self.named("indicator", &[item])).collect::<Result<Vec<_>>>()?;
                let bits = self.list(&bits).and_then(|bits| self.node(bits))?;
                self.booleans_from_bits(bits).map(Operand::Node)
            }
            (Kind::Vector, &[row]) => {
                let length = types[0].sizes[0].map(|length| Ok(Operand::Number(length.into())));
                let length = length.unwrap_or_else(|| self.named("series.cell-count@1", &[row]))?;
                self.named("matrix.reshape@1", &[row, Operand::Number(1.0), length])
            }
            (Kind::Vector, _) => {
                let first = self.named("matrix.stack-rows@1", &items[..2])?;
                items[2..]
                    .iter()
                    .try_fold(first, |rows, &row| self.named("matrix.append-row@1", &[rows, row]))
            }
            _ => {
                // A bare zero takes the unit of the other items.
                let unit = types
                    .iter()
                    .map(|ty| ty.unit)
                    .find(|&unit| unit != Unit::DIMENSIONLESS)
                    .unwrap_or_default();
                let node = |&item| match item {
                    Operand::Number(zero) if zero == 0.0 => self.number(zero, unit).map(Operand::Node),
                    _ => Ok(item),
                };
                let items = items.iter().map(node).collect::<Result<Vec<_>>>()?;
                self.join_scalars(&items)
            }
        }
    }

    /// Halving keeps the copying in proportion to n log n.
    fn join_scalars(&mut self, items: &[Operand]) -> Result<Operand> {
        match *items {
            [only] => self.named("vector.repeat@1", &[only, Operand::Number(1.0)]),
            [_, _] => self.named("vector.pair@1", items),
            _ => {
                let (first, second) = items.split_at(items.len().div_ceil(2));
                let halves = [self.join_scalars(first)?, self.join_scalars(second)?];
                self.named("vector.concatenate@1", &halves)
            }
        }
    }
}

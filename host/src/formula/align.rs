//! Aligning series at their newest end. A matrix is a series of rows.
//!
//! Lengths are followed symbolically, so that only a series that may be too long is cut: a cut
//! copies its data and ends a fused chain.

use std::collections::{BTreeMap, HashMap};

use super::choose::Choice;
use super::compose::{Composer, Operand};
use crate::catalog::signature::{Amount, Dimension, SizeRule};
use crate::catalog::{Callee, Each, Prefix};
use crate::{Kind, NodeId, Result, Unit};

const ALIGN: &str = "sequence.align@1";
const ALIGN_ROWS: &str = "matrix.align@1";

/// Beyond this many bounds a length is forgotten, which keeps the work for a node constant.
const MAX_BOUNDS: usize = 16;

/// The least of several bounds. Each is the length of a node, or else 0, plus an offset.
#[derive(Clone, Debug, Default, PartialEq)]
struct Length(BTreeMap<Option<usize>, i64>);

impl Length {
    fn min(mut self, other: Self) -> Self {
        for (base, offset) in other.0 {
            self.0.entry(base).and_modify(|own| *own = offset.min(*own)).or_insert(offset);
        }
        self
    }

    fn plus(mut self, change: i64) -> Self {
        self.0.values_mut().for_each(|offset| *offset = offset.saturating_add(change));
        self
    }
}

/// The lengths that follow from those of earlier nodes.
#[derive(Debug, Default)]
pub struct Lengths(HashMap<NodeId, Length>);

/// A length that operands must have in common.
#[derive(Clone, Copy, PartialEq, Eq, PartialOrd, Ord)]
enum SharedLength {
    Declared(Dimension),
    /// That of the rows, under `each-row:`.
    Rows,
}

/// The length that an operand of this kind shares with others, if it is a series. `sizes` are its parameter's.
fn shared_length(each: Option<Each>, sizes: &[Dimension], kind: Kind) -> Option<SharedLength> {
    match (each, kind, sizes) {
        // Across rows, time runs through a matrix of lines and through a vector of scalars.
        (Some(Each::Row), Kind::Matrix, [_]) | (Some(Each::Row), Kind::Vector | Kind::BooleanVector, []) => {
            Some(SharedLength::Rows)
        }
        (Some(Each::Row), ..) => None,
        (_, Kind::Vector | Kind::BooleanVector, &[length]) | (Some(_), Kind::Matrix, &[length]) => {
            Some(SharedLength::Declared(length))
        }
        (None, Kind::Matrix, &[rows, columns]) if rows != columns => Some(SharedLength::Declared(rows)),
        _ => None,
    }
}

impl Composer {
    fn length(&self, node: NodeId) -> Result<Length> {
        let bound = |base, offset| Length(BTreeMap::from([(base, offset)]));
        let recorded = self.lengths.as_ref().and_then(|lengths| lengths.0.get(&node));
        Ok(match self.builder.type_of(node)?.sizes[0] {
            Some(size) => bound(None, size.into()),
            None => recorded.cloned().unwrap_or_else(|| bound(Some(node.index()), 0)),
        })
    }

    /// Records that `node` is as long as `like`.
    pub(super) fn copy_length(&mut self, node: NodeId, like: NodeId) -> Result<()> {
        let length = self.length(like)?;
        self.lengths.iter_mut().for_each(|lengths| _ = lengths.0.insert(node, length.clone()));
        Ok(())
    }

    /// Cuts the operands that must share a length to the shortest of them.
    pub(super) fn align(&mut self, choice: Choice, nodes: &mut [NodeId]) -> Result<()> {
        if self.lengths.is_none() || choice.prefix.holes.is_some() {
            return Ok(());
        }
        let mut groups = BTreeMap::<_, Vec<_>>::new();
        for (k, (rule, &node)) in choice.operation.signature().operands.iter().zip(&*nodes).enumerate() {
            if let Some(name) = shared_length(choice.prefix.each, &rule.sizes, self.kind(node)?) {
                groups.entry(name).or_default().push((k, self.length(node)?));
            }
        }
        for group in groups.into_values() {
            let shortest =
                group.iter().map(|(_, length)| length.clone()).fold(Length::default(), Length::min);
            let (fitting, mut others): (Vec<_>, Vec<_>) =
                group.into_iter().partition(|(_, length)| *length == shortest);
            let model = match fitting.first() {
                Some(&(model, _)) => model,
                None => {
                    let (model, _) = others.remove(0);
                    for &(k, _) in &others {
                        nodes[model] = self.cut(nodes[model], nodes[k])?;
                    }
                    model
                }
            };
            for (k, _) in others {
                nodes[k] = self.cut(nodes[k], nodes[model])?;
            }
        }
        Ok(())
    }

    /// The newest part of `series` that is no longer than `like`.
    fn cut(&mut self, series: NodeId, like: NodeId) -> Result<NodeId> {
        let kind = self.kind(series)?;
        let like = match self.kind(like)? {
            Kind::BooleanVector => self.bits_from_booleans(like)?,
            Kind::Matrix if kind != Kind::Matrix => {
                let first = self.number(0.0, Unit::DIMENSIONLESS)?;
                self.push("matrix.column@1", &[like, first])?
            }
            _ => like,
        };
        match kind {
            Kind::Matrix if self.kind(like)? == kind => self.push(ALIGN_ROWS, &[series, like]),
            Kind::Matrix => self.push(&[Each::Column.prefix(), ALIGN].concat(), &[series, like]),
            Kind::BooleanVector => {
                let bits = self.bits_from_booleans(series)?;
                let bits = self.push(ALIGN, &[bits, like])?;
                self.booleans_from_bits(bits)
            }
            _ => self.push(ALIGN, &[series, like]),
        }
    }

    #[inline]
    pub(super) fn record_length(&mut self, node: NodeId, callee: Callee, operands: &[NodeId]) {
        if self.lengths.is_some() {
            let length = self.derive_length(callee, operands).filter(|length| length.0.len() <= MAX_BOUNDS);
            self.lengths.get_or_insert_default().0.extend(length.map(|length| (node, length)));
        }
    }

    /// A result's length, where its signature gives it as `n`, `n - lag`, `n - w + 1` or the like.
    fn derive_length(&self, callee: Callee, operands: &[NodeId]) -> Option<Length> {
        let Callee::BuiltIn { prefix: Prefix { each, holes: None }, operation } = callee else {
            return None;
        };
        let signature = operation.signature();
        let length_of = |wanted| {
            let (_, &node) = signature.operands.iter().zip(operands).find(|&(rule, &node)| {
                self.kind(node).is_ok_and(|kind| shared_length(each, &rule.sizes, kind) == Some(wanted))
            })?;
            self.length(node).ok()
        };
        if each == Some(Each::Row) {
            return length_of(SharedLength::Rows);
        }
        if operation.aligns() {
            return Some(self.length(operands[0]).ok()?.min(self.length(operands[1]).ok()?));
        }
        let SizeRule::Sum { base, terms } = signature.result_sizes.first()? else { return None };
        terms.iter().try_fold(length_of(SharedLength::Declared(*base))?, |length, term| {
            let amount = match term.amount {
                Amount::Number(number) => number,
                Amount::Operand(k) => {
                    i64::from(self.argument(Operand::Node(operands[k])).ok()?.constant? as i32)
                }
                Amount::Size(_) => return None,
            };
            Some(length.plus(if term.is_subtracted { -amount } else { amount }))
        })
    }
}

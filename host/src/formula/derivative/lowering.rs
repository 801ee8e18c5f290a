//! One node's tangent: its operation's rule, as nodes for the kinds and the prefix that the node has.
//!
//! A tangent has its value's shape, or is a scalar that stands for all elements. That of a vector or a matrix may be a
//! series or a frame, so that one infinite slope spoils only what uses its element.

use super::rule::{Rule, Source, Step, named};
use crate::catalog::{Each, Holes, Prefix};
use crate::formula::compose::{Composer, Operand};
use crate::formula::names::Function;
use crate::{Catalog, Kind, NodeId, Operation, Result, Unit, Value};

/// A value in a rule.
#[derive(Clone, Copy)]
struct Item {
    value: Operand,
    /// Its rank for one row or column. Under `each-row:`, a vector may so be one line or a scalar for each.
    line_rank: usize,
}

impl Item {
    fn number(number: f64) -> Self {
        Self { value: Operand::Number(number), line_rank: 0 }
    }
}

/// A node that applies a built-in operation.
pub struct Call {
    pub node: NodeId,
    pub prefix: Prefix,
    pub operation: Operation,
    pub operands: Vec<NodeId>,
}

struct Lowering<'a> {
    composer: &'a mut Composer,
    call: &'a Call,
    /// The unit of the input that the derivative is taken by.
    per: Unit,
    /// Whether element-wise steps take each cell alone, even of vectors and matrices.
    on_cells: bool,
}

impl Composer {
    /// The tangent of a call by its rule, given those of its operands.
    pub(super) fn apply_rule(
        &mut self,
        call: &Call,
        rule: &Rule,
        tangents: &[Option<Operand>],
        per: Unit,
    ) -> Result<Operand> {
        let on_cells = rule.needs_cells || self.kind(call.node)?.has_holes();
        Lowering { composer: self, call, per, on_cells }.tangent(rule, tangents)
    }

    /// A tangent of `like`, or else zeros, with all its elements. It has holes only if `kind` may.
    pub(super) fn in_full(
        &mut self,
        tangent: Option<Operand>,
        like: NodeId,
        kind: Kind,
        per: Unit,
    ) -> Result<NodeId> {
        let tangent = match tangent {
            Some(tangent) => self.node(tangent)?,
            None => self.number(0.0, self.tangent_unit(like, per)?)?,
        };
        let tangent = self.broadcast(tangent, like)?;
        if kind.has_holes() { Ok(tangent) } else { self.without_holes(tangent) }
    }

    pub(super) fn tangent_unit(&self, of: NodeId, per: Unit) -> Result<Unit> {
        self.builder.type_of(of)?.unit.times(per.pow(-1, 1)?)
    }

    /// A scalar in the shape of `like`. An array stays as it is.
    fn broadcast(&mut self, tangent: NodeId, like: NodeId) -> Result<NodeId> {
        match self.kind(like)? {
            kind if kind.rank() == 0 || self.kind(tangent)?.rank() > 0 => Ok(tangent),
            Kind::Vector => self.push("vector.fill-like@1", &[like, tangent]),
            Kind::Matrix => self.push("each-row:vector.fill-like@1", &[like, tangent]),
            _ => {
                let either = self.push("each-cell:scalar.is-missing@1", &[like])?;
                self.push("each-cell:scalar.if@1", &[either, tangent, tangent])
            }
        }
    }

    fn without_holes(&mut self, node: NodeId) -> Result<NodeId> {
        match self.kind(node)? {
            Kind::Series => self.push("series.to-vector@1", &[node]),
            Kind::Frame => self.push("frame.to-matrix@1", &[node]),
            _ => Ok(node),
        }
    }
}

impl Lowering<'_> {
    fn tangent(&mut self, rule: &Rule, tangents: &[Option<Operand>]) -> Result<Operand> {
        let Call { node, operation, ref operands, prefix } = *self.call;
        let item = |value, kind: Kind| Item { value, line_rank: kind.rank() };
        let mut values = Vec::new();
        let mut slopes = Vec::new();
        for ((&operand, &tangent), parameter) in operands.iter().zip(tangents).zip(operation.0.operands) {
            let tangent = match tangent {
                Some(tangent) if !operation.is_elementwise() => {
                    let tangent = self.composer.node(tangent)?;
                    Some(Operand::Node(self.composer.broadcast(tangent, operand)?))
                }
                other => other,
            };
            values.push(item(Operand::Node(operand), parameter.kind));
            slopes.push(tangent.map(|tangent| item(tangent, parameter.kind)));
        }
        let packs = matches!(prefix.holes, Some(Holes::Present | Holes::ByGroup));
        let skips_holes = packs || rule.steps.iter().any(|step| step.operands.contains(&Source::Lost));
        let lost = if skips_holes { self.match_holes(&mut values, &mut slopes, packs)? } else { None };

        let result = self.result_of(operation, Operand::Node(node));
        let mut made = Vec::new();
        let resolve = |source, made: &[Item]| match source {
            Source::Operand(k) => values[k],
            Source::Tangent(k) => slopes[k].expect("the rule was chosen for these tangents"),
            Source::Result => result,
            Source::Lost => lost.expect("a series has a tangent"),
            Source::Number(number) => Item::number(number),
            Source::Step(position) => made[position],
        };
        for Step { operation, operands } in &rule.steps {
            let operands = Vec::from_iter(operands.iter().map(|&source| resolve(source, &made)));
            made.push(match operation.is_elementwise() {
                true => self.elementwise(*operation, &operands)?,
                false => self.general(*operation, &operands)?,
            });
        }
        let mut tangent = resolve(rule.tangent, &made);
        if let Some(lost) = lost.filter(|_| packs) {
            let count = self.general(named("vector.sum", 1), &[lost])?;
            let count = self.by_name("coalesce", &[count, Item::number(0.0)])?;
            let is_complete = self.by_name("equal", &[count, Item::number(0.0)])?;
            tangent = self.by_name("keep-if", &[tangent, is_complete])?;
        }
        if self.rank(tangent)? == 1 && self.rank(result)? == 2 {
            tangent.value = self.spread(tangent, node)?;
        }
        Ok(tangent.value)
    }

    /// Gives the tangents of the series the holes that an operation skips, which are those of any of its series, and so
    /// too the series themselves if it `packs` them. It gives the cells whose tangents are lost, if a series has one.
    fn match_holes(
        &mut self,
        values: &mut [Item],
        slopes: &mut [Option<Item>],
        packs: bool,
    ) -> Result<Option<Item>> {
        self.on_cells = true;
        let parameters = self.call.operation.0.operands;
        let is_series =
            |&k: &usize| parameters[k].kind == Kind::Series || packs && parameters[k].kind.rank() == 1;
        let series = Vec::from_iter((0..parameters.len()).filter(is_series));
        let is_hole = self.any_missing(series.iter().map(|&k| values[k]))?.expect("it takes a series");
        let is_present = self.by_name("not", &[is_hole])?;
        let is_lost = self.any_missing(series.iter().filter_map(|&k| slopes[k]))?;
        for &k in &series {
            if packs && series.len() > 1 {
                values[k] = self.by_name("keep-if", &[values[k], is_present])?;
            }
            slopes[k] = slopes[k].map(|slope| self.by_name("keep-if", &[slope, is_present])).transpose()?;
        }
        is_lost.map(|is_lost| self.by_name("keep-if", &[is_lost, is_present])).transpose()
    }

    fn any_missing(&mut self, series: impl Iterator<Item = Item>) -> Result<Option<Item>> {
        let mut any = None;
        for cells in series {
            let is_missing = self.by_name("is-missing", &[cells])?;
            any = Some(any.map_or(Ok(is_missing), |any| self.by_name("or", &[any, is_missing]))?);
        }
        Ok(any)
    }

    fn kind(&self, item: Item) -> Result<Kind> {
        Ok(self.composer.argument(item.value)?.ty.kind)
    }

    fn rank(&self, item: Item) -> Result<usize> {
        self.kind(item).map(Kind::rank)
    }

    /// A group's scalar goes to each of its cells.
    fn result_of(&self, operation: Operation, value: Operand) -> Item {
        let is_grouped = self.call.prefix.holes == Some(Holes::ByGroup);
        Item { value, line_rank: operation.0.result.kind.rank().max(is_grouped.into()) }
    }

    fn by_name(&mut self, name: &str, operands: &[Item]) -> Result<Item> {
        self.elementwise(named(name, operands.len()), operands)
    }

    /// Applies an operation on scalars to operands of any shapes.
    fn elementwise(&mut self, operation: Operation, items: &[Item]) -> Result<Item> {
        let is_one = |item: &Item| {
            let known = self.composer.argument(item.value);
            known.is_ok_and(|known| known.constant == Some(1.0) && known.ty.unit == Unit::DIMENSIONLESS)
        };
        if let Some(one) = items.iter().position(is_one).filter(|_| operation.id() == "scalar.multiply@1") {
            return Ok(items[1 - one]);
        }
        let mut operands = self.in_one_shape(items)?;
        if operation.id() == "scalar.divide-or@1" && matches!(operands[3], Operand::Number(_)) {
            // No other operand has the unit that this bare zero needs.
            let [over, under] = [0, 1].map(|k| self.composer.argument(operands[k]));
            let unit = over?.ty.unit.times(under?.ty.unit.pow(-1, 1)?)?;
            operands[3] = self.composer.literal(Value::scalar(0.0)?.with_unit(unit)?)?;
        }
        let kinds = operands.iter().map(|&operand| Ok(self.composer.argument(operand)?.ty.kind));
        let kinds = kinds.collect::<Result<Vec<_>>>()?;
        let line_rank = items.iter().map(|item| item.line_rank).max().unwrap_or(0);
        let function = if kinds.iter().all(|kind| kind.rank() == 0) {
            Function::Exact(Prefix::NONE, operation)
        } else if self.on_cells || kinds.iter().any(|kind| kind.has_holes()) {
            Function::Exact(Prefix::EACH_CELL, operation)
        } else {
            let name = if operation.last_name() == "if" { "select" } else { operation.last_name() };
            Function::find(&format!("{name}@{}", operation.version()), &Catalog::new())?
        };
        Ok(Item { value: self.composer.call(&function, &operands)?, line_rank })
    }

    /// The values, where under `each-row:` or `each-column:` those that must meet as frames have become so.
    fn in_one_shape(&mut self, items: &[Item]) -> Result<Vec<Operand>> {
        let ranks = items.iter().map(|&item| self.rank(item)).collect::<Result<Vec<_>>>()?;
        let has_list = |line_rank| {
            items.iter().zip(&ranks).any(|(item, &rank)| (rank, item.line_rank) == (1, line_rank))
        };
        let own = items.iter().zip(&ranks).find(|(_, rank)| **rank == 2).map(|(item, _)| item.value);
        let is_frame = |&node: &NodeId| self.composer.kind(node).is_ok_and(|kind| kind.rank() == 2);
        let frame = match own {
            Some(Operand::Node(frame)) => Some(frame),
            _ => self.call.operands.iter().copied().find(is_frame).filter(|_| has_list(0) && has_list(1)),
        };
        let in_shape = |(&item, rank)| match frame {
            Some(frame) if rank == 1 => self.spread(item, frame),
            _ => Ok(item.value),
        };
        items.iter().zip(ranks).map(in_shape).collect()
    }

    /// A line for all lines of `frame`, or a scalar for each, as a frame.
    fn spread(&mut self, item: Item, frame: NodeId) -> Result<Operand> {
        let mut list = self.composer.node(item.value)?;
        if self.kind(item)? == Kind::BooleanVector {
            list = self.composer.bits_from_booleans(list)?;
        }
        let is_row = (self.call.prefix.each == Some(Each::Row)) == (item.line_rank == 1);
        let repeat = if is_row { "frame.repeat-row@1" } else { "frame.repeat-column@1" };
        self.composer.push(repeat, &[frame, list]).map(Operand::Node)
    }

    /// Applies an operation on whole lines, under as much of the node's prefix as these operands need.
    fn general(&mut self, operation: Operation, items: &[Item]) -> Result<Item> {
        let Prefix { each, holes } = self.call.prefix;
        let parameters = operation.0.operands;
        let takes_holes = parameters.iter().any(|parameter| parameter.kind.has_holes());
        let mut operands = Vec::new();
        for (k, (item, parameter)) in items.iter().zip(parameters).enumerate() {
            let keeps_holes = holes.is_some() || takes_holes && parameter.kind != Kind::Vector;
            operands.push(match item.value {
                // An array's tangent that is left out stands in that array's own place.
                Operand::Number(_) if parameter.kind.rank() > 0 => {
                    let like = self.call.operands[k];
                    Operand::Node(self.composer.in_full(None, like, self.composer.kind(like)?, self.per)?)
                }
                Operand::Node(node) if !keeps_holes => Operand::Node(self.composer.without_holes(node)?),
                value => value,
            });
        }
        operands.extend(self.call.operands.get(self.call.operation.arity()).copied().map(Operand::Node));
        let holds_lines = |(k, &operand): (usize, &Operand)| {
            let is_table = self.composer.argument(operand).is_ok_and(|known| known.ty.kind.rank() == 2);
            is_table && parameters.get(k).is_none_or(|parameter| parameter.kind.rank() < 2)
        };
        let prefix = Prefix { each: each.filter(|_| operands.iter().enumerate().any(holds_lines)), holes };
        let value = self.composer.call(&Function::Exact(prefix, operation), &operands)?;
        Ok(self.result_of(operation, value))
    }
}

//! Turning calls into nodes.

use super::align::Lengths;
use super::choose::{Choice, Facts, choose_or_explain, fixed_power};
use super::names::{Each, Function};
use super::{Limits, TextOptions};
use crate::program::is_draw;
use crate::{Kind, NodeId, Operation, ProgramBuilder, Result, Type, Unit, Value};

pub const FILL: &str = "vector.fill-like@1";

#[derive(Clone, Copy, Debug)]
pub enum Operand {
    Node(NodeId),
    /// A number without a unit, which becomes a node only if an operation takes it as it is.
    Number(f64),
}

#[derive(Debug)]
pub struct Composer {
    pub builder: ProgramBuilder,
    pub limits: Limits,
    /// Present if series are aligned.
    pub lengths: Option<Lengths>,
}

impl Composer {
    pub fn new(options: &TextOptions) -> Self {
        Self {
            builder: ProgramBuilder::with_catalog(&options.catalog),
            limits: options.limits,
            lengths: options.align.then(Lengths::default),
        }
    }

    fn make_room(&self) -> Result<()> {
        self.limits.check_nodes(self.builder.node_count() + 1)
    }

    pub fn input(&mut self, name: &str, ty: Type) -> Result<NodeId> {
        self.make_room()?;
        self.builder.input(name, ty)
    }

    pub fn literal(&mut self, value: Value) -> Result<Operand> {
        match value.as_scalar() {
            Some(number) if value.unit() == Unit::DIMENSIONLESS => Ok(Operand::Number(number)),
            _ => self.constant(value).map(Operand::Node),
        }
    }

    fn constant(&mut self, value: Value) -> Result<NodeId> {
        self.make_room()?;
        self.builder.constant(value)
    }

    pub fn number(&mut self, number: f64, unit: Unit) -> Result<NodeId> {
        self.constant(Value::scalar(number)?.with_unit(unit)?)
    }

    pub fn node(&mut self, operand: Operand) -> Result<NodeId> {
        match operand {
            Operand::Node(node) => Ok(node),
            Operand::Number(number) => self.number(number, Unit::DIMENSIONLESS),
        }
    }

    pub fn facts(&self, operand: Operand) -> Result<Facts> {
        match operand {
            Operand::Number(number) => Ok((Type::scalar(), Some(number))),
            Operand::Node(node) => {
                self.builder.node(node).map(|node| (node.ty(), node.constant().and_then(Value::as_scalar)))
            }
        }
    }

    pub fn kind(&self, node: NodeId) -> Result<Kind> {
        self.builder.type_of(node).map(|ty| ty.kind)
    }

    /// The position of an operand's node, if it draws random numbers.
    pub fn as_draw(&self, operand: Operand) -> Option<usize> {
        let Operand::Node(node) = operand else { return None };
        self.builder.node(node).is_ok_and(is_draw).then_some(node.index())
    }

    /// Adds exactly this operation.
    pub fn push(&mut self, id: &str, operands: &[NodeId]) -> Result<NodeId> {
        self.make_room()?;
        let node = self.builder.apply(id, operands).map_err(|error| error.at(id))?;
        self.record_length(node, id, operands);
        Ok(node)
    }

    pub fn call(&mut self, function: &Function, operands: &[Operand]) -> Result<Operand> {
        let node = match *function {
            Function::Custom(ref id) => {
                let nodes = operands.iter().map(|&operand| self.node(operand)).collect::<Result<Vec<_>>>()?;
                self.push(id, &nodes)
            }
            Function::Exact(each, operation) => {
                let choice = Choice { each, operation, swapped: false };
                let nodes = self.prepare(choice, operands)?;
                self.push(&choice.id(), &nodes)
            }
            Function::Short(each, family) => {
                let facts =
                    operands.iter().map(|&operand| self.facts(operand)).collect::<Result<Vec<_>>>()?;
                let (family, arity) = fixed_power(family, &facts).map_or((family, facts.len()), |of| (of, 1));
                let choice = choose_or_explain(family, each, &facts[..arity])?;
                let mut nodes = match *operands {
                    [left, right] if choice.swapped => self.prepare(choice, &[right, left]),
                    _ => self.prepare(choice, &operands[..arity]),
                }?;
                self.widen(choice.operation, &mut nodes)?;
                self.push(&choice.id(), &nodes)
            }
        };
        node.map(Operand::Node)
    }

    /// The operands as nodes, aligned if that is asked for. A bare zero takes the unit that it needs.
    fn prepare(&mut self, choice: Choice, operands: &[Operand]) -> Result<Vec<NodeId>> {
        let parameters = choice.operation.0.operands;
        let mut nodes = Vec::with_capacity(operands.len());
        for (k, &operand) in operands.iter().enumerate() {
            let letter = parameters.get(k).map_or("", |parameter| parameter.unit);
            let peer = parameters.iter().zip(operands).find_map(|(parameter, peer)| match peer {
                Operand::Node(peer) if parameter.unit == letter && !letter.is_empty() => Some(*peer),
                _ => None,
            });
            nodes.push(match (operand, peer) {
                (Operand::Number(zero), Some(peer)) if zero == 0.0 => {
                    self.number(zero, self.builder.type_of(peer)?.unit)?
                }
                _ => self.node(operand)?,
            });
        }
        self.align(choice, &mut nodes)?;
        Ok(nodes)
    }

    /// Turns scalars and booleans into the kinds that `operation` takes.
    fn widen(&mut self, operation: Operation, nodes: &mut [NodeId]) -> Result<()> {
        let peers = nodes.to_vec();
        for (k, parameter) in operation.0.operands.iter().enumerate() {
            let ty = self.builder.type_of(nodes[k])?;
            nodes[k] = match (parameter.kind, ty.kind) {
                (Kind::Complex, Kind::Scalar) => {
                    let zero = self.number(0.0, ty.unit)?;
                    self.push("complex.create@1", &[nodes[k], zero])?
                }
                (Kind::Vector, Kind::Scalar) => self.fill(&peers, nodes[k])?,
                (Kind::BooleanVector, Kind::Boolean) => {
                    let one = self.number(1.0, Unit::DIMENSIONLESS)?;
                    let zero = self.number(0.0, Unit::DIMENSIONLESS)?;
                    let bit = self.push("scalar.select@1", &[nodes[k], one, zero])?;
                    let bits = self.fill(&peers, bit)?;
                    if self.kind(bits)? == Kind::Matrix { bits } else { self.booleans_from_bits(bits)? }
                }
                _ => continue,
            };
        }
        Ok(())
    }

    /// `scalar` in the shape of the first matrix among `peers`, or else of the first vector.
    fn fill(&mut self, peers: &[NodeId], scalar: NodeId) -> Result<NodeId> {
        let first = |kind| peers.iter().copied().find(|&peer| self.kind(peer) == Ok(kind));
        match (first(Kind::Matrix), first(Kind::Vector), first(Kind::BooleanVector)) {
            (Some(like), ..) => self.push(&[Each::Row.prefix(), FILL].concat(), &[like, scalar]),
            (_, Some(like), _) => self.push(FILL, &[like, scalar]),
            (.., Some(flags)) => {
                let like = self.bits_from_booleans(flags)?;
                self.push(FILL, &[like, scalar])
            }
            _ => Ok(scalar),
        }
    }

    pub fn bits_from_booleans(&mut self, flags: NodeId) -> Result<NodeId> {
        self.push("boolean-vector.indicator@1", &[flags])
    }

    pub fn booleans_from_bits(&mut self, bits: NodeId) -> Result<NodeId> {
        let zero = self.number(0.0, Unit::DIMENSIONLESS)?;
        let zeros = self.push(FILL, &[bits, zero])?;
        self.push("vector.greater-than@1", &[bits, zeros])
    }
}

//! Turning calls into nodes.

use std::sync::LazyLock;

use smallvec::SmallVec;

use super::TextOptions;
use super::align::Lengths;
use super::choose::{Choice, choose_or_explain, fixed_power};
use super::holes;
use super::names::Function;
use crate::catalog::{Argument, Callee, Each, Prefix};
use crate::program::is_draw;
use crate::{Kind, Limits, NodeId, Operation, Parameter, ProgramBuilder, Result, Type, Unit, Value};

/// The operation that widens a scalar to the shape of an array.
pub static FILL: LazyLock<Operation> =
    LazyLock::new(|| Operation::lookup("vector.fill-like@1").expect("a released operation"));

/// As many items as most operations have operands.
type Few<T> = SmallVec<[T; 4]>;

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
    /// The nodes of the loops and programs around this one and within it, which count toward the limit too.
    other_nodes: usize,
    /// The constant nodes that have chosen a function in place of a power, and so must not change.
    pub spent_exponents: Vec<usize>,
}

impl Composer {
    pub fn new(options: &TextOptions) -> Self {
        Self {
            builder: ProgramBuilder::with_catalog(&options.catalog),
            limits: options.limits,
            lengths: options.align.then(Lengths::default),
            other_nodes: 0,
            spent_exponents: Vec::new(),
        }
    }

    /// A composer for the body of a loop.
    pub fn for_body(&self) -> Self {
        Self {
            builder: ProgramBuilder::with_catalog(self.builder.catalog()),
            limits: self.limits,
            lengths: self.lengths.as_ref().map(|_| Lengths::default()),
            other_nodes: self.other_nodes + self.builder.node_count(),
            spent_exponents: Vec::new(),
        }
    }

    /// Counts the nodes of a body that is complete.
    pub fn count_body(&mut self, body: &Self) {
        self.other_nodes =
            (body.other_nodes + body.builder.node_count()).saturating_sub(self.builder.node_count());
    }

    pub fn make_room(&self) -> Result<()> {
        self.limits.check_nodes(self.other_nodes + self.builder.node_count() + 1)
    }

    pub fn input(&mut self, name: &str, ty: Type) -> Result<NodeId> {
        self.make_room()?;
        self.builder.input(name, ty)
    }

    pub fn parameter(&mut self, name: &str, parameter: Parameter) -> Result<NodeId> {
        self.make_room()?;
        self.builder.parameter(name, parameter)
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

    #[inline]
    pub fn argument(&self, operand: Operand) -> Result<Argument> {
        match operand {
            Operand::Number(number) => Ok(Argument { ty: Type::scalar(), constant: Some(number) }),
            Operand::Node(node) => self.builder.node(node).map(|node| node.as_argument()),
        }
    }

    #[inline]
    pub fn kind(&self, node: NodeId) -> Result<Kind> {
        self.builder.node(node).map(|node| node.kind())
    }

    /// The position of an operand's node, if it draws random numbers.
    pub fn as_draw(&self, operand: Operand) -> Option<usize> {
        let Operand::Node(node) = operand else { return None };
        self.builder.node(node).is_ok_and(is_draw).then_some(node.index())
    }

    /// Adds exactly the built-in operation with this identifier.
    pub fn push(&mut self, id: &str, operands: &[NodeId]) -> Result<NodeId> {
        let (prefix, id) = Prefix::split(id);
        self.push_call(Callee::BuiltIn { prefix, operation: Operation::find(id)? }, operands)
    }

    fn push_call(&mut self, callee: Callee, operands: &[NodeId]) -> Result<NodeId> {
        self.make_room()?;
        let node = self.builder.call(None, callee, operands).map_err(|error| error.at(callee.id()))?;
        self.record_length(node, callee, operands);
        Ok(node)
    }

    pub fn call(&mut self, function: &Function, operands: &[Operand]) -> Result<Operand> {
        let node = match *function {
            _ if function.differentiates(operands.len()) => return self.derivative(operands),
            Function::Custom(ref custom) => {
                let nodes = operands.iter().map(|&operand| self.node(operand)).collect::<Result<Vec<_>>>()?;
                self.push_call(Callee::Custom(custom), &nodes)
            }
            Function::Composite(composite) => return self.expand(composite, operands),
            Function::Exact(prefix, operation) => {
                let written = Choice { prefix, operation, swapped: false };
                let kinds = operands
                    .iter()
                    .map(|&operand| Ok(self.argument(operand)?.ty.kind))
                    .collect::<Result<Few<_>>>()?;
                let takes_holes = operation.0.operands.iter().any(|parameter| parameter.kind.has_holes());
                let needs_prefix =
                    prefix.holes.is_none() && !takes_holes && kinds.iter().any(|kind| kind.has_holes());
                let inferred =
                    needs_prefix.then(|| holes::choose([operation].into_iter(), prefix, &kinds)).flatten();
                let choice = inferred.map_or(written, |inferred| Choice { operation, ..inferred });
                let nodes = self.prepare(choice, operands)?;
                self.push_call(choice.callee(), &nodes)
            }
            Function::Short(prefix, family) => {
                let mut arguments = Few::new();
                for &operand in operands {
                    arguments.push(self.argument(operand)?);
                }
                let (family, arity) =
                    fixed_power(family, &arguments).map_or((family, operands.len()), |of| (of, 1));
                if let [Operand::Node(exponent)] = operands[arity..] {
                    self.spent_exponents.push(exponent.index());
                }
                let choice = choose_or_explain(family, prefix, &arguments[..arity])?;
                let mut nodes = match *operands {
                    [left, right] if choice.swapped => self.prepare(choice, &[right, left]),
                    _ => self.prepare(choice, &operands[..arity]),
                }?;
                if choice.prefix.holes.is_none() {
                    self.widen(choice.operation, &mut nodes)?;
                }
                self.push_call(choice.callee(), &nodes)
            }
        };
        node.map(Operand::Node)
    }

    /// The operands as nodes, aligned if that is asked for. A bare zero takes the unit that it needs.
    #[inline]
    fn prepare(&mut self, choice: Choice, operands: &[Operand]) -> Result<Few<NodeId>> {
        let parameters = choice.operation.0.operands;
        let peer_of = |k: usize| {
            let letter =
                parameters.get(k).map(|parameter| parameter.unit).filter(|letter| !letter.is_empty())?;
            parameters.iter().zip(operands).find_map(|(parameter, peer)| match peer {
                Operand::Node(peer) if parameter.unit == letter => Some(*peer),
                _ => None,
            })
        };
        let mut nodes = Few::new();
        for (k, &operand) in operands.iter().enumerate() {
            nodes.push(match operand {
                Operand::Number(zero)
                    if zero == 0.0
                        && let Some(peer) = peer_of(k) =>
                {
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
        let peers = Few::from_slice(nodes);
        for (k, parameter) in operation.0.operands.iter().enumerate() {
            nodes[k] = match (parameter.kind, self.kind(nodes[k])?) {
                (Kind::Complex, Kind::Scalar) => {
                    let zero = self.number(0.0, self.builder.type_of(nodes[k])?.unit)?;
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
        let first =
            |kind| peers.iter().copied().find(|&peer| self.kind(peer).is_ok_and(|found| found == kind));
        match (first(Kind::Matrix), first(Kind::Vector), first(Kind::BooleanVector)) {
            (Some(like), ..) => self.push_call(
                Callee::BuiltIn { prefix: Some(Each::Row).into(), operation: *FILL },
                &[like, scalar],
            ),
            (_, Some(like), _) => self.push_call((*FILL).into(), &[like, scalar]),
            (.., Some(flags)) => {
                let like = self.bits_from_booleans(flags)?;
                self.push_call((*FILL).into(), &[like, scalar])
            }
            _ => Ok(scalar),
        }
    }

    pub fn bits_from_booleans(&mut self, flags: NodeId) -> Result<NodeId> {
        self.push("boolean-vector.indicator@1", &[flags])
    }

    pub fn booleans_from_bits(&mut self, bits: NodeId) -> Result<NodeId> {
        let zero = self.number(0.0, Unit::DIMENSIONLESS)?;
        let zeros = self.push_call((*FILL).into(), &[bits, zero])?;
        self.push("vector.greater-than@1", &[bits, zeros])
    }
}

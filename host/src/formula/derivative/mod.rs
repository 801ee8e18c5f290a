//! `derivative(y, x)`: forward mode, as a rewrite into other operations.
//!
//! Each value between x and y gets a *tangent*, its derivative by x, from its operation's [`rule`]. A tangent is right
//! wherever its value is valid, and may be anything elsewhere, so only the last one is made invalid where y is.

mod jumps;
mod loops;
mod lowering;
mod paths;
pub(crate) mod rule;

use foldhash::HashMap;

use super::TextOptions;
use super::compose::{Composer, Operand};
use crate::catalog::Callee;
use crate::error::abridged;
use crate::{Error, ErrorKind, Kind, Node, NodeId, Program, ProgramBuilder, Result, Unit};
pub(crate) use jumps::Jump;
use lowering::Call;
use paths::{Influence, Paths, as_loop_result};
use rule::Dependence;

/// The input that a derivative is taken by.
struct Variable {
    name: String,
    unit: Unit,
}

/// The tangent of each node that has one, by the node's position.
type Tangents = HashMap<usize, Operand>;

impl Variable {
    fn of(x: Node) -> Result<Self> {
        if !x.is_input() || x.kind() != Kind::Scalar {
            let found = match x.constant() {
                _ if x.kind() != Kind::Scalar => format!("a {}", x.kind()),
                Some(_) => "a constant".into(),
                None => "a computed value".into(),
            };
            return Err(
                Error::unfit("the second operand", "a scalar input or parameter", found).at("`derivative`")
            );
        }
        Ok(Self { name: abridged(x.name().unwrap_or_default(), 60), unit: x.ty().unit })
    }

    /// The error for a part of the program that it reaches.
    fn has_no_rule(&self, node: Node, part: &str) -> Error {
        let line = node.line().map(|line| format!(" on line {line}")).unwrap_or_default();
        ErrorKind::Unsupported(format!("`{}` reaches {part}{line}, which has no derivative", self.name))
            .into()
    }
}

impl Composer {
    /// `derivative(y, x)`, where x is an input of this composer's own program.
    pub(super) fn derivative(&mut self, operands: &[Operand]) -> Result<Operand> {
        let [y, x] = self.derivative_operands(operands)?;
        let variable = Variable::of(self.builder.node(x)?)?;
        let tangent = self.tangent_by(y, x, &variable)?;
        self.finish_derivative(y, x, tangent, &variable)
    }

    fn derivative_operands(&mut self, operands: &[Operand]) -> Result<[NodeId; 2]> {
        let &[y, x] = operands else {
            return Err(
                Error::from(ErrorKind::Arity { expected: 2, found: operands.len() }).at("`derivative`")
            );
        };
        let ty = self.argument(y)?.ty;
        if !matches!(ty.kind, Kind::Scalar | Kind::Vector | Kind::Matrix | Kind::Series | Kind::Frame) {
            let expected = "a scalar, a vector, a matrix, a series or a frame";
            return Err(Error::unfit("the first operand", expected, ty).at("`derivative`"));
        }
        Ok([self.node(y)?, self.node(x)?])
    }

    fn tangent_by(&mut self, y: NodeId, x: NodeId, variable: &Variable) -> Result<Option<Operand>> {
        let seeds = Tangents::from_iter([(x.index(), Operand::Number(1.0))]);
        Ok(self.tangents(&[y], seeds, variable)?.get(&y.index()).copied())
    }

    /// Runs `add` without alignment. Tangents have the lengths of their values, which are cut already.
    fn unaligned<T>(&mut self, add: impl FnOnce(&mut Self) -> Result<T>) -> Result<T> {
        let lengths = self.lengths.take();
        let added = add(self);
        self.lengths = lengths;
        added
    }

    /// The tangents that the `wanted` nodes need, given those of some inputs.
    fn tangents(
        &mut self,
        wanted: &[NodeId],
        mut tangents: Tangents,
        variable: &Variable,
    ) -> Result<Tangents> {
        let mut paths = Paths::new(Influence::Slopes);
        let roots = wanted.iter().map(|&node| self.builder.node(node)).collect::<Result<_>>()?;
        let mut needed = Vec::new();
        let mut loop_results = HashMap::<_, Vec<_>>::default();
        for node in paths.ancestors(roots, None) {
            match as_loop_result(node) {
                Some((_, looping, _)) => {
                    let results = loop_results.entry(looping.id()).or_default();
                    needed.extend(results.is_empty().then(|| looping.id()));
                    results.push(node.id());
                }
                None => needed.extend(node.callee().map(|_| node.id())),
            }
        }
        self.unaligned(|composer| {
            needed.into_iter().try_for_each(|node| match loop_results.get(&node) {
                Some(results) => {
                    composer.add_loop_tangents(node, results, &mut paths, &mut tangents, variable)
                }
                None => composer.add_tangent(node, &mut tangents, variable),
            })
        })?;
        Ok(tangents)
    }

    fn add_tangent(&mut self, id: NodeId, tangents: &mut Tangents, variable: &Variable) -> Result<()> {
        let node = self.builder.node(id)?;
        let mut given =
            Vec::from_iter(node.operands().map(|operand| tangents.get(&operand.index()).copied()));
        if given.iter().all(Option::is_none) {
            return Ok(());
        }
        let name = format!("`{}`", node.operation_id().unwrap_or_default());
        let Some(Callee::BuiltIn { prefix, operation }) = node.callee() else {
            return Err(variable.has_no_rule(node, &name));
        };
        let mut varying = 0;
        for (k, parameter) in operation.0.operands.iter().enumerate() {
            match operation.dependence(k) {
                _ if given[k].is_none() => {}
                Dependence::Flat => given[k] = None,
                Dependence::ByRule => varying |= 1 << k,
                Dependence::Unknown if operation.derivative().is_none() => {
                    return Err(variable.has_no_rule(node, &name));
                }
                Dependence::Unknown => {
                    return Err(
                        variable.has_no_rule(node, &format!("the operand `{}` of {name}", parameter.name))
                    );
                }
            }
        }
        if let Some(rule) = operation.rule(varying) {
            let call = Call { node: id, prefix, operation, operands: node.operands().collect() };
            tangents.insert(id.index(), self.apply_rule(&call, rule, &given, variable.unit)?);
        }
        Ok(())
    }

    /// The derivative from y's tangent. Adding zeros that are made from y gives it y's shape and y's holes, and no -0.
    fn finish_derivative(
        &mut self,
        y: NodeId,
        x: NodeId,
        tangent: Option<Operand>,
        variable: &Variable,
    ) -> Result<Operand> {
        let derivative = self.unaligned(|composer| {
            let kind = composer.kind(y)?;
            let zeros = match kind {
                Kind::Vector | Kind::Matrix => composer.in_full(None, y, kind, variable.unit)?,
                _ => composer.zeros_where_valid(y, variable.unit)?,
            };
            let (add, tangent) = match (kind, tangent) {
                (Kind::Scalar, Some(tangent)) => ("scalar.add@1", composer.node(tangent)?),
                (Kind::Series | Kind::Frame, Some(tangent)) => {
                    ("each-cell:scalar.add@1", composer.node(tangent)?)
                }
                (Kind::Vector, Some(_)) => {
                    ("vector.add@1", composer.in_full(tangent, y, kind, variable.unit)?)
                }
                (_, Some(_)) => ("matrix.add@1", composer.in_full(tangent, y, kind, variable.unit)?),
                (_, None) => return Ok(zeros),
            };
            composer.push(add, &[tangent, zeros])
        })?;
        self.copy_length(derivative, y)?;
        self.builder.note_derivative(y, x);
        Ok(Operand::Node(derivative))
    }

    /// They come from y's sign, which has no tangent, so a further derivative need not look at y.
    fn zeros_where_valid(&mut self, y: NodeId, per: Unit) -> Result<NodeId> {
        let prefix = if self.kind(y)? == Kind::Scalar { "" } else { "each-cell:" };
        let sign = self.push(&format!("{prefix}scalar.sign@1"), &[y])?;
        let zeros = self.push(&format!("{prefix}scalar.subtract@1"), &[sign, sign])?;
        match self.tangent_unit(y, per)? {
            Unit::DIMENSIONLESS => Ok(zeros),
            unit => {
                let one = self.number(1.0, unit)?;
                self.push(&format!("{prefix}scalar.multiply@1"), &[zeros, one])
            }
        }
    }
}

impl Program {
    /// A builder with this program's nodes, and with the derivative of the node `y` by each of the inputs `by`.
    pub(crate) fn with_derivatives(&self, y: NodeId, by: &[NodeId]) -> Result<(ProgramBuilder, Vec<NodeId>)> {
        let mut composer = Composer::new(&TextOptions::default());
        composer.builder = self.extension();
        let derivative = |&x: &NodeId| {
            let derivative = composer.derivative(&[y, x].map(Operand::Node))?;
            composer.node(derivative)
        };
        let derivatives = by.iter().map(derivative).collect::<Result<_>>()?;
        Ok((composer.builder, derivatives))
    }
}

//! Parameters: scalar inputs that have a default, and that a fit moves.

use std::fmt;

use serde::{Deserialize, Serialize};

use super::diagnosis::number_text;
use super::{Node, NodeId, Program, ProgramBuilder};
use crate::{Error, ErrorKind, Result, Type, Unit, Value};

/// The default, the bounds and the unit of a parameter, which is a scalar input that needs no value.
/// It prints as in a formula.
///
/// ```
/// use mathblocks::{FormulaBuilder, Parameter, Value, Worker};
///
/// let formula = FormulaBuilder::new();
/// let rate = formula.parameter("rate", Parameter::new(1.5).within(0.0, 10.0));
/// let program = formula.output("y", rate * 2.0).build()?;
/// assert_eq!(program.to_text(), "parameter rate = 1.5 in 0..10\noutput y = rate * 2\n");
///
/// let worker = Worker::open("cpu")?;
/// assert_eq!(worker.run(&program, &[])?["y"].as_scalar(), Some(3.0));
/// assert_eq!(worker.run(&program, &[("rate", Value::scalar(4.0)?)])?["y"].as_scalar(), Some(8.0));
/// # Ok::<(), mathblocks::Error>(())
/// ```
#[derive(Clone, Copy, Debug, PartialEq)]
#[non_exhaustive]
pub struct Parameter {
    /// Its value, unless a run gives another.
    pub default: f64,
    /// Its least value, which may be infinite.
    pub lower: f64,
    /// Its greatest value, which may be infinite.
    pub upper: f64,
    /// The unit of all three.
    pub unit: Unit,
}

impl Parameter {
    /// One without bounds or a unit.
    pub const fn new(default: f64) -> Self {
        Self { default, lower: f64::NEG_INFINITY, upper: f64::INFINITY, unit: Unit::DIMENSIONLESS }
    }

    /// This one, with bounds that it may reach.
    #[must_use]
    pub const fn within(self, lower: f64, upper: f64) -> Self {
        Self { lower, upper, ..self }
    }

    /// This one, in a unit.
    #[must_use]
    pub const fn with_unit(self, unit: Unit) -> Self {
        Self { unit, ..self }
    }

    /// A number as its value. One that is not finite is invalid.
    pub(crate) fn value(&self, number: f64) -> Value {
        let value = Value::scalar(number).and_then(|value| value.with_unit(self.unit));
        value.unwrap_or_else(|_| Value::invalid_like(&self.ty(), crate::Reason::NotFinite))
    }

    pub(crate) fn ty(&self) -> Type {
        Type { unit: self.unit, ..Type::scalar() }
    }

    /// An error if a number lies beyond the bounds. NaN stands for an invalid value, which flows on as any other.
    pub(crate) fn check(&self, name: &str, number: f64) -> Result<()> {
        if number < self.lower || number > self.upper {
            let expected = format!("a number in {}", self.bounds_text());
            return Err(Error::unfit(format_args!("parameter `{name}`"), expected, number_text(number)));
        }
        Ok(())
    }

    fn bounds_text(&self) -> String {
        let text = |bound: f64| if bound.is_infinite() { String::new() } else { number_text(bound) };
        format!("{}..{}", text(self.lower), text(self.upper))
    }
}

impl fmt::Display for Parameter {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.write_str(&number_text(self.default))?;
        if self.unit != Unit::DIMENSIONLESS {
            write!(f, "{}", self.unit)?;
        }
        if self.lower.is_finite() || self.upper.is_finite() {
            write!(f, " in {}", self.bounds_text())?;
        }
        Ok(())
    }
}

/// A parameter of a graph.
#[derive(Clone, Debug)]
pub(super) struct Declared {
    pub node: u32,
    pub parameter: Parameter,
    /// The default, which a run borrows.
    pub value: Value,
}

/// A parameter in JSON. Its input's type has the unit.
#[derive(Clone, Copy, Debug, Serialize, Deserialize)]
#[serde(deny_unknown_fields)]
pub(super) struct StoredParameter {
    default: f64,
    #[serde(skip_serializing_if = "Option::is_none")]
    lower: Option<f64>,
    #[serde(skip_serializing_if = "Option::is_none")]
    upper: Option<f64>,
}

impl StoredParameter {
    pub fn of(&Parameter { default, lower, upper, .. }: &Parameter) -> Self {
        let lower = (lower != f64::NEG_INFINITY).then_some(lower);
        Self { default, lower, upper: (upper != f64::INFINITY).then_some(upper) }
    }

    pub fn in_unit(self, unit: Unit) -> Parameter {
        let lower = self.lower.unwrap_or(f64::NEG_INFINITY);
        Parameter { default: self.default, lower, upper: self.upper.unwrap_or(f64::INFINITY), unit }
    }
}

impl ProgramBuilder {
    /// Adds a parameter.
    ///
    /// # Errors
    /// As for an [input](Self::input), or unless the default is finite and within the bounds.
    pub fn parameter(&mut self, name: &str, parameter: Parameter) -> Result<NodeId> {
        let Parameter { default, lower, upper, .. } = parameter;
        if !default.is_finite() || lower.is_nan() || upper.is_nan() {
            return Err(Error::malformed(format!(
                "parameter `{name}` needs a finite default, and bounds that are numbers"
            )));
        }
        if lower > upper {
            return Err(Error::malformed(format!(
                "the lower bound of parameter `{name}` is above its upper bound"
            )));
        }
        parameter.check(name, default)?;
        let node = self.input(name, parameter.ty())?;
        self.graph.parameters.push(Declared { node: node.index, parameter, value: parameter.value(default) });
        Ok(node)
    }
}

impl<'a> Node<'a> {
    /// Its default and bounds, if it is a parameter.
    pub fn parameter(self) -> Option<&'a Parameter> {
        self.declared().map(|declared| &declared.parameter)
    }

    /// The value that it has unless a run gives one, if it is a parameter.
    pub(crate) fn default_value(self) -> Option<&'a Value> {
        self.declared().map(|declared| &declared.value)
    }

    /// An error unless this input can take the value.
    pub(crate) fn check_input(self, value: &Value) -> Result<()> {
        let name = self.name().unwrap_or_default();
        if !self.ty().admits(&value.ty()) {
            return Err(Error::unfit_value(format_args!("input `{name}`"), self.ty(), value.ty()));
        }
        self.parameter()
            .zip(value.as_scalar())
            .map_or(Ok(()), |(parameter, number)| parameter.check(name, number))
    }
}

impl Program {
    /// The names and declarations of those [inputs](Self::inputs) that are parameters, in order.
    pub fn parameters(&self) -> impl ExactSizeIterator<Item = (&str, &Parameter)> {
        let name = |declared: &Declared| self.node(declared.node as usize).name().unwrap_or_default();
        self.graph().parameters.iter().map(move |declared| (name(declared), &declared.parameter))
    }

    /// The parameter with this name.
    pub fn parameter(&self, name: &str) -> Option<&Parameter> {
        self.parameter_node(name).ok()?.parameter()
    }

    pub(crate) fn parameter_node(&self, name: &str) -> Result<Node<'_>> {
        let mut nodes = self.graph().parameters.iter().map(|declared| self.node(declared.node as usize));
        nodes.find(|node| node.name() == Some(name)).ok_or_else(|| {
            let nearest = crate::error::nearest(name, self.parameters().map(|(name, _)| name));
            Error::from(ErrorKind::MissingName(name.into()))
                .at("the program's parameters")
                .suggesting(nearest)
        })
    }

    /// This program with other defaults for some parameters. It is a new program, with its own fingerprint.
    /// To run one with other values, give them as inputs, which plans and compiles nothing.
    ///
    /// # Errors
    /// If there is no such parameter, or a number is not finite or lies beyond its bounds.
    pub fn with_defaults(&self, defaults: &[(&str, f64)]) -> Result<Self> {
        let mut graph = self.graph().clone();
        for &(name, default) in defaults {
            let node = self.parameter_node(name)?.index();
            for declared in graph.parameters.iter_mut().filter(|declared| declared.node as usize == node) {
                declared.parameter.check(name, default)?;
                declared.value = Value::scalar(default)?.with_unit(declared.parameter.unit)?;
                declared.parameter.default = default;
            }
        }
        Ok(Self::new(graph))
    }
}

//! Building a program from named nodes in any order.

use foldhash::{HashMap, HashMapExt};
use serde::{Deserialize, Serialize};
use smallvec::SmallVec;

use super::loops::Loop;
use super::node::describe;
use super::parameters::StoredParameter;
use super::{NodeId, Program, ProgramBuilder};
use crate::{Catalog, Error, ErrorKind, Kind, Parameter, Result, Type, Value};

/// Takes named nodes in any order, and checks everything when the program is built.
///
/// ```
/// use mathblocks::{NamedBuilder, Type};
///
/// let program = NamedBuilder::new()
///     .output("area", "product")
///     .apply("product", "scalar.multiply@1", &["width", "height"])
///     .input("width", Type::scalar())
///     .input("height", Type::scalar())
///     .build()?;
/// assert_eq!(program.nodes().len(), 3);
/// # Ok::<(), mathblocks::Error>(())
/// ```
#[derive(Clone, Debug, Default)]
pub struct NamedBuilder {
    pub(super) nodes: Vec<StoredNode>,
    pub(super) outputs: Vec<StoredOutput>,
    pub(super) gates: Vec<StoredOutput>,
}

/// A node as it is stored: exactly one of `input`, `constant`, `op`, `loop` and `result` is present.
/// An input may have a `parameter` too.
#[derive(Clone, Debug, Default, Serialize, Deserialize)]
#[serde(deny_unknown_fields)]
pub(super) struct StoredNode {
    #[serde(skip_serializing_if = "Option::is_none")]
    pub name: Option<String>,
    #[serde(skip_serializing_if = "Option::is_none")]
    pub input: Option<Type>,
    #[serde(skip_serializing_if = "Option::is_none")]
    pub parameter: Option<StoredParameter>,
    #[serde(skip_serializing_if = "Option::is_none")]
    pub constant: Option<Box<Value>>,
    #[serde(skip_serializing_if = "Option::is_none")]
    pub op: Option<String>,
    #[serde(rename = "loop", skip_serializing_if = "Option::is_none")]
    pub looping: Option<Box<StoredLoop>>,
    #[serde(skip_serializing_if = "Option::is_none")]
    pub result: Option<usize>,
    #[serde(default, skip_serializing_if = "Vec::is_empty")]
    pub operands: Vec<Reference>,
}

#[derive(Clone, Debug, Serialize, Deserialize)]
#[serde(deny_unknown_fields)]
pub(super) struct StoredLoop {
    pub states: usize,
    #[serde(rename = "while")]
    pub has_condition: bool,
    pub nodes: Vec<StoredNode>,
    pub outputs: Vec<StoredOutput>,
}

#[derive(Clone, Debug, Serialize, Deserialize)]
#[serde(deny_unknown_fields)]
pub(super) struct StoredOutput {
    pub name: String,
    pub node: Reference,
}

#[derive(Clone, Debug, Serialize, Deserialize)]
#[serde(untagged, expecting = "a node's name or position")]
pub(super) enum Reference {
    Position(usize),
    Name(String),
}

/// A node whose operands are being added.
struct Visit {
    position: usize,
    /// Those that have been added so far.
    operands: SmallVec<[NodeId; 4]>,
}

impl Visit {
    fn of(position: usize) -> Self {
        Self { position, operands: SmallVec::new() }
    }
}

impl NamedBuilder {
    /// An empty builder.
    pub fn new() -> Self {
        Self::default()
    }

    /// Adds an input.
    pub fn input(&mut self, name: &str, ty: Type) -> &mut Self {
        self.add(name, StoredNode { input: Some(ty), ..StoredNode::default() })
    }

    /// Adds a parameter.
    pub fn parameter(&mut self, name: &str, parameter: Parameter) -> &mut Self {
        let stored = Some(StoredParameter::of(&parameter));
        self.add(name, StoredNode { input: Some(parameter.ty()), parameter: stored, ..StoredNode::default() })
    }

    /// Adds a constant.
    pub fn constant(&mut self, name: &str, value: Value) -> &mut Self {
        self.add(name, StoredNode { constant: Some(value.into()), ..StoredNode::default() })
    }

    /// Adds an operation on the nodes with these names.
    pub fn apply(&mut self, name: &str, operation: &str, operands: &[&str]) -> &mut Self {
        let operands = operands.iter().map(|&operand| Reference::Name(operand.into())).collect();
        self.add(name, StoredNode { op: Some(operation.into()), operands, ..StoredNode::default() })
    }

    /// Makes the node named `node` an output.
    pub fn output(&mut self, name: &str, node: &str) -> &mut Self {
        self.outputs.push(StoredOutput { name: name.into(), node: Reference::Name(node.into()) });
        self
    }

    fn add(&mut self, name: &str, node: StoredNode) -> &mut Self {
        self.nodes.push(StoredNode { name: Some(name.into()), ..node });
        self
    }

    /// Makes the program.
    ///
    /// # Errors
    /// If a name is missing or used twice, nodes form a cycle, or [`ProgramBuilder`] refuses a node.
    pub fn build(&self) -> Result<Program> {
        self.build_with(&Catalog::new())
    }

    /// As [`build`](Self::build), with the user's own operations.
    ///
    /// # Errors
    /// As there.
    pub fn build_with(&self, catalog: &Catalog) -> Result<Program> {
        let mut positions = HashMap::new();
        for (position, name) in
            self.nodes.iter().enumerate().filter_map(|(k, node)| Some((k, node.name.as_deref()?)))
        {
            if positions.insert(name, position).is_some() {
                return Err(ErrorKind::DuplicateName(name.into()).into());
            }
        }
        let find = |reference: &Reference| match reference {
            &Reference::Position(position) if position < self.nodes.len() => Ok(position),
            Reference::Position(position) => Err(Error::malformed(format!("there is no node {position}"))),
            Reference::Name(name) => {
                positions.get(&**name).copied().ok_or_else(|| ErrorKind::MissingName(name.clone()).into())
            }
        };

        // The walk is depth first. Its path lies on the heap, so that no program is too deep for the stack.
        let mut builder = ProgramBuilder::with_catalog(catalog);
        builder.reserve(self.nodes.len());
        let mut ids = vec![None; self.nodes.len()];
        let mut entered = vec![false; self.nodes.len()];
        let mut path: Vec<Visit> = Vec::new();
        for root in 0..self.nodes.len() {
            if !std::mem::replace(&mut entered[root], true) {
                path.push(Visit::of(root));
            }
            while let Some(Visit { position, operands }) = path.last_mut() {
                let Some(reference) = self.nodes[*position].operands.get(operands.len()) else {
                    ids[*position] = Some(self.add_to(&mut builder, *position, operands)?);
                    path.pop();
                    continue;
                };
                let next = find(reference).map_err(|error| error.at(self.describe(*position)))?;
                match ids[next] {
                    Some(id) => operands.push(id),
                    None if std::mem::replace(&mut entered[next], true) => {
                        return Err(self.cycle(&path, next));
                    }
                    None => path.push(Visit::of(next)),
                }
            }
        }
        for StoredOutput { name, node } in &self.outputs {
            let position = find(node).map_err(|error| error.at(format_args!("output `{name}`")))?;
            builder.output(name, ids[position].expect("every node was added"))?;
        }
        for StoredOutput { name, node } in &self.gates {
            let add =
                find(node).and_then(|position| builder.require(name, ids[position].expect("it was added")));
            add.map_err(|error| error.at(format_args!("gate `{name}`")))?;
        }
        builder.finish()
    }

    fn add_to(&self, builder: &mut ProgramBuilder, position: usize, operands: &[NodeId]) -> Result<NodeId> {
        let StoredNode { name, input, constant, op, looping, result, parameter, .. } = &self.nodes[position];
        match (name.as_deref(), input, constant, op, looping, result, operands) {
            _ if parameter.is_some() && input.is_none_or(|ty| ty.kind != Kind::Scalar) => {
                Err(Error::malformed("only a scalar \"input\" can be a \"parameter\""))
            }
            (Some(name), Some(ty), None, None, None, None, []) => match parameter {
                Some(stored) => builder.parameter(name, stored.in_unit(ty.unit)),
                None => builder.input(name, *ty),
            },
            (name, None, Some(value), None, None, None, []) => builder.named_constant(name, (**value).clone()),
            (name, None, None, Some(op), None, None, _) => builder.named_apply(name, op, operands),
            (name, None, None, None, Some(stored), None, _) => {
                let StoredLoop { states, has_condition, nodes, outputs } = (**stored).clone();
                let body = Self { nodes, outputs, gates: Vec::new() }.build_with(builder.catalog())?;
                builder.add_loop(name, Loop { body, states, has_condition }, operands)
            }
            (name, None, None, None, None, &Some(result), &[of]) => builder.loop_result(name, of, result),
            _ => Err(Error::malformed(
                "a node is a named \"input\", a \"constant\", or an \"op\", a \"loop\" or a \"result\" with \"operands\"",
            )),
        }
        .map_err(|error| error.at(self.describe(position)))
    }

    fn describe(&self, position: usize) -> String {
        describe(position, self.nodes[position].name.as_deref(), self.nodes[position].op.as_deref())
    }

    fn cycle(&self, path: &[Visit], again: usize) -> Error {
        let members = path.iter().map(|visit| visit.position).skip_while(|&position| position != again);
        ErrorKind::Cycle(
            members.map(|k| self.nodes[k].name.clone().unwrap_or_else(|| k.to_string())).collect(),
        )
        .into()
    }
}

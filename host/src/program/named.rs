//! Building a program from named nodes in any order.

use std::collections::HashMap;

use serde::{Deserialize, Serialize};

use super::{NodeId, Program, ProgramBuilder, describe};
use crate::{Catalog, Error, ErrorKind, Result, Type, Value};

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
    pub(super) nodes: Vec<Draft>,
    pub(super) outputs: Vec<DraftOutput>,
}

/// A node as it is stored: exactly one of `input`, `constant` and `op` is present.
#[derive(Clone, Debug, Default, Serialize, Deserialize)]
#[serde(deny_unknown_fields)]
pub(super) struct Draft {
    #[serde(skip_serializing_if = "Option::is_none")]
    pub name: Option<String>,
    #[serde(skip_serializing_if = "Option::is_none")]
    pub input: Option<Type>,
    #[serde(skip_serializing_if = "Option::is_none")]
    pub constant: Option<Box<Value>>,
    #[serde(skip_serializing_if = "Option::is_none")]
    pub op: Option<String>,
    #[serde(default, skip_serializing_if = "Vec::is_empty")]
    pub operands: Vec<Reference>,
}

#[derive(Clone, Debug, Serialize, Deserialize)]
#[serde(deny_unknown_fields)]
pub(super) struct DraftOutput {
    pub name: String,
    pub node: Reference,
}

#[derive(Clone, Debug, Serialize, Deserialize)]
#[serde(untagged, expecting = "a node's name or position")]
pub(super) enum Reference {
    Position(usize),
    Name(String),
}

impl NamedBuilder {
    /// An empty builder.
    pub fn new() -> Self {
        Self::default()
    }

    /// Adds an input.
    pub fn input(&mut self, name: &str, ty: Type) -> &mut Self {
        self.add(name, Draft { input: Some(ty), ..Draft::default() })
    }

    /// Adds a constant.
    pub fn constant(&mut self, name: &str, value: Value) -> &mut Self {
        self.add(name, Draft { constant: Some(value.into()), ..Draft::default() })
    }

    /// Adds an operation on the nodes with these names.
    pub fn apply(&mut self, name: &str, operation: &str, operands: &[&str]) -> &mut Self {
        let operands = operands.iter().map(|&operand| Reference::Name(operand.into())).collect();
        self.add(name, Draft { op: Some(operation.into()), operands, ..Draft::default() })
    }

    /// Makes the node named `node` an output.
    pub fn output(&mut self, name: &str, node: &str) -> &mut Self {
        self.outputs.push(DraftOutput { name: name.into(), node: Reference::Name(node.into()) });
        self
    }

    fn add(&mut self, name: &str, draft: Draft) -> &mut Self {
        self.nodes.push(Draft { name: Some(name.into()), ..draft });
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
            self.nodes.iter().enumerate().filter_map(|(k, draft)| Some((k, draft.name.as_deref()?)))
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

        // Depth first, with the path on the heap: each entry is a node and its operands so far.
        let mut builder = ProgramBuilder::with_catalog(catalog);
        let (mut ids, mut entered) = (vec![None; self.nodes.len()], vec![false; self.nodes.len()]);
        let mut path: Vec<(usize, Vec<NodeId>)> = Vec::new();
        for root in 0..self.nodes.len() {
            if !std::mem::replace(&mut entered[root], true) {
                path.push((root, Vec::new()));
            }
            while let Some((position, operands)) = path.last_mut() {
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
                    None => path.push((next, Vec::new())),
                }
            }
        }
        for DraftOutput { name, node } in &self.outputs {
            let position = find(node).map_err(|error| error.at(format_args!("output `{name}`")))?;
            builder.output(name, ids[position].expect("every node was added"))?;
        }
        builder.build()
    }

    fn add_to(&self, builder: &mut ProgramBuilder, position: usize, operands: &[NodeId]) -> Result<NodeId> {
        let Draft { name, input, constant, op, .. } = &self.nodes[position];
        match (name.as_deref(), input, constant, op, operands) {
            (Some(name), Some(ty), None, None, []) => builder.input(name, *ty),
            (name, None, Some(value), None, []) => builder.named_constant(name, (**value).clone()),
            (name, None, None, Some(op), _) => builder.named_apply(name, op, operands),
            _ => Err(Error::malformed(
                "a node is a named \"input\", a \"constant\", or an \"op\" with \"operands\"",
            )),
        }
        .map_err(|error| error.at(self.describe(position)))
    }

    fn describe(&self, position: usize) -> String {
        describe(position, self.nodes[position].name.as_deref(), self.nodes[position].op.as_deref())
    }

    fn cycle(&self, path: &[(usize, Vec<NodeId>)], again: usize) -> Error {
        let members = path.iter().map(|&(position, _)| position).skip_while(|&position| position != again);
        ErrorKind::Cycle(
            members.map(|k| self.nodes[k].name.clone().unwrap_or_else(|| k.to_string())).collect(),
        )
        .into()
    }
}

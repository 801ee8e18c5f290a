//! Programs as versioned JSON. `docs/formats.md` describes it.

use serde::de::IgnoredAny;
use serde::{Deserialize, Serialize};

use super::loops::Loop;
use super::named::{Reference, StoredLoop, StoredNode, StoredOutput};
use super::parameters::StoredParameter;
use super::{NamedBuilder, NodeId, Program, Role};
use crate::{Catalog, Limits, Result, stored};

const FORMAT: &str = "mathblocks-program";
const VERSION: u32 = 3;

/// Counts the nodes without allocating.
#[derive(Deserialize)]
struct NodeCount {
    nodes: Vec<IgnoredAny>,
}

#[derive(Deserialize)]
#[serde(deny_unknown_fields)]
struct Stored {
    #[serde(rename = "format")]
    _format: String,
    #[serde(rename = "version")]
    _version: u32,
    nodes: Vec<StoredNode>,
    outputs: Vec<StoredOutput>,
    #[serde(default)]
    gates: Vec<StoredOutput>,
}

/// A JSON list with one item on each line.
fn list(items: impl Iterator<Item = impl Serialize>) -> String {
    let lines: Vec<_> =
        items.map(|item| serde_json::to_string(&item).expect("all keys are strings")).collect();
    format!("[\n    {}\n  ]", lines.join(",\n    "))
}

fn stored_loop(&Loop { ref body, states, has_condition }: &Loop) -> StoredLoop {
    StoredLoop {
        states,
        has_condition,
        nodes: body.stored_nodes().collect(),
        outputs: body.stored_outputs().collect(),
    }
}

impl Program {
    /// The program as JSON, which [`from_json`](Self::from_json) reads back with every bit and name.
    pub fn to_json(&self) -> String {
        // It is the earliest version that holds the program, so that earlier releases can read it.
        let version = match self.parameters().len() {
            1.. => VERSION,
            0 if self.runs_in_stages() => 2,
            0 => 1,
        };
        let nodes = list(self.stored_nodes());
        let outputs = list(self.stored_outputs());
        let gates =
            self.gates().map(|(name, id)| StoredOutput { name: name.into(), node: self.reference(id) });
        let gates =
            if self.gates().len() > 0 { format!(",\n  \"gates\": {}", list(gates)) } else { String::new() };
        format!(
            "{{\n  \"format\": \"{FORMAT}\",\n  \"version\": {version},\n  \"nodes\": {nodes},\n  \"outputs\": {outputs}{gates}\n}}\n"
        )
    }

    fn reference(&self, id: NodeId) -> Reference {
        self.node(id.index())
            .name()
            .map_or(Reference::Position(id.index()), |name| Reference::Name(name.into()))
    }

    fn stored_nodes(&self) -> impl Iterator<Item = StoredNode> {
        self.nodes().map(|node| StoredNode {
            name: node.name().map(Into::into),
            input: node.is_input().then(|| node.ty()),
            parameter: node.parameter().map(StoredParameter::of),
            constant: node.constant().cloned().map(Box::new),
            op: node.operation_id().map(Into::into),
            looping: if let Role::Loop(definition) = node.role() {
                Some(stored_loop(definition).into())
            } else {
                None
            },
            result: if let Role::LoopResult(result) = node.role() { Some(result) } else { None },
            operands: node.operands().map(|id| self.reference(id)).collect(),
        })
    }

    fn stored_outputs(&self) -> impl Iterator<Item = StoredOutput> {
        self.outputs().map(|(name, id)| StoredOutput { name: name.into(), node: self.reference(id) })
    }

    /// Reads a stored program, and checks it as [`NamedBuilder`] does.
    ///
    /// # Errors
    /// If the text is not a program, comes from a newer release, exceeds the default [`Limits`], or does
    /// not pass the checks.
    pub fn from_json(text: &str) -> Result<Self> {
        Self::from_json_with(text, &Catalog::new())
    }

    /// As [`from_json`](Self::from_json), with the user's own operations.
    ///
    /// # Errors
    /// As there.
    pub fn from_json_with(text: &str, catalog: &Catalog) -> Result<Self> {
        Self::from_json_within(text, catalog, Limits::default())
    }

    /// As [`from_json_with`](Self::from_json_with), with other limits on the text's size and its nodes.
    ///
    /// # Errors
    /// As there.
    pub fn from_json_within(text: &str, catalog: &Catalog, limits: Limits) -> Result<Self> {
        limits.check_text_bytes(text.len())?;
        if text.len() > limits.nodes {
            limits.check_nodes(stored::read::<NodeCount>(text, "program", FORMAT, VERSION)?.nodes.len())?;
        }
        let Stored { nodes, outputs, gates, .. } = stored::read(text, "program", FORMAT, VERSION)?;
        NamedBuilder { nodes, outputs, gates }.build_with(catalog)
    }
}

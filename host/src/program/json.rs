//! Programs as versioned JSON. `docs/formats.md` describes it.

use serde::de::IgnoredAny;
use serde::{Deserialize, Serialize};

use super::named::{Reference, StoredNode, StoredOutput};
use super::{NamedBuilder, NodeId, Program};
use crate::{Catalog, Limits, Result, stored};

const FORMAT: &str = "mathblocks-program";
const VERSION: u32 = 1;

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
}

/// A JSON list with one item on each line.
fn list(items: impl Iterator<Item = impl Serialize>) -> String {
    let lines: Vec<_> =
        items.map(|item| serde_json::to_string(&item).expect("all keys are strings")).collect();
    format!("[\n    {}\n  ]", lines.join(",\n    "))
}

impl Program {
    /// The program as JSON, which [`from_json`](Self::from_json) reads back with every bit and name.
    pub fn to_json(&self) -> String {
        let refer = |id: NodeId| {
            self.node(id.index())
                .name()
                .map_or(Reference::Position(id.index()), |name| Reference::Name(name.into()))
        };
        let nodes = list(self.nodes().map(|node| StoredNode {
            name: node.name().map(Into::into),
            input: node.is_input().then(|| node.ty()),
            constant: node.constant().cloned().map(Box::new),
            op: node.operation_id().map(Into::into),
            operands: node.operands().map(refer).collect(),
        }));
        let outputs =
            list(self.outputs().map(|(name, id)| StoredOutput { name: name.into(), node: refer(id) }));
        format!(
            "{{\n  \"format\": \"{FORMAT}\",\n  \"version\": {VERSION},\n  \"nodes\": {nodes},\n  \"outputs\": {outputs}\n}}\n"
        )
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
        let Stored { nodes, outputs, .. } = stored::read(text, "program", FORMAT, VERSION)?;
        NamedBuilder { nodes, outputs }.build_with(catalog)
    }
}

//! Programs as versioned JSON. `docs/formats.md` describes it.

use serde::de::IgnoredAny;
use serde::{Deserialize, Serialize};

use super::named::{Draft, DraftOutput, Reference};
use super::{NamedBuilder, NodeId, Program};
use crate::{Catalog, Error, ErrorKind, Limits, Result};

const FORMAT: &str = "mathblocks-program";
const VERSION: u32 = 1;

/// Read first, so that a newer file is refused for its version and not for what is new in it.
#[derive(Deserialize)]
struct Header {
    format: String,
    version: u32,
}

/// Counts the nodes without allocating.
#[derive(Deserialize)]
struct Census {
    nodes: Vec<IgnoredAny>,
}

#[derive(Deserialize)]
#[serde(deny_unknown_fields)]
struct Stored {
    #[serde(rename = "format")]
    _format: String,
    #[serde(rename = "version")]
    _version: u32,
    nodes: Vec<Draft>,
    outputs: Vec<DraftOutput>,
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
        let refer = |id: &NodeId| {
            self.nodes()[id.index()]
                .name()
                .map_or(Reference::Position(id.index()), |name| Reference::Name(name.into()))
        };
        let nodes = list(self.nodes().iter().map(|node| Draft {
            name: node.name().map(Into::into),
            input: node.is_input().then(|| node.ty()),
            constant: node.constant().cloned().map(Box::new),
            op: node.operation_id().map(Into::into),
            operands: node.operands().iter().map(refer).collect(),
        }));
        let outputs =
            list(self.outputs().map(|(name, id)| DraftOutput { name: name.into(), node: refer(&id) }));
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
        let text = text.trim_start_matches('\u{feff}');
        let unreadable = |error| Error::malformed(format!("not a MathBlocks program: {error}"));
        let Header { format, version } = serde_json::from_str(text).map_err(unreadable)?;
        if format != FORMAT {
            return Err(Error::malformed(format!("the format is {format:?}, not {FORMAT:?}")));
        }
        if version != VERSION {
            let message =
                format!("the program has format version {version}, and this release reads version {VERSION}");
            return Err(ErrorKind::Unsupported(message).into());
        }
        if text.len() > limits.nodes {
            limits.check_nodes(serde_json::from_str::<Census>(text).map_err(unreadable)?.nodes.len())?;
        }
        let Stored { nodes, outputs, .. } = serde_json::from_str(text).map_err(unreadable)?;
        NamedBuilder { nodes, outputs }.build_with(catalog)
    }
}

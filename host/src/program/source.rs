//! Names and line numbers. They stand apart from the nodes, since most nodes have none of their own.

use std::num::NonZeroU32;
use std::ops::Range;

use smallvec::SmallVec;

/// Names that each refer to a node. They share one string, so that a name costs no allocation.
#[derive(Clone, Debug, Default)]
pub struct NameList {
    text: String,
    entries: Vec<NameEntry>,
}

#[derive(Clone, Debug)]
struct NameEntry {
    node: u32,
    span: Range<usize>,
}

impl NameList {
    pub fn len(&self) -> usize {
        self.entries.len()
    }

    /// Each name with its node.
    pub fn iter(&self) -> impl ExactSizeIterator<Item = (&str, u32)> {
        self.entries.iter().map(|entry| (&self.text[entry.span.clone()], entry.node))
    }

    pub fn node(&self, position: usize) -> u32 {
        self.entries[position].node
    }

    /// Adds a name at the end.
    pub fn push(&mut self, name: &str, node: u32) {
        self.insert(self.len(), name, node);
    }

    /// Adds a name to a list that is in the order of its nodes.
    pub fn insert_sorted(&mut self, name: &str, node: u32) {
        self.insert(self.entries.partition_point(|entry| entry.node < node), name, node);
    }

    /// The name of a node, in a list that is in the order of its nodes.
    pub fn find_sorted(&self, node: u32) -> Option<&str> {
        let position = self.entries.binary_search_by_key(&node, |entry| entry.node).ok()?;
        Some(&self.text[self.entries[position].span.clone()])
    }

    fn insert(&mut self, position: usize, name: &str, node: u32) {
        let start = self.text.len();
        self.text.push_str(name);
        self.entries.insert(position, NameEntry { node, span: start..self.text.len() });
    }
}

/// The line of each node, as runs of nodes that share one.
#[derive(Clone, Debug, Default)]
pub struct Lines(SmallVec<[LineRun; 2]>);

#[derive(Clone, Copy, Debug)]
struct LineRun {
    first_node: u32,
    line: Origin,
}

/// Where in a text a node comes from.
#[derive(Clone, Copy, Debug, PartialEq)]
pub struct Origin {
    pub line: NonZeroU32,
    /// If that is in a function, the line of the outermost call.
    pub call: Option<NonZeroU32>,
}

impl Lines {
    /// Says that the nodes from `first_node` on, none of which exists yet, come from this line.
    #[inline]
    pub fn start(&mut self, first_node: u32, line: Origin) {
        match self.0.last_mut() {
            Some(last) if last.line == line => {}
            Some(last) if last.first_node == first_node => last.line = line,
            _ => self.0.push(LineRun { first_node, line }),
        }
    }

    pub fn of(&self, node: u32) -> Option<Origin> {
        self.0[..self.0.partition_point(|run| run.first_node <= node)].last().map(|run| run.line)
    }
}

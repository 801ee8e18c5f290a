//! How large a program's text may be.

use crate::{Error, ErrorKind, Result};

/// Bounds on a program that is read from text. JSON is held to `nodes` and `text_bytes`.
///
/// ```
/// use mathblocks::{Limits, Program, TextOptions};
///
/// let options = TextOptions::default().limits(Limits::default().nesting(2));
/// assert!(Program::from_expression("((1))", &options).is_ok());
/// assert!(Program::from_expression("(((1)))", &options).is_err());
/// ```
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
#[non_exhaustive]
pub struct Limits {
    /// How many brackets, signs and powers may be open at once. The default is 1,000.
    pub nesting: usize,
    /// The most nodes. The default is 2^22, and no program has more than 2^26.
    pub nodes: usize,
    /// The most bytes in a line of a formula. The default is 1 MiB.
    pub line_bytes: usize,
    /// The most bytes in the whole text. The default is 256 MiB.
    pub text_bytes: usize,
}

impl Default for Limits {
    fn default() -> Self {
        Self { nesting: 1000, nodes: 1 << 22, line_bytes: 1 << 20, text_bytes: 256 << 20 }
    }
}

#[inline]
fn check(found: usize, limit: usize, subject: &str, counted: &str) -> Result<()> {
    if found > limit { Err(exceeded(limit, subject, counted)) } else { Ok(()) }
}

#[cold]
fn exceeded(limit: usize, subject: &str, counted: &str) -> Error {
    ErrorKind::TooLarge(format!("{subject} exceeds the limit of {limit} {counted}")).into()
}

impl Limits {
    /// These limits with another on nesting.
    #[must_use]
    pub fn nesting(self, nesting: usize) -> Self {
        Self { nesting, ..self }
    }

    /// These limits with another on nodes.
    #[must_use]
    pub fn nodes(self, nodes: usize) -> Self {
        Self { nodes, ..self }
    }

    /// These limits with another on a line's length.
    #[must_use]
    pub fn line_bytes(self, line_bytes: usize) -> Self {
        Self { line_bytes, ..self }
    }

    /// These limits with another on the text's length.
    #[must_use]
    pub fn text_bytes(self, text_bytes: usize) -> Self {
        Self { text_bytes, ..self }
    }

    pub(crate) fn check_nesting(self, depth: usize) -> Result<()> {
        check(depth, self.nesting, "the nesting", "levels")
    }

    pub(crate) fn check_nodes(self, count: usize) -> Result<()> {
        check(count, self.nodes, "the program", "nodes")
    }

    pub(crate) fn check_text_bytes(self, bytes: usize) -> Result<()> {
        check(bytes, self.text_bytes, "the text", "bytes")
    }

    pub(crate) fn check_lines(self, text: &str) -> Result<()> {
        if text.len() > self.line_bytes {
            let mut start = 0;
            for line in text.as_bytes().split(|byte| matches!(byte, b'\n' | b'\r')) {
                check(line.len(), self.line_bytes, "the line's length", "bytes")
                    .map_err(|error| error.in_text(text, start))?;
                start += line.len() + 1;
            }
        }
        Ok(())
    }
}

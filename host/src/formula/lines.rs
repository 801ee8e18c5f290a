//! The line numbers of places in a text.

use std::num::NonZeroU32;

/// Counts lines while a parser moves forward, so that each byte is looked at once.
#[derive(Clone)]
pub struct LineCounter<'a> {
    text: &'a [u8],
    offset: usize,
    line: NonZeroU32,
}

impl<'a> LineCounter<'a> {
    pub fn new(text: &'a str) -> Self {
        Self { text: text.as_bytes(), offset: 0, line: NonZeroU32::MIN }
    }

    /// The line of the byte at `offset`, which is not before that of an earlier call.
    pub fn line_at(&mut self, offset: usize) -> NonZeroU32 {
        while self.offset < offset {
            match self.text[self.offset..] {
                [b'\r', b'\n', ..] => {}
                [b'\r' | b'\n', ..] => self.line = self.line.saturating_add(1),
                _ => {}
            }
            self.offset += 1;
        }
        self.line
    }
}

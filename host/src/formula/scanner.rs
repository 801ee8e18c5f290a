//! A place in a formula's text, and the words and symbols there.

use std::borrow::Cow;
use std::fmt::Display;

use serde::de::DeserializeOwned;

use crate::error::abridged;
use crate::{Error, Result};

/// The words that are a name only in quotes.
pub const RESERVED: [&str; 5] = ["and", "or", "not", "true", "false"];

pub fn is_word_part(c: char) -> bool {
    c.is_alphanumeric() || c == '_'
}

/// The word that `text` starts with, which may be empty.
pub fn leading_word(text: &str) -> &str {
    if !text.starts_with(|c: char| c.is_alphabetic() || c == '_') {
        return "";
    }
    &text[..text.find(|c| !is_word_part(c)).unwrap_or(text.len())]
}

/// A copy looks ahead.
#[derive(Clone, Copy)]
pub struct Scanner<'a> {
    text: &'a str,
    pub offset: usize,
    /// Inside brackets, a line's end is only space.
    pub open_brackets: usize,
}

impl<'a> Scanner<'a> {
    pub fn new(text: &'a str) -> Self {
        Self { text, offset: 0, open_brackets: 0 }
    }

    #[inline]
    pub fn rest(&self) -> &'a str {
        &self.text[self.offset..]
    }

    /// The text from an earlier offset up to here.
    pub fn between(&self, start: usize) -> &'a str {
        &self.text[start..self.offset]
    }

    /// Passes space and comments, and gives the text after them.
    #[inline]
    pub fn ahead(&mut self) -> &'a str {
        match self.text.as_bytes().get(self.offset) {
            Some(byte) if byte.is_ascii_graphic() && *byte != b'#' => self.rest(),
            _ => self.skip_space(),
        }
    }

    fn skip_space(&mut self) -> &'a str {
        let ends_line = |c| matches!(c, '\n' | '\r');
        // Files that were joined hold a byte order mark in the middle.
        let is_space = |c: char| c.is_whitespace() || c == '\u{feff}';
        let mut rest = self.rest();
        loop {
            rest = rest.trim_start_matches(|c| is_space(c) && (self.open_brackets > 0 || !ends_line(c)));
            if !rest.starts_with('#') {
                self.offset = self.text.len() - rest.len();
                return rest;
            }
            rest = rest.trim_start_matches(|c| !ends_line(c));
        }
    }

    /// The offset of the next word or symbol.
    pub fn start(&mut self) -> usize {
        self.ahead();
        self.offset
    }

    /// Passes this symbol, or this whole word, if it comes next.
    #[inline(always)]
    pub fn eat(&mut self, token: &str) -> bool {
        let is_word = || token.ends_with(is_word_part);
        // Most tries fail at the first byte, which spares a call to compare the rest.
        let ahead = Some(self.ahead()).filter(|ahead| ahead.as_bytes().first() == token.as_bytes().first());
        let after = ahead.and_then(|ahead| ahead.strip_prefix(token));
        let found = after.is_some_and(|after| !(is_word() && after.starts_with(is_word_part)));
        self.offset += if found { token.len() } else { 0 };
        found
    }

    pub fn expect(&mut self, token: &str) -> Result<()> {
        if self.eat(token) { Ok(()) } else { Err(self.expected(format_args!("`{token}`"))) }
    }

    pub fn at_statement_end(&mut self) -> bool {
        matches!(self.ahead().bytes().next(), None | Some(b'\n' | b'\r' | b';'))
    }

    /// Passes this symbol or word if it comes next, on this line or a later one.
    pub fn eat_ahead(&mut self, token: &str) -> bool {
        let mut ahead = Self { open_brackets: 1, ..*self };
        let found = ahead.eat(token);
        self.offset = if found { ahead.offset } else { self.offset };
        found
    }

    /// Passes empty statements, and tells whether another follows.
    pub fn next_statement(&mut self) -> bool {
        while self.at_statement_end() && !self.rest().is_empty() {
            self.offset += 1;
        }
        !self.rest().is_empty()
    }

    /// A word, or any text in quotes.
    pub fn name(&mut self) -> Result<Cow<'a, str>> {
        if self.ahead().starts_with('"') {
            return self.json("name in quotes").map(Cow::Owned);
        }
        match leading_word(self.rest()) {
            "" => Err(self.expected("a name")),
            word if RESERVED.contains(&word) => {
                Err(self
                    .fault(self.offset, format_args!("`{word}` is reserved; as a name, write \"{word}\"")))
            }
            word => {
                self.offset += word.len();
                Ok(word.into())
            }
        }
    }

    /// Passes a name, and tells whether there was one. Making an error reads the whole text, so this makes none for a word.
    pub fn skip_name(&mut self) -> bool {
        let word = leading_word(self.ahead());
        self.offset += word.len();
        !word.is_empty() || self.rest().starts_with('"') && self.name().is_ok()
    }

    /// The JSON that comes next.
    pub fn json<T: DeserializeOwned>(&mut self, what: &str) -> Result<T> {
        let mut stream = serde_json::Deserializer::from_str(self.rest()).into_iter();
        match stream.next() {
            Some(Ok(item)) => {
                self.offset += stream.byte_offset();
                Ok(item)
            }
            Some(Err(error)) => {
                // Its own line and column count from here, and would mislead.
                let message = error.to_string();
                let cause = abridged(message.split(" at line ").next().unwrap_or_default(), 400);
                Err(self.fault(self.offset, format_args!("in this {what}: {cause}")))
            }
            None => Err(self.expected(format_args!("a {what}"))),
        }
    }

    pub fn locate(&self, offset: usize, error: Error) -> Error {
        error.in_text(self.text, offset)
    }

    /// An error of the function that is called at `offset`.
    pub fn locate_call(&self, offset: usize, function: &str, error: Error) -> Error {
        error.in_call(function, self.text, offset)
    }

    pub fn fault(&self, offset: usize, message: impl Display) -> Error {
        self.locate(offset, Error::malformed(message))
    }

    /// Says what should have come next, and what did.
    pub fn expected(&mut self, wanted: impl Display) -> Error {
        let rest = self.ahead();
        let word = &rest[..rest.find(|c| !is_word_part(c)).unwrap_or(rest.len())];
        let found = match rest.chars().next() {
            None => "the end of the text".into(),
            Some('\n' | '\r') => "the end of the line".into(),
            Some(_) if !word.is_empty() => format!("`{}`", abridged(word, 60)),
            Some('=') if !rest.starts_with("==") => "`=`; a comparison is `==`".into(),
            Some('%') => "`%`; a remainder is `modulo(x, y)`".into(),
            Some('?') => "`?`; a choice is `where(condition, x, y)`".into(),
            Some(c) if c.is_ascii_graphic() => format!("`{c}`"),
            Some(c) => format!("the character {c:?} (U+{:04X})", u32::from(c)),
        };
        self.fault(self.offset, format_args!("expected {wanted}, found {found}"))
    }
}

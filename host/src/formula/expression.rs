//! Expressions, by operator precedence. What is still open lies on the heap, so nothing recurses.

use std::borrow::Cow;
use std::num::NonZeroU32;

use smallvec::SmallVec;

use super::compose::Operand;
use super::names::Function;
use super::operator::{INFIX, Level, NEGATE, NOT, Operator};
use super::parser::Parser;
use super::scanner::{is_word_part, leading_word};
use crate::catalog::Prefix;
use crate::{Result, Value};

/// The most characters in a function's name without quotes. It bounds the look ahead in `a-b-c-...`.
const MAX_FUNCTION_NAME: usize = 100;

enum Open {
    Operator(Operator),
    Group,
    /// A function, and where its operands start on their stack.
    Call(Function, usize),
}

impl Open {
    fn nests(&self) -> bool {
        !matches!(self, Self::Operator(operator) if !operator.nests())
    }
}

/// Where an operator or a bracket stands in the text.
#[derive(Clone, Copy)]
struct Start {
    offset: usize,
    line: NonZeroU32,
}

#[derive(Default)]
struct Stacks {
    open: SmallVec<[(Open, Start); 24]>,
    operands: SmallVec<[Operand; 24]>,
    depth: usize,
}

impl Stacks {
    fn pop(&mut self) -> Option<(Open, Start)> {
        self.open.pop().inspect(|(open, _)| self.depth -= usize::from(open.nests()))
    }

    fn top_operator(&self) -> Option<Operator> {
        if let Some(&(Open::Operator(operator), _)) = self.open.last() { Some(operator) } else { None }
    }
}

impl Parser<'_> {
    pub(super) fn expression(&mut self) -> Result<Operand> {
        let mut stacks = Stacks::default();
        loop {
            self.operand(&mut stacks)?;
            while self.scanner.open_brackets > 0 && self.scanner.eat(")") {
                self.close(&mut stacks)?;
            }
            let start = self.scanner.start();
            let next = self.scanner.rest().bytes().next();
            let mut candidates = INFIX.iter().filter(|operator| operator.symbol.bytes().next() == next);
            if let Some(&operator) = candidates.find(|operator| self.scanner.eat(operator.symbol)) {
                self.infix(&mut stacks, operator, start)?;
                continue;
            }
            self.apply_operators(&mut stacks, Level::Or)?;
            match (stacks.open.last(), &*stacks.operands) {
                (None, &[result]) => return Ok(result),
                (Some((Open::Call(..), _)), _) if self.scanner.eat(",") => {}
                (Some(&(_, opened)), _) if self.scanner.rest().is_empty() => {
                    return Err(self.scanner.fault(opened.offset, "the `(` here is never closed by a `)`"));
                }
                (Some((Open::Call(..), _)), _) => {
                    return Err(self.scanner.expected("an operator, `,` or `)`"));
                }
                _ => return Err(self.scanner.expected("an operator or `)`")),
            }
        }
    }

    fn infix(&mut self, stacks: &mut Stacks, operator: Operator, start: usize) -> Result<()> {
        match operator.level {
            // `a ^ b ^ c` is `a ^ (b ^ c)`.
            Level::Power => {}
            Level::Comparison => {
                self.apply_operators(stacks, Level::Sum)?;
                if stacks.top_operator().is_some_and(|open| open.level == Level::Comparison) {
                    return Err(self
                        .scanner
                        .fault(start, "comparisons do not chain; write `a < b and b < c`"));
                }
            }
            level => self.apply_operators(stacks, level)?,
        }
        self.open(stacks, Open::Operator(operator), start)
    }

    fn open(&mut self, stacks: &mut Stacks, open: Open, start: usize) -> Result<()> {
        stacks.depth += usize::from(open.nests());
        self.composer
            .limits
            .check_nesting(stacks.depth)
            .map_err(|error| self.scanner.locate(start, error))?;
        self.scanner.open_brackets += usize::from(!matches!(open, Open::Operator(_)));
        stacks.open.push((open, Start { offset: start, line: self.lines.line_at(start) }));
        Ok(())
    }

    /// Applies the open operators that bind at least as tightly as `level`.
    fn apply_operators(&mut self, stacks: &mut Stacks, level: Level) -> Result<()> {
        while stacks.top_operator().is_some_and(|operator| operator.level >= level)
            && let Some((Open::Operator(operator), start)) = stacks.pop()
        {
            let first = stacks.operands.len() - if operator.is_prefix() { 1 } else { 2 };
            self.apply(stacks, &Function::built_in(operator.function), first, start)?;
        }
        Ok(())
    }

    /// Ends the innermost bracket.
    fn close(&mut self, stacks: &mut Stacks) -> Result<()> {
        self.apply_operators(stacks, Level::Or)?;
        self.scanner.open_brackets -= 1;
        match stacks.pop() {
            Some((Open::Call(function, first), start)) => self.apply(stacks, &function, first, start),
            _ => Ok(()),
        }
    }

    fn apply(&mut self, stacks: &mut Stacks, function: &Function, first: usize, start: Start) -> Result<()> {
        self.composer.builder.set_line(start.line);
        let result = self.composer.call(function, &stacks.operands[first..]);
        let result = result.map_err(|error| self.scanner.locate(start.offset, error))?;
        self.draws.extend(self.composer.as_draw(result).map(|node| (node, start.offset)));
        stacks.operands.truncate(first);
        stacks.operands.push(result);
        Ok(())
    }

    /// Reads on until one more operand is complete.
    fn operand(&mut self, stacks: &mut Stacks) -> Result<()> {
        loop {
            let start = self.scanner.start();
            self.composer.builder.set_line(self.lines.line_at(start));
            let open = if let Some(value) = self.literal()? {
                let operand = self.composer.literal(value).and_then(|operand| {
                    self.composer.limits.check_nodes(stacks.operands.len()).map(|()| operand)
                });
                stacks.operands.push(operand.map_err(|error| self.scanner.locate(start, error))?);
                return Ok(());
            } else if self.scanner.eat("(") {
                Open::Group
            } else if self.scanner.eat("-") {
                Open::Operator(NEGATE)
            } else if self.scanner.eat("+") {
                continue;
            } else if self.keyword("not") || self.scanner.eat("!") || self.scanner.eat("~") {
                Open::Operator(NOT)
            } else if matches!(stacks.open.last(), Some((Open::Call(..), _))) && self.scanner.eat(")") {
                // No operands, or a comma after the last.
                return self.close(stacks);
            } else if let Some(function) = self.function()? {
                Open::Call(function, stacks.operands.len())
            } else if self.scanner.rest().starts_with('"') || !leading_word(self.scanner.rest()).is_empty() {
                stacks.operands.push(self.variable()?);
                return Ok(());
            } else {
                return Err(self.scanner.expected("a number, a name or `(`"));
            };
            self.open(stacks, open, start)?;
        }
    }

    /// Passes this word, unless it starts a longer name such as `not-equal`.
    fn keyword(&mut self, word: &str) -> bool {
        let rest = self.scanner.ahead();
        rest.starts_with(word) && function_name(rest) == word && self.scanner.eat(word)
    }

    fn literal(&mut self) -> Result<Option<Value>> {
        let mut signed = self.scanner;
        if signed.eat("-") && signed.at_number() {
            let value = signed.quantity(-1.0)?;
            // `-2 ^ x` is `-(2 ^ x)`.
            if signed.ahead().starts_with('^') || signed.rest().starts_with("**") {
                return Ok(None);
            }
            self.scanner = signed;
            return Ok(Some(value));
        }
        match self.scanner.rest().bytes().next() {
            Some(b'[') => self.scanner.list().map(Some),
            Some(b'{') => self.scanner.json("value").map(Some),
            _ if self.scanner.at_number() => self.scanner.quantity(1.0).map(Some),
            _ if self.keyword("true") => Ok(Some(Value::boolean(true))),
            _ => Ok(self.keyword("false").then(|| Value::boolean(false))),
        }
    }

    /// Passes a function's name and its `(`, if they come next.
    fn function(&mut self) -> Result<Option<Function>> {
        let start = self.scanner.offset;
        let rest = self.scanner.rest();
        let mut after = self.scanner;
        let catalog = self.composer.builder.catalog();
        if rest.starts_with('"') {
            let name = after.name()?;
            if !after.eat("(") {
                return Ok(None);
            }
            self.scanner = after;
            return Function::find(&name, catalog).map(Some).map_err(|error| after.locate(start, error));
        }
        let (prefix, unprefixed) = Prefix::split(rest);
        let is_bare = prefix == Prefix::NONE;
        let name = function_name(unprefixed.trim_start_matches([' ', '\t']));
        after.offset += rest.len() - unprefixed.trim_start_matches([' ', '\t']).len() + name.len();
        let first = leading_word(name);
        let is_call = !name.is_empty() && after.eat("(");
        let follows = &name[first.len()..];
        if !is_call {
            let is_identifier = !is_bare || follows.starts_with('.');
            return if is_identifier { Err(after.expected("a function's name and `(`")) } else { Ok(None) };
        }
        let written = if is_bare { Cow::Borrowed(name) } else { format!("{prefix}{name}").into() };
        let may_subtract = is_bare && follows.starts_with('-');
        let found = match Function::lookup(&written, catalog) {
            Some(function) if may_subtract && !name.contains('.') && self.reads_as_subtraction(name) => {
                if !function.is_original() {
                    return Ok(None);
                }
                let joined = name.replace('-', "_");
                let spaced = name.replacen('-', " - ", 1);
                let message = format!("`{name}` is ambiguous; write `{joined}` to call it, or `{spaced}`");
                return Err(after.fault(start, message));
            }
            Some(function) => function,
            None if may_subtract && self.knows(first) => return Ok(None),
            None => match Function::find(&written, catalog) {
                Err(error) if may_subtract && error.suggestion().is_none() && self.ends_in_function(name) => {
                    return Ok(None);
                }
                result => result.map_err(|error| after.locate(start, error))?,
            },
        };
        self.scanner = after;
        Ok(Some(found))
    }

    fn is_function(&self, name: &str) -> bool {
        Function::lookup(name, self.composer.builder.catalog()).is_some_and(|function| function.is_original())
    }

    /// Whether `a-b-f` is known names, less a function.
    fn reads_as_subtraction(&self, mut name: &str) -> bool {
        while let Some((_, rest)) = name.split_once('-').filter(|(first, _)| self.knows(first)) {
            if self.is_function(rest) {
                return true;
            }
            name = rest;
        }
        false
    }

    fn ends_in_function(&self, name: &str) -> bool {
        name.match_indices('-').any(|(hyphen, _)| self.is_function(&name[hyphen + 1..]))
    }
}

/// The start of `text` that has the form `word-word.word@1`.
pub fn function_name(text: &str) -> &str {
    let mut end = leading_word(text).len();
    while (1..MAX_FUNCTION_NAME).contains(&end)
        && let Some(next) = text[end..].strip_prefix(['-', '.'])
        && next.starts_with(is_word_part)
    {
        end += 1 + next.find(|c| !is_word_part(c)).unwrap_or(next.len());
    }
    let version = text[end..].strip_prefix('@').filter(|_| end > 0).unwrap_or_default();
    match version.len() - version.trim_start_matches(|c: char| c.is_ascii_digit()).len() {
        0 => &text[..end],
        digits => &text[..end + 1 + digits],
    }
}

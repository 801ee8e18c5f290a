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
use crate::value::digest::Hasher;
use crate::{Error, Result, Value};

/// The most characters in a function's name without quotes. It bounds the look ahead in `a-b-c-...`.
const MAX_FUNCTION_NAME: usize = 100;

/// As in `random.labelled-stream`.
const STREAMS_PER_LABEL: f64 = (1_u64 << 37) as f64;

enum Open {
    Operator(Operator),
    Group,
    /// What a list of operands is for, and where they start on their stack.
    Call(Target, usize),
}

enum Target {
    Function(Function),
    /// The function with this position among those of the text.
    Defined(usize),
    /// The first operand, at the indices that follow.
    Index,
    List,
}

impl Open {
    /// The bracket that ends it, unless it is an operator.
    fn closer(&self) -> &'static str {
        if matches!(self, Self::Call(Target::Index | Target::List, _)) { "]" } else { ")" }
    }

    fn nests(&self) -> bool {
        !matches!(self, Self::Operator(operator) if !operator.nests())
    }
}

/// Where an operator or a bracket stands in the text.
#[derive(Clone, Copy)]
pub struct Start {
    pub offset: usize,
    pub line: NonZeroU32,
}

#[derive(Default)]
struct Stacks {
    open: SmallVec<[(Open, Start); 24]>,
    operands: SmallVec<[Operand; 24]>,
    depth: usize,
    /// How many of the open ones are brackets.
    brackets: usize,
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
            while stacks.brackets > 0 && self.scanner.ahead().starts_with([')', ']']) {
                self.close(&mut stacks)?;
            }
            let start = self.scanner.start();
            if self.scanner.eat("[") {
                let array = stacks.operands.len() - 1;
                self.open(&mut stacks, Open::Call(Target::Index, array), start)?;
                continue;
            }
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
                _ => return Err(self.unclosed(&stacks)),
            }
        }
    }

    /// The error where the innermost bracket neither goes on nor ends.
    fn unclosed(&mut self, stacks: &Stacks) -> Error {
        let Some((open, opened)) = stacks.open.last() else { return self.scanner.expected("an operator") };
        let closer = open.closer();
        match open {
            _ if self.scanner.rest().is_empty() => {
                let opener = if closer == ")" { "(" } else { "[" };
                self.scanner
                    .fault(opened.offset, format_args!("the `{opener}` here is never closed by a `{closer}`"))
            }
            Open::Call(..) => self.scanner.expected(format_args!("an operator, `,` or `{closer}`")),
            _ => self.scanner.expected("an operator or `)`"),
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
        let is_bracket = usize::from(!matches!(open, Open::Operator(_)));
        self.scanner.open_brackets += is_bracket;
        stacks.brackets += is_bracket;
        stacks.open.push((open, Start { offset: start, line: self.lines.line_at(start) }));
        Ok(())
    }

    /// Applies the open operators that bind at least as tightly as `level`.
    fn apply_operators(&mut self, stacks: &mut Stacks, level: Level) -> Result<()> {
        while stacks.top_operator().is_some_and(|operator| operator.level >= level)
            && let Some((Open::Operator(operator), start)) = stacks.pop()
        {
            let first = stacks.operands.len() - if operator.is_prefix() { 1 } else { 2 };
            self.apply(stacks, &Target::Function(Function::built_in(operator.function)), first, start)?;
        }
        Ok(())
    }

    /// Passes the end of the innermost bracket.
    fn close(&mut self, stacks: &mut Stacks) -> Result<()> {
        self.apply_operators(stacks, Level::Or)?;
        if !stacks.open.last().is_some_and(|(open, _)| self.scanner.eat(open.closer())) {
            return Err(self.unclosed(stacks));
        }
        self.scanner.open_brackets -= 1;
        stacks.brackets -= 1;
        match stacks.pop() {
            Some((Open::Call(target, first), start)) => self.apply(stacks, &target, first, start),
            _ => Ok(()),
        }
    }

    fn apply(&mut self, stacks: &mut Stacks, target: &Target, first: usize, start: Start) -> Result<()> {
        self.set_origin(start);
        let operands = &stacks.operands[first..];
        let result = match target {
            Target::Function(function) if function.differentiates(operands.len()) => {
                self.derivative(operands)
            }
            Target::Function(function) => self.composer.call(function, operands),
            Target::Index => self.composer.index(operands),
            Target::List if operands.is_empty() => {
                Value::vector(Vec::new()).and_then(|empty| self.composer.literal(empty))
            }
            Target::List => self.composer.list(operands),
            &Target::Defined(position) => match self.call_function(position, operands, start)?[..] {
                [result] => Ok(result),
                ref several => Err(Error::malformed(format!(
                    "this function returns {} values; name them, as in `a, b = f(x)`",
                    several.len()
                ))),
            },
        };
        let result = result.map_err(|error| self.scanner.locate(start.offset, error))?;
        // A function may come from another text, so a draw within it is placed at the call.
        let place = self
            .functions
            .outermost_call
            .filter(|_| self.loops.iter().all(|open| !open.is_in_function))
            .unwrap_or(start);
        self.draws.extend(self.composer.as_draw(result).map(|node| (node, place.offset)));
        stacks.operands.truncate(first);
        stacks.operands.push(result);
        Ok(())
    }

    /// Reads on until one more operand is complete.
    fn operand(&mut self, stacks: &mut Stacks) -> Result<()> {
        loop {
            let here = self.here();
            let start = here.offset;
            self.set_origin(here);
            let open = if let Some(value) = self.literal()? {
                let operand = self.composer.literal(value).and_then(|operand| {
                    self.composer.limits.check_nodes(stacks.operands.len())?;
                    // Only a bare number may count from the end of an array.
                    let is_index = matches!(stacks.open.last(), Some((Open::Call(Target::Index, _), _)));
                    if is_index { Ok(operand) } else { self.note_literal(operand, start) }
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
            } else if matches!(stacks.open.last(), Some((Open::Call(..), _)))
                && self.scanner.rest().starts_with([')', ']'])
            {
                // No operands, or a comma after the last.
                return self.close(stacks);
            } else if self.scanner.eat("[") {
                Open::Call(Target::List, stacks.operands.len())
            } else if let Some(label) = self.stream_label()? {
                let has_step = self.scanner.eat(",");
                // The stream without a step has the last number of its label, which no step reaches.
                let label = f64::from(label);
                stacks.operands.push(Operand::Number(if has_step {
                    label
                } else {
                    (label + 1.0) * STREAMS_PER_LABEL - 1.0
                }));
                if !has_step {
                    return self.scanner.expect(")");
                }
                let function = Function::find("random.labelled-stream@1", &crate::Catalog::new())?;
                Open::Call(Target::Function(function), stacks.operands.len() - 1)
            } else if let Some(target) = self.function()? {
                Open::Call(target, stacks.operands.len())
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
            Some(b'[') if self.scanner.at_list_of_expressions() => Ok(None),
            Some(b'[') => self.scanner.list().map(Some),
            Some(b'{') => self.scanner.json("value").map(Some),
            _ if self.scanner.at_number() => self.scanner.quantity(1.0).map(Some),
            _ if self.keyword("true") => Ok(Some(Value::boolean(true))),
            _ => Ok(self.keyword("false").then(|| Value::boolean(false))),
        }
    }

    /// Passes `stream("name"` if that comes next, and gives the name's label. Stored formulas depend on it.
    fn stream_label(&mut self) -> Result<Option<u16>> {
        let mut after = self.scanner;
        let is_call = after.eat("stream") && after.eat("(");
        if !is_call || self.functions.find("stream").is_some() || self.is_function("stream") {
            return Ok(None);
        }
        if !after.ahead().starts_with('"') {
            return Err(after.expected("a name in quotes, as in `stream(\"spot\", t)`"));
        }
        let start = after.offset;
        let name = after.name()?;
        let digest = Hasher::new("mathblocks stream 1").bytes(&*name).finish();
        let label = 1
            + (u64::from_le_bytes(*digest.as_bytes().first_chunk().expect("32 bytes")) % u64::from(u16::MAX))
                as u16;
        let earlier = self.streams.entry(label).or_insert(name.clone());
        if *earlier != name {
            let [earlier, name] = [&*earlier, &name].map(|name| crate::error::abridged(name, 60));
            return Err(after.fault(
                start,
                format_args!("the streams {earlier:?} and {name:?} have the same number; rename one"),
            ));
        }
        self.scanner = after;
        Ok(Some(label))
    }

    /// Passes a function's name and its `(`, if they come next.
    fn function(&mut self) -> Result<Option<Target>> {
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
            let built_in = || {
                Function::find(&name, catalog)
                    .map(Target::Function)
                    .map_err(|error| after.locate(start, error))
            };
            return self
                .functions
                .find(&name)
                .map_or_else(built_in, |position| Ok(Target::Defined(position)))
                .map(Some);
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
        if let Some(position) = self.functions.find(&written) {
            self.scanner = after;
            return Ok(Some(Target::Defined(position)));
        }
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
            None if self.functions.is_out_of_sight(&written) => {
                return Err(after.fault(start, "a function can call only those above it, and never itself"));
            }
            None => match Function::find(&written, catalog) {
                Err(error) if may_subtract && error.suggestion().is_none() && self.ends_in_function(name) => {
                    return Ok(None);
                }
                result => result.map_err(|error| after.locate(start, error))?,
            },
        };
        self.scanner = after;
        Ok(Some(Target::Function(found)))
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

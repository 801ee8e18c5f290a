//! `fn`. A function's text is read again for each call, so it is typed there, and its nodes are the caller's.

use super::compose::Operand;
use super::expression::Start;
use super::lines::LineCounter;
use super::parser::Parser;
use super::scanner::{Scanner, leading_word};
use super::scope::{Local, Name};
use crate::error::abridged;
use crate::{Error, ErrorKind, Result};

/// The most calls within each other.
const MAX_CALL_DEPTH: usize = 32;

pub struct Definition<'a> {
    name: Name<'a>,
    parameters: Vec<Name<'a>>,
    /// At its `=` or its `{`.
    body: Scanner<'a>,
    lines: LineCounter<'a>,
    bytes: usize,
    visible_globals: usize,
}

/// The functions of a text, and the calls that are being read.
#[derive(Default)]
pub struct Functions<'a> {
    definitions: Vec<Definition<'a>>,
    positions: foldhash::HashMap<Name<'a>, usize>,
    /// The position of the function of each call, from the outermost.
    active: Vec<usize>,
    pub outermost_call: Option<Start>,
    /// How much text the calls have read again.
    bytes_read: usize,
}

impl Functions<'_> {
    /// The position of the function with this name. One that is being read sees only those above it.
    #[inline]
    pub fn find(&self, name: &str) -> Option<usize> {
        self.positions
            .get(name)
            .copied()
            .filter(|&position| self.active.last().is_none_or(|&caller| position < caller))
    }

    /// Whether this name is of a function that the one being read cannot call.
    pub fn is_out_of_sight(&self, name: &str) -> bool {
        self.positions.contains_key(name) && self.find(name).is_none()
    }

    pub fn is_inside(&self) -> bool {
        !self.active.is_empty()
    }
}

impl Scanner<'_> {
    /// Passes the rest of a statement, with all that its brackets hold.
    pub fn skip_statement(&mut self) -> Result<()> {
        let mut open = Vec::new();
        while !(open.is_empty() && self.at_statement_end()) {
            let start = self.start();
            match self.rest().chars().next() {
                None => return Err(self.fault(open[0], "the bracket here is never closed")),
                Some('"') => {
                    self.name()?;
                    continue;
                }
                Some('(' | '[' | '{') => open.push(start),
                Some(')' | ']' | '}') if open.pop().is_none() => {
                    return Err(self.expected("the end of the line"));
                }
                Some(_) => {}
            }
            self.offset += self.rest().chars().next().map_or(0, char::len_utf8);
        }
        Ok(())
    }

    /// Whether this word comes next, and then a name. Earlier releases refused that, so only then is the word a keyword.
    pub fn at_keyword(&self, word: &str) -> bool {
        let mut ahead = *self;
        ahead.eat(word) && (ahead.ahead().starts_with('"') || !leading_word(ahead.rest()).is_empty())
    }
}

impl<'a> Parser<'a> {
    /// `fn name(a, b) = expression`, or `fn name(a, b) { statements; return c, d }`.
    pub(super) fn define_function(&mut self) -> Result<()> {
        self.scanner.expect("fn")?;
        let start = self.scanner.start();
        let name = self.scanner.name()?;
        self.scanner.expect("(")?;
        self.scanner.open_brackets += 1;
        let mut parameters = Vec::new();
        let mut seen = foldhash::HashSet::default();
        while !self.scanner.eat(")") {
            let start = self.scanner.start();
            let parameter = self.scanner.name()?;
            if !seen.insert(parameter.clone()) {
                return Err(self
                    .scanner
                    .locate(start, ErrorKind::DuplicateName(abridged(&parameter, 100)).into()));
            }
            parameters.push(parameter);
            if !self.scanner.eat(",") && !self.scanner.ahead().starts_with(')') {
                return Err(self.scanner.expected("`,` or `)`"));
            }
        }
        self.scanner.open_brackets -= 1;
        if self.scanner.eat_ahead("{") {
            self.scanner.offset -= 1;
        } else if !self.scanner.ahead().starts_with('=') {
            return Err(self.scanner.expected("`=` or `{`"));
        }
        let body = self.scanner;
        self.lines.line_at(body.offset);
        self.scanner.skip_statement()?;
        let functions = &mut self.functions;
        if functions.positions.insert(name.clone(), functions.definitions.len()).is_some() {
            return Err(self.scanner.locate(start, ErrorKind::DuplicateName(abridged(&name, 100)).into()));
        }
        functions.definitions.push(Definition {
            name,
            parameters,
            body,
            lines: self.lines.clone(),
            bytes: self.scanner.offset - body.offset,
            // Inputs that the options declare count as defined first.
            visible_globals: self.names.global_count.max(1),
        });
        self.names.global_count = self.names.global_count.max(1);
        Ok(())
    }

    /// The results of the function at this position, which is called at `start`.
    pub(super) fn call_function(
        &mut self,
        position: usize,
        arguments: &[Operand],
        start: Start,
    ) -> Result<Vec<Operand>> {
        self.check_call(position, arguments.len())
            .map_err(|error| self.scanner.locate(start.offset, error))?;
        let definition = &self.functions.definitions[position];
        let names = definition.parameters.iter().cloned().zip(arguments.iter().copied()).collect();
        self.names.locals.push(Local { names, visible_globals: Some(definition.visible_globals) });
        let scanner = std::mem::replace(&mut self.scanner, definition.body);
        let lines = std::mem::replace(&mut self.lines, definition.lines.clone());
        let outer_call = self.functions.outermost_call;
        self.functions.outermost_call.get_or_insert(start);
        self.functions.active.push(position);

        let results = self.function_body();

        self.functions.active.pop();
        self.functions.outermost_call = outer_call;
        self.lines = lines;
        self.scanner = scanner;
        self.names.locals.pop();
        results.map_err(|error| {
            scanner.locate_call(start.offset, &self.functions.definitions[position].name, error)
        })
    }

    fn check_call(&mut self, position: usize, found: usize) -> Result<()> {
        let Definition { name, parameters, bytes, .. } = &self.functions.definitions[position];
        if parameters.len() != found {
            let place = format!("`{}`", abridged(name, 60));
            return Err(Error::from(ErrorKind::Arity { expected: parameters.len(), found }).at(place));
        }
        if self.functions.active.len() == MAX_CALL_DEPTH {
            return Err(ErrorKind::TooLarge(format!(
                "at most {MAX_CALL_DEPTH} calls may lie within each other"
            ))
            .into());
        }
        // A call counts as a line of its own at least, so that even empty functions cannot multiply without end.
        self.functions.bytes_read += bytes + 64;
        self.composer
            .limits
            .check_text_bytes(self.functions.bytes_read)
            .map_err(|error| error.at("with its functions written out"))
    }

    fn function_body(&mut self) -> Result<Vec<Operand>> {
        if self.scanner.eat("=") {
            let result = self.expression()?;
            return if self.scanner.at_statement_end() {
                Ok(vec![result])
            } else {
                Err(self.scanner.expected("an operator or the end of the line"))
            };
        }
        self.scanner.expect("{")?;
        while self.next_in_block()? {
            if self.at_definition() || !self.scanner.eat("return") {
                self.inner_statement("`name = formula`, `loop` or `return`")?;
                continue;
            }
            let mut results = vec![self.expression()?];
            while self.scanner.eat(",") {
                results.push(self.expression()?);
            }
            self.scanner.next_statement();
            return self.scanner.expect("}").map(|()| results);
        }
        Err(self.scanner.fault(self.scanner.offset - 1, "a function must end with `return`"))
    }

    /// Whether a statement of the form `a, b = ...` comes next.
    pub(super) fn at_several_definitions(&self) -> bool {
        let mut ahead = self.scanner;
        ahead.skip_name() && ahead.eat(",")
    }

    /// `a, b = f(x, y)`.
    pub(super) fn several_definitions(&mut self) -> Result<()> {
        self.several_results()?
            .into_iter()
            .try_for_each(|(start, name, value)| self.define(start, name, value).map(drop))
    }

    /// The offset, the name and the value of each result in such a statement.
    pub(super) fn several_results(&mut self) -> Result<Vec<(usize, Name<'a>, Operand)>> {
        let mut names = vec![(self.scanner.start(), self.scanner.name()?)];
        while self.scanner.eat(",") {
            names.push((self.scanner.start(), self.scanner.name()?));
        }
        self.scanner.expect("=")?;
        let start = self.here();
        let function = self.scanner.name().ok().and_then(|name| self.functions.find(&name));
        let unknown = || {
            self.scanner.fault(start.offset, "only a call of a function from `fn` can define several names")
        };
        let function = function.ok_or_else(unknown)?;
        self.scanner.expect("(")?;
        self.scanner.open_brackets += 1;
        let mut arguments = Vec::new();
        while !self.scanner.eat(")") {
            arguments.push(self.expression()?);
            if !self.scanner.eat(",") && !self.scanner.ahead().starts_with(')') {
                return Err(self.scanner.expected("an operator, `,` or `)`"));
            }
        }
        self.scanner.open_brackets -= 1;
        let results = self.call_function(function, &arguments, start)?;
        if results.len() != names.len() {
            let message = format!(
                "this function returns {} value(s), and {} names are given",
                results.len(),
                names.len()
            );
            return Err(self.scanner.fault(start.offset, message));
        }
        Ok(names.into_iter().zip(results).map(|((start, name), value)| (start, name, value)).collect())
    }
}

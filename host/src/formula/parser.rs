//! Statements, and the names that they define.

use std::borrow::Cow;

use foldhash::{HashMap, HashMapExt};

use super::TextOptions;
use super::compose::{Composer, Operand};
use super::lines::LineCounter;
use super::scanner::{Scanner, leading_word};
use crate::error::{abridged, nearest};
use crate::{Error, ErrorKind, NodeId, Program, Result};

const PI: &str = "pi";

pub struct Parser<'a> {
    pub scanner: Scanner<'a>,
    pub composer: Composer,
    pub lines: LineCounter<'a>,
    /// Each node that draws random numbers, and its offset in the text.
    pub draws: Vec<(usize, usize)>,
    options: &'a TextOptions,
    names: HashMap<Cow<'a, str>, NodeId>,
}

impl<'a> Parser<'a> {
    pub fn new(text: &'a str, options: &'a TextOptions) -> Result<Self> {
        options.limits.check_text_bytes(text.len())?;
        let text = text.trim_start_matches('\u{feff}');
        options.limits.check_lines(text)?;
        let mut composer = Composer::new(options);
        composer.builder.reserve((text.len() / 3).min(1024));
        Ok(Self {
            scanner: Scanner::new(text),
            composer,
            lines: LineCounter::new(text),
            draws: Vec::new(),
            options,
            names: HashMap::with_capacity(14),
        })
    }

    pub fn program(mut self) -> Result<Program> {
        let mut last = 0;
        while self.scanner.next_statement() {
            last = self.scanner.offset;
            self.composer.builder.set_line(self.lines.line_at(last));
            self.statement()?;
            if !self.scanner.at_statement_end() {
                return Err(self.scanner.expected("the end of the line"));
            }
        }
        let no_output = "a program needs at least one output, such as `output y = 2 * x`";
        self.composer.builder.set_aligned(self.composer.lengths.is_some());
        let program = self.composer.builder.build().map_err(|_| self.scanner.fault(last, no_output))?;
        self.check_draws(program)
    }

    pub fn lone_expression(mut self) -> Result<Program> {
        self.scanner.next_statement();
        let node = self.node()?;
        if !self.scanner.at_statement_end() || self.scanner.next_statement() {
            return Err(self.scanner.expected("an operator or the end of the formula"));
        }
        let program = self.composer.builder.output("value", node)?.build()?;
        self.check_draws(program)
    }

    fn check_draws(&self, program: Program) -> Result<Program> {
        let Some(shared) = (self.draws.len() > 1).then(|| program.shared_draw()).flatten() else {
            return Ok(program);
        };
        let offset =
            self.draws.iter().find(|&&(node, _)| node == shared.later).map_or(0, |&(_, offset)| offset);
        Err(self.scanner.locate(offset, shared.error(&program)))
    }

    fn statement(&mut self) -> Result<()> {
        let start = self.scanner.offset;
        if self.at_definition() {
            self.definition().map(drop)
        } else if self.scanner.eat("input") {
            self.inputs()
        } else if self.scanner.eat("output") {
            self.outputs()
        } else if self.scanner.eat("align") {
            if self.composer.builder.node_count() > self.composer.builder.input_count() {
                return Err(self.scanner.fault(start, "`align` must come before the first formula"));
            }
            self.composer.lengths.get_or_insert_default();
            Ok(())
        } else {
            let word = leading_word(self.scanner.rest());
            let keyword = nearest(word, ["input", "output", "align"]);
            let mut after = self.scanner;
            if keyword.is_none() && !word.is_empty() {
                after.name()?;
                return Err(after.expected(format_args!("`=` after the name `{}`", abridged(word, 60))));
            }
            Err(after.expected("`input`, `output` or `name = formula`").suggesting(keyword))
        }
    }

    fn at_definition(&self) -> bool {
        let mut ahead = self.scanner;
        // Making an error reads the whole text, so only try what must be a name.
        match leading_word(ahead.ahead()) {
            "" if !ahead.rest().starts_with('"') || ahead.name().is_err() => return false,
            word => ahead.offset += word.len(),
        }
        !ahead.eat("==") && ahead.eat("=")
    }

    /// `name = expression`.
    fn definition(&mut self) -> Result<(Cow<'a, str>, NodeId)> {
        let start = self.scanner.start();
        let name = self.scanner.name()?;
        self.scanner.expect("=")?;
        let node = self.node()?;
        self.define(start, name.clone(), |composer, name| composer.builder.label(node, name).map(|()| node))?;
        Ok((name, node))
    }

    fn define(
        &mut self,
        start: usize,
        name: Cow<'a, str>,
        make: impl FnOnce(&mut Composer, &str) -> Result<NodeId>,
    ) -> Result<NodeId> {
        let node = match self.names.contains_key(&name) {
            true => Err(ErrorKind::DuplicateName(abridged(&name, 100)).into()),
            false => make(&mut self.composer, &name),
        };
        let node = node.map_err(|error| self.scanner.locate(start, error))?;
        self.names.insert(name, node);
        Ok(node)
    }

    /// `a, b: type, c: type`.
    fn inputs(&mut self) -> Result<()> {
        let mut untyped = Vec::new();
        loop {
            let start = self.scanner.start();
            untyped.push((start, self.scanner.name()?));
            self.composer.limits.check_nodes(untyped.len()).map_err(|e| self.scanner.locate(start, e))?;
            if self.scanner.eat(":") {
                let ty = self.scanner.ty()?;
                for (start, name) in untyped.drain(..) {
                    self.define(start, name, |composer, name| composer.input(name, ty))?;
                }
            }
            match self.scanner.eat(",") {
                true => {}
                false if untyped.is_empty() => return Ok(()),
                false => return Err(self.scanner.expected("`:` and a type, as in `input x: vector`")),
            }
        }
    }

    /// A list of `name = expression`, `expression as name` and `name`.
    fn outputs(&mut self) -> Result<()> {
        loop {
            let start = self.scanner.start();
            let mut bare = self.scanner;
            let (name, node) = if self.at_definition() {
                self.definition()?
            } else {
                let node = self.node()?;
                if self.scanner.eat("as") {
                    (self.scanner.name()?, node)
                } else {
                    let name = bare.name().ok().filter(|_| bare.start() == self.scanner.start());
                    let nameless = "an output needs a name, as in `output y = 2 * x`";
                    (name.ok_or_else(|| self.scanner.fault(start, nameless))?, node)
                }
            };
            self.composer.builder.output(&name, node).map_err(|error| self.scanner.locate(start, error))?;
            if !self.scanner.eat(",") {
                return Ok(());
            }
        }
    }

    fn node(&mut self) -> Result<NodeId> {
        let start = self.scanner.start();
        let operand = self.expression()?;
        self.composer.node(operand).map_err(|error| self.scanner.locate(start, error))
    }

    pub fn knows(&self, name: &str) -> bool {
        self.names.contains_key(name) || self.options.inputs.contains_key(name) || name == PI
    }

    /// The value of the name that comes next.
    pub fn variable(&mut self) -> Result<Operand> {
        let start = self.scanner.start();
        let name = self.scanner.name()?;
        if let Some(&node) = self.names.get(&name) {
            return Ok(Operand::Node(node));
        }
        if let Some(&ty) = self.options.inputs.get(&*name) {
            return self.define(start, name, |composer, name| composer.input(name, ty)).map(Operand::Node);
        }
        if name == PI {
            return Ok(Operand::Number(std::f64::consts::PI));
        }
        let known =
            self.names.keys().map(|name| &**name).chain(self.options.inputs.keys().map(|name| &**name));
        let error = Error::from(ErrorKind::MissingName(abridged(&name, 100)));
        Err(self.scanner.locate(start, error.suggesting(nearest(&name, known))))
    }
}

//! Statements, and the names that they define.

use foldhash::HashMap;

use super::TextOptions;
use super::compose::{Composer, Operand};
use super::context::Literal;
use super::expression::Start;
use super::functions::Functions;
use super::lines::LineCounter;
use super::scanner::{Scanner, leading_word};
use super::scope::{Name, Names, OpenLoop};
use crate::error::{abridged, nearest};
use crate::program::Origin;
use crate::{ErrorKind, NodeId, Program, Result};

pub struct Parser<'a> {
    pub scanner: Scanner<'a>,
    /// That of the innermost loop's body, or else of the program.
    pub composer: Composer,
    pub lines: LineCounter<'a>,
    /// Each of its nodes that draws random numbers, and its offset in the text.
    pub draws: Vec<(usize, usize)>,
    pub options: &'a TextOptions,
    pub names: Names<'a>,
    pub functions: Functions<'a>,
    /// From the outermost.
    pub loops: Vec<OpenLoop>,
    /// The name behind each label of a stream.
    pub streams: HashMap<u16, Name<'a>>,
    /// The numbers that could be fitted, if they are wanted.
    pub literals: Option<Vec<Literal>>,
}

impl<'a> Parser<'a> {
    pub fn new(text: &'a str, options: &'a TextOptions) -> Result<Self> {
        options.limits.check_text_bytes(text.len())?;
        let text = text.trim_start_matches('\u{feff}');
        options.limits.check_lines(text)?;
        let mut composer = Composer::new(options);
        composer.builder.reserve((text.len() / 3).min(1024));
        let mut parser = Self {
            scanner: Scanner::new(&options.functions),
            composer,
            lines: LineCounter::new(&options.functions),
            draws: Vec::new(),
            options,
            names: Names::with_capacity(14),
            functions: Functions::default(),
            loops: Vec::new(),
            streams: HashMap::default(),
            literals: None,
        };
        while parser.scanner.next_statement() {
            parser.define_function()?;
        }
        Ok(Self { scanner: Scanner::new(text), lines: LineCounter::new(text), ..parser })
    }

    pub fn program(mut self) -> Result<Program> {
        let mut last = 0;
        while self.scanner.next_statement() {
            let start = self.here();
            last = start.offset;
            self.set_origin(start);
            self.statement()?;
            if !self.scanner.at_statement_end() {
                return Err(self.scanner.expected("the end of the line"));
            }
        }
        let no_output = "a program needs at least one output, such as `output y = 2 * x`";
        self.composer.builder.set_aligned(self.composer.lengths.is_some());
        let program = self.composer.builder.build().map_err(|_| self.scanner.fault(last, no_output))?;
        self.check_draws(&program).map(|()| program)
    }

    pub fn lone_expression(&mut self) -> Result<Program> {
        self.scanner.next_statement();
        let node = self.node()?;
        if !self.scanner.at_statement_end() || self.scanner.next_statement() {
            return Err(self.scanner.expected("an operator or the end of the formula"));
        }
        let program = self.composer.builder.output("value", node)?.build()?;
        self.check_draws(&program).map(|()| program)
    }

    pub fn check_draws(&self, program: &Program) -> Result<()> {
        let Some(shared) = (self.draws.len() > 1).then(|| program.shared_draw()).flatten() else {
            return Ok(());
        };
        let offset =
            self.draws.iter().find(|&&(node, _)| node == shared.later()).map_or(0, |&(_, offset)| offset);
        Err(self.scanner.locate(offset, shared.error()))
    }

    /// The place of the next word or symbol.
    #[inline]
    pub fn here(&mut self) -> Start {
        let offset = self.scanner.start();
        Start { offset, line: self.lines.line_at(offset) }
    }

    /// Says where the next nodes come from.
    #[inline]
    pub fn set_origin(&mut self, start: Start) {
        let call = self.functions.outermost_call.map(|call| call.line);
        self.composer.builder.set_line(Origin { line: start.line, call });
    }

    pub fn statement(&mut self) -> Result<()> {
        let start = self.scanner.offset;
        if self.at_definition() {
            self.definition().map(drop)
        } else if self.at_several_definitions() {
            self.several_definitions()
        } else if self.scanner.eat("input") {
            self.inputs()
        } else if self.scanner.at_keyword("parameter") {
            self.parameters()
        } else if self.scanner.eat("output") {
            self.outputs()
        } else if self.scanner.eat("require") {
            self.gate()
        } else if self.scanner.at_keyword("fn") {
            self.define_function()
        } else if self.scanner.at_keyword("loop") {
            self.loop_statement()
        } else if self.scanner.eat("align") {
            if self.composer.builder.node_count() > self.composer.builder.input_count() {
                return Err(self.scanner.fault(start, "`align` must come before the first formula"));
            }
            self.composer.lengths.get_or_insert_default();
            Ok(())
        } else {
            Err(self.unknown_statement(
                "`input`, `output` or `name = formula`",
                &["input", "output", "align", "loop", "require", "parameter"],
            ))
        }
    }

    fn unknown_statement(&mut self, expected: &str, keywords: &[&'static str]) -> crate::Error {
        let word = leading_word(self.scanner.ahead());
        let keyword = nearest(word, keywords.iter().copied());
        let mut after = self.scanner;
        if let Some(place) = place_of_keyword(word).filter(|_| self.scanner.at_keyword(word)) {
            return after.fault(after.offset, format_args!("`{word}` can stand only {place}"));
        }
        if keyword.is_some() || word.is_empty() {
            return after.expected(expected).suggesting(keyword);
        }
        after
            .name()
            .err()
            .unwrap_or_else(|| after.expected(format_args!("`=` after the name `{}`", abridged(word, 60))))
    }

    /// Passes empty statements in a block, and tells whether another follows. If none does, it passes the `}`.
    pub fn next_in_block(&mut self) -> Result<bool> {
        if !self.scanner.next_statement() {
            return Err(self.scanner.expected("`}`"));
        }
        let start = self.here();
        self.set_origin(start);
        Ok(!self.scanner.eat("}"))
    }

    /// A statement that may stand in a function or a loop.
    pub fn inner_statement(&mut self, expected: &str) -> Result<()> {
        if self.at_definition() {
            self.definition()?;
        } else if self.at_several_definitions() {
            self.several_definitions()?;
        } else if self.scanner.at_keyword("loop") {
            self.loop_statement()?;
        } else {
            return Err(self.unknown_statement(expected, &["next", "collect", "loop", "return"]));
        }
        self.end_inner_statement()
    }

    pub fn end_inner_statement(&mut self) -> Result<()> {
        let ends = self.scanner.at_statement_end() || self.scanner.rest().starts_with('}');
        if ends { Ok(()) } else { Err(self.scanner.expected("the end of the line")) }
    }

    pub fn at_definition(&self) -> bool {
        let mut ahead = self.scanner;
        ahead.skip_name() && !ahead.eat("==") && ahead.eat("=")
    }

    /// `name = expression`.
    fn definition(&mut self) -> Result<(Name<'a>, NodeId)> {
        let start = self.scanner.start();
        let name = self.scanner.name()?;
        self.scanner.expect("=")?;
        let node = self.node()?;
        Ok((name.clone(), self.define(start, name, Operand::Node(node))?))
    }

    fn check_new(&self, start: usize, name: &str) -> Result<()> {
        if name.is_empty() {
            return Err(self.scanner.fault(start, "a name cannot be empty"));
        }
        let taken = || self.scanner.locate(start, ErrorKind::DuplicateName(abridged(name, 100)).into());
        if self.names.is_taken(name) { Err(taken()) } else { Ok(()) }
    }

    /// Gives a new name a value.
    pub fn define(&mut self, start: usize, name: Name<'a>, value: Operand) -> Result<NodeId> {
        self.check_new(start, &name)?;
        let node = self.composer.node(value).map_err(|error| self.scanner.locate(start, error))?;
        self.label(node, &name);
        self.names.bind(name, Operand::Node(node));
        Ok(node)
    }

    /// Names a node for messages and stored programs. A function's names would repeat with each call, and stay out.
    pub fn label(&mut self, node: NodeId, name: &str) {
        if !self.functions.is_inside() {
            self.composer.builder.label(node, name);
        }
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
                    self.check_new(start, &name)?;
                    let input =
                        self.composer.input(&name, ty).map_err(|error| self.scanner.locate(start, error))?;
                    self.names.bind(name, Operand::Node(input));
                }
            }
            match self.scanner.eat(",") {
                true => {}
                false if untyped.is_empty() => return Ok(()),
                false => return Err(self.scanner.expected("`:` and a type, as in `input x: vector`")),
            }
        }
    }

    /// `parameter a = 1.5 in 0..10, b = 2`.
    fn parameters(&mut self) -> Result<()> {
        self.scanner.expect("parameter")?;
        loop {
            let start = self.scanner.start();
            let name = self.scanner.name()?;
            self.check_new(start, &name)?;
            if !self.scanner.eat("=") {
                return Err(self.scanner.expected("`=` and a default, as in `parameter a = 1.5`"));
            }
            let parameter = self.scanner.parameter()?;
            let node = self
                .composer
                .parameter(&name, parameter)
                .map_err(|error| self.scanner.locate(start, error))?;
            self.names.bind(name, Operand::Node(node));
            if !self.scanner.eat(",") {
                return Ok(());
            }
        }
    }

    /// `name: condition`, or a condition alone, whose text is then its name.
    fn gate(&mut self) -> Result<()> {
        let mut ahead = self.scanner;
        let name = (ahead.skip_name() && ahead.eat(":")).then(|| self.scanner.name()).transpose()?;
        self.scanner.offset = if name.is_some() { ahead.offset } else { self.scanner.offset };
        let start = self.scanner.start();
        let text = self.scanner.rest();
        let condition = self.node()?;
        let line = text[..self.scanner.offset - start].split(['#', '\n', '\r']).next().unwrap_or_default();
        let name = name.unwrap_or_else(|| abridged(line.trim(), 60).into());
        self.composer
            .builder
            .require(&name, condition)
            .map(drop)
            .map_err(|error| self.scanner.locate(start, error))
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

    pub fn node(&mut self) -> Result<NodeId> {
        let start = self.scanner.start();
        let operand = self.expression()?;
        self.composer.node(operand).map_err(|error| self.scanner.locate(start, error))
    }
}

/// Where a keyword belongs that is out of its place.
fn place_of_keyword(word: &str) -> Option<&'static str> {
    match word {
        "input" | "output" | "parameter" | "fn" | "require" => Some("outside functions and loops"),
        "next" | "collect" => Some("in a loop"),
        "return" => Some("at the end of a function"),
        _ => None,
    }
}

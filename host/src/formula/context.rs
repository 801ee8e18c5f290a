//! Reading the context of a search, and a candidate with the places of its literals.

use std::ops::Range;

use super::TextOptions;
use super::compose::Operand;
use super::parser::Parser;
use super::scanner::leading_word;
use crate::{Error, Program, Result, Unit};

/// A context's text, read for one type of candidate.
pub struct ContextText {
    /// Its only output is the loss.
    pub program: Program,
    /// Each name outside functions and loops, with its node.
    pub names: Vec<(String, usize)>,
    /// The options for a candidate: those given, with the text's functions and its alignment.
    pub options: TextOptions,
}

/// A number in a candidate's own text.
#[derive(Clone, Debug)]
pub struct Literal {
    pub bytes: Range<usize>,
    pub node: usize,
}

impl Parser<'_> {
    /// Whether the rest of the text is one expression.
    fn at_last_expression(&self) -> bool {
        let mut ahead = self.scanner;
        let is_statement = self.at_definition()
            || self.at_several_definitions()
            || self.scanner.at_keyword(leading_word(ahead.ahead()));
        !is_statement && ahead.skip_statement().is_ok() && !ahead.next_statement()
    }

    /// Notes a number that was read from `start` on, and makes it a node, if literals are wanted and it could be fitted.
    pub(super) fn note_literal(&mut self, operand: Operand, start: usize) -> Result<Operand> {
        let Operand::Number(number) = operand else { return Ok(operand) };
        // A bare zero takes the unit that it needs, which another number would not.
        let may_take_unit =
            || number == 0.0 && self.options.inputs.values().any(|ty| ty.unit != Unit::DIMENSIONLESS);
        if self.literals.is_none() || self.functions.is_inside() || may_take_unit() {
            return Ok(operand);
        }
        let node = self.composer.node(operand)?;
        let end = start + self.scanner.between(start).trim_end().len();
        self.literals.get_or_insert_default().push(Literal { bytes: start..end, node: node.index() });
        Ok(Operand::Node(node))
    }
}

impl ContextText {
    /// The loss is the last statement if that is a bare expression. Otherwise it is named `loss`, or is the only output
    /// beside `residual`.
    pub fn read(text: &str, options: &TextOptions) -> Result<Self> {
        let mut parser = Parser::new(text, options)?;
        let mut functions = String::new();
        let mut line = 1;
        let mut bare = None;
        while parser.scanner.next_statement() {
            let start = parser.here();
            parser.set_origin(start);
            let is_function = parser.scanner.at_keyword("fn");
            if parser.at_last_expression() {
                bare = Some(parser.node()?);
            } else {
                parser.statement()?;
            }
            if !parser.scanner.at_statement_end() {
                return Err(parser.scanner.expected("the end of the line"));
            }
            if is_function {
                // Each keeps its line, for errors within it.
                let skipped = start.line.get() - std::mem::replace(&mut line, parser.here().line.get());
                functions.extend(std::iter::repeat_n('\n', skipped as usize));
                functions.extend([parser.scanner.between(start.offset).trim_end(), " "]);
                functions += if parser.scanner.rest().starts_with(';') { ";" } else { "" };
            }
        }
        if !functions.is_empty()
            && let Some(name) = parser.names.first_hidden()
        {
            let message = format!("in a context with functions, a loop may not take over the name `{name}`");
            return Err(Error::malformed(message));
        }
        let names = parser.names.global_nodes();
        let named_loss = names.iter().find(|(name, _)| name == "loss").map(|&(_, node)| node);
        let builder = &mut parser.composer.builder;
        bare.or(named_loss).map(|node| builder.output(" loss", node)).transpose()?;
        let no_loss =
            || Error::malformed("a context needs one loss, such as `loss = mean((candidate - y) ^ 2)`");
        let program = builder.build().map_err(|_| no_loss())?;
        parser.check_draws(&program)?;
        if program.gates().len() > 0 {
            return Err(Error::malformed("a context has no gates; use `if` or `keep-if` in its loss"));
        }
        let others = program.outputs().filter(|&(name, _)| name != "residual").map(|(_, node)| node);
        let loss = match (bare.or(named_loss), &Vec::from_iter(others)[..]) {
            (Some(node), _) | (None, &[node]) => node.index(),
            _ => return Err(no_loss()),
        };
        let options = options.clone().functions(&functions).align(parser.composer.lengths.is_some());
        Ok(Self {
            program: program.with_outputs(&[loss]),
            names: names.into_iter().map(|(name, node)| (name, node.index())).collect(),
            options,
        })
    }
}

impl Program {
    /// As [`from_expression`](Self::from_expression), with the numbers of the text that could be fitted, in order.
    pub(crate) fn with_literals(text: &str, options: &TextOptions) -> Result<(Self, Vec<Literal>)> {
        let mut parser = Parser::new(text, options)?;
        parser.literals = Some(Vec::new());
        let program = parser.lone_expression()?;
        // The parser has not counted a byte order mark at the start.
        let skipped = text.len() - text.trim_start_matches('\u{feff}').len();
        let mut literals = parser.literals.unwrap_or_default();
        literals.retain(|literal| !parser.composer.spent_exponents.contains(&literal.node));
        for Literal { bytes, .. } in &mut literals {
            *bytes = bytes.start + skipped..bytes.end + skipped;
        }
        Ok((program, literals))
    }
}

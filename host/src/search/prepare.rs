//! Turning one thread's share of a generation into tapes, and into programs where a tape will not do.

use std::borrow::Cow;
use std::ops::Range;

use super::context::Shared;
use super::data::output_of;
use super::generation::{Form, Generation, Postfix, Tokens};
use super::loss::Loss;
use super::tokens::TapeKind;
use crate::formula::Literal;
use crate::plan::tape::{Encoder, Expression, Fragment, Sections, Source, TapeSet};
use crate::{Program, Result};

/// Where a fitted number goes.
#[derive(Clone, Debug)]
pub enum Place {
    /// Among the constants of a generation of tokens.
    Constant(usize),
    /// In a candidate's text.
    Bytes(Range<usize>),
}

/// A candidate that was read as text.
pub struct Parsed {
    pub program: Program,
    /// These are empty unless it is to be fitted.
    pub text: String,
    pub literals: Vec<(Literal, Place)>,
}

pub enum Prepared {
    /// The next tape of the share. Its parameters have the next places.
    Tape,
    Program(Box<Parsed>),
}

/// One thread's share.
#[derive(Default)]
pub struct Share {
    pub candidates: Range<usize>,
    pub prepared: Vec<Result<Prepared>>,
    pub encoder: Encoder,
    pub places: Vec<Place>,
}

/// The working memory for one candidate after another.
pub struct Preparer<'a> {
    context: &'a Shared,
    generation: &'a Generation<'a>,
    fits: bool,
    postfix: Postfix<'a>,
    expression: Expression,
    /// The operands that wait for their token.
    sources: Vec<Source>,
    kinds: Vec<TapeKind>,
}

impl<'a> Preparer<'a> {
    pub fn new(context: &'a Shared, generation: &'a Generation<'a>, fits: bool) -> Self {
        Self {
            context,
            generation,
            fits,
            postfix: Postfix::default(),
            expression: Expression::default(),
            sources: Vec::new(),
            kinds: Vec::new(),
        }
    }

    pub fn fill<'s>(&mut self, share: &'s mut Share) -> &'s mut TapeSet {
        share.prepared.reserve(share.candidates.len());
        share.encoder.set.reserve(share.candidates.len());
        for candidate in share.candidates.clone() {
            let prepared = self.prepare(candidate, share);
            share.prepared.push(prepared);
        }
        &mut share.encoder.set
    }

    fn prepare(&mut self, candidate: usize, share: &mut Share) -> Result<Prepared> {
        if let Form::Tokens(tokens) = &self.generation.0 {
            tokens.read(candidate, &mut self.postfix)?;
            if self.add_tokens(tokens, &mut share.encoder).is_some() {
                let place = |&literal: &usize| Place::Constant(self.postfix.places[literal]);
                share.places.extend(share.encoder.fitted.iter().map(place));
                return Ok(Prepared::Tape);
            }
        }
        let parsed = self.parse(candidate)?;
        if self.add_program(&parsed, &mut share.encoder).is_none() {
            return Ok(Prepared::Program(parsed.into()));
        }
        share.places.extend(share.encoder.fitted.iter().map(|&literal| parsed.literals[literal].1.clone()));
        Ok(Prepared::Tape)
    }

    /// Reads a candidate as text. Of tokens, only the constants may be fitted.
    pub fn parse(&mut self, candidate: usize) -> Result<Parsed> {
        let (text, constants): (Cow<str>, _) = match &self.generation.0 {
            Form::Texts(texts) => (texts[candidate].into(), None),
            Form::Tokens(tokens) => {
                tokens.read(candidate, &mut self.postfix)?;
                let (text, constants) = tokens.table.text(self.postfix.tokens, &self.postfix.constants);
                (text.into(), Some(constants))
            }
        };
        let options = &self.context.options;
        if !self.fits {
            return Ok(Parsed {
                program: Program::from_expression(&text, options)?,
                text: String::new(),
                literals: Vec::new(),
            });
        }
        let (program, literals) = Program::with_literals(&text, options)?;
        let place = |literal: Literal| {
            let bytes = literal.bytes.clone();
            let Some(constants) = &constants else { return Some((literal, Place::Bytes(bytes))) };
            let position = constants.partition_point(|constant| constant.end < bytes.end);
            constants.get(position).filter(|constant| constant.start <= bytes.start)?;
            Some((literal, Place::Constant(self.postfix.places[position])))
        };
        Ok(Parsed { program, text: text.into(), literals: literals.into_iter().filter_map(place).collect() })
    }

    fn add_tokens(&mut self, tokens: &Tokens, encoder: &mut Encoder) -> Option<()> {
        let Self { expression, sources, kinds, .. } = self;
        expression.clear();
        sources.clear();
        kinds.clear();
        for &number in self.postfix.tokens {
            if Some(number) == tokens.table.constant {
                sources.push(expression.literal(self.postfix.constants[expression.literals.len()]));
                kinds.push(TapeKind::SCALAR);
                continue;
            }
            let token = tokens.table.token(number);
            let first = sources.len() - token.arity();
            let lowered = token.lowered(&tokens.table.context, &kinds[first..])?;
            let result = expression.append(&lowered.fragment, &sources[first..]);
            sources.truncate(first);
            sources.push(result);
            kinds.truncate(first);
            kinds.push(lowered.kind);
        }
        let candidate = sources[0];
        let loss = self.context.usual_loss(kinds[0].get())?;
        self.encode(candidate, loss, encoder)
    }

    fn add_program(
        &mut self,
        Parsed { program, literals, .. }: &Parsed,
        encoder: &mut Encoder,
    ) -> Option<()> {
        let root = program.node(output_of(program));
        let loss = self.context.usual_loss(root.kind()).filter(|loss| loss.total.is_some())?;
        if root.ty().unit() != crate::Unit::DIMENSIONLESS {
            return None;
        }
        self.expression.clear();
        for (literal, _) in literals {
            self.expression.literal(program.node(literal.node).constant()?.word());
        }
        let fragment = Fragment::of(program, root.index(), |node| {
            let literal = literals.binary_search_by_key(&node.index(), |(literal, _)| literal.node).ok();
            literal.map(Source::Literal).or_else(|| self.context.data.source(node))
        })?;
        let candidate = self.expression.append(&fragment, &[]);
        self.encode(candidate, loss, encoder)
    }

    fn encode(&mut self, candidate: Source, loss: &Loss, encoder: &mut Encoder) -> Option<()> {
        let fits = self.fits && !self.expression.literals.is_empty();
        let residual = if fits { Some(loss.tape_residual.as_ref()?) } else { None };
        encoder
            .add(&mut self.expression, candidate, Sections { residual, loss: loss.total.as_ref()? })
            .then_some(())
    }
}

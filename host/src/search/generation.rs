//! The candidates of one generation, as the caller holds them.

use std::borrow::Cow;
use std::ops::Range;

use super::TokenTable;
use crate::{Error, Result};

/// The constants before any token are counted from the start of its block.
const BLOCK: usize = 64;

/// Candidates, as texts or as postfix tokens. Both forms give the same bits.
#[derive(Clone, Debug)]
pub struct Generation<'a>(pub(super) Form<'a>);

#[derive(Clone, Debug)]
pub(super) enum Form<'a> {
    Texts(Vec<&'a str>),
    Tokens(Tokens<'a>),
}

#[derive(Clone, Debug)]
pub(super) struct Tokens<'a> {
    pub table: &'a TokenTable,
    tokens: &'a [i32],
    offsets: &'a [i64],
    pub constants: &'a [f64],
    /// The constants before each block of tokens, unless each token has a place among the constants.
    before: Option<Vec<usize>>,
}

/// One candidate's tokens, which make an expression.
#[derive(Default)]
pub(super) struct Postfix<'a> {
    pub tokens: &'a [i32],
    /// Its finite constants, and the position of each among those of the generation.
    pub constants: Vec<f64>,
    pub places: Vec<usize>,
}

fn count_of(constant: Option<i32>, tokens: &[i32]) -> usize {
    constant
        .map_or(0, |constant| tokens.iter().map(|&token| u32::from(token == constant)).sum::<u32>() as usize)
}

impl<'a> Generation<'a> {
    /// One expression for each candidate.
    pub fn texts(texts: &'a [impl AsRef<str>]) -> Self {
        Self(Form::Texts(texts.iter().map(AsRef::as_ref).collect()))
    }

    /// Candidate k is `tokens[offsets[k]..offsets[k + 1]]`, in postfix order. `constants` has a number for each
    /// token `constant` of the whole array, in order; or else one for every token, of which the others are ignored.
    ///
    /// # Errors
    /// If constants are left over, since no candidate could then be sure of its own. Any other fault is one candidate's.
    pub fn tokens(
        table: &'a TokenTable,
        tokens: &'a [i32],
        offsets: &'a [i64],
        constants: &'a [f64],
    ) -> Result<Self> {
        let mut before = None;
        if constants.len() != tokens.len() {
            let counts = before.insert(vec![0]);
            for block in tokens.chunks(BLOCK) {
                counts.push(counts[counts.len() - 1] + count_of(table.constant, block));
            }
            let taken = counts[counts.len() - 1];
            if constants.len() > taken {
                let expected =
                    format!("{taken}, one for each `constant`, or {}, one for each token", tokens.len());
                return Err(Error::unfit("the number of constants", expected, constants.len()));
            }
        }
        Ok(Self(Form::Tokens(Tokens { table, tokens, offsets, constants, before })))
    }

    /// How many candidates it has.
    pub fn count(&self) -> usize {
        match &self.0 {
            Form::Texts(texts) => texts.len(),
            Form::Tokens(tokens) => tokens.offsets.len().saturating_sub(1),
        }
    }

    /// One candidate as an expression.
    ///
    /// # Errors
    /// If there is no such candidate, or its tokens make no expression.
    pub fn text(&self, candidate: usize) -> Result<Cow<'a, str>> {
        match &self.0 {
            _ if candidate >= self.count() => Err(no_candidate(candidate, self.count())),
            Form::Texts(texts) => Ok(texts[candidate].into()),
            Form::Tokens(tokens) => {
                let mut postfix = Postfix::default();
                tokens.read(candidate, &mut postfix)?;
                Ok(tokens.table.text(postfix.tokens, &postfix.constants).0.into())
            }
        }
    }
}

pub(super) fn no_candidate(candidate: usize, count: usize) -> Error {
    Error::malformed(format!("there is no candidate {candidate}: the generation has {count}"))
}

impl<'a> Tokens<'a> {
    fn range(&self, candidate: usize) -> Result<Range<usize>> {
        let [start, end] = [self.offsets[candidate], self.offsets[candidate + 1]];
        if start < 0 || start > end || end as u64 > self.tokens.len() as u64 {
            let count = self.tokens.len();
            return Err(Error::malformed(format!(
                "the offsets {start} and {end} mark no part of the {count} tokens"
            )));
        }
        Ok(start as usize..end as usize)
    }

    /// Checks one candidate, and finds its constants.
    pub fn read(&self, candidate: usize, postfix: &mut Postfix<'a>) -> Result<()> {
        let range = self.range(candidate)?;
        postfix.tokens = &self.tokens[range.clone()];
        self.table.check(postfix.tokens)?;
        postfix.constants.clear();
        postfix.places.clear();
        let constant = self.table.constant;
        let in_block = &self.tokens[range.start / BLOCK * BLOCK..range.start];
        let first =
            self.before.as_ref().map(|before| before[range.start / BLOCK] + count_of(constant, in_block));
        for position in range.clone().filter(|&position| Some(self.tokens[position]) == constant) {
            let place = first.map_or(position, |first| first + postfix.places.len());
            let fault = |problem: &str| {
                Error::malformed(problem).at(format_args!("position {}", position - range.start))
            };
            let number = *self.constants.get(place).ok_or_else(|| fault("the constants have run out"))?;
            if !number.is_finite() {
                return Err(fault("the constant is not finite"));
            }
            postfix.constants.push(number);
            postfix.places.push(place);
        }
        Ok(())
    }
}

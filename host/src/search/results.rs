//! What a generation gives.

use std::fmt;

use super::fitting::with_numbers;
use super::generation::{Form, Generation, Postfix, no_candidate};
use super::prepare::Place;
use crate::{Error, Reason, Result};

/// Why a candidate has no loss.
#[derive(Clone, Debug, PartialEq)]
pub enum Fault {
    /// The data gives it none.
    Invalid(Reason),
    /// It could not be read or run.
    Error(Error),
}

impl fmt::Display for Fault {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        match self {
            Self::Invalid(reason) => write!(f, "invalid: {reason}"),
            Self::Error(error) => error.fmt(f),
        }
    }
}

/// A loss or a fault for each candidate.
#[derive(Clone, Debug, Default)]
pub struct Losses {
    pub(super) values: Vec<f64>,
    /// In the order of the candidates.
    pub(super) faults: Vec<(usize, Fault)>,
}

impl Losses {
    /// Each candidate's loss, or NaN where it has none.
    pub fn values(&self) -> &[f64] {
        &self.values
    }

    /// One candidate's loss, if it has one.
    pub fn get(&self, candidate: usize) -> Option<f64> {
        self.values.get(candidate).copied().filter(|loss| !loss.is_nan())
    }

    /// Why a candidate has no loss.
    pub fn fault(&self, candidate: usize) -> Option<&Fault> {
        let position = self.faults.binary_search_by_key(&candidate, |&(candidate, _)| candidate).ok()?;
        Some(&self.faults[position].1)
    }

    /// Each candidate without a loss, in order.
    pub fn faults(&self) -> impl ExactSizeIterator<Item = (usize, &Fault)> {
        self.faults.iter().map(|(candidate, fault)| (*candidate, fault))
    }
}

/// One fitted number.
#[derive(Clone, Debug)]
pub(super) struct Change {
    pub candidate: usize,
    pub place: Place,
    pub value: f64,
}

/// A generation after fitting.
#[derive(Clone, Debug)]
pub struct Fitted<'a> {
    losses: Losses,
    generation: &'a Generation<'a>,
    constants: Vec<f64>,
    /// In the order of the candidates, and within one, of its text.
    changes: Vec<Change>,
}

impl<'a> Fitted<'a> {
    pub(super) fn new(generation: &'a Generation<'a>, losses: Losses, changes: Vec<Change>) -> Self {
        let mut constants = match &generation.0 {
            Form::Tokens(tokens) => tokens.constants.to_vec(),
            Form::Texts(_) => Vec::new(),
        };
        for change in &changes {
            if let Place::Constant(position) = change.place {
                constants[position] = change.value;
            }
        }
        Self { losses, generation, constants, changes }
    }

    /// The losses at the fitted numbers.
    pub fn losses(&self) -> &Losses {
        &self.losses
    }

    /// The constants of a generation of tokens, with the fitted ones in their places. It is empty for texts.
    pub fn constants(&self) -> &[f64] {
        &self.constants
    }

    /// One candidate with its fitted numbers. Scoring this text gives its loss, bit for bit.
    ///
    /// # Errors
    /// As for [`Generation::text`].
    pub fn formula(&self, candidate: usize) -> Result<String> {
        let first = self.changes.partition_point(|change| change.candidate < candidate);
        let changes = self.changes[first..].iter().take_while(|change| change.candidate == candidate);
        match &self.generation.0 {
            _ if candidate >= self.generation.count() => {
                Err(no_candidate(candidate, self.generation.count()))
            }
            Form::Tokens(tokens) => {
                let mut postfix = Postfix::default();
                tokens.read(candidate, &mut postfix)?;
                for change in changes {
                    let Place::Constant(place) = change.place else { continue };
                    postfix.constants[postfix.places.partition_point(|&other| other < place)] = change.value;
                }
                Ok(tokens.table.text(postfix.tokens, &postfix.constants).0)
            }
            Form::Texts(texts) => {
                let numbers = changes.filter_map(|change| match &change.place {
                    Place::Bytes(bytes) => Some((bytes.clone(), change.value)),
                    Place::Constant(_) => None,
                });
                Ok(with_numbers(texts[candidate], numbers))
            }
        }
    }
}

//! Running a generation, in rounds that bound its memory and the time between two looks at Ctrl-C.

use std::ops::Range;

use mathblocks_ops::runtime::tape::NO_TERMS;

use super::context::{Context, Shared};
use super::generation::{Form, Generation};
use super::prepare::{Parsed, Prepared, Preparer, Share};
use super::results::{Change, Fault, Fitted, Losses};
use crate::{Error, ErrorKind, Reason, Result, Value};

/// The most steps for each candidate of a generation.
const MAX_STEPS: u32 = 10_000;
/// A context keeps the memory of a round with up to so many instructions, since new pages cost as much as lowering.
const MAX_IDLE_INSTRUCTIONS: usize = 1 << 22;

/// A generation on its way.
struct Run<'a> {
    context: &'a Shared,
    generation: &'a Generation<'a>,
    /// Present if it is fitted.
    steps: Option<u32>,
    losses: Losses,
    changes: Vec<Change>,
}

impl Context {
    /// The loss of each candidate, which is the one that it gives alone. A bad candidate harms no other.
    ///
    /// # Errors
    /// If the worker fails, or the tokens belong to another context.
    pub fn score(&self, generation: &Generation) -> Result<Losses> {
        self.run(generation, None).map(|run| run.losses)
    }

    /// Fits each candidate's numbers to the context's `residual`, in at most so many Levenberg-Marquardt steps, and
    /// then scores it. Without that name, the residual is the `r` of the loss's `mean(r ^ 2)` or `sum(r ^ 2)`.
    ///
    /// The numbers are the literals of a text, or the constants of tokens. Those that are part of a formula's form stay:
    /// whole exponents, widths, the thresholds and fallbacks of protected operations, and all without a derivative.
    ///
    /// # Errors
    /// As for [`score`](Self::score), or if `steps` is above 10,000.
    pub fn fit<'a>(&self, generation: &'a Generation<'a>, steps: u32) -> Result<Fitted<'a>> {
        if steps > MAX_STEPS {
            return Err(
                ErrorKind::TooLarge(format!("a generation is fitted in at most {MAX_STEPS} steps")).into()
            );
        }
        if !self.0.has_residual {
            let cure = "name it, as in `residual = candidate - y`, or write the loss with `mean((candidate - y) ^ 2)`";
            return Err(Error::malformed(format!("fitting needs a residual: {cure}")));
        }
        let Run { losses, changes, .. } = self.run(generation, Some(steps))?;
        Ok(Fitted::new(generation, losses, changes))
    }

    fn run<'a>(&'a self, generation: &'a Generation<'a>, steps: Option<u32>) -> Result<Run<'a>> {
        if matches!(&generation.0, Form::Tokens(tokens) if !std::sync::Arc::ptr_eq(&tokens.table.context.0, &self.0))
        {
            return Err(Error::unfit("the token table", "one of this context", "another context's"));
        }
        let count = generation.count();
        let losses = Losses { values: vec![f64::NAN; count], faults: Vec::new() };
        let mut run = Run { context: &self.0, generation, steps, losses, changes: Vec::new() };
        let round = self.0.data.tapes_at_a_time(steps.unwrap_or(0));
        for first in (0..count).step_by(round) {
            crate::interrupt::check()?;
            run.round(first..count.min(first + round))?;
        }
        run.losses.faults.sort_by_key(|&(candidate, _)| candidate);
        run.changes.sort_by_key(|change| change.candidate);
        Ok(run)
    }
}

impl<'a> Run<'a> {
    fn preparer(&self) -> Preparer<'a> {
        Preparer::new(self.context, self.generation, self.steps.is_some())
    }

    fn round(&mut self, candidates: Range<usize>) -> Result<()> {
        let data = &self.context.data;
        let size = data.share(candidates.len());
        let mut shares = std::mem::take(&mut *self.context.idle_shares());
        shares.resize_with(candidates.len().div_ceil(size), Share::default);
        for (share, first) in shares.iter_mut().zip(candidates.clone().step_by(size)) {
            share.candidates = first..candidates.end.min(first + size);
        }
        data.worker.run_tapes(
            &data.columns,
            &mut shares,
            |share| self.preparer().fill(share),
            self.steps.unwrap_or(0),
        )?;
        let mut others = Vec::new();
        shares.iter_mut().for_each(|share| self.collect(share, &mut others));
        if shares.iter().map(|share| share.encoder.set.code.capacity()).sum::<usize>()
            <= MAX_IDLE_INSTRUCTIONS
        {
            *self.context.idle_shares() = shares;
        }
        self.run_programs(others)
    }

    /// Takes the results of a share's tapes, and moves its other candidates to `others`. The share is then empty.
    fn collect(&mut self, share: &mut Share, others: &mut Vec<(usize, Parsed)>) {
        let set = &share.encoder.set;
        let mut tapes = set.tapes.iter().zip(&set.losses);
        let mut places = share.places.drain(..);
        for (candidate, prepared) in share.candidates.clone().zip(share.prepared.drain(..)) {
            let parsed = match prepared {
                Err(error) => Err(error),
                Ok(Prepared::Program(parsed)) => Ok(*parsed),
                Ok(Prepared::Tape) => {
                    let (tape, &loss) = tapes.next().expect("each tape has its loss");
                    let values = &set.constants[tape.constants as usize..][..tape.parameters.into()];
                    let changes = values.iter().zip(&mut places).map(|(&value, place)| Change {
                        candidate,
                        place,
                        value,
                    });
                    if loss != NO_TERMS {
                        self.changes.extend(changes);
                        self.record(candidate, Some(loss).filter(|loss| !loss.is_nan()), Reason::NotFinite);
                        continue;
                    }
                    changes.for_each(drop);
                    // It has no residual to fit, so it is only scored.
                    Preparer::new(self.context, self.generation, false).parse(candidate)
                }
            };
            match parsed {
                Ok(parsed) => others.push((candidate, parsed)),
                Err(error) => self.losses.faults.push((candidate, Fault::Error(error))),
            }
        }
        share.encoder.set.clear();
    }

    fn record(&mut self, candidate: usize, loss: Option<f64>, reason: Reason) {
        match loss {
            Some(loss) => self.losses.values[candidate] = loss,
            None => self.losses.faults.push((candidate, Fault::Invalid(reason))),
        }
    }

    /// Fits each candidate that is no tape as a program of its own, and scores them as a population.
    fn run_programs(&mut self, others: Vec<(usize, Parsed)>) -> Result<()> {
        let mut candidates = Vec::new();
        let mut formulas = Vec::new();
        let context = self.context;
        let mut others =
            Vec::from_iter(others.into_iter().map(|(candidate, parsed)| (candidate, parsed, Ok(Vec::new()))));
        if let Some(steps) = self.steps {
            for round in others.chunks_mut(4 * context.data.worker.host_threads()) {
                crate::interrupt::check()?;
                context
                    .data
                    .worker
                    .for_each(round.iter_mut(), |(_, parsed, fitted)| *fitted = parsed.fit(context, steps));
            }
        }
        for (candidate, parsed, fitted) in others {
            let formula = fitted.and_then(|fitted| {
                self.changes.extend(fitted.into_iter().map(|(place, value)| Change {
                    candidate,
                    place,
                    value,
                }));
                context.loss_of(&parsed.program)?.value.of(&parsed.program)
            });
            match formula {
                Ok(formula) => {
                    candidates.push(candidate);
                    formulas.push(formula);
                }
                Err(error) if matches!(error.kind(), ErrorKind::Interrupted | ErrorKind::Device(_)) => {
                    return Err(error);
                }
                Err(error) => self.losses.faults.push((candidate, Fault::Error(error))),
            }
        }
        for (candidate, value) in candidates.into_iter().zip(self.context.data.run_population(&formulas)?) {
            match value.as_ref().map(|value| (value.as_scalar(), Value::invalid_reason(value))) {
                Ok((loss, reason)) => self.record(candidate, loss, reason.unwrap_or(Reason::NotFinite)),
                Err(error) => self.losses.faults.push((candidate, Fault::Error(error.clone()))),
            }
        }
        Ok(())
    }
}

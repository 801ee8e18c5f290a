//! The replays that make quantiles exact, one round at a time, for a caller that shares each among machines.

use serde::{Deserialize, Serialize};

use super::State;
use super::quantiles::Search;
use super::state::Contents;
use super::tally::Tally;
use crate::{CpuOptions, Error, Result};

/// What one shard has counted in one [round](super::Study::replay). With serde it travels between machines that run the
/// same release; it is not for storing.
#[derive(Clone, Debug, Serialize, Deserialize)]
#[serde(deny_unknown_fields)]
pub struct Replayed {
    pub(super) round: String,
    pub(super) tally: Tally,
}

impl Contents {
    /// Starts the searches for the quantiles that are given and have none yet.
    pub(super) fn start_searches(&mut self, skip_invalid: bool) {
        let mut replay = self.replay.take().unwrap_or_default();
        let is_given = |name: &str| {
            skip_invalid || self.output_position(name).is_some_and(|output| self.invalid(output) == 0)
        };
        for (name, p) in self.request.quantiles.iter().filter(|(name, _)| is_given(name)) {
            if !replay.searches.iter().any(|search| search.output == *name && search.p == *p) {
                replay.searches.extend(Search::new(name, *p, self.first_counts(name)));
                replay.tally = Tally::default();
            }
        }
        self.replay = (!replay.searches.is_empty()).then_some(replay);
    }

    /// A hash that tells this round from all others, of any study.
    pub(super) fn round(&self) -> String {
        let searches = self.replay.as_ref().map(|replay| &replay.searches);
        let identity = (&self.program, &self.inputs, &self.samples, searches);
        blake3::hash(&serde_json::to_vec(&identity).expect("it has no maps")).to_hex().to_string()
    }
}

impl State {
    /// Starts the next round, if a quantile is not exact yet. Each shard then [replays](super::Study::replay) its
    /// samples, and [`finish_round`](Self::finish_round) takes in their counts.
    ///
    /// ```
    /// use mathblocks::study::{Source, Study};
    /// use mathblocks::{Program, Worker};
    ///
    /// let program = Program::from_text("input i: scalar; output y = sqrt(i)")?;
    /// let study = || Study::new(&program, Source::Indices("i", 0..1001)).quantile("y", 0.9);
    /// let workers = [Worker::open("cpu")?];
    /// let mut state = study().first_pass(&workers)?;
    /// while state.start_round(false)? {
    ///     let shards = [1, 2].map(|k| study().shard(k, 2).replay(&workers, &state));
    ///     state.finish_round(shards.into_iter().collect::<Result<_, _>>()?)?;
    /// }
    /// assert_eq!(state.report(false).summary("y").unwrap().quantiles[0].value, Some(30.0));
    /// # Ok::<(), mathblocks::Error>(())
    /// ```
    ///
    /// # Errors
    /// If the state has gaps.
    pub fn start_round(&mut self, skip_invalid: bool) -> Result<bool> {
        if let Some(gap) = self.gaps().first() {
            return Err(Error::malformed(format!("the merged state lacks the samples {gap:?}")));
        }
        self.0.start_searches(skip_invalid);
        Ok(self.0.replay.iter().flat_map(|replay| &replay.searches).any(|search| search.found.is_none()))
    }

    /// Ends the round with the counts of all its shards, in any order.
    ///
    /// # Errors
    /// If one is of another round, or some samples are in two or in none. Nothing changes then.
    pub fn finish_round(&mut self, shards: Vec<Replayed>) -> Result<()> {
        let round = self.0.round();
        let mut replay =
            self.0.replay.clone().ok_or_else(|| Error::malformed("no round has been started"))?;
        replay.tally = Tally::default();
        for shard in shards {
            if shard.round != round || !shard.tally.is_consistent() {
                return Err(Error::malformed("the counts of a shard belong to another round"));
            }
            replay.tally.join(shard.tally, None)?;
        }
        if let Some(gap) = replay.tally.done.gaps(&self.0.samples).first() {
            return Err(Error::malformed(format!("the round lacks the samples {gap:?}")));
        }
        replay.advance(&CpuOptions::default().threads(1).build()?)?;
        self.0.replay = Some(replay);
        Ok(())
    }
}

//! The exact account of some samples. Tallies join in any order to the same result.

use std::collections::BTreeMap;

use mathblocks_ops::runtime::screening::rank;
use serde::{Deserialize, Serialize};

use super::ranges::Ranges;
use super::request::Ranking;
use crate::batch::Moments;
use crate::{Error, ErrorKind, Result, Value};

/// The most numbers that a study sums up: the elements of its outputs, times its groups.
pub const MAX_MOMENTS: usize = 1 << 18;

#[derive(Clone, Debug, Default, Serialize, Deserialize)]
#[serde(deny_unknown_fields)]
pub struct Tally {
    pub done: Ranges,
    pub gates: Vec<Stopped>,
    /// The first sample with an invalid gate.
    pub first_undecided: Option<Fault>,
    pub all: Group,
    pub groups: BTreeMap<i64, Group>,
    /// The best first.
    pub kept: Vec<Row>,
}

/// The samples that got no further than one gate.
#[derive(Clone, Copy, Debug, Default, Serialize, Deserialize)]
#[serde(deny_unknown_fields)]
pub struct Stopped {
    pub failed: u64,
    pub invalid: u64,
}

#[derive(Clone, Debug, Serialize, Deserialize)]
#[serde(deny_unknown_fields)]
pub struct Fault {
    pub index: u64,
    pub cause: String,
}

/// Samples that have passed all gates.
#[derive(Clone, Debug, Default, Serialize, Deserialize)]
#[serde(deny_unknown_fields)]
pub struct Group {
    pub count: u64,
    pub measures: Vec<Measure>,
}

/// The valid values of one output.
#[derive(Clone, Debug, Default, Serialize, Deserialize)]
#[serde(deny_unknown_fields)]
pub struct Measure {
    pub valid: u64,
    /// One for a scalar or a boolean, and one for each element of a vector or a matrix.
    pub elements: Vec<Moments>,
    /// Below the first edge, between each two, and from the last one up.
    #[serde(default, skip_serializing_if = "Vec::is_empty")]
    pub histogram: Vec<u64>,
    /// The values themselves, where they are few and wanted.
    #[serde(default, skip_serializing_if = "Vec::is_empty")]
    pub values: Vec<f64>,
    #[serde(skip_serializing_if = "Option::is_none")]
    pub first_invalid: Option<Fault>,
}

#[derive(Clone, Debug, Serialize, Deserialize)]
#[serde(deny_unknown_fields)]
pub struct Row {
    pub index: u64,
    pub score: f64,
    pub copied: Vec<String>,
    pub inputs: Vec<Value>,
    pub outputs: Vec<Value>,
}

pub fn earlier(ours: Option<Fault>, theirs: Option<Fault>) -> Option<Fault> {
    ours.into_iter().chain(theirs).min_by_key(|fault| fault.index)
}

pub fn unequal_lengths(one: usize, other: usize) -> Error {
    let [one, other] = [one.min(other), one.max(other)];
    Error::malformed(format!(
        "an output has {one} elements in one sample and {other} in another, so it has no summary; reduce it in the program"
    ))
}

pub fn check_moments(count: usize) -> Result<()> {
    let message = format!(
        "a study sums up at most {MAX_MOMENTS} numbers: the elements of its outputs, times its groups"
    );
    if count > MAX_MOMENTS { Err(ErrorKind::TooLarge(message).into()) } else { Ok(()) }
}

/// Joins the items at equal positions. A shorter list counts as ending in empty items.
fn join_each<T: Default>(ours: &mut Vec<T>, theirs: Vec<T>, join: impl Fn(&mut T, T)) {
    ours.resize_with(ours.len().max(theirs.len()), T::default);
    ours.iter_mut().zip(theirs).for_each(|(ours, theirs)| join(ours, theirs));
}

impl Measure {
    fn join(&mut self, other: Self) {
        self.valid += other.valid;
        join_each(&mut self.elements, other.elements, |ours, theirs| ours.join(&theirs));
        join_each(&mut self.histogram, other.histogram, |ours, theirs| *ours += theirs);
        self.values.extend(other.values);
        self.first_invalid = earlier(self.first_invalid.take(), other.first_invalid);
    }

    /// Those of a scalar.
    pub fn moments(&self) -> Moments {
        self.elements.first().cloned().unwrap_or_default()
    }
}

impl Group {
    fn join(&mut self, other: Self) {
        self.count += other.count;
        join_each(&mut self.measures, other.measures, Measure::join);
    }

    /// It is empty if no sample has come this far.
    pub fn measure(&self, position: usize) -> &Measure {
        static EMPTY: Measure = Measure {
            valid: 0,
            elements: Vec::new(),
            histogram: Vec::new(),
            values: Vec::new(),
            first_invalid: None,
        };
        self.measures.get(position).unwrap_or(&EMPTY)
    }

    fn is_consistent(&self) -> bool {
        let fits = |measure: &Measure| {
            let counted = measure.histogram.iter().try_fold(0_u64, |sum, &count| sum.checked_add(count));
            measure.valid <= self.count
                && measure.elements.iter().all(|moments| moments.count() == measure.valid)
                && (measure.histogram.is_empty() || counted == Some(measure.valid))
        };
        self.measures.iter().all(fits)
    }
}

impl Tally {
    /// Adds other samples of the same study. After an error, nothing has changed.
    pub fn join(&mut self, other: Self, ranking: Option<&Ranking>) -> Result<()> {
        if let Some(both) = other.done.iter().find_map(|range| self.done.overlap(&range)) {
            return Err(Error::malformed(format!("the samples {both:?} would count twice")));
        }
        let mut width = 0;
        for position in 0..self.all.measures.len().max(other.all.measures.len()) {
            let [ours, theirs] = [&*self, &other].map(|tally| tally.all.measure(position));
            if ours.valid > 0 && theirs.valid > 0 && ours.elements.len() != theirs.elements.len() {
                return Err(unequal_lengths(ours.elements.len(), theirs.elements.len()));
            }
            width += ours.elements.len().max(theirs.elements.len());
        }
        let new_groups = other.groups.keys().filter(|key| !self.groups.contains_key(key)).count();
        check_moments(width * (self.groups.len() + new_groups).max(1))?;

        other.done.iter().for_each(|range| self.done.insert(range));
        join_each(&mut self.gates, other.gates, |ours, theirs| {
            ours.failed += theirs.failed;
            ours.invalid += theirs.invalid;
        });
        self.first_undecided = earlier(self.first_undecided.take(), other.first_undecided);
        self.all.join(other.all);
        other.groups.into_iter().for_each(|(key, group)| self.groups.entry(key).or_default().join(group));
        if let Some(ranking) = ranking.filter(|_| !other.kept.is_empty()) {
            self.kept.extend(other.kept);
            self.kept.sort_by_key(|row| (rank(row.score, ranking.largest_first), row.index));
            self.kept.truncate(ranking.count);
        }
        Ok(())
    }

    /// The first rank that cannot be kept, for samples from this index on. A tie goes to the lower index.
    pub fn bound(&self, ranking: Option<&Ranking>, first: u64) -> u64 {
        let worst =
            ranking.and_then(|ranking| Some((ranking, self.kept.get(ranking.count.checked_sub(1)?)?)));
        worst.map_or(u64::MAX, |(ranking, row)| {
            rank(row.score, ranking.largest_first) + u64::from(first < row.index)
        })
    }

    /// How many samples have an invalid gate.
    pub fn undecided(&self) -> u64 {
        self.gates.iter().map(|gate| gate.invalid).sum()
    }

    /// Whether some samples could have these counts.
    pub fn is_consistent(&self) -> bool {
        let stopped = self.gates.iter().flat_map(|gate| [gate.failed, gate.invalid]);
        self.done.is_consistent()
            && stopped.chain([self.all.count]).map(u128::from).sum::<u128>() == self.done.count().into()
            && self.groups.values().map(|group| u128::from(group.count)).sum::<u128>()
                <= self.all.count.into()
            && self.groups.values().chain([&self.all]).all(Group::is_consistent)
    }
}

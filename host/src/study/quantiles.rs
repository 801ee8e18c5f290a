//! Exact quantiles in bounded memory. A pass counts the samples in bins of their leading bits. A replay then counts
//! within the bin that holds the quantile, until that has one value, or few enough to sort.

use mathblocks_ops::runtime::{Quantile, from_key, key};
use serde::{Deserialize, Serialize};

use super::funnel::number;
use super::pass::{Pass, Probe};
use super::tally::{Measure, Tally};
use crate::batch::Moments;
use crate::{CpuWorker, Error, NodeId, Program, ProgramBuilder, Result, Value};

const BINS: u64 = 1 << 14;
/// So many values of a bin are collected and sorted.
const MAX_COLLECTED: u64 = 1 << 18;

/// Edges that cut the doubles from `low` to `high` into bins with equally many.
fn edges_within(low: f64, high: f64) -> Vec<f64> {
    let step = (key(high) - key(low)) / BINS + 1;
    let keys = (1..BINS).filter_map(|k| key(low).checked_add(k * step)).take_while(|&edge| edge <= key(high));
    let mut edges = Vec::from_iter(keys.map(|edge| from_key(edge) + 0.0));
    edges.dedup();
    edges
}

pub fn first_edges() -> Vec<f64> {
    edges_within(f64::MIN, f64::MAX)
}

/// The way to one quantile.
#[derive(Clone, Debug, Serialize, Deserialize)]
#[serde(deny_unknown_fields)]
pub struct Search {
    pub output: String,
    pub p: f64,
    /// It lies by this fraction from the value with this rank, counted from 0, toward the next.
    rank: u64,
    fraction: f64,
    /// The value with that rank is from `low` to `high`, as are at most `count` others.
    low: f64,
    high: f64,
    count: u64,
    pub found: Option<Found>,
}

#[derive(Clone, Debug, Serialize, Deserialize)]
#[serde(deny_unknown_fields)]
pub struct Found {
    pub value: f64,
    /// Of the samples below it, and of those above.
    pub tails: [Moments; 2],
}

/// The least and the greatest value that the bin with this rank can hold, and its count. The measure has that rank.
fn bin_of(measure: &Measure, edges: &[f64], rank: u64) -> ([f64; 2], u64) {
    let mut seen = 0;
    let has_rank = |count: &u64| {
        seen += count;
        seen > rank
    };
    let bin = measure.histogram.iter().position(has_rank).unwrap_or(0);
    let moments = measure.moments();
    let low = bin.checked_sub(1).and_then(|edge| edges.get(edge).copied()).unwrap_or(f64::MIN);
    let high = edges.get(bin).map_or(f64::MAX, |edge| edge.next_down());
    let bounds = [low.max(moments.minimum().unwrap_or(low)), high.min(moments.maximum().unwrap_or(high))];
    (bounds.map(|bound| bound + 0.0), measure.histogram.get(bin).copied().unwrap_or(measure.valid))
}

/// The interval in which the first pass's counts put a quantile, unless there is no sample.
pub fn interval(counts: &Measure, p: f64) -> Option<[f64; 2]> {
    let place = (counts.valid > 0).then(|| Quantile::new(counts.valid as usize, p))?;
    let end = |rank: usize, side: usize| bin_of(counts, &first_edges(), rank as u64).0[side];
    Some([end(place.rank, 0), end(place.rank + usize::from(place.fraction > 0.0), 1)])
}

impl Search {
    /// The search that starts from the first pass's counts, unless there is no sample.
    pub fn new(output: &str, p: f64, counts: &Measure) -> Option<Self> {
        let Quantile { rank, fraction } =
            (counts.valid > 0).then(|| Quantile::new(counts.valid as usize, p))?;
        let ([low, high], count) = bin_of(counts, &first_edges(), rank as u64);
        Some(Self { output: output.into(), p, rank: rank as u64, fraction, low, high, count, found: None })
    }

    fn collects(&self) -> bool {
        self.count <= MAX_COLLECTED && self.low < self.high
    }

    fn edges(&self) -> Vec<f64> {
        if self.collects() || self.low >= self.high { Vec::new() } else { edges_within(self.low, self.high) }
    }

    /// Adds probes for the values below the bin, in it and above it, and returns whether a sample is in it.
    fn add_probes(&self, y: NodeId, builder: &mut ProgramBuilder, probes: &mut Vec<Probe>) -> Result<NodeId> {
        let [low, high] = [self.low, self.high].map(|bound| number(builder, bound, Some(y)));
        let is_below = builder.apply("scalar.less-than@1", &[y, low?])?;
        let is_above = builder.apply("scalar.greater-than@1", &[y, high?])?;
        let is_outside = builder.apply("boolean.or@1", &[is_below, is_above])?;
        let is_inside = builder.apply("boolean.not@1", &[is_outside])?;
        for condition in [is_below, is_inside, is_above] {
            let node = builder.apply("scalar.keep-if@1", &[y, condition])?;
            let edges = if condition == is_inside { self.edges() } else { Vec::new() };
            probes.push(Probe { node, edges, collects: condition == is_inside && self.collects() });
        }
        Ok(is_inside)
    }

    /// Narrows the bin by a replay's measures, or finds the quantile.
    fn advance(&mut self, [below, inside, above]: [&Measure; 3], host: &CpuWorker) -> Result<()> {
        let changed = || Error::malformed("the samples have changed since the study's first pass");
        let rank =
            self.rank.checked_sub(below.valid).filter(|&rank| rank < inside.valid).ok_or_else(changed)?;
        let bin = inside.moments();
        let is_flat = bin.minimum() == bin.maximum();
        if !is_flat && !self.collects() {
            ([self.low, self.high], self.count) = bin_of(inside, &self.edges(), rank);
            return Ok(());
        }
        let mut values = inside.values.clone();
        values.sort_by(f64::total_cmp);
        let at = |rank: u64| match rank < inside.valid {
            true if is_flat => bin.minimum(),
            true => values.get(rank as usize).copied(),
            false => above.moments().minimum(),
        };
        let lower = at(rank).ok_or_else(changed)?;
        let value =
            Quantile { rank: 0, fraction: self.fraction }.between(lower, at(rank + 1).unwrap_or(lower)) + 0.0;
        if above.moments().minimum() == Some(value) {
            // It is rounded to the next value, whose ties are not known yet.
            *self = Self {
                rank: self.rank + 1,
                fraction: 0.0,
                low: value,
                high: value,
                count: 0,
                ..self.clone()
            };
            return Ok(());
        }
        let mut tails = [below.moments(), above.moments()];
        if !is_flat {
            let ends = [values.partition_point(|&x| x < value), values.partition_point(|&x| x <= value)];
            tails[0].join(&Moments::of(&host.statistics(&values[..ends[0]], &[])));
            tails[1].join(&Moments::of(&host.statistics(&values[ends[1]..], &[])));
        } else if lower < value {
            tails[0].join(&bin);
        }
        self.found = Some(Found { value, tails });
        Ok(())
    }
}

/// The searches of a study, and the replay that is under way.
#[derive(Clone, Debug, Default, Serialize, Deserialize)]
#[serde(deny_unknown_fields)]
pub struct Replay {
    /// How many replays are complete.
    pub rounds: usize,
    pub searches: Vec<Search>,
    pub tally: Tally,
}

impl Replay {
    /// The next pass, unless all quantiles are found.
    pub fn pass(&self, study: &Program) -> Result<Option<Pass<'static>>> {
        let mut builder = study.extension();
        let mut probes = Vec::new();
        let mut is_collected = None;
        for search in self.searches.iter().filter(|search| search.found.is_none()) {
            let is_inside =
                search.add_probes(study.find_output(&search.output)?.1, &mut builder, &mut probes)?;
            if search.collects() {
                let earlier = is_collected.map_or_else(|| builder.constant(Value::boolean(false)), Ok)?;
                let either = builder.apply("boolean.or@1", &[earlier, is_inside])?;
                is_collected = Some(builder.apply("boolean.coalesce@1", &[either, earlier])?);
            }
        }
        (!probes.is_empty()).then(|| Pass::of_probes(study, builder, probes, is_collected)).transpose()
    }

    /// Takes in the tally of that pass, which is complete.
    pub fn advance(&mut self, host: &CpuWorker) -> Result<()> {
        let all = std::mem::take(&mut self.tally).all;
        self.rounds += 1;
        let mut open = self.searches.iter_mut().filter(|search| search.found.is_none()).enumerate();
        open.try_for_each(|(k, search)| search.advance([0, 1, 2].map(|side| all.measure(3 * k + side)), host))
    }
}

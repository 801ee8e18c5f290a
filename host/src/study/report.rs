//! The result of a study, with each statistic rounded once.

use std::collections::BTreeMap;
use std::ops::Range;

use serde::ser::SerializeMap;
use serde::{Serialize, Serializer};

use super::State;
use super::state::Contents;
use super::tally::{Group, earlier};
use crate::batch::{Moments, is_word};
use crate::value::digest::Hasher;
use crate::{CpuOptions, Digest, Value};

/// The result of a study. It prints as tables, and serialises as the command's JSON.
#[derive(Clone, Debug, Serialize)]
#[non_exhaustive]
pub struct Report {
    /// How many samples it covers.
    pub samples: u64,
    /// How many of them have passed all gates.
    pub passed: u64,
    /// The samples of the study that it lacks.
    #[serde(skip_serializing_if = "Vec::is_empty")]
    pub gaps: Vec<Range<u64>>,
    /// The rows of a file that were left out for their gaps. They are no samples.
    #[serde(skip_serializing_if = "is_zero")]
    pub dropped: u64,
    /// Each output's name and summary.
    #[serde(rename = "summary", serialize_with = "as_map")]
    pub summaries: Vec<(String, Summary)>,
    /// In the program's order.
    pub gates: Vec<GateCount>,
    /// The best first.
    pub kept: Vec<KeptSample>,
    /// A hash of all its exact counts, sums and samples, unless it has gaps, or a quantile that is only an interval.
    #[serde(serialize_with = "as_text")]
    pub digest: Option<Digest>,
    /// The names of a kept sample's copied columns, inputs and outputs.
    #[serde(skip)]
    pub(super) columns: Vec<String>,
}

/// The samples that came to one gate.
#[derive(Clone, Debug, Serialize)]
#[non_exhaustive]
pub struct GateCount {
    /// Its name, or the text of its condition.
    pub name: String,
    /// Those for which it is true.
    pub passed: u64,
    /// Those for which it is false.
    pub failed: u64,
    /// Those for which it is invalid. They count as invalid for every output.
    pub invalid: u64,
}

/// One statistic of an output. A number is `None` if it overflows or has too few samples.
#[derive(Clone, Debug, PartialEq, Serialize)]
#[serde(untagged)]
pub enum Statistic {
    /// Some samples are invalid, or the output's kind has no statistics.
    Withheld,
    /// Of a scalar, or of a boolean as 0 or 1.
    Scalar(Option<f64>),
    /// Of each element of a vector, or of a matrix row by row.
    Elements(Vec<Option<f64>>),
}

impl Statistic {
    /// The number, if it is that of a scalar and there is one.
    pub fn scalar(&self) -> Option<f64> {
        if let Self::Scalar(number) = self { *number } else { None }
    }
}

/// One output, over the samples that have passed all gates.
#[derive(Clone, Debug, Serialize)]
#[non_exhaustive]
pub struct Summary {
    /// The valid samples.
    pub count: u64,
    /// Those for which it or a gate is invalid. If there are any, the statistics are withheld unless they are skipped.
    pub invalid: u64,
    /// The index of the first of those, and why it is invalid.
    #[serde(skip_serializing_if = "Option::is_none", serialize_with = "as_fault")]
    pub first_invalid: Option<(u64, String)>,
    /// With the bits of `vector.mean@1`.
    pub mean: Statistic,
    /// With n - 1.
    pub standard_deviation: Statistic,
    /// That of the mean, for independent samples.
    pub standard_error: Statistic,
    /// The least value.
    pub minimum: Statistic,
    /// The greatest value.
    pub maximum: Statistic,
    /// By ascending probability.
    #[serde(flatten, serialize_with = "as_quantile_maps")]
    pub quantiles: Vec<QuantileReport>,
    /// If one was asked for, and is not withheld.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub histogram: Option<Histogram>,
    /// The summary of each group.
    #[serde(skip_serializing_if = "BTreeMap::is_empty")]
    pub by: BTreeMap<i64, Summary>,
    /// The standard error of the mean of the groups' means: the error of replicates, such as those of Sobol's points.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub standard_error_by_group: Option<Statistic>,
}

/// One quantile of an output.
#[derive(Clone, Debug)]
#[non_exhaustive]
pub struct QuantileReport {
    /// Its probability.
    pub p: f64,
    /// What `vector.quantile@1` gives for all samples, where a zero is +0.
    pub value: Option<f64>,
    /// The samples strictly below that value, and those strictly above it.
    pub tails: Option<[Tail; 2]>,
    /// Where it lies, if the samples have not been replayed.
    pub interval: Option<[f64; 2]>,
}

/// The samples beyond a quantile.
#[derive(Clone, Copy, Debug, Serialize)]
#[non_exhaustive]
pub struct Tail {
    /// How many there are.
    pub count: u64,
    /// Their mean, if there are any.
    pub mean: Option<f64>,
}

/// Exact counts in equal bins.
#[derive(Clone, Debug, Serialize)]
#[non_exhaustive]
pub struct Histogram {
    /// Bin k is from edge k up to but excluding edge k + 1.
    pub edges: Vec<f64>,
    /// One for each bin.
    pub counts: Vec<u64>,
    /// The samples below the first edge.
    pub below: u64,
    /// Those from the last edge up.
    pub above: u64,
}

/// One of the best samples.
#[derive(Clone, Debug, Serialize)]
#[non_exhaustive]
pub struct KeptSample {
    /// Its index, or its row from 0.
    pub index: u64,
    /// The name and the text of each copied column.
    #[serde(skip_serializing_if = "Vec::is_empty", serialize_with = "as_map")]
    pub copied: Vec<(String, String)>,
    /// The inputs that are its own.
    #[serde(serialize_with = "as_plain_values")]
    pub inputs: Vec<(String, Value)>,
    /// All its outputs.
    #[serde(serialize_with = "as_plain_values")]
    pub outputs: Vec<(String, Value)>,
}

fn is_zero(count: &u64) -> bool {
    *count == 0
}

fn as_map<S: Serializer>(entries: &[(String, impl Serialize)], out: S) -> Result<S::Ok, S::Error> {
    out.collect_map(entries.iter().map(|(name, value)| (name, value)))
}

fn as_text<S: Serializer>(digest: &Option<Digest>, out: S) -> Result<S::Ok, S::Error> {
    digest.map(|digest| digest.to_string()).serialize(out)
}

fn as_fault<S: Serializer>(fault: &Option<(u64, String)>, out: S) -> Result<S::Ok, S::Error> {
    fault
        .as_ref()
        .map(|(index, reason)| serde_json::json!({ "index": index, "reason": reason }))
        .serialize(out)
}

/// A scalar or a boolean stands bare, and an invalid one is `null`.
fn as_plain_values<S: Serializer>(values: &[(String, Value)], out: S) -> Result<S::Ok, S::Error> {
    let mut map = out.serialize_map(Some(values.len()))?;
    for (name, value) in values {
        match value.as_boolean() {
            Some(truth) => map.serialize_entry(name, &truth),
            None if is_word(value.kind()) => map.serialize_entry(name, &value.as_scalar()),
            None => map.serialize_entry(name, value),
        }?;
    }
    map.end()
}

fn as_quantile_maps<S: Serializer>(quantiles: &[QuantileReport], out: S) -> Result<S::Ok, S::Error> {
    use serde_json::{Map, json};
    let by_probability = |part: &dyn Fn(&QuantileReport) -> Option<serde_json::Value>| {
        Map::from_iter(
            quantiles.iter().filter_map(|quantile| Some((quantile.p.to_string(), part(quantile)?))),
        )
    };
    let maps = [
        ("quantiles", by_probability(&|quantile| Some(json!(quantile.value)))),
        (
            "tails",
            by_probability(&|quantile| {
                quantile.tails.map(|[below, above]| json!({ "below": below, "above": above }))
            }),
        ),
        ("quantile_intervals", by_probability(&|quantile| quantile.interval.map(|interval| json!(interval)))),
    ];
    out.collect_map(maps.into_iter().filter(|(_, map)| !map.is_empty()))
}

impl Report {
    /// The summary of the output with this name.
    pub fn summary(&self, output: &str) -> Option<&Summary> {
        self.summaries.iter().find(|(name, _)| name == output).map(|(_, summary)| summary)
    }
}

impl State {
    /// What it says of the study. Unless `skip_invalid`, an output with invalid samples has no statistics.
    pub fn report(&self, skip_invalid: bool) -> Report {
        self.report_of(&self.0.samples, skip_invalid)
    }

    /// As [`report`](Self::report), for a run that was meant to cover these samples.
    pub(super) fn report_of(&self, wanted: &Range<u64>, skip_invalid: bool) -> Report {
        let Contents { names, tally, .. } = &self.0;
        let mut left = tally.done.count();
        let gate = |(k, name): (usize, &String)| {
            let stopped = tally.gates.get(k).copied().unwrap_or_default();
            left -= stopped.failed + stopped.invalid;
            GateCount { name: name.clone(), passed: left, failed: stopped.failed, invalid: stopped.invalid }
        };
        let output_names = || names.outputs.iter().map(|(name, _)| name.clone());
        let kept = tally.kept.iter().map(|row| KeptSample {
            index: row.index,
            copied: names.copied.iter().cloned().zip(row.copied.clone()).collect(),
            inputs: names.inputs.iter().cloned().zip(row.inputs.clone()).collect(),
            outputs: output_names().zip(row.outputs.clone()).collect(),
        });
        let summaries = Vec::from_iter(
            output_names().zip((0..names.outputs.len()).map(|k| self.0.summary(k, skip_invalid))),
        );
        let gaps = tally.done.gaps(wanted);
        let is_open =
            summaries.iter().flat_map(|(_, summary)| &summary.quantiles).any(|q| q.interval.is_some());
        Report {
            samples: tally.done.count(),
            passed: tally.all.count,
            digest: (gaps.is_empty() && !is_open).then(|| self.0.digest(&summaries)),
            gaps,
            dropped: 0,
            summaries,
            gates: names.gates.iter().enumerate().map(gate).collect(),
            kept: kept.collect(),
            columns: names.copied.iter().chain(&names.inputs).cloned().chain(output_names()).collect(),
        }
    }
}

impl Contents {
    fn statistic(
        &self,
        output: usize,
        elements: Option<&[Moments]>,
        of: fn(&Moments) -> Option<f64>,
    ) -> Statistic {
        match elements {
            Some(elements) if is_word(self.names.outputs[output].1.kind) => {
                Statistic::Scalar(elements.first().and_then(of))
            }
            Some(elements) if !elements.is_empty() => Statistic::Elements(elements.iter().map(of).collect()),
            _ => Statistic::Withheld,
        }
    }

    fn plain_summary(&self, output: usize, group: &Group, is_given: bool) -> Summary {
        let measure = group.measure(output);
        let statistic = |of| self.statistic(output, is_given.then_some(&measure.elements), of);
        Summary {
            count: measure.valid,
            invalid: group.count - measure.valid,
            first_invalid: None,
            mean: statistic(|moments| moments.mean()),
            standard_deviation: statistic(Moments::standard_deviation),
            standard_error: statistic(Moments::standard_error),
            minimum: statistic(|moments| moments.minimum()),
            maximum: statistic(|moments| moments.maximum()),
            quantiles: Vec::new(),
            histogram: None,
            by: BTreeMap::new(),
            standard_error_by_group: None,
        }
    }

    fn summary(&self, output: usize, skip_invalid: bool) -> Summary {
        let Self { tally, request, .. } = self;
        let name = &self.names.outputs[output].0;
        let measure = tally.all.measure(output);
        let is_given = skip_invalid || self.invalid(output) == 0;
        let first_invalid = earlier(measure.first_invalid.clone(), tally.first_undecided.clone());
        let quantiles = request.quantiles.iter().filter(|(output, _)| output == name);
        let histogram = request.histograms.iter().find(|bins| is_given && bins.output == *name).map(|bins| {
            let count = |bin: usize| measure.histogram.get(bin).copied().unwrap_or(0);
            let counts = (1..=bins.count).map(count).collect();
            Histogram { edges: bins.edges(), counts, below: count(0), above: count(bins.count + 1) }
        });
        // A sample without a group could belong to any.
        let key = request.by.as_ref().and_then(|key| self.output_position(key)).filter(|&key| key != output);
        let has_all = key.is_some_and(|key| self.invalid(key) == 0);
        let of_group = |(&key, group): (_, &Group)| {
            let is_whole = has_all && group.measure(output).valid == group.count;
            (key, self.plain_summary(output, group, skip_invalid || is_whole))
        };
        let means = key.map(|_| (skip_invalid || is_given && has_all).then(|| self.group_means(output)));
        Summary {
            invalid: self.invalid(output),
            first_invalid: first_invalid.map(|fault| (fault.index, fault.cause)),
            quantiles: quantiles.map(|&(_, p)| self.quantile(name, p, is_given)).collect(),
            histogram,
            by: tally.groups.iter().filter(|_| key.is_some()).map(of_group).collect(),
            standard_error_by_group: means
                .map(|means| self.statistic(output, means.as_deref(), Moments::standard_error)),
            ..self.plain_summary(output, &tally.all, is_given)
        }
    }

    /// For each element, the moments of the groups' means.
    fn group_means(&self, output: usize) -> Vec<Moments> {
        let Ok(host) = CpuOptions::default().threads(1).build() else { return Vec::new() };
        let of_element = |k: usize| {
            let means =
                self.tally.groups.values().filter_map(|group| group.measure(output).elements.get(k)?.mean());
            Moments::of(&host.statistics(&Vec::from_iter(means), &[]))
        };
        (0..self.tally.all.measure(output).elements.len()).map(of_element).collect()
    }

    fn quantile(&self, output: &str, p: f64, is_given: bool) -> QuantileReport {
        let mut searches = self.replay.iter().flat_map(|replay| &replay.searches);
        let search = searches.find(|search| is_given && search.output == output && search.p == p);
        let found = search.and_then(|search| search.found.as_ref());
        let tail = |moments: &Moments| Tail { count: moments.count(), mean: moments.mean() };
        QuantileReport {
            p,
            value: found.map(|found| found.value),
            tails: found.map(|found| found.tails.each_ref().map(tail)),
            interval: super::quantiles::interval(self.first_counts(output), p)
                .filter(|_| is_given && found.is_none()),
        }
    }

    /// The names of gates and the words of causes have no part in it. Users store it, so it must never change.
    fn digest(&self, summaries: &[(String, Summary)]) -> Digest {
        let Self { tally, names, .. } = self;
        let hasher = &mut Hasher::new("mathblocks study 1");
        let maybe = |hasher: &mut Hasher, number: Option<f64>| {
            _ = hasher.number(number.unwrap_or(f64::NAN).to_bits())
        };
        hasher.number(tally.done.count()).number(names.gates.len() as u64);
        for gate in (0..names.gates.len()).map(|k| tally.gates.get(k).copied().unwrap_or_default()) {
            hasher.number(gate.failed).number(gate.invalid);
        }
        hasher.number(summaries.len() as u64).number(tally.groups.len() as u64);
        for (output, (name, summary)) in summaries.iter().enumerate() {
            hasher.bytes(name).number(summary.first_invalid.as_ref().map_or(u64::MAX, |&(index, _)| index));
            for (&key, group) in [(&0, &tally.all)].into_iter().chain(&tally.groups) {
                let measure = group.measure(output);
                let elements = if measure.valid > 0 { &measure.elements[..] } else { &[] };
                hasher
                    .number(key as u64)
                    .number(group.count)
                    .number(measure.valid)
                    .number(elements.len() as u64);
                elements.iter().for_each(|moments| moments.hash(hasher));
            }
            let bins = summary.histogram.iter().flat_map(|bins| {
                let edges = bins.edges.iter().map(|edge| edge.to_bits());
                edges.chain(bins.counts.iter().copied()).chain([bins.below, bins.above])
            });
            hasher
                .bytes(Vec::from_iter(bins.flat_map(u64::to_le_bytes)))
                .number(summary.quantiles.len() as u64);
            for quantile in &summary.quantiles {
                maybe(hasher.number(quantile.p.to_bits()), quantile.value);
                quantile.tails.iter().flatten().for_each(|tail| maybe(hasher.number(tail.count), tail.mean));
            }
        }
        for row in &tally.kept {
            row.outputs.iter().fold(hasher.number(row.index), Hasher::value);
        }
        hasher.finish()
    }
}

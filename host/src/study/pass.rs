//! One pass over the samples: what is measured, and how a block becomes a tally.

use std::collections::BTreeMap;
use std::ops::Range;

use mathblocks_ops::runtime::screening::rank;

use super::funnel::{Funnel, Runner, Stage};
use super::request::{Ranking, Request};
use super::source::Block;
use super::tally::{Group, Measure, Row, Stopped, Tally, check_moments, unequal_lengths};
use crate::batch::{Moments, is_word};
use crate::{BatchOptions, BatchOutput, Error, Keep, Kind, NodeId, Program, Result, Statistics, Value};

/// What is measured of one node.
pub struct Probe {
    pub node: NodeId,
    pub edges: Vec<f64>,
    /// Whether its valid values are kept themselves.
    pub collects: bool,
}

pub struct Pass<'a> {
    /// The study's gates, with the node of each probe as an output, which is named by its position.
    pub program: Program,
    probes: Vec<Probe>,
    /// So many probes at the start are the outputs of the study's program.
    outputs: usize,
    by: Option<usize>,
    pub ranking: Option<(usize, &'a Ranking)>,
    /// Whether a sample has a value to collect, if any probe collects.
    is_collected: Option<NodeId>,
}

const COLLECTED: &str = "collected";

impl<'a> Pass<'a> {
    /// `builder` extends the study's program with the nodes of the probes.
    pub fn of_probes(
        study: &Program,
        mut builder: crate::ProgramBuilder,
        probes: Vec<Probe>,
        is_collected: Option<NodeId>,
    ) -> Result<Self> {
        study.gates().try_for_each(|(name, condition)| builder.require(name, condition).map(drop))?;
        for (position, probe) in probes.iter().enumerate() {
            builder.output(&position.to_string(), probe.node)?;
        }
        Ok(Self { program: builder.finish()?, probes, outputs: 0, by: None, ranking: None, is_collected })
    }

    /// The first pass. It measures each output, and then counts again each that has quantiles.
    pub fn first(study: &Program, request: &'a Request) -> Result<Self> {
        let of_output = |(name, node)| {
            let bins = request.histograms.iter().find(|bins| bins.output == name);
            Probe { node, edges: bins.map(|bins| bins.edges()).unwrap_or_default(), collects: false }
        };
        let mut probes = Vec::from_iter(study.outputs().map(of_output));
        for name in request.quantile_outputs() {
            let edges = super::quantiles::first_edges();
            probes.push(Probe { node: study.find_output(name)?.1, edges, collects: false });
        }
        let position = |name: &String| study.find_output(name).map(|(position, _)| position);
        let ranking = request.rankings.first().map(|ranking| position(&ranking.output).map(|k| (k, ranking)));
        Ok(Self {
            outputs: study.outputs().len(),
            by: request.by.as_ref().map(position).transpose()?,
            ranking: ranking.transpose()?,
            ..Self::of_probes(study, study.extension(), probes, None)?
        })
    }

    fn kind(&self, probe: usize) -> Kind {
        self.program.kind(self.probes[probe].node.index())
    }

    /// Whether the worker can sum up everything itself. Otherwise all survivors' rows come back to the host.
    pub fn stays_on_worker(&self) -> bool {
        self.by.is_none() && (0..self.probes.len()).all(|probe| is_word(self.kind(probe)))
    }
}

/// One worker's part of a pass. It takes blocks in ascending order.
pub struct Tallier<'a> {
    pass: &'a Pass<'a>,
    pub funnel: Funnel<'a>,
    /// For each of the study's outputs, whether an earlier block had an invalid one.
    was_invalid: Vec<bool>,
}

fn measure_of(statistics: &Statistics) -> Measure {
    let (edges, counts) = statistics.histogram();
    Measure {
        valid: statistics.count(),
        elements: vec![Moments::of(statistics)],
        histogram: if edges.is_empty() { Vec::new() } else { counts.into() },
        ..Measure::default()
    }
}

impl<'a> Tallier<'a> {
    pub fn new(pass: &'a Pass, runner: &Runner) -> Self {
        let funnel = Funnel::new(&pass.program, runner.inputs, pass.stays_on_worker());
        Self { pass, funnel, was_invalid: vec![false; pass.outputs] }
    }

    pub fn tally(&mut self, runner: &Runner, block: &Block) -> Result<Tally> {
        let mut tally =
            Tally { gates: vec![Stopped::default(); self.pass.program.gates().len()], ..Tally::default() };
        tally.done.insert(block.range.clone());
        let (survivors, gates) = self.funnel.filter(runner, block, &mut tally)?;
        match survivors.as_ref().unwrap_or(block) {
            survivors if survivors.len() == 0 => {}
            survivors if self.pass.stays_on_worker() => {
                self.on_worker(runner, survivors, gates, &mut tally)?
            }
            survivors => self.on_host(runner, survivors, &mut tally)?,
        }
        for row in &mut tally.kept {
            let position = (row.index - block.range.start) as usize;
            row.copied = block.copied.iter().map(|column| column[position].clone()).collect();
        }
        self.funnel.record(&tally);
        for (was_invalid, measure) in self.was_invalid.iter_mut().zip(&tally.all.measures) {
            *was_invalid |= measure.first_invalid.is_some();
        }
        Ok(tally)
    }

    /// Whether this is the worker's first block in which one of the study's outputs is invalid.
    fn is_newly_invalid(&self, probe: usize, all: &Group) -> bool {
        self.was_invalid.get(probe) == Some(&false) && all.measures[probe].valid < all.count
    }

    fn row(&self, runner: &Runner, block: &Block, output: &BatchOutput, row: usize, position: u64) -> Row {
        let value = |probe: usize| output.value(&probe.to_string(), row).expect("the batch has the row");
        Row {
            index: block.index(position),
            score: self.pass.ranking.map_or(0.0, |(probe, _)| output.words(probe)[row]),
            copied: Vec::new(),
            inputs: runner.own_values(block, position),
            outputs: (0..self.pass.outputs).map(value).collect(),
        }
    }

    /// The last stage, with these gates, as one batch that returns only sums and a few rows.
    fn on_worker(
        &self,
        runner: &Runner,
        block: &Block,
        gates: Range<usize>,
        tally: &mut Tally,
    ) -> Result<()> {
        let Pass { program, probes, .. } = self.pass;
        let names = Vec::from_iter((0..probes.len()).map(|probe| probe.to_string()));
        let mut stage = Stage::new(program, gates.clone())?;
        let mut options = BatchOptions::new().keep(match self.pass.ranking {
            Some((probe, Ranking { count, largest_first: true, .. })) => Keep::Largest(&names[probe], *count),
            Some((probe, Ranking { count, .. })) => Keep::Smallest(&names[probe], *count),
            None if self.pass.is_collected.is_some() => Keep::Where(COLLECTED),
            None => Keep::Nothing,
        });
        let nodes = names.iter().map(String::as_str).zip(probes.iter().map(|probe| probe.node));
        for (name, node) in nodes.chain(self.pass.is_collected.map(|node| (COLLECTED, node))) {
            let masked = stage.masked(node)?;
            stage.builder.output(name, masked)?;
        }
        for (name, probe) in names.iter().zip(probes) {
            options = options.histogram(name, &probe.edges);
        }
        let output = stage.run(runner, program, block, options, tally)?;
        self.funnel.explain_undecided(runner, block, gates.clone(), tally)?;

        let stopped: u64 = tally.gates[gates.clone()].iter().map(|gate| gate.failed + gate.invalid).sum();
        tally.all.count = block.len() - stopped;
        for (position, (name, probe)) in names.iter().zip(probes).enumerate() {
            let values =
                output.words(position).iter().copied().filter(|value| probe.collects && value.is_finite());
            let measure = measure_of(output.aggregate(name).expect("it was asked for").valid_only());
            tally.all.measures.push(Measure { values: values.collect(), ..measure });
            if self.is_newly_invalid(position, &tally.all) {
                let first =
                    Stage::new(program, gates.clone())?.first_invalid(runner, block, Some(probe.node))?;
                tally.all.measures[position].first_invalid =
                    first.map(|at| runner.explain(program, probe.node, block, at));
            }
        }
        if self.pass.ranking.is_some() {
            let rows = Runner::positions(block, &output).into_iter().enumerate();
            tally.kept =
                rows.map(|(row, position)| self.row(runner, block, &output, row, position)).collect();
        }
        Ok(())
    }

    /// The outputs of samples that have passed all gates, brought back and summed up by group.
    fn on_host(&self, runner: &Runner, block: &Block, tally: &mut Tally) -> Result<()> {
        let Pass { program, probes, .. } = self.pass;
        let mut builder = program.extension();
        program.outputs().try_for_each(|(name, node)| builder.output(name, node).map(drop))?;
        let output = runner.run(&builder.finish()?, block, BatchOptions::new())?;
        let all = Vec::from_iter(0..output.samples());
        tally.all = self.group(runner, &output, &all, probes.len())?;
        for (position, probe) in probes.iter().enumerate() {
            if self.is_newly_invalid(position, &tally.all) {
                let name = position.to_string();
                let first =
                    all.iter().find(|&&row| output.value(&name, row).is_some_and(|value| !value.is_valid()));
                tally.all.measures[position].first_invalid =
                    first.map(|&row| runner.explain(program, probe.node, block, row as u64));
            }
        }
        let mut groups = BTreeMap::<_, Vec<_>>::new();
        let keys = self.pass.by.map(|probe| output.words(probe)).unwrap_or_default();
        for (row, &key) in keys.iter().enumerate().filter(|(_, key)| !key.is_nan()) {
            if key.fract() != 0.0 || key.abs() > crate::program::loops::Loop::MAX_INDEX {
                let index = block.index(row as u64);
                return Err(Error::malformed(format!(
                    "groups are whole numbers, and that of sample {index} is {key}"
                )));
            }
            groups.entry(key as i64).or_default().push(row);
        }
        check_moments(
            groups.len() * tally.all.measures.iter().map(|measure| measure.elements.len()).sum::<usize>(),
        )?;
        for (key, rows) in groups {
            tally.groups.insert(key, self.group(runner, &output, &rows, 0)?);
        }
        if let Some((probe, ranking)) = self.pass.ranking {
            let ranks = output.words(probe).iter().map(|&score| rank(score, ranking.largest_first));
            let mut best = Vec::from_iter(ranks.zip(0..).filter(|&(rank, _)| rank < runner.part.bound));
            best.sort_unstable();
            let rows = best.into_iter().take(ranking.count);
            tally.kept = rows.map(|(_, row)| self.row(runner, block, &output, row, row as u64)).collect();
        }
        Ok(())
    }

    /// Measures the study's outputs over these rows, and so many probes with their histograms.
    fn group(
        &self,
        runner: &Runner,
        output: &BatchOutput,
        rows: &[usize],
        with_edges: usize,
    ) -> Result<Group> {
        let measure = |probe: usize| {
            if is_word(self.pass.kind(probe)) {
                let edges = if probe < with_edges { &self.pass.probes[probe].edges[..] } else { &[] };
                let numbers = Vec::from_iter(rows.iter().map(|&row| output.words(probe)[row]));
                return Ok(measure_of(&runner.host.statistics(&numbers, edges)));
            }
            let name = probe.to_string();
            let valid = Vec::from_iter(
                rows.iter().filter_map(|&row| output.value(&name, row)).filter(Value::is_valid),
            );
            let length = valid.first().map_or(0, element_count);
            if let Some(other) = valid.iter().map(element_count).find(|&other| other != length) {
                return Err(unequal_lengths(length, other));
            }
            check_moments(length)?;
            let moments = |k| {
                let numbers = Vec::from_iter(valid.iter().map(|value| element(value, k)));
                Moments::of(&runner.host.statistics(&numbers, &[]))
            };
            Ok(Measure {
                valid: valid.len() as u64,
                elements: (0..length).map(moments).collect(),
                ..Measure::default()
            })
        };
        let measures = (0..self.pass.outputs.max(with_edges)).map(measure).collect::<Result<_>>()?;
        Ok(Group { count: rows.len() as u64, measures })
    }
}

/// How many elements of a valid array are summed up.
fn element_count(value: &Value) -> usize {
    match value.kind() {
        Kind::Vector | Kind::Matrix => value.as_reals().map_or(0, <[_]>::len),
        _ => value.as_flags().map_or(0, <[_]>::len),
    }
}

fn element(value: &Value, k: usize) -> f64 {
    value.as_flags().map_or_else(|| value.as_reals().unwrap_or_default()[k], |flags| flags[k].get().into())
}

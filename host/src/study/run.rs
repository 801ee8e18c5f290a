//! Setting up a study, and taking it through its passes.

use std::ops::{ControlFlow, Range};
use std::path::PathBuf;

use super::checkpoint::Checkpoint;
use super::pass::Pass;
use super::request::{Bins, Ranking, Request};
use super::scheduler::{self, Running};
use super::source::{Inputs, Source};
use super::state::{Contents, Names};
use super::tally::Tally;
use super::{Replayed, Report, State};
use crate::{CpuOptions, Error, ErrorKind, Program, Result, Value, Worker};

/// How far a study has come.
#[derive(Clone, Copy, Debug)]
#[non_exhaustive]
pub struct Progress {
    /// From 1. Quantiles take further passes.
    pub pass: usize,
    /// The samples of this pass that are done, also by earlier runs.
    pub done: u64,
    /// Its samples in all, unless they are the rows of a file that have not been counted.
    pub total: Option<u64>,
}

/// One program on more samples than could be stored. It keeps a summary of each output, and the best few.
/// The result has one digest, whatever the workers, the shards and the interruptions.
///
/// ```
/// use mathblocks::study::{Source, Study};
/// use mathblocks::{Program, Worker};
///
/// let program = Program::from_text("input i: scalar; require odd: fmod(i, 2) == 1; output y = i * i")?;
/// let study = Study::new(&program, Source::Indices("i", 0..10)).quantile("y", 0.5).largest("y", 2);
/// let report = study.run(&[Worker::open("cpu")?])?;
///
/// let y = report.summary("y").unwrap();
/// assert_eq!((y.count, y.mean.scalar(), y.quantiles[0].value), (5, Some(33.0), Some(25.0)));
/// assert_eq!(report.gates[0].failed, 5);
/// assert_eq!([report.kept[0].index, report.kept[1].index], [9, 7]);
/// # Ok::<(), mathblocks::Error>(())
/// ```
#[must_use]
pub struct Study<'a> {
    program: Program,
    source: Source<'a>,
    shared: Vec<(&'a str, Value)>,
    request: Request,
    skips_invalid: bool,
    shard: Option<[u64; 2]>,
    checkpoint: Option<PathBuf>,
    progress: Box<dyn Fn(Progress) -> ControlFlow<()> + 'a>,
}

impl<'a> Study<'a> {
    /// A study that sums up each output over the samples that pass the program's [gates](Program::gates).
    pub fn new(program: &Program, source: Source<'a>) -> Self {
        Self {
            program: program.clone(),
            source,
            shared: Vec::new(),
            request: Request::default(),
            skips_invalid: false,
            shard: None,
            checkpoint: None,
            progress: Box::new(|_| ControlFlow::Continue(())),
        }
    }

    /// Gives an input one value for all samples.
    pub fn input(mut self, name: &'a str, value: Value) -> Self {
        self.shared.push((name, value));
        self
    }

    /// Also sums up each group of samples that share a value of this output, which must be whole.
    pub fn by(mut self, output: &str) -> Self {
        self.request.by = Some(output.into());
        self
    }

    /// Also finds the exact `p`-quantile of a scalar output, and the mean of each tail. That replays the samples.
    pub fn quantile(mut self, output: &str, p: f64) -> Self {
        self.request.quantiles.push((output.into(), p));
        self
    }

    /// Also counts an output in so many equal bins, from `range.start` up to but excluding `range.end`.
    pub fn histogram(mut self, output: &str, range: Range<f64>, bins: usize) -> Self {
        self.request.histograms.push(Bins {
            output: output.into(),
            low: range.start,
            high: range.end,
            count: bins,
        });
        self
    }

    /// Keeps so many samples with the largest values of a scalar output. A tie goes to the lower index.
    pub fn largest(mut self, output: &str, count: usize) -> Self {
        self.request.rankings.push(Ranking { output: output.into(), count, largest_first: true });
        self
    }

    /// As [`largest`](Self::largest), for the smallest.
    pub fn smallest(mut self, output: &str, count: usize) -> Self {
        self.request.rankings.push(Ranking { output: output.into(), count, largest_first: false });
        self
    }

    /// Whether an output with invalid samples gets the statistics of the others. By default they are withheld.
    pub fn skip_invalid(mut self, skips: bool) -> Self {
        self.skips_invalid = skips;
        self
    }

    /// Runs only the `part`-th of so many equal `parts` of the samples, counted from 1.
    pub fn shard(mut self, part: u64, parts: u64) -> Self {
        self.shard = Some([part, parts]);
        self
    }

    /// Saves the state to this file every few seconds and at the end, and resumes from it if it exists.
    pub fn checkpoint(mut self, path: impl Into<PathBuf>) -> Self {
        self.checkpoint = Some(path.into());
        self
    }

    /// Calls `watch` on the caller's thread many times a second. If it breaks, the checkpoint is saved, and the
    /// run ends with [`ErrorKind::Interrupted`].
    pub fn progress(mut self, watch: impl Fn(Progress) -> ControlFlow<()> + 'a) -> Self {
        self.progress = Box::new(watch);
        self
    }

    /// Runs the study on these workers, which share its samples. A shard gives its quantiles as intervals.
    ///
    /// # Errors
    /// If an input or a question does not fit the program, a worker fails, or the checkpoint is damaged, in use, of
    /// another study or cannot be written. Its last good state then stays.
    pub fn run(&self, workers: &[Worker]) -> Result<Report> {
        let needs_identity = self.shard.is_some() || self.checkpoint.is_some();
        let mut run = self.start(workers, self.request.clone(), needs_identity)?;
        run.first_pass()?;
        if self.shard.is_none() {
            run.find_quantiles()?;
        }
        Ok(Report { dropped: run.dropped, ..run.state.report_of(&run.wanted, self.skips_invalid) })
    }

    /// Runs only the first pass, and returns a state that can be [merged](State::merge) with those of other shards.
    ///
    /// # Errors
    /// As for [`run`](Self::run).
    pub fn first_pass(&self, workers: &[Worker]) -> Result<State> {
        let mut run = self.start(workers, self.request.clone(), true)?;
        run.first_pass().map(|()| run.state)
    }

    /// Replays the samples to make the quantiles of a merged state exact. The state's own questions count, and not this study's.
    ///
    /// # Errors
    /// If the state has gaps, or is of another program or other inputs; or as for [`run`](Self::run).
    pub fn finish(&self, workers: &[Worker], state: State) -> Result<State> {
        let mut run = self.start(workers, state.0.request.clone(), true)?;
        run.state.0.check_same_study(&state.0).map_err(|error| error.at("the merged state"))?;
        if let Some(gap) = state.0.tally.done.gaps(&run.wanted).into_iter().chain(state.gaps()).next() {
            return Err(Error::malformed(format!("the merged state lacks the samples {gap:?}")));
        }
        run.wanted = state.0.samples.clone();
        run.state = state;
        run.find_quantiles().map(|()| run.state)
    }

    /// Counts this study's shard for the [round](State::start_round) that a merged state has started.
    ///
    /// # Errors
    /// If it has started none, or this study has a checkpoint; or as for [`finish`](Self::finish).
    pub fn replay(&self, workers: &[Worker], state: &State) -> Result<Replayed> {
        if self.checkpoint.is_some() {
            return Err(Error::malformed("a shard of a round has no checkpoint of its own"));
        }
        let mut run = self.start(workers, state.0.request.clone(), true)?;
        run.state.0.check_same_study(&state.0).map_err(|error| error.at("the merged state"))?;
        let mut replay = state.0.replay.clone().unwrap_or_default();
        let pass =
            replay.pass(&self.program)?.ok_or_else(|| Error::malformed("no round has been started"))?;
        replay.tally = Tally::default();
        run.state.0.replay = Some(replay);
        run.run_pass(&pass)?;
        Ok(Replayed { round: state.0.round(), tally: std::mem::take(run.state.0.open_tally()) })
    }

    fn start<'r>(&'r self, workers: &'r [Worker], request: Request, needs_identity: bool) -> Result<Run<'r>> {
        let program = &self.program;
        let request = request.checked(program)?;
        let inputs = Inputs::new(program, &self.source, &self.shared)?;
        if !request.quantiles.is_empty() {
            inputs.check_repeatable()?;
        }
        let (samples, digest) = match needs_identity {
            true => inputs.identify().map(|(samples, digest)| (samples, digest.to_string()))?,
            false => (inputs.range().unwrap_or(0..u64::MAX), String::new()),
        };
        let wanted = self.shard.map_or(Ok(samples.clone()), |shard| shard_of(&samples, shard))?;
        let names = Names {
            gates: program.gates().map(|(name, _)| name.into()).collect(),
            copied: inputs.copied().iter().map(|&name| name.into()).collect(),
            inputs: inputs.varying.iter().map(|&(name, _)| name.into()).collect(),
            outputs: program
                .outputs()
                .map(|(name, id)| (name.into(), program.node(id.index()).ty()))
                .collect(),
        };
        let fingerprint = program.fingerprint().to_string();
        let contents = Contents {
            program: fingerprint,
            inputs: digest,
            names,
            request,
            samples,
            tally: Tally::default(),
            replay: None,
        };
        let mut run = Run {
            study: self,
            workers,
            inputs,
            state: State(contents),
            wanted,
            checkpoint: None,
            dropped: 0,
        };
        if let Some(path) = &self.checkpoint {
            let (checkpoint, saved) = Checkpoint::open(path)?;
            saved.map(|saved| run.resume(saved.0)).transpose().map_err(|error| error.at(path.display()))?;
            run.checkpoint.insert(checkpoint).save(&run.state)?;
        }
        Ok(run)
    }
}

fn shard_of(samples: &Range<u64>, [part, parts]: [u64; 2]) -> Result<Range<u64>> {
    if !(1..=parts).contains(&part) {
        return Err(Error::malformed(format!("there is no shard {part}/{parts}; shards count from 1")));
    }
    let count = u128::from(samples.end - samples.start);
    let end_of = |part: u64| samples.start + (count * u128::from(part) / u128::from(parts)) as u64;
    Ok(end_of(part - 1)..end_of(part))
}

/// A study under way.
struct Run<'a> {
    study: &'a Study<'a>,
    workers: &'a [Worker],
    inputs: Inputs<'a>,
    state: State,
    /// The samples of this shard. Those of a file that has not been counted have no end.
    wanted: Range<u64>,
    checkpoint: Option<Checkpoint>,
    dropped: u64,
}

impl Contents {
    /// That of the pass which is under way.
    fn open_tally(&mut self) -> &mut Tally {
        self.replay.as_mut().map_or(&mut self.tally, |replay| &mut replay.tally)
    }
}

impl Run<'_> {
    /// Goes on from a saved state. The range may have grown since.
    fn resume(&mut self, saved: Contents) -> Result<()> {
        let state = &mut self.state.0;
        state.check_same_study(&saved)?;
        let wanted = &self.wanted;
        if let Some(other) =
            saved.tally.done.iter().find(|done| done.start < wanted.start || done.end > wanted.end)
        {
            return Err(Error::malformed(format!(
                "it holds the samples {other:?}, and this run is for {wanted:?}"
            )));
        }
        state.replay = saved.replay.filter(|_| saved.samples == state.samples);
        state.tally = saved.tally;
        Ok(())
    }

    fn first_pass(&mut self) -> Result<()> {
        if self.state.0.replay.is_some() {
            return Ok(());
        }
        let request = self.state.0.request.clone();
        self.run_pass(&Pass::first(&self.study.program, &request)?)?;
        if self.wanted.end == u64::MAX {
            self.wanted.end = self.state.0.tally.done.count();
            self.state.0.samples = self.wanted.clone();
        }
        Ok(())
    }

    fn find_quantiles(&mut self) -> Result<()> {
        self.state.0.start_searches(self.study.skips_invalid);
        let Some(mut replay) = self.state.0.replay.take() else { return Ok(()) };
        while let Some(pass) = replay.pass(&self.study.program)? {
            self.state.0.replay = Some(replay);
            self.run_pass(&pass)?;
            replay = self.state.0.replay.take().expect("it was set above");
            replay.advance(&CpuOptions::default().threads(1).build()?)?;
        }
        self.state.0.replay = Some(replay);
        self.checkpoint.as_mut().map_or(Ok(()), |checkpoint| checkpoint.save(&self.state))
    }

    /// Completes the open tally, and saves it.
    fn run_pass(&mut self, pass: &Pass) -> Result<()> {
        let Self { study, workers, inputs, state, wanted, checkpoint, .. } = self;
        let number = state.0.replay.as_ref().map_or(1, |replay| replay.rounds + 2);
        let total = (wanted.end < u64::MAX).then(|| wanted.end - wanted.start);
        let mut tally = std::mem::take(state.0.open_tally());
        let mut watch = |running: &Running| {
            let done = running.tally().done.count();
            let is_stopped = (study.progress)(Progress { pass: number, done, total }).is_break();
            // It is saved at once, since a worker may take long to finish its block.
            if let Some(checkpoint) =
                checkpoint.as_mut().filter(|checkpoint| is_stopped || checkpoint.is_due())
            {
                *state.0.open_tally() = running.tally().clone();
                checkpoint.save(state)?;
            }
            if is_stopped { Err(ErrorKind::Interrupted.into()) } else { Ok(()) }
        };
        let outcome = scheduler::run(pass, inputs, workers, tally.done.gaps(wanted), &mut tally, &mut watch);
        *state.0.open_tally() = tally;
        let saved = checkpoint.as_mut().map_or(Ok(()), |checkpoint| checkpoint.save(state));
        self.dropped = self.dropped.max(outcome?);
        saved
    }
}

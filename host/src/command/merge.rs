//! `mathblocks merge`: one report from the checkpoints of a study's shards.

use std::path::PathBuf;

use crate::study::{Source, State, Study};
use clap::Args;

use crate::command::data::DataOptions;
use crate::command::output::Files;
use crate::command::report::{ReportFiles, Watcher};
use crate::command::terminal::{Stdout, note};
use crate::command::text::FormulaOptions;
use crate::command::worker::WorkerOptions;
use crate::command::{Failure, InFile, Status, status};

#[derive(Args)]
pub struct MergeOptions {
    /// The checkpoints, in any order. A .mb file among them is the program
    #[arg(required = true)]
    files: Vec<PathBuf>,
    /// The study's program, to replay the samples and make quantiles exact. It needs the same `--input` and `--batch`
    #[arg(long, value_name = "FILE")]
    program: Option<PathBuf>,
    /// The file of the study's rows
    #[arg(long, value_name = "FILE")]
    batch: Option<PathBuf>,
    /// Write the kept samples to a .csv or .tsv file, or the report to a .json file; `-` prints CSV
    #[arg(long, short, value_name = "FILE")]
    output: Vec<String>,
    /// Draw all histograms, or the one named
    #[arg(long, value_name = "[NAME=]FILE.svg")]
    plot: Vec<String>,
    /// Print JSON, with every bit
    #[arg(long)]
    json: bool,
    /// Where some samples are invalid, give the statistics of the others
    #[arg(long)]
    skip_invalid: bool,
    /// Save the merged state, from which `run` fills any gaps
    #[arg(long, value_name = "FILE")]
    checkpoint: Option<PathBuf>,
    #[command(flatten)]
    data: DataOptions,
    #[command(flatten)]
    formulas: FormulaOptions,
    #[command(flatten)]
    worker: WorkerOptions,
}

fn merged(paths: &[&PathBuf]) -> Result<State, Failure> {
    let (first, others) = paths.split_first().ok_or("there is no checkpoint to merge")?;
    let mut state = State::read(first)?;
    for path in others {
        state.merge(State::read(path)?).in_file(path)?;
    }
    Ok(state)
}

impl MergeOptions {
    /// The state with exact quantiles.
    fn replayed(&self, state: State, path: &std::path::Path) -> Result<State, Failure> {
        let program = self.formulas.read_program(path)?;
        let given = self.data.read_for(&program, self.worker.read_options())?;
        let described = state.clone();
        let (index, range) = described.samples();
        let source = self.batch.as_ref().map_or(Source::Indices(index, range), |path| Source::File {
            path: path.clone(),
            copied: described.copied().iter().map(String::as_str).collect(),
            options: self.data.read_options(self.worker.read_options()),
        });
        let watcher = Watcher::new(None)?;
        let study = Study::new(&program, source)
            .skip_invalid(self.skip_invalid)
            .progress(|progress| watcher.watch(progress));
        let study = given.values().into_iter().fold(study, |study, (name, value)| study.input(name, value));
        watcher.finish(study.finish(&self.worker.start_all()?, state))
    }
}

pub fn merge(options: &MergeOptions, out: &mut Stdout) -> Result<Status, Failure> {
    let (mut programs, checkpoints): (Vec<_>, Vec<_>) =
        options.files.iter().partition(|path| crate::command::extension(path) == "mb");
    programs.extend(&options.program);
    if programs.len() > 1 {
        return Err("a study has one program".into());
    }
    if options.json && options.output.iter().any(|path| path == "-") {
        return Err("`--json` and `--output -` both print the results; choose one".into());
    }
    let read = options.files.iter().chain(&options.program).chain(&options.batch);
    let mut files = Files::reading(read.cloned().chain(options.data.files()))?;
    options.checkpoint.iter().try_for_each(|path| files.reserve(path))?;
    let report_files = ReportFiles::open(&options.output, &options.plot, &mut files)?;
    let mut state = merged(&checkpoints)?;
    report_files.check(state.keeps_samples(), 1)?;
    if let Some(path) = programs.first().filter(|_| state.gaps().is_empty()) {
        state = options.replayed(state, path)?;
    }
    options.checkpoint.iter().try_for_each(|path| state.write(path))?;
    let report = state.report(options.skip_invalid);
    let is_valid = report_files.finish(&report, options.json, options.skip_invalid, out)?;
    if report.digest.is_none() && report.gaps.is_empty() {
        note("for exact quantiles, give the study's program with `--program`, and its inputs");
    }
    Ok(status(is_valid))
}

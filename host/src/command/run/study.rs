//! `run` with a summary: a study of many samples.

use std::ops::Range;
use std::path::{Path, PathBuf};

use crate::study::{Source, Study};
use crate::{Program, Worker};
use clap::Args;

use super::check::Workers;
use super::{Disagreement, RunOptions};
use crate::command::Failure;
use crate::command::report::{ReportFiles, Watcher};
use crate::command::terminal::Stdout;

#[derive(Args)]
#[command(next_help_heading = "Studies")]
pub struct StudyOptions {
    /// Run once for each index from A up to but excluding B, which goes to the input NAME
    #[arg(long, value_name = "NAME=A..B", value_parser = indices, conflicts_with_all = ["batch", "population", "layout", "keep"])]
    pub samples: Option<(String, Range<u64>)>,
    #[command(flatten)]
    questions: Questions,
}

/// Any of these makes a study of a batch.
#[derive(Args, Default, PartialEq)]
struct Questions {
    /// Sum up each output over the samples that pass the gates
    #[arg(long)]
    summary: bool,
    /// Also sum up each group of samples that share a value of this whole-numbered output
    #[arg(long, value_name = "NAME")]
    by: Option<String>,
    /// Find an exact quantile of an output, and the mean of each tail
    #[arg(long, value_name = "NAME:P", value_parser = quantile)]
    quantile: Vec<(String, f64)>,
    /// Count an output in equal bins
    #[arg(long, value_name = "NAME:LOW:HIGH:BINS", value_parser = histogram)]
    histogram: Vec<(String, Range<f64>, usize)>,
    /// Keep the K samples with the largest values of an output; `--output` writes them
    #[arg(long, value_name = "NAME:K", value_parser = ranking)]
    largest: Option<(String, usize)>,
    /// The same for the smallest
    #[arg(long, value_name = "NAME:K", value_parser = ranking, conflicts_with = "largest")]
    smallest: Option<(String, usize)>,
    /// Where some samples are invalid, give the statistics of the others
    #[arg(long)]
    skip_invalid: bool,
    /// Run only the K-th of N parts of the samples, from 1
    #[arg(long, value_name = "K/N", value_parser = shard)]
    shard: Option<(u64, u64)>,
    /// Save the state here every few seconds, and resume from it
    #[arg(long, value_name = "FILE")]
    checkpoint: Option<PathBuf>,
}

fn real(text: &str) -> Result<f64, String> {
    text.trim().replace('_', "").parse().map_err(|_| format!("{text:?} is not a number"))
}

/// Also as `1e9` or `1_000`.
fn whole(text: &str) -> Result<u64, String> {
    let is_whole = |number: &f64| number.fract() == 0.0 && (0.0..=2_f64.powi(53)).contains(number);
    let in_digits = text.trim().replace('_', "").parse().ok();
    let number = in_digits.or_else(|| real(text).ok().filter(is_whole).map(|number| number as u64));
    number.ok_or_else(|| format!("{text:?} is not a whole number from 0 to 2^53"))
}

/// A name, which may hold colons itself, and so many fields after it.
fn fields<'a, const N: usize>(text: &'a str, form: &str) -> Result<(String, [&'a str; N]), String> {
    let mut parts = Vec::from_iter(text.rsplitn(N + 1, ':'));
    let name = parts.pop().unwrap_or_default();
    parts.reverse();
    Ok((name.into(), parts.try_into().map_err(|_| format!("expected {form}"))?))
}

fn indices(text: &str) -> Result<(String, Range<u64>), String> {
    let parts = text.rsplit_once('=').and_then(|(name, range)| Some((name, range.split_once("..")?)));
    let (name, (start, end)) = parts.ok_or("expected NAME=A..B, as in i=0..1e9")?;
    let range = whole(start)?..whole(end)?;
    if range.start > range.end || range.end > 1 << 53 {
        return Err("A must not be above B, nor B above 2^53".into());
    }
    Ok((name.into(), range))
}

fn quantile(text: &str) -> Result<(String, f64), String> {
    let (name, [p]) = fields(text, "NAME:P, as in loss:0.99")?;
    Ok((name, real(p)?))
}

fn histogram(text: &str) -> Result<(String, Range<f64>, usize), String> {
    let (name, [low, high, bins]) = fields(text, "NAME:LOW:HIGH:BINS, as in loss:0:10:50")?;
    Ok((name, real(low)?..real(high)?, whole(bins)? as usize))
}

fn ranking(text: &str) -> Result<(String, usize), String> {
    let (name, [count]) = fields(text, "NAME:K, as in score:100")?;
    Ok((name, whole(count)? as usize))
}

fn shard(text: &str) -> Result<(u64, u64), String> {
    let (part, parts) = text.split_once('/').ok_or("expected K/N, as in 2/8")?;
    Ok((whole(part)?, whole(parts)?))
}

impl StudyOptions {
    pub fn has_questions(&self) -> bool {
        self.questions != Questions::default()
    }
}

impl Questions {
    fn ask<'a>(&self, mut study: Study<'a>) -> Study<'a> {
        study = self.by.iter().fold(study, |study, name| study.by(name));
        study = self.quantile.iter().fold(study, |study, (name, p)| study.quantile(name, *p));
        study = self
            .histogram
            .iter()
            .fold(study, |study, (name, range, bins)| study.histogram(name, range.clone(), *bins));
        study = self.largest.iter().fold(study, |study, (name, count)| study.largest(name, *count));
        study = self.smallest.iter().fold(study, |study, (name, count)| study.smallest(name, *count));
        self.shard
            .iter()
            .fold(study, |study, &(part, parts)| study.shard(part, parts))
            .skip_invalid(self.skip_invalid)
    }
}

/// Says whether every sample is valid, or else skipped on purpose.
pub fn run(options: &RunOptions, program: &Program, out: &mut Stdout) -> Result<bool, Failure> {
    let questions = &options.study.questions;
    let source = match (&options.study.samples, &options.batch) {
        (Some((name, range)), _) => Source::Indices(name, range.clone()),
        (_, Some(path)) => Source::File {
            path: path.clone(),
            copied: options.keep.iter().map(String::as_str).collect(),
            options: options.data.read_options(options.worker.read_options()),
        },
        _ => return Err("a study needs samples; give `--samples NAME=A..B` or `--batch FILE`".into()),
    };
    let mut files = options.files()?;
    questions.checkpoint.iter().try_for_each(|path| files.reserve(path))?;
    let report_files = ReportFiles::open(&options.output, &options.plot, &mut files)?;
    report_files
        .check(questions.largest.is_some() || questions.smallest.is_some(), questions.histogram.len())?;
    let given = options.data.read_for(program, options.worker.read_options())?;
    let run_on = |workers: &[Worker], checkpoint: Option<&Path>| {
        let watcher = Watcher::new(checkpoint)?;
        let mut study = questions.ask(Study::new(program, source.clone()));
        study = given.values().into_iter().fold(study, |study, (name, value)| study.input(name, value));
        study = checkpoint.into_iter().fold(study, Study::checkpoint);
        watcher.finish(study.progress(|progress| watcher.watch(progress)).run(workers))
    };
    let report = if options.check {
        let workers = Workers::start(&options.worker, true)?;
        let report = run_on(std::slice::from_ref(&workers.chosen), questions.checkpoint.as_deref())?;
        let expected = run_on(workers.reference.as_slice(), None)?;
        if serde_json::to_string(&report)? != serde_json::to_string(&expected)? {
            return Err(Disagreement(format!("{} differ in the study's results", workers.names())).into());
        }
        workers.report();
        report
    } else {
        run_on(&options.worker.start_all()?, questions.checkpoint.as_deref())?
    };
    report_files.finish(&report, options.json, questions.skip_invalid, out)
}

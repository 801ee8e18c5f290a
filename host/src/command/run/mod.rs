//! `mathblocks run`: a program on the user's data.

mod batch;
mod check;
mod population;
mod study;

use std::io::Write;
use std::path::{Path, PathBuf};

use crate::Program;
use crate::table::{CsvWriter, Layout, Separator, summary};
use clap::Args;

pub use check::Disagreement;

use crate::command::data::DataOptions;
use crate::command::output::{Destination, Files, Format, Pending, Plot, commit, write_json};
use crate::command::terminal::{Stdout, note};
use crate::command::text::FormulaOptions;
use crate::command::worker::WorkerOptions;
use crate::command::{Failure, Status, status};
use check::Workers;

/// How many invalid outputs of a run are explained. Each takes a replay.
const MAX_DIAGNOSES: usize = 8;

#[derive(Args)]
pub struct RunOptions {
    /// A program: formulas (.mb), or JSON
    #[arg(required_unless_present = "population")]
    program: Option<PathBuf>,
    /// Write all outputs, or the one named, to a .csv, .tsv, .parquet, .npy or .json file; `-` prints CSV
    #[arg(long, short, value_name = "[NAME=]FILE")]
    output: Vec<String>,
    /// How frames are written to CSV and Parquet [default: wide for a frame alone, and else long]
    #[arg(long, value_name = "HOW", conflicts_with_all = ["batch", "population"])]
    layout: Option<Layout>,
    /// Draw all series, vectors, frames and matrices among the outputs, or a study's histograms, or the one named
    #[arg(long, value_name = "[NAME=]FILE.svg", conflicts_with = "population")]
    plot: Vec<String>,
    /// Print JSON, with every bit
    #[arg(long)]
    json: bool,
    /// Run once for each row of a CSV, Parquet or .npy file, whose columns are named as the inputs; `-` is standard input
    #[arg(long, value_name = "FILE", conflicts_with = "population")]
    batch: Option<PathBuf>,
    /// Copy this column of the batch, such as an identifier, to its output
    #[arg(long, value_name = "COLUMN", requires = "batch")]
    keep: Vec<String>,
    /// Score the formulas of this file, one a line, on the inputs
    #[arg(long, value_name = "FILE")]
    population: Option<PathBuf>,
    /// Score each formula of the population by this loss, in which it is named `candidate`
    #[arg(
        long,
        value_name = "EXPRESSION",
        requires = "population",
        allow_hyphen_values = true,
        group = "score"
    )]
    loss: Option<String>,
    /// The same, with the loss and the definitions that it shares with the formulas in a file
    #[arg(long, value_name = "FILE.mb", requires = "population", group = "score")]
    context: Option<PathBuf>,
    /// First fit the numbers in each formula to the loss's residual, in at most so many steps
    #[arg(long, value_name = "STEPS", requires = "score")]
    fit: Option<u32>,
    /// Run on both the CPU and the device [default: cuda], and name the first node that differs
    #[arg(long)]
    check: bool,
    #[command(flatten)]
    study: study::StudyOptions,
    #[command(flatten)]
    data: DataOptions,
    #[command(flatten)]
    formulas: FormulaOptions,
    #[command(flatten)]
    worker: WorkerOptions,
}

impl RunOptions {
    fn files(&self) -> Result<Files, Failure> {
        let own = [&self.program, &self.batch, &self.population, &self.context].into_iter().flatten();
        Files::reading(own.cloned().chain(self.data.files()))
    }

    /// The one file that takes the results of a batch or a population, unless standard output does.
    fn table_output(&self) -> Result<Option<(Format, Pending<'_>)>, Failure> {
        let mut files = self.files()?;
        match &self.output[..] {
            [path] if path != "-" => Ok(Some((Format::of(Path::new(path))?, files.create(Path::new(path))?))),
            [] | [_] => Ok(None),
            _ => Err("a batch or a population takes one `--output`".into()),
        }
    }

    /// Whether the samples are summed up. Without a question, they are written out if there is a table for them.
    fn is_study(&self) -> bool {
        let has_table = self.output.iter().any(|path| crate::command::extension(Path::new(path)) != "json");
        self.study.has_questions() || self.study.samples.is_some() && !has_table
    }

    fn prints_csv(&self) -> bool {
        self.output.iter().any(|path| path == "-")
    }
}

fn once(
    options: &RunOptions,
    workers: &Workers,
    program: &Program,
    out: &mut Stdout,
) -> Result<bool, Failure> {
    let mut files = options.files()?;
    let paths = options.output.iter().filter(|&path| path != "-");
    let destinations =
        paths.map(|path| Destination::open(path, program, &mut files)).collect::<Result<Vec<_>, _>>()?;
    let plots = options
        .plot
        .iter()
        .map(|path| Plot::open(path, program, &mut files))
        .collect::<Result<Vec<_>, _>>()?;
    let inputs = options.data.read_all_for(program, options.worker.read_options())?;
    let values = inputs.values();
    let outputs = workers.run(program, &values)?;
    let mut written = Vec::new();
    for destination in destinations {
        written.extend(destination.write(&outputs, &inputs, options.layout)?);
    }
    for plot in plots {
        written.extend(plot.write(&outputs, &inputs)?);
    }
    if options.json {
        write_json(&outputs, out)?;
    } else if options.prints_csv() {
        CsvWriter::new(&mut *out, Separator::Comma).outputs_in(
            options.layout,
            &Vec::from_iter(outputs.iter()),
            &inputs,
        )?;
    } else {
        for (name, value) in outputs.iter() {
            writeln!(out, "{}: {} = {}", name.escape_debug(), value.ty(), summary(value))?;
        }
        writeln!(out, "digest {}", outputs.digest())?;
    }
    commit(written, out)?;
    let invalid: Vec<_> = outputs.iter().filter(|(_, value)| !value.is_valid()).collect();
    for &(name, _) in invalid.iter().take(MAX_DIAGNOSES) {
        if let Some(diagnosis) = workers.diagnose(program, &values, name) {
            note(format_args!("`{name}` is invalid: {diagnosis}"));
        }
    }
    Ok(invalid.is_empty())
}

pub fn run(options: &RunOptions, out: &mut Stdout) -> Result<Status, Failure> {
    if options.json && options.prints_csv() {
        return Err("`--json` and `--output -` both print the results; choose one".into());
    }
    let program = options.program.as_ref().map(|path| options.formulas.read_program(path)).transpose()?;
    if options.is_study() {
        let program = program
            .filter(|_| options.population.is_none())
            .ok_or("a study takes one program, and no population")?;
        return study::run(options, &program, out).map(status);
    }
    let workers = Workers::start(&options.worker, options.check)?;
    let has_rows = options.batch.is_some() || options.study.samples.is_some();
    let all_valid = match (&options.population, program) {
        (Some(path), program) => population::score(options, &workers, path, program, out),
        (None, Some(program)) if has_rows => batch::stream(options, &workers, &program, out),
        (None, Some(program)) => once(options, &workers, &program, out),
        (None, None) => Err("a program is needed".into()),
    }?;
    out.flush()?;
    workers.report();
    Ok(status(all_valid))
}

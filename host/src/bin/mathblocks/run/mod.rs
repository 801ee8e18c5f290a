//! `mathblocks run`: a program on the user's data.

mod batch;
mod check;
mod population;

use std::io::Write;
use std::path::{Path, PathBuf};
use std::process::ExitCode;

use clap::Args;
use mathblocks::Program;

pub use check::Disagreement;

use crate::input::DataOptions;
use crate::output::{self, Format, Pending, Sheet, summary, write_json};
use crate::text::FormulaOptions;
use crate::worker::WorkerOptions;
use crate::{Failure, InFile, status};
use check::Workers;

#[derive(Args)]
pub struct RunOptions {
    /// A program: formulas (.mb), or JSON
    #[arg(required_unless_present = "population")]
    program: Option<PathBuf>,
    /// Write all outputs, or the one named, to a .csv, .tsv, .npy or .json file; `-` prints CSV
    #[arg(long, short, value_name = "[NAME=]FILE")]
    output: Vec<String>,
    /// Print JSON, with every bit
    #[arg(long, conflicts_with = "batch")]
    json: bool,
    /// Run once for each row, whose columns are named as the inputs; `-` is standard input
    #[arg(long, value_name = "IN.csv", conflicts_with = "population")]
    batch: Option<PathBuf>,
    /// Copy this column of the batch, such as an identifier, to its output
    #[arg(long, value_name = "COLUMN", requires = "batch")]
    keep: Vec<String>,
    /// Score the formulas of this file, one a line, on the inputs
    #[arg(long, value_name = "FILE")]
    population: Option<PathBuf>,
    /// Run on both the CPU and the device [default: cuda], and name the first node that differs
    #[arg(long)]
    check: bool,
    #[command(flatten)]
    data: DataOptions,
    #[command(flatten)]
    formulas: FormulaOptions,
    #[command(flatten)]
    worker: WorkerOptions,
}

impl RunOptions {
    /// The one file that takes the results of a batch or a population, unless standard output does.
    fn table_output(&self) -> Result<Option<(&Path, Format, Pending)>, Failure> {
        match &self.output[..] {
            [path] if path != "-" => {
                let path = Path::new(path);
                Ok(Some((path, Format::of(path)?, Pending::create(path).in_file(path)?)))
            }
            [] | [_] => Ok(None),
            _ => Err("a batch or a population takes one `--output`".into()),
        }
    }
}

fn once(
    options: &RunOptions,
    workers: &Workers,
    program: &Program,
    out: &mut impl Write,
) -> Result<bool, Failure> {
    let (printed, files): (Vec<_>, Vec<_>) =
        options.output.iter().map(String::as_str).partition(|&path| path == "-");
    let destinations = output::open_all(&files, program)?;
    let inputs = options.data.read(Some(program), options.worker.memory_limit())?;
    let inputs = inputs.borrowed();
    if let Some((name, ty)) = program.inputs().find(|(name, _)| inputs.iter().all(|(given, _)| given != name))
    {
        return Err(
            format!("the input `{name}` has no value; give it a {ty} with `--input {name}=...`").into()
        );
    }
    let outputs = workers.run(program, &inputs)?;
    output::save(destinations, &outputs)?;
    if options.json {
        write_json(&outputs, out)?;
    } else if !printed.is_empty() {
        Sheet::new(&mut *out, b',').columns(&Vec::from_iter(outputs.iter()))?;
    } else {
        for (name, value) in outputs.iter() {
            writeln!(out, "{}: {} = {}", name.escape_debug(), value.ty(), summary(value))?;
        }
        writeln!(out, "digest {}", outputs.digest())?;
    }
    Ok(outputs.iter().all(|(_, value)| value.is_valid()))
}

pub fn run(options: &RunOptions, out: &mut impl Write) -> Result<ExitCode, Failure> {
    let program = options.program.as_ref().map(|path| options.formulas.read_program(path)).transpose()?;
    let workers = Workers::start(&options.worker, options.check)?;
    let all_valid = match (&options.population, &options.batch, program) {
        (Some(path), _, program) => population::score(options, &workers, path, program, out),
        (None, Some(path), Some(program)) => batch::stream(options, &workers, &program, path, out),
        (None, None, Some(program)) => once(options, &workers, &program, out),
        (None, _, None) => Err("a program is needed".into()),
    }?;
    out.flush()?;
    workers.report();
    Ok(status(all_valid))
}

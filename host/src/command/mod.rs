//! The `mathblocks` command, which the binary and the Python package both call.

mod data;
mod eval;
mod explain;
mod fit;
mod merge;
mod ops;
mod output;
mod progress;
mod report;
mod run;
mod terminal;
mod text;
mod verify;
mod worker;

use std::ffi::OsString;
use std::fmt::Display;
use std::io::{self, Write};
use std::path::Path;

use crate::DeviceWorker;
use clap::{Parser, Subcommand};

use terminal::{Stdout, note};
use worker::WorkerOptions;

/// A message for the user.
type Failure = Box<dyn std::error::Error>;

/// How the command ends.
enum Status {
    Success = 0,
    /// The same as for a failed comparison in `diff` and `grep`.
    InvalidResult = 1,
    Error = 2,
    /// `verify` or `run --check` found other bits than it should.
    WrongBits = 3,
}

/// Mathematical programs with the same bits on CPU and GPU.
#[derive(Parser)]
#[command(
    name = "mathblocks",
    version,
    after_help = "Exit status: 0 on success, 1 if a result is invalid or samples are missing, 2 on an error, \
                  3 if `verify` or `run --check` finds wrong bits."
)]
struct Arguments {
    #[command(subcommand)]
    command: Command,
}

#[derive(Subcommand)]
enum Command {
    /// Run a program on your data
    Run(Box<run::RunOptions>),
    /// Fit a program's parameters to your data, by least squares
    Fit(Box<fit::FitOptions>),
    /// Join the checkpoints of a study's shards
    Merge(merge::MergeOptions),
    /// Show a program's types, fusion, memory and fingerprint
    Explain(explain::ExplainOptions),
    /// Search the operations, or explain one
    Ops(ops::OpsOptions),
    /// Check this machine's results against the regression cases and the frozen digests
    Verify(verify::VerifyOptions),
    /// Answer one JSON request for each line of standard input
    Eval(WorkerOptions),
    /// List the CUDA devices
    Devices,
}

/// Puts a file's name before an error.
trait InFile<T> {
    fn in_file(self, path: &Path) -> Result<T, Failure>;
}

impl<T, E: Display> InFile<T> for Result<T, E> {
    fn in_file(self, path: &Path) -> Result<T, Failure> {
        self.map_err(|error| format!("{}: {error}", path.display()).into())
    }
}

/// In lower case, and empty if there is none.
fn extension(path: &Path) -> String {
    path.extension().unwrap_or_default().to_string_lossy().to_lowercase()
}

fn status(all_valid: bool) -> Status {
    if all_valid { Status::Success } else { Status::InvalidResult }
}

fn devices(out: &mut impl Write) -> Result<Status, Failure> {
    let devices = DeviceWorker::cuda_devices()?;
    if devices.is_empty() {
        return Err("there is no CUDA device".into());
    }
    for device in devices {
        let (major, minor) = device.compute_capability;
        let mebibytes = device.memory >> 20;
        let ordinal = device.ordinal;
        let name = device.name;
        let count = device.multiprocessors;
        writeln!(
            out,
            "cuda:{ordinal}  {name}, compute capability {major}.{minor}, {count} multiprocessors, {mebibytes} MiB"
        )?;
    }
    Ok(Status::Success)
}

/// Runs the command and gives its exit status. The first argument is the command's own name.
///
/// The command takes over the process: it handles signals, and exits at once after a mistake in its flags.
pub fn main(arguments: impl IntoIterator<Item = OsString>) -> u8 {
    let command = Arguments::parse_from(arguments).command;
    let out = &mut Stdout::lock();
    let outcome = match command {
        Command::Run(options) => run::run(&options, out),
        Command::Fit(options) => fit::fit(&options, out),
        Command::Merge(options) => merge::merge(&options, out),
        Command::Explain(options) => explain::explain(&options, out),
        Command::Ops(options) => ops::list(&options, out),
        Command::Verify(options) => verify::verify(&options, out),
        Command::Eval(options) => eval::serve(&options, io::stdin().lock(), out),
        Command::Devices => devices(out),
    };
    match outcome.and_then(|code| Ok(out.flush().map(|()| code)?)) {
        Ok(code) => code as u8,
        Err(error) => {
            let _ = out.flush();
            note(&error);
            (if error.is::<run::Disagreement>() { Status::WrongBits } else { Status::Error }) as u8
        }
    }
}

//! The `mathblocks` command.

mod eval;
mod run;
mod table;
mod worker;

use std::io::{self, Write};
use std::process::ExitCode;

use clap::{Parser, Subcommand};
use mathblocks::{DeviceWorker, Operation};

use worker::WorkerOptions;

/// A message for the user.
type Failure = Box<dyn std::error::Error>;

/// An output is invalid. The same as for a failed comparison in `diff` and `grep`.
const INVALID_RESULT: u8 = 1;
const ERROR: u8 = 2;

/// Mathematical programs with the same bits on CPU and GPU.
#[derive(Parser)]
#[command(
    name = "mathblocks",
    version,
    after_help = "Exit status: 0 on success, 1 if an output of `run` is invalid, 2 on an error."
)]
struct Arguments {
    #[command(subcommand)]
    command: Command,
}

#[derive(Subcommand)]
enum Command {
    /// Run a program on your data
    Run(run::RunOptions),
    /// Answer one JSON request for each line of standard input
    Eval(WorkerOptions),
    /// List the operations
    Ops {
        /// Print each one's contract as a JSON object
        #[arg(long)]
        json: bool,
    },
    /// List the CUDA devices
    Devices,
}

fn operations(json: bool, out: &mut impl Write) -> Result<ExitCode, Failure> {
    for contract in Operation::all().map(Operation::contract) {
        writeln!(out, "{}", if json { serde_json::to_string(&contract)? } else { contract.signature })?;
    }
    Ok(ExitCode::SUCCESS)
}

fn devices(out: &mut impl Write) -> Result<ExitCode, Failure> {
    let devices = DeviceWorker::cuda_devices()?;
    if devices.is_empty() {
        return Err("there is no CUDA device".into());
    }
    for device in devices {
        let ((major, minor), mebibytes) = (device.compute_capability, device.memory >> 20);
        let (ordinal, name, count) = (device.ordinal, device.name, device.multiprocessors);
        writeln!(
            out,
            "cuda:{ordinal}  {name}, compute capability {major}.{minor}, {count} multiprocessors, {mebibytes} MiB"
        )?;
    }
    Ok(ExitCode::SUCCESS)
}

fn main() -> ExitCode {
    let command = Arguments::parse().command;
    let out = &mut io::BufWriter::new(io::stdout().lock());
    let outcome = match command {
        Command::Run(options) => run::run(&options, out),
        Command::Eval(options) => eval::serve(&options, io::stdin().lock(), out),
        Command::Ops { json } => operations(json, out),
        Command::Devices => devices(out),
    };
    match outcome.and_then(|code| Ok(out.flush().map(|()| code)?)) {
        Ok(code) => code,
        // The reader, such as `head`, has what it wanted.
        Err(error)
            if error.downcast_ref::<io::Error>().is_some_and(|e| e.kind() == io::ErrorKind::BrokenPipe) =>
        {
            ExitCode::SUCCESS
        }
        Err(error) => {
            eprintln!("mathblocks: {error}");
            ExitCode::from(ERROR)
        }
    }
}

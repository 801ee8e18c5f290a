//! `mathblocks run`: a stored program on the user's data.

use std::io::Write;
use std::path::{Path, PathBuf};
use std::process::ExitCode;

use clap::Args;
use mathblocks::{Kind, Outputs, Program, Type, Value};

use crate::worker::WorkerOptions;
use crate::{Failure, INVALID_RESULT, table};

/// Elements shown at each end of a long value.
const SHOWN: usize = 3;

#[derive(Args)]
pub struct RunOptions {
    /// A program in JSON
    program: PathBuf,
    /// A vector input from a CSV column, or NAME=NUMBER for a scalar input
    #[arg(long, value_name = "NAME=FILE.csv:COLUMN")]
    input: Vec<String>,
    /// Print one JSON object from output name to value, with every bit
    #[arg(long)]
    json: bool,
    #[command(flatten)]
    worker: WorkerOptions,
}

/// The data is taken to be in the input's own unit.
fn read_input(source: &str, ty: Type) -> Result<Value, Failure> {
    let value = match ty.kind() {
        Kind::Scalar => {
            Value::scalar(source.trim().parse().map_err(|_| format!("expected a number, found {source:?}"))?)?
        }
        Kind::Boolean => Value::boolean(
            source.trim().parse().map_err(|_| format!("expected true or false, found {source:?}"))?,
        ),
        Kind::Vector => {
            // A path and a column's name may both hold colons.
            let splits =
                || source.match_indices(':').map(|(at, _)| (Path::new(&source[..at]), &source[at + 1..]));
            let split = splits().find(|(path, _)| path.exists()).or_else(|| splits().next_back());
            let (path, column) =
                split.ok_or_else(|| format!("expected FILE.csv:COLUMN, found {source:?}"))?;
            Value::vector(
                table::read_column(path, column).map_err(|error| format!("{}: {error}", path.display()))?,
            )?
        }
        kind => {
            return Err(format!("the command cannot read a {kind}; make it a constant of the program").into());
        }
    };
    Ok(value.with_unit(ty.unit())?)
}

fn summary(value: &Value) -> Result<String, Failure> {
    if let Some(reason) = value.invalid_reason() {
        return Ok(format!("invalid: {reason}"));
    }
    let ends = |len: usize, item: &dyn Fn(usize) -> String| {
        let shown = (0..len).filter(|&k| k <= SHOWN || k + SHOWN >= len);
        let items: Vec<_> =
            shown.map(|k| if k == SHOWN && len > 2 * SHOWN + 1 { "...".into() } else { item(k) }).collect();
        format!("[{}]", items.join(", "))
    };
    if let Some(reals) = value.as_reals() {
        return Ok(ends(reals.len(), &|k| format!("{:?}", reals[k])));
    }
    Ok(match &serde_json::to_value(value)?["value"] {
        serde_json::Value::Array(items) => ends(items.len(), &|k| items[k].to_string()),
        lone => lone.to_string(),
    })
}

fn print(outputs: &Outputs, out: &mut impl Write) -> Result<(), Failure> {
    for (name, value) in outputs.iter() {
        writeln!(out, "{}: {} = {}", name.escape_debug(), value.ty(), summary(value)?)?;
    }
    Ok(writeln!(out, "digest {}", outputs.digest())?)
}

pub fn run(options: &RunOptions, out: &mut impl Write) -> Result<ExitCode, Failure> {
    let in_file = |error: &dyn std::fmt::Display| format!("{}: {error}", options.program.display());
    let text = std::fs::read_to_string(&options.program).map_err(|error| in_file(&error))?;
    let program = Program::from_json(&text).map_err(|error| in_file(&error))?;
    let mut inputs = Vec::new();
    for input in &options.input {
        let (name, source) =
            input.split_once('=').ok_or_else(|| format!("--input {input}: expected NAME=..."))?;
        let (_, ty) = program.inputs().find(|&(known, _)| known == name).ok_or_else(|| {
            let names: Vec<_> = program.inputs().map(|(name, _)| name).collect();
            format!("the program has no input `{name}`; its inputs are: {}", names.join(", "))
        })?;
        inputs.push((name, read_input(source, ty).map_err(|error| format!("input `{name}`: {error}"))?));
    }
    let outputs = options.worker.start()?.run(&program, &inputs)?;
    if options.json {
        serde_json::to_writer(&mut *out, &outputs).map_err(std::io::Error::from)?;
        writeln!(out)?;
    } else {
        print(&outputs, out)?;
    }
    let all_valid = outputs.iter().all(|(_, value)| value.is_valid());
    Ok(if all_valid { ExitCode::SUCCESS } else { ExitCode::from(INVALID_RESULT) })
}

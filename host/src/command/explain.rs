//! `mathblocks explain`: how a program will run.

use std::io::Write;
use std::path::PathBuf;

use crate::table::ReadOptions;
use clap::Args;

use crate::command::data::DataOptions;
use crate::command::output::{Files, commit};
use crate::command::terminal::printable;
use crate::command::text::FormulaOptions;
use crate::command::{Failure, InFile, Status};

#[derive(Args)]
pub struct ExplainOptions {
    /// A program: formulas (.mb), or JSON
    program: PathBuf,
    /// Print a Graphviz graph instead, or write it to FILE
    #[arg(long, value_name = "FILE", group = "form")]
    dot: Option<Option<PathBuf>>,
    /// Print the program as formulas instead
    #[arg(long, group = "form")]
    text: bool,
    /// Print the program as JSON instead
    #[arg(long, group = "form")]
    json: bool,
    #[command(flatten)]
    data: DataOptions,
    #[command(flatten)]
    formulas: FormulaOptions,
}

pub fn explain(options: &ExplainOptions, out: &mut impl Write) -> Result<Status, Failure> {
    let program = options.formulas.read_program(&options.program)?;
    let inputs = options.data.read_for(&program, ReadOptions::default())?;
    let explanation = program.explain(&inputs.values())?;
    match &options.dot {
        Some(Some(path)) if path.as_os_str() != "-" => {
            let mut file =
                Files::reading(options.data.files().chain([options.program.clone()]))?.create(path)?;
            file.write_all(explanation.to_dot().as_bytes()).in_file(path)?;
            commit([file], out)?;
        }
        Some(_) => write!(out, "{}", printable(&explanation.to_dot()))?,
        None if options.text => write!(out, "{}", program.to_text())?,
        None if options.json => write!(out, "{}", program.to_json())?,
        None => writeln!(out, "{}", printable(&explanation.to_string()))?,
    }
    Ok(Status::Success)
}

//! `mathblocks explain`: how a program will run.

use std::io::Write;
use std::path::PathBuf;
use std::process::ExitCode;

use clap::Args;
use mathblocks::table::ReadOptions;

use crate::data::DataOptions;
use crate::output::{Files, commit};
use crate::terminal::printable;
use crate::text::FormulaOptions;
use crate::{Failure, InFile};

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

pub fn explain(options: &ExplainOptions, out: &mut impl Write) -> Result<ExitCode, Failure> {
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
    Ok(ExitCode::SUCCESS)
}

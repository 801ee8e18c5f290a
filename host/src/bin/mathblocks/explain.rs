//! `mathblocks explain`: how a program will run.

use std::io::Write;
use std::path::PathBuf;
use std::process::ExitCode;

use clap::Args;
use mathblocks::CpuOptions;

use crate::input::DataOptions;
use crate::output::Pending;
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
    let inputs = options.data.read(Some(&program), CpuOptions::DEFAULT_MEMORY_LIMIT)?;
    let explanation = program.explain(&inputs.borrowed())?;
    match &options.dot {
        Some(Some(path)) if path.as_os_str() != "-" => {
            let mut file = Pending::create(path).in_file(path)?;
            file.write_all(explanation.to_dot().as_bytes()).and_then(|()| file.commit()).in_file(path)?;
        }
        Some(_) => write!(out, "{}", explanation.to_dot())?,
        None if options.text => write!(out, "{}", program.to_text())?,
        None if options.json => write!(out, "{}", program.to_json())?,
        None => writeln!(out, "{explanation}")?,
    }
    Ok(ExitCode::SUCCESS)
}

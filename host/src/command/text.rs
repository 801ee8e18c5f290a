//! Reading programs, within limits.

use std::path::Path;

use crate::{Limits, Program, TextOptions};
use clap::Args;

use crate::command::{Failure, InFile};

#[derive(Args)]
#[command(next_help_heading = "Formulas")]
pub struct FormulaOptions {
    /// Cut series of different lengths to the shortest, keeping their newest elements
    #[arg(long)]
    pub align: bool,
    /// The most brackets, signs and powers open at once
    #[arg(long, value_name = "N", default_value_t = Limits::default().nesting)]
    max_nesting: usize,
    /// The most nodes in a program
    #[arg(long, value_name = "N", default_value_t = Limits::default().nodes)]
    max_nodes: usize,
    /// The most bytes in a line of a formula
    #[arg(long, value_name = "N", default_value_t = Limits::default().line_bytes)]
    max_line_bytes: usize,
    /// The most bytes in the file of a program or a population
    #[arg(long, value_name = "N", default_value_t = Limits::default().text_bytes)]
    max_text_bytes: usize,
}

impl FormulaOptions {
    fn limits(&self) -> Limits {
        let limits = Limits::default().nesting(self.max_nesting).nodes(self.max_nodes);
        limits.line_bytes(self.max_line_bytes).text_bytes(self.max_text_bytes)
    }

    pub fn text_options(&self) -> TextOptions {
        TextOptions::default().align(self.align).limits(self.limits())
    }

    pub fn read_text(&self, path: &Path) -> Result<String, Failure> {
        crate::table::read_text(path, self.max_text_bytes, "--max-text-bytes").in_file(path)
    }

    /// A program in the formula language, or in JSON.
    pub fn read_program(&self, path: &Path) -> Result<Program, Failure> {
        crate::table::read_program(path, self.align, self.limits()).in_file(path)
    }
}

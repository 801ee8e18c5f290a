//! Reading programs and other texts, within limits.

use std::fs::File;
use std::io::Read;
use std::path::Path;

use clap::Args;
use mathblocks::{Catalog, Limits, Program, TextOptions};

use crate::{Failure, InFile};

#[derive(Args)]
#[command(next_help_heading = "Formulas")]
pub struct FormulaOptions {
    /// Cut series of different lengths to the shortest, keeping their newest elements
    #[arg(long)]
    align: bool,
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

/// A whole file, or standard input for `-`, of up to `limit` bytes. `option` raises that.
pub fn read_bytes(path: &Path, limit: usize, option: &str) -> Result<Vec<u8>, Failure> {
    let too_long = || format!("the file exceeds the limit of {limit} bytes, which `{option}` sets").into();
    let file: Box<dyn Read> = match path.to_str() {
        Some("-") => Box::new(std::io::stdin().lock()),
        _ if path.metadata()?.len() > limit as u64 => return Err(too_long()),
        _ => Box::new(File::open(path)?),
    };
    let mut bytes = Vec::new();
    file.take((limit as u64).saturating_add(1)).read_to_end(&mut bytes)?;
    if bytes.len() > limit { Err(too_long()) } else { Ok(bytes) }
}

pub fn decode(bytes: Vec<u8>) -> Result<String, Failure> {
    String::from_utf8(bytes).map_err(|error| {
        let valid = &error.as_bytes()[..error.utf8_error().valid_up_to()];
        let line = valid.split(|&byte| byte == b'\n').count();
        format!("line {line}: this is not UTF-8 text; save the file as UTF-8").into()
    })
}

impl FormulaOptions {
    fn limits(&self) -> Limits {
        let limits = Limits::default().nesting(self.max_nesting).nodes(self.max_nodes);
        limits.line_bytes(self.max_line_bytes).text_bytes(self.max_text_bytes)
    }

    pub fn text_options(&self) -> TextOptions {
        TextOptions::default().align(self.align).limits(self.limits())
    }

    pub fn read_bytes(&self, path: &Path) -> Result<Vec<u8>, Failure> {
        read_bytes(path, self.max_text_bytes, "--max-text-bytes")
    }

    /// A program in the formula language, or in JSON.
    pub fn read_program(&self, path: &Path) -> Result<Program, Failure> {
        let text = self.read_bytes(path).and_then(decode).in_file(path)?;
        let is_json = text.trim_start_matches('\u{feff}').trim_start().starts_with('{');
        match is_json || crate::extension(path) == "json" {
            true if self.align => Err("`--align` is for formulas, and this program is JSON").in_file(path),
            true => Program::from_json_within(&text, &Catalog::new(), self.limits()).in_file(path),
            false => Program::from_text_with(&text, &self.text_options()).in_file(path),
        }
    }
}

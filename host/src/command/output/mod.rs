//! Results in files.

mod file;
mod plot;
mod signals;

use std::io::{self, Write};
use std::path::Path;

use crate::table::{CsvWriter, Inputs, Layout, Separator, write_npy, write_parquet};
use crate::{Outputs, Program};
use serde::Serialize;

pub use file::{Files, Pending, commit};
pub use plot::Plot;
pub use signals::Respite;

use crate::command::terminal::note;
use crate::command::{Failure, InFile};

#[derive(Clone, Copy, PartialEq)]
pub enum Format {
    Csv(Separator),
    Json,
    Npy,
    Parquet,
}

impl Format {
    pub fn of(path: &Path) -> Result<Self, Failure> {
        match crate::command::extension(path).as_str() {
            "csv" => Ok(Self::Csv(Separator::Comma)),
            "tsv" => Ok(Self::Csv(Separator::Tab)),
            "json" => Ok(Self::Json),
            "npy" => Ok(Self::Npy),
            "parquet" | "pq" => Ok(Self::Parquet),
            _ => Err("the name must end in .csv, .tsv, .parquet, .npy or .json, which chooses the format")
                .in_file(path),
        }
    }
}

pub fn write_json(value: &impl Serialize, out: &mut dyn Write) -> io::Result<()> {
    serde_json::to_writer(&mut *out, value)?;
    writeln!(out)
}

/// One `--output`, opened before the run so that a bad path costs no time.
pub struct Destination<'a> {
    format: Format,
    /// The one output that it takes, if not all.
    only: Option<&'a str>,
    file: Pending<'a>,
}

/// A file, and the one output that it takes, if not all.
struct Target<'a> {
    only: Option<&'a str>,
    path: &'a Path,
}

impl<'a> Target<'a> {
    /// `argument` is `FILE`, or `NAME=FILE`.
    fn parse(argument: &'a str, program: &Program) -> Result<Self, Failure> {
        let names: Vec<_> = program.outputs().map(|(name, _)| name).collect();
        let mut splits = argument.match_indices('=').map(|(at, _)| (&argument[..at], &argument[at + 1..]));
        let (only, path) = match splits.clone().find(|(name, _)| names.contains(name)).or(splits.next()) {
            Some((name, path)) if names.contains(&name) => (Some(name), Path::new(path)),
            // An `=` in a folder's name belongs to the path.
            Some((name, _)) if !name.contains(std::path::is_separator) => {
                return Err(format!(
                    "the program has no output `{name}`; its outputs are: {}",
                    names.join(", ")
                )
                .into());
            }
            _ => (None, Path::new(argument)),
        };
        Ok(Self { only, path })
    }
}

impl<'a> Destination<'a> {
    pub fn open(argument: &'a str, program: &Program, files: &mut Files) -> Result<Self, Failure> {
        let Target { only, path } = Target::parse(argument, program)?;
        let names: Vec<_> = program.outputs().map(|(name, _)| name).collect();
        let format = Format::of(path)?;
        if format == Format::Npy && only.is_none() && names.len() > 1 {
            let advice = format!("choose one of {} with `--output NAME={argument}`", names.join(", "));
            return Err(format!("a .npy file holds one output; {advice}")).in_file(path);
        }
        Ok(Self { format, only, file: files.create(path)? })
    }

    /// Writes its outputs, and returns the file to commit. If none is valid, the old file is worth more.
    pub fn write(
        mut self,
        outputs: &Outputs,
        inputs: &Inputs,
        layout: Option<Layout>,
    ) -> Result<Option<Pending<'a>>, Failure> {
        let path = self.file.path;
        let file = &mut self.file;
        let values: Vec<_> =
            outputs.iter().filter(|(name, _)| self.only.is_none_or(|only| only == *name)).collect();
        if values.iter().all(|(_, value)| !value.is_valid()) {
            note(format_args!("{}: not written, as there is no valid result for it", path.display()));
            return Ok(None);
        }
        match self.format {
            Format::Csv(separator) => {
                CsvWriter::new(&mut *file, separator).outputs_in(layout, &values, inputs).in_file(path)
            }
            Format::Json if self.only.is_some() => write_json(values[0].1, file).in_file(path),
            Format::Json => write_json(outputs, file).in_file(path),
            Format::Parquet => inputs
                .tables(&values)
                .and_then(|tables| write_parquet(&tables, layout, &mut *file))
                .in_file(path),
            Format::Npy => write_npy(values[0].1, &mut *file).in_file(path),
        }?;
        file.flush().in_file(path).map(|()| Some(self.file))
    }
}

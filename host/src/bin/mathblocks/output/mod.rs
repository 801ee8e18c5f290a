//! Results in files.

mod file;
mod sheet;
mod summary;

use std::io::{self, Write};
use std::path::Path;

use mathblocks::{Outputs, Program};
use serde::Serialize;

pub use file::Pending;
pub use sheet::Sheet;
pub use summary::summary;

use crate::array::Array;
use crate::{Failure, InFile, note, npy};

#[derive(Clone, Copy, PartialEq)]
pub enum Format {
    /// With this separator.
    Csv(u8),
    Json,
    Npy,
}

impl Format {
    pub fn of(path: &Path) -> Result<Self, Failure> {
        match crate::extension(path).as_str() {
            "csv" => Ok(Self::Csv(b',')),
            "tsv" => Ok(Self::Csv(b'\t')),
            "json" => Ok(Self::Json),
            "npy" => Ok(Self::Npy),
            _ => {
                Err("the name must end in .csv, .tsv, .npy or .json, which chooses the format").in_file(path)
            }
        }
    }
}

pub fn write_json(value: &impl Serialize, out: &mut dyn Write) -> io::Result<()> {
    serde_json::to_writer(&mut *out, value)?;
    writeln!(out)
}

/// One `--output`, opened before the run so that a bad path costs no time.
pub struct Destination<'a> {
    path: &'a Path,
    format: Format,
    /// The one output that it takes, if not all.
    only: Option<&'a str>,
    file: Pending,
}

impl<'a> Destination<'a> {
    /// `argument` is `FILE`, or `NAME=FILE`.
    pub fn open(argument: &'a str, program: &Program) -> Result<Self, Failure> {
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
        let format = Format::of(path)?;
        if format == Format::Npy && only.is_none() && names.len() > 1 {
            let advice = format!("choose one of {} with `--output NAME={argument}`", names.join(", "));
            return Err(format!("a .npy file holds one output; {advice}")).in_file(path);
        }
        Ok(Self { path, format, only, file: Pending::create(path).in_file(path)? })
    }

    /// Writes its outputs, and says whether any is valid. If none is, the old file is worth more.
    fn write(&mut self, outputs: &Outputs) -> io::Result<bool> {
        let values: Vec<_> =
            outputs.iter().filter(|(name, _)| self.only.is_none_or(|only| only == *name)).collect();
        if values.iter().all(|(_, value)| !value.is_valid()) {
            note(format_args!("{}: not written, as there is no valid result for it", self.path.display()));
            return Ok(false);
        }
        match self.format {
            Format::Csv(separator) => Sheet::new(&mut self.file, separator).columns(&values)?,
            Format::Json if self.only.is_some() => write_json(values[0].1, &mut self.file)?,
            Format::Json => write_json(outputs, &mut self.file)?,
            Format::Npy => {
                Array::of(values[0].1).map_or(Ok(()), |array| npy::write(&array, &mut self.file))?
            }
        }
        self.file.flush().map(|()| true)
    }
}

/// Opens each `--output`.
pub fn open_all<'a>(arguments: &[&'a str], program: &Program) -> Result<Vec<Destination<'a>>, Failure> {
    let mut destinations: Vec<Destination> = Vec::new();
    for argument in arguments {
        let destination = Destination::open(argument, program)?;
        if destinations.iter().any(|earlier| earlier.path == destination.path) {
            return Err("it is named by more than one `--output`").in_file(destination.path);
        }
        destinations.push(destination);
    }
    Ok(destinations)
}

/// Replaces no file until all are written.
pub fn save(destinations: Vec<Destination>, outputs: &Outputs) -> Result<(), Failure> {
    let mut written = Vec::new();
    for mut destination in destinations {
        if destination.write(outputs).in_file(destination.path)? {
            written.push(destination);
        }
    }
    written.into_iter().try_for_each(|Destination { file, path, .. }| file.commit().in_file(path))
}

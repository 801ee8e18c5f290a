//! `--plot`: results as an SVG file.

use std::io::Write;

use crate::plot::{Chart, Figure};
use crate::table::Inputs;
use crate::{Outputs, Program};

use super::{Files, Pending, Target};
use crate::command::terminal::note;
use crate::command::{Failure, InFile};

/// One `--plot`, opened before the run so that a bad path costs no time.
pub struct Plot<'a> {
    /// The outputs that it shows.
    names: Vec<String>,
    file: Pending<'a>,
}

impl<'a> Plot<'a> {
    pub fn open(argument: &'a str, program: &Program, files: &mut Files) -> Result<Self, Failure> {
        let Target { only, path } = Target::parse(argument, program)?;
        if crate::command::extension(path) != "svg" {
            return Err("the name of a plot must end in .svg").in_file(path);
        }
        let shown = program.outputs().filter(|&(name, node)| {
            only.is_none_or(|only| only == name) && Chart::shows(program.node(node.index()).ty().kind())
        });
        let names: Vec<_> = shown.map(|(name, _)| name.to_string()).collect();
        match names.len() {
            0 => Err("there is no series, vector, frame or matrix to plot").in_file(path),
            count if count > Figure::MAX_CHARTS => Err(format!(
                "a plot shows at most {} outputs, and not {count}; choose one with `--plot NAME={argument}`",
                Figure::MAX_CHARTS
            ))
            .in_file(path),
            _ => Ok(Self { names, file: files.create(path)? }),
        }
    }

    /// Draws its outputs, and returns the file to commit. If none is valid, the old file is worth more.
    pub fn write(mut self, outputs: &Outputs, inputs: &Inputs) -> Result<Option<Pending<'a>>, Failure> {
        let path = self.file.path;
        let mut figure = Figure::default();
        for name in &self.names {
            if let Some(chart) = Chart::of(name, &inputs.table(name, &outputs[name.as_str()])?) {
                figure.push(chart)?;
            }
        }
        if figure.is_empty() {
            note(format_args!("{}: not written, as there is no valid result for it", path.display()));
            return Ok(None);
        }
        self.file.write_all(figure.to_svg()?.as_bytes()).in_file(path)?;
        Ok(Some(self.file))
    }
}

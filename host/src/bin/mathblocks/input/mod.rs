//! Values for a program's inputs, from the command line and from files.

mod columns;
mod gaps;
mod json;
mod source;

use std::path::Path;

use clap::Args;
use mathblocks::{Kind, Program, Type, Unit, Value};

pub use gaps::Missing;

use crate::array::{Array, Element};
use crate::table::Mark;
use crate::{Failure, InFile, npy, text};
use columns::Wanted;
use source::Source;

#[derive(Args)]
#[command(next_help_heading = "Data")]
pub struct DataOptions {
    /// An input's value: a number, FILE.csv:COLUMN, a whole FILE.csv, FILE.npy, FILE.json, or JSON
    #[arg(long, short, value_name = "NAME=SOURCE")]
    input: Vec<String>,
    /// What to do with empty cells and NaN [default: refuse them]
    #[arg(long, value_name = "HOW")]
    pub missing: Option<Missing>,
    /// The decimal mark in CSV files [default: what each column shows]
    #[arg(long, value_name = "MARK")]
    pub decimal: Option<Mark>,
}

/// Named values.
#[derive(Default)]
pub struct Inputs(Vec<(String, Value)>);

impl Inputs {
    pub fn borrowed(&self) -> Vec<(&str, Value)> {
        self.0.iter().map(|(name, value)| (&**name, value.clone())).collect()
    }

    /// Data without a unit is taken to be in the input's.
    fn push(&mut self, name: &str, ty: Option<Type>, value: Result<Value, Failure>) -> Result<(), Failure> {
        let with_unit = |value: Value| match ty {
            Some(ty) if value.unit() == Unit::DIMENSIONLESS && value.kind() == ty.kind() => {
                Ok(value.with_unit(ty.unit())?)
            }
            _ => Ok(value),
        };
        self.0.push((name.into(), value.and_then(with_unit).map_err(|error| in_input(name, error))?));
        Ok(())
    }
}

fn in_input(name: &str, error: Failure) -> Failure {
    format!("input `{name}`: {error}").into()
}

/// Refuses so many numbers from one file.
pub fn check_memory(numbers: usize, limit: usize) -> Result<(), Failure> {
    if numbers > limit / 8 {
        return Err(format!("its numbers need more than {} MiB; raise `--memory-limit`", limit >> 20).into());
    }
    Ok(())
}

fn same_file(left: &Path, right: &Path) -> bool {
    left == right
        || left.canonicalize().is_ok_and(|left| right.canonicalize().is_ok_and(|right| left == right))
}

impl DataOptions {
    /// The name and the source of each `--input`.
    pub fn given(&self, program: Option<&Program>) -> Result<Vec<(&str, &str)>, Failure> {
        let mut given: Vec<(&str, &str)> = Vec::new();
        for input in &self.input {
            let (name, source) =
                input.split_once('=').ok_or_else(|| format!("--input {input}: expected NAME=..."))?;
            if let Some(program) = program.filter(|program| program.inputs().all(|(known, _)| known != name))
            {
                let names: Vec<_> = program.inputs().map(|(name, _)| name).collect();
                return Err(format!(
                    "the program has no input `{name}`; its inputs are: {}",
                    names.join(", ")
                )
                .into());
            }
            if given.iter().any(|(earlier, _)| *earlier == name) {
                return Err(format!("input `{name}` is given twice").into());
            }
            given.push((name, source));
        }
        Ok(given)
    }

    /// Reads each input as the program declares it, or without one as its source suggests.
    pub fn read(&self, program: Option<&Program>, memory_limit: usize) -> Result<Inputs, Failure> {
        let type_of = |name: &str| program?.inputs().find(|(known, _)| *known == name).map(|(_, ty)| ty);
        let (given, mut inputs) = (self.given(program)?, Inputs::default());
        let (mut arrays, mut tables) = (Vec::new(), Vec::<(&Path, Vec<Wanted>)>::new());
        let mut gather = |path: &Path, names: &[&str], mut read: Vec<Array>| {
            if self.missing == Some(Missing::Drop) {
                gaps::drop_rows(path, &mut read);
            }
            arrays.extend(names.iter().map(|&name| String::from(name)).zip(read));
        };
        for &(name, source) in &given {
            let (ty, kind) = (type_of(name), type_of(name).map(|ty| ty.kind()));
            let lone =
                |element, number| Array { element, shape: Vec::new(), numbers: vec![number] }.into_value(ty);
            match Source::parse(source, kind).map_err(|error| in_input(name, error))? {
                Source::Number(number) => inputs.push(name, ty, lone(Element::Real, number))?,
                Source::Truth(_) if kind.is_some_and(|kind| kind != Kind::Boolean) => {
                    return Err(in_input(name, format!("expected a number, found {source:?}").into()));
                }
                Source::Truth(truth) => inputs.push(name, ty, lone(Element::Boolean, truth.into()))?,
                Source::Text(text) => inputs.push(name, ty, json::read(text, None, name, kind))?,
                Source::Json(path, key) => {
                    let text = text::read_bytes(path, memory_limit, "--memory-limit").and_then(text::decode);
                    inputs.push(
                        name,
                        ty,
                        text.and_then(|text| json::read(&text, key, name, kind)).in_file(path),
                    )?;
                }
                Source::Npy(path) => {
                    let read = || {
                        let array = npy::read(path, memory_limit)?;
                        gaps::check_finite(&array, self.missing.is_some() && !array.shape.is_empty())
                            .map(|()| array)
                    };
                    gather(path, &[name], vec![read().in_file(path).map_err(|error| in_input(name, error))?]);
                }
                Source::Csv(path, columns) => {
                    let wanted = Wanted { input: name, kind, columns };
                    match tables.iter_mut().find(|(other, _)| same_file(path, other)) {
                        Some((_, others)) => others.push(wanted),
                        None => tables.push((path, vec![wanted])),
                    }
                }
            }
        }
        for (path, wanted) in tables {
            let names: Vec<_> = wanted.iter().map(|wanted| wanted.input).collect();
            gather(path, &names, columns::read(path, &wanted, self, memory_limit).in_file(path)?);
        }
        if self.missing == Some(Missing::Mask) {
            let is_open = |(name, _): &(&str, Type)| given.iter().all(|(other, _)| other != name);
            let open: Option<Vec<_>> = program.map(|program| program.inputs().filter(is_open).collect());
            let masks = gaps::mask(&mut arrays, open.as_deref())?;
            arrays.extend(masks.into_iter().filter(|(mask, _)| given.iter().all(|(name, _)| name != mask)));
        }
        for (name, array) in arrays {
            inputs.push(&name, type_of(&name), array.into_value(type_of(&name)))?;
        }
        Ok(inputs)
    }
}

//! The options that say where the inputs are and how their files are read.

use std::collections::HashSet;
use std::path::PathBuf;

use crate::Program;
use crate::table::{
    self, DateOrder, Header, Inputs, KeyColumns, LabelColumn, Mark, Missing, ReadOptions, Separator,
};
use clap::Args;

use crate::command::Failure;
use crate::command::terminal::note;

#[derive(Args)]
#[command(next_help_heading = "Data")]
pub struct DataOptions {
    /// An input's value: a number, FILE.csv:COLUMN, a whole FILE.csv, the same for Parquet or a folder, FILE.npy, FILE.json, or JSON
    #[arg(long, short, value_name = "NAME=SOURCE")]
    input: Vec<String>,
    /// What to do with empty cells and NaN in vectors, matrices and batches [default: refuse them]
    #[arg(long, value_name = "HOW")]
    missing: Option<Missing>,
    /// The decimal mark in CSV files [default: what each column shows]
    #[arg(long, value_name = "MARK")]
    decimal: Option<Mark>,
    /// What stands between cells in CSV files [default: what each file shows]
    #[arg(long, value_name = "NAME")]
    separator: Option<Separator>,
    /// The line of the header in CSV files, or `none` if a first row of whole numbers is data
    #[arg(long, value_name = "LINE|none")]
    header: Option<Header>,
    /// The column that names the rows, or `none` to take rows and columns as they stand
    /// [default: the first of dates, or else of labels]
    #[arg(long, value_name = "COLUMN|none")]
    labels: Option<LabelColumn>,
    /// The key columns of long files [default: those that are plain]
    #[arg(long, value_name = "DATE,ASSET")]
    keys: Option<KeyColumns>,
    /// How to read a date such as 01/02/2024 [default: what each column shows]
    #[arg(long, value_name = "ORDER")]
    dates: Option<DateOrder>,
}

impl DataOptions {
    /// `options`, with these choices.
    pub fn read_options(&self, mut options: ReadOptions) -> ReadOptions {
        options.missing = self.missing;
        options.decimal = self.decimal;
        options.separator = self.separator;
        options.header = self.header;
        options.labels = self.labels.clone();
        options.keys = self.keys.clone();
        options.dates = self.dates;
        options
    }

    /// The name and the source of each `--input`.
    fn sources(&self) -> Result<Vec<(&str, &str)>, String> {
        let inputs = self.input.iter();
        inputs
            .map(|input| input.split_once('=').ok_or_else(|| format!("--input {input}: expected NAME=...")))
            .collect()
    }

    pub fn files(&self) -> impl Iterator<Item = PathBuf> {
        self.input
            .iter()
            .filter_map(|input| input.split_once('='))
            .flat_map(|(_, source)| table::files_of(source))
    }

    pub fn read_for(&self, program: &Program, limits: ReadOptions) -> Result<Inputs, Failure> {
        Ok(announced(Inputs::for_program(program, &self.sources()?, &self.read_options(limits))?))
    }

    /// As [`read_for`](Self::read_for), where only parameters may be left without a value.
    pub fn read_all_for(&self, program: &Program, limits: ReadOptions) -> Result<Inputs, Failure> {
        let inputs = self.read_for(program, limits)?;
        let given = HashSet::<_>::from_iter(inputs.values().into_iter().map(|(name, _)| name));
        match program.inputs().find(|(name, _)| !given.contains(name) && program.parameter(name).is_none()) {
            Some((name, ty)) => {
                Err(format!("the input `{name}` has no value; give it a {ty} with `--input {name}=...`")
                    .into())
            }
            None => Ok(inputs),
        }
    }

    pub fn read_for_population(
        &self,
        declared: Option<&Program>,
        align: bool,
        limits: ReadOptions,
    ) -> Result<Inputs, Failure> {
        Ok(announced(Inputs::for_population(declared, align, &self.sources()?, &self.read_options(limits))?))
    }
}

fn announced(inputs: Inputs) -> Inputs {
    inputs.notes().iter().for_each(note);
    inputs
}

//! Writing CSV that keeps every bit of a number, reads back, and in which text stays text.

use std::collections::HashSet;
use std::fmt::Write as _;
use std::io::Write;

use super::array::{Array, Element};
use super::grid::{Data, Grid};
use super::labels::Labels;
use super::{Inputs, Layout, Separator, Table, Within, quoted, refuse};
use crate::{Error, ErrorKind, Kind, Result, Value};

/// What stands for an invalid result. Spreadsheets show it as text, and NumPy and pandas read it.
const INVALID: &str = "NaN";

/// Writes CSV, cell by cell or as whole values.
///
/// # Errors
/// Every method fails if the writer below it does.
pub struct CsvWriter<W: Write> {
    writer: csv::Writer<W>,
    cell: String,
}

fn failed(error: csv::Error) -> Error {
    ErrorKind::Io(error.to_string()).into()
}

/// Refuses a graph whose edges do not show how many vertices it has.
pub(super) fn check_reads_back(value: &Value) -> Result<()> {
    let Some(edges) = value.as_edges() else { return Ok(()) };
    let named = edges.iter().map(|edge| edge.from.max(edge.to) as usize + 1).max().unwrap_or(0);
    match value.ty().sizes()[0] {
        Some(vertices) if vertices > named => refuse!(
            "the graph has {vertices} vertices, and a list of its edges would lose the isolated ones from {named} on; write it as .json"
        ),
        _ => Ok(()),
    }
}

pub(super) fn check_distinct<'a>(mut names: impl Iterator<Item = &'a str>) -> Result<()> {
    let mut seen = HashSet::new();
    match names.find(|name| !seen.insert(name.trim())) {
        Some(name) => refuse!("two columns would be named {}; rename an output", quoted(name)),
        None => Ok(()),
    }
}

impl<W: Write> CsvWriter<W> {
    /// A writer with this between its cells.
    pub fn new(out: W, separator: Separator) -> Self {
        Self {
            writer: csv::WriterBuilder::new().delimiter(separator as u8).from_writer(out),
            cell: String::new(),
        }
    }

    /// The row of names. It refuses two that are the same.
    pub fn header<'a>(&mut self, names: impl Iterator<Item = &'a str> + Clone) -> Result<()> {
        check_distinct(names.clone())?;
        names.into_iter().try_for_each(|name| self.text(name))?;
        self.end_row()
    }

    /// Text. A cell that a spreadsheet would take for a formula gets a leading `'`.
    pub fn text(&mut self, text: &str) -> Result<()> {
        let is_formula =
            text.trim_start().starts_with(['=', '+', '-', '@']) || text.starts_with(['\t', '\r']);
        if is_formula { self.writer.write_field(format!("'{text}")) } else { self.writer.write_field(text) }
            .map_err(failed)
    }

    /// A cell of the user's own table, in which a negative number stays a number.
    pub fn copied(&mut self, cell: &str) -> Result<()> {
        let is_number = cell.trim_matches(' ').replace(',', ".").parse().is_ok_and(f64::is_finite);
        if is_number { self.writer.write_field(cell).map_err(failed) } else { self.text(cell) }
    }

    /// The shortest digits that read back as the same bits.
    pub fn number(&mut self, number: f64) -> Result<()> {
        self.cell.clear();
        write!(self.cell, "{number:?}").expect("a string takes any text");
        self.writer.write_field(&self.cell).map_err(failed)
    }

    /// What stands for an invalid result.
    pub fn invalid(&mut self) -> Result<()> {
        self.text(INVALID)
    }

    /// A whole value in one cell. An array is written as its JSON data, or as a JSON value if that would lose a part.
    pub fn value(&mut self, value: &Value) -> Result<()> {
        match value.as_scalar() {
            Some(number) => self.number(number),
            None if !value.is_valid() => self.invalid(),
            None if check_reads_back(value).is_ok() => {
                self.text(&serde_json::json!(value)["value"].to_string())
            }
            None => self.text(&serde_json::json!(value).to_string()),
        }
    }

    /// Ends the row.
    pub fn end_row(&mut self) -> Result<()> {
        self.writer.write_record(None::<&[u8]>).map_err(failed)
    }

    /// Writes what is buffered.
    pub fn finish(mut self) -> Result<()> {
        Ok(self.writer.flush()?)
    }

    /// Outputs side by side, under a header. If `inputs` are dated or aligned, the newest rows stand
    /// together, after their dates. Otherwise the first rows do. It refuses what would not read back.
    /// Results with the labels of series and frames are written as [`tables`](Self::tables).
    pub fn outputs(self, outputs: &[(&str, &Value)], inputs: &Inputs) -> Result<()> {
        self.outputs_in(None, outputs, inputs)
    }

    /// As [`outputs`](Self::outputs), with a choice of layout for frames.
    pub fn outputs_in(
        self,
        layout: Option<Layout>,
        outputs: &[(&str, &Value)],
        inputs: &Inputs,
    ) -> Result<()> {
        match layout == Some(Layout::Long) || inputs.labels_any(outputs) {
            true => self.tables(&inputs.tables(outputs)?, layout),
            false => self.side_by_side(outputs, inputs),
        }
    }

    /// Tables under their names, with their labels. A missing cell is empty. Without a `layout`, a frame
    /// is wide if it is alone. It refuses tables whose labels do not fit into one file.
    pub fn tables(mut self, tables: &[(&str, Table)], layout: Option<Layout>) -> Result<()> {
        let grid = Grid::new(tables, layout)?;
        self.header(grid.columns.iter().map(|column| &*column.name))?;
        for row in 0..grid.rows {
            for column in &grid.columns {
                match (&column.data, column.position(row)) {
                    (Data::Labels(index), Some(at)) => self.copied(index.label(at)),
                    (Data::Cells(cells), Some(at)) if !cells[at].is_nan() => self.number(cells[at]),
                    (Data::Invalid, _) => self.invalid(),
                    _ => self.text(""),
                }?;
            }
            self.end_row()?;
        }
        self.finish()
    }

    fn side_by_side(mut self, outputs: &[(&str, &Value)], inputs: &Inputs) -> Result<()> {
        let invalid = || Array { element: Element::Real, shape: Vec::new(), numbers: vec![f64::NAN] };
        let arrays: Vec<_> =
            outputs.iter().map(|(_, value)| Array::of(value).unwrap_or_else(invalid)).collect();
        let dates = shared_dates(outputs, inputs)?;
        let mut names = Vec::from_iter(
            dates.map(|dates| if dates.name.is_empty() { "date".into() } else { dates.name.clone() }),
        );
        for ((name, value), array) in outputs.iter().zip(&arrays) {
            check_reads_back(value).within(format_args!("output `{name}`"))?;
            names.extend(suffixes(value, array).iter().map(|suffix| format!("{name}{suffix}")));
        }
        self.header(names.iter().map(String::as_str))?;

        let rows = arrays.iter().map(Array::rows).max().unwrap_or(0);
        let own_row = |row: usize, length: usize| match inputs.ends_together() {
            true => (row + length).checked_sub(rows),
            false => (row < length).then_some(row),
        };
        for row in 0..rows {
            if let Some(dates) = dates {
                self.copied(own_row(row, dates.len()).map_or("", |row| dates.texts.get(row)))?;
            }
            for ((_, value), array) in outputs.iter().zip(&arrays) {
                let numbers = own_row(row, array.rows()).map(|row| array.row(row));
                for column in 0..array.width() {
                    let is_index = matches!(value.kind(), Kind::Graph | Kind::RunSet) && column < 2;
                    match numbers.map(|numbers| numbers[column]) {
                        None => self.text(""),
                        Some(number) if number.is_nan() => self.invalid(),
                        Some(number) if array.element == Element::Boolean => {
                            self.text(&(number != 0.0).to_string())
                        }
                        Some(number) if is_index => self.text(&number.to_string()),
                        Some(number) => self.number(number),
                    }?;
                }
            }
            self.end_row()?;
        }
        self.finish()
    }
}

/// The dates of those outputs that have any. They must end alike to stand in one table.
fn shared_dates<'a>(outputs: &[(&str, &Value)], inputs: &'a Inputs) -> Result<Option<&'a Labels>> {
    let valid = outputs.iter().filter(|(_, value)| value.is_valid());
    let dated: Vec<_> = valid.filter_map(|&(name, _)| Some((name, inputs.dates_of(name)?))).collect();
    let Some(&(first, longest)) = dated.iter().max_by_key(|(_, dates)| dates.len()) else { return Ok(None) };
    match dated.iter().find(|&&(_, dates)| !std::ptr::eq(dates, longest) && !longest.ends_with_dates(dates)) {
        Some((other, _)) => refuse!(
            "the outputs `{first}` and `{other}` have different dates; write each to its own file with `--output NAME=FILE`"
        ),
        None => Ok(Some(longest)),
    }
}

/// What follows a value's name in the header of each of its columns.
fn suffixes(value: &Value, array: &Array) -> Vec<String> {
    let fixed: &[&str] = match value.kind() {
        _ if !value.is_valid() => &[""],
        Kind::Matrix | Kind::Frame => return (0..array.width()).map(|k| format!("_{k}")).collect(),
        Kind::ComplexMatrix => {
            return (0..array.width()).map(|k| format!("_{}_{}", k / 2, ["re", "im"][k % 2])).collect();
        }
        Kind::Complex | Kind::ComplexVector => &["_re", "_im"],
        Kind::PointSet => &["_x", "_y"],
        Kind::Graph => &["_from", "_to", "_weight"],
        Kind::RunSet => &["_start", "_length", "_value"],
        _ => &[""],
    };
    fixed.iter().map(|&suffix| suffix.into()).collect()
}

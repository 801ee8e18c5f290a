//! Writing CSV that keeps every bit of a number, and in which text stays text.

use std::fmt::Write as _;
use std::io::{self, Write};

use mathblocks::{Kind, Value};

use crate::array::{Array, Element};

/// What stands for an invalid result. Spreadsheets show it as text, and NumPy and pandas read it.
const INVALID: &str = "NaN";

pub struct Sheet<W: Write> {
    writer: csv::Writer<W>,
    cell: String,
}

/// Keeps the kind of a failed write, by which a closed pipe is known.
fn plain(error: csv::Error) -> io::Error {
    match error.into_kind() {
        csv::ErrorKind::Io(error) => error,
        other => io::Error::other(format!("{other:?}")),
    }
}

impl<W: Write> Sheet<W> {
    pub fn new(out: W, separator: u8) -> Self {
        Self { writer: csv::WriterBuilder::new().delimiter(separator).from_writer(out), cell: String::new() }
    }

    /// A cell that a spreadsheet would take for a formula gets a leading `'`.
    pub fn text(&mut self, text: &str) -> io::Result<()> {
        let is_formula =
            text.trim_start().starts_with(['=', '+', '-', '@']) || text.starts_with(['\t', '\r']);
        self.writer.write_field(&*format!("{}{text}", if is_formula { "'" } else { "" })).map_err(plain)
    }

    /// A cell of the user's own table, in which a negative number stays a number.
    pub fn copied(&mut self, cell: &str) -> io::Result<()> {
        let is_number = cell.replace(',', ".").parse().is_ok_and(f64::is_finite);
        if is_number { self.writer.write_field(cell).map_err(plain) } else { self.text(cell) }
    }

    /// The shortest digits that read back as the same bits.
    pub fn number(&mut self, number: f64) -> io::Result<()> {
        self.cell.clear();
        write!(self.cell, "{number:?}").map_err(io::Error::other)?;
        self.writer.write_field(&self.cell).map_err(plain)
    }

    pub fn invalid(&mut self) -> io::Result<()> {
        self.text(INVALID)
    }

    /// A whole value in one cell. An array is written as its JSON data.
    pub fn value(&mut self, value: &Value) -> io::Result<()> {
        match value.as_scalar() {
            Some(number) => self.number(number),
            None if value.is_valid() => self.text(&serde_json::json!(value)["value"].to_string()),
            None => self.invalid(),
        }
    }

    pub fn end_row(&mut self) -> io::Result<()> {
        self.writer.write_record(None::<&[u8]>).map_err(plain)
    }

    pub fn finish(mut self) -> io::Result<()> {
        self.writer.flush()
    }

    /// The values side by side. A shorter one leaves the cells below it empty.
    pub fn columns(mut self, values: &[(&str, &Value)]) -> io::Result<()> {
        let invalid = || Array { element: Element::Real, shape: Vec::new(), numbers: vec![f64::NAN] };
        let arrays: Vec<_> =
            values.iter().map(|(_, value)| Array::of(value).unwrap_or_else(invalid)).collect();
        for ((name, value), array) in values.iter().zip(&arrays) {
            suffixes(value, array).iter().try_for_each(|suffix| self.text(&format!("{name}{suffix}")))?;
        }
        self.end_row()?;
        for row in 0..arrays.iter().map(Array::rows).max().unwrap_or(0) {
            for ((_, value), array) in values.iter().zip(&arrays) {
                for column in 0..array.width() {
                    let is_index = matches!(value.kind(), Kind::Graph | Kind::RunSet) && column < 2;
                    match (row < array.rows()).then(|| array.row(row)[column]) {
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

/// What follows a value's name in the header of each of its columns.
fn suffixes(value: &Value, array: &Array) -> Vec<String> {
    let fixed: &[&str] = match value.kind() {
        _ if !value.is_valid() => &[""],
        Kind::Matrix => return (0..array.width()).map(|k| format!("_{k}")).collect(),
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

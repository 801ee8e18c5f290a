//! The numbers in rows whose layout is known.

use super::cell::{Content, Notation};
use super::rows::Row;
use crate::Result;
use crate::table::heading::Heading;
use crate::table::{GAP_ADVICE, Mark, Separator, refuse};

/// A column that is being read.
#[derive(Clone, Copy)]
pub struct Column {
    pub index: usize,
    pub notation: Notation,
}

/// The first lines on which a point was taken on trust, and on which a decimal comma stands.
#[derive(Clone, Copy, Default)]
pub struct Marks {
    pub assumed_point: Option<u64>,
    pub comma: Option<u64>,
}

impl Marks {
    pub fn or(self, later: Self) -> Self {
        Self { assumed_point: self.assumed_point.or(later.assumed_point), comma: self.comma.or(later.comma) }
    }
}

/// What a row must look like, and which of its cells are read.
pub struct Parser {
    pub heading: Heading,
    pub separator: Separator,
    pub columns: Vec<Column>,
    /// Columns that are left out because their first rows hold no number.
    pub passed_over: Vec<usize>,
    pub allows_gaps: bool,
    /// The cells are those of a series or a frame, in which an infinity is missing too.
    pub has_holes: bool,
    /// The first row of data. An error there may mean that it is the header.
    pub first_line: u64,
}

impl Parser {
    pub fn parse(&self, rows: &[Row], numbers: &mut [f64]) -> Result<Marks> {
        let mut marks = Marks::default();
        let mut cells = Vec::new();
        let watches_commas = self.columns.iter().any(|column| column.notation == Notation::LikelyPoint);
        for (&row, numbers) in rows.iter().zip(numbers.chunks_mut(self.columns.len().max(1))) {
            cells.clear();
            cells.extend(row.cells());
            self.check_shape(row.line, &cells)?;
            let mut assumed = false;
            for (column, number) in self.columns.iter().zip(numbers) {
                let cell = cells.get(column.index).copied().unwrap_or_default();
                *number = match column.notation.read(cell, &mut assumed) {
                    Ok(number) if self.allows_gaps || !number.is_nan() => number,
                    Ok(_) => return Err(self.bad_cell(row.line, column.index, &gap_cause(cell))),
                    Err(_) if self.has_holes && is_infinite(cell) => f64::NAN,
                    Err(cause) => {
                        return Err(self.bad_cell(row.line, column.index, &(cause + &self.advice(row))));
                    }
                };
            }
            let is_comma = |cell: &&str| cell.contains(',') && Mark::shown_by(cell) == Some(Mark::Comma);
            let has_comma = watches_commas && row.may_hold_comma() && cells.iter().any(is_comma);
            marks = marks.or(Marks {
                assumed_point: assumed.then_some(row.line),
                comma: has_comma.then_some(row.line),
            });
        }
        Ok(marks)
    }

    fn check_shape(&self, line: u64, cells: &[&str]) -> Result<()> {
        let width = self.heading.width;
        // Between spaces, nothing shows which cell is missing.
        let is_short = self.separator == Separator::Space && cells.len() < width;
        if is_short || cells.iter().skip(width).any(|cell| !cell.is_empty()) {
            let above = if self.heading.rows.is_empty() { "first row" } else { "header" };
            let advice = match self.separator {
                Separator::Comma => "is a comma part of a number, or does another table start here?",
                _ => "does another table start here?",
            };
            refuse!("line {line}: the row has {} cells, but the {above} has {width}; {advice}", cells.len());
        }
        if self.heading.rows.first().is_some_and(|names| width > 1 && names == cells) {
            refuse!("line {line}: the header stands here again; remove it, or split the file");
        }
        let holds_number =
            |&&index: &&usize| cells.get(index).is_some_and(|cell| Content::of(cell) == Content::Quantity);
        match self.passed_over.iter().find(holds_number) {
            Some(&index) => {
                let cause =
                    "a number stands in a column that starts without any; name the columns, as in FILE:A,B";
                Err(self.bad_cell(line, index, cause))
            }
            None => Ok(()),
        }
    }

    /// A row of words, or a first row that is mostly so, may be the true header.
    fn advice(&self, row: Row) -> String {
        let count = |content| row.cells().filter(|cell| Content::of(cell) == content).count();
        let is_first = row.line == self.first_line;
        let may_be_header = match count(Content::Quantity) {
            0 => is_first || self.heading.width > 1,
            _ => is_first && self.heading.rows.is_empty(),
        };
        match may_be_header && count(Content::Text) > 0 && count(Content::Date) == 0 {
            true => format!("; if this line is the header, choose `--header {}`", row.line),
            false => String::new(),
        }
    }

    fn bad_cell(&self, line: u64, index: usize, cause: &str) -> crate::Error {
        crate::Error::malformed(format_args!("line {line}, column {}: {cause}", self.heading.describe(index)))
    }
}

fn is_infinite(cell: &str) -> bool {
    Mark::Point.read(cell).is_some_and(|number| !number.is_finite())
}

fn gap_cause(cell: &str) -> String {
    match cell {
        "" => format!("the cell is empty; fill it in, {GAP_ADVICE}"),
        _ => format!("{cell:?} is not a finite number but a missing one; fill it in, {GAP_ADVICE}"),
    }
}

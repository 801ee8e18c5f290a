//! Columns of numbers from a CSV file as people save it, a row at a time.

mod layout;
mod lines;
mod number;

use std::fs::File;
use std::io::{BufRead, BufReader, Cursor, Read};
use std::path::Path;

pub use number::{Mark, truth};

use crate::Failure;
use layout::{Layout, folded};
use lines::{Row, Rows};
use number::{Notation, is_gap, is_quantity};

/// A spreadsheet's last row under one of these is no sample.
const TOTAL_LABELS: [&str; 5] = ["total", "totals", "grand total", "sum", "average"];
/// The start of the file that shows its layout.
const HEAD_BYTES: u64 = 1 << 20;

/// A column that is being read. A truth is 0 or 1, and a gap is NaN.
pub struct Column {
    index: usize,
    /// How messages name it.
    pub label: String,
    pub holds_truths: bool,
    notation: Notation,
}

pub struct Table {
    rows: Rows<Box<dyn BufRead>>,
    layout: Layout,
    decimal: Option<Mark>,
    row: Row,
    /// The last row that had a number, if it looks like a total.
    total: Option<(u64, String)>,
}

impl Table {
    /// Opens a file, or standard input for `-`, under the header that has the most of `names`.
    pub fn open(path: &Path, names: &[&str], decimal: Option<Mark>) -> Result<Self, Failure> {
        let mut file: Box<dyn BufRead> = match path.to_str() {
            Some("-") => Box::new(std::io::stdin().lock()),
            _ => Box::new(BufReader::new(File::open(path)?)),
        };
        let mut head = Vec::new();
        (&mut file).take(HEAD_BYTES).read_to_end(&mut head)?;
        (&mut file).take(HEAD_BYTES).read_until(b'\n', &mut head)?;
        if head.iter().take_while(|&&byte| byte != b'\n').any(|&byte| byte == 0) {
            return Err("this is not UTF-8 text; save it as \"CSV UTF-8\"".into());
        }
        let mut layout = Layout::with_header(&head, names).unwrap_or_else(|| Layout::guessed(&head));
        if decimal == Some(Mark::Comma) && layout.width() == 1 {
            layout = layout.unseparated(&head);
        }
        let text: Box<dyn BufRead> = Box::new(Cursor::new(head).chain(file));
        let (mut rows, mut row) = (Rows::new(text, layout.separator), Row::default());
        for _ in 0..layout.skipped {
            rows.read(&mut row)?;
        }
        Ok(Self { rows, layout, decimal, row, total: None })
    }

    pub fn has_header(&self) -> bool {
        self.layout.header.is_some()
    }

    pub fn has(&self, name: &str) -> bool {
        !matches!(self.layout.position(name), Ok(None))
    }

    pub fn position(&self, name: &str) -> Result<usize, Failure> {
        self.layout.position(name)?.ok_or_else(|| self.layout.lacks(name))
    }

    pub fn column(&self, name: &str) -> Result<Column, Failure> {
        Ok(self.column_at(self.position(name)?))
    }

    fn column_at(&self, index: usize) -> Column {
        let cells = || self.layout.sample.iter().map(|row| row.cell(index)).filter(|cell| !is_gap(cell));
        let commas_nearby = || {
            let mut all_cells = self.layout.sample.iter().flat_map(Row::cells);
            all_cells.any(|cell| cell.contains(',') && Mark::shown_by(&cell) == Some(Mark::Comma))
        };
        let notation = match self.decimal.or_else(|| cells().find_map(|cell| Mark::shown_by(&cell))) {
            Some(mark) => Notation::Known(mark),
            None => {
                Notation::Open { commas_nearby: cells().any(|cell| cell.contains('.')) && commas_nearby() }
            }
        };
        let holds_truths = cells()
            .next()
            .is_some_and(|cell| cell.starts_with(char::is_alphabetic) && truth(&cell).is_some());
        Column { index, label: self.label(index), holds_truths, notation }
    }

    fn label(&self, index: usize) -> String {
        let name =
            self.layout.header.as_ref().map(|header| header.cell(index)).filter(|name| !name.is_empty());
        name.map_or_else(|| (index + 1).to_string(), |name| format!("{name:?}"))
    }

    /// The columns that hold numbers, and the labels of those left out: text, dates and unnamed row labels.
    pub fn numeric_columns(&self) -> (Vec<Column>, Vec<String>) {
        let (mut columns, mut left_out) = (Vec::new(), Vec::new());
        for index in 0..self.layout.width() {
            let cells = || self.layout.sample.iter().map(|row| row.cell(index));
            let is_named = self.layout.header.as_ref().map(|header| !header.cell(index).is_empty());
            if is_named != Some(true) && cells().all(|cell| cell.is_empty()) {
                continue;
            }
            let is_row_label = index == 0 && is_named == Some(false);
            if is_row_label || !cells().any(|cell| is_quantity(&cell)) && cells().any(|cell| !is_gap(&cell)) {
                left_out.push(self.label(index));
            } else {
                columns.push(self.column_at(index));
            }
        }
        (columns, left_out)
    }

    /// Whether the first row of data reads 0, 1, 2, ..., which is also how pandas names columns.
    pub fn starts_with_positions(&self) -> bool {
        let counts =
            |row: &Row| row.width() > 1 && row.cells().enumerate().all(|(k, cell)| cell == k.to_string());
        self.layout.header.is_none() && self.layout.sample.first().is_some_and(counts)
    }

    /// Reads a number for each column from the next row that holds anything, and says whether there was one.
    pub fn read(
        &mut self,
        columns: &mut [Column],
        allow_gaps: bool,
        numbers: &mut Vec<f64>,
    ) -> Result<bool, Failure> {
        let width = self.layout.width();
        loop {
            if !self.rows.read(&mut self.row)? {
                return self.total.take().map_or(Ok(false), |(line, label)| {
                    let advice = "remove it, or rename it if it is data";
                    Err(format!("line {line}: the last row is labelled {label:?}; {advice}").into())
                });
            }
            if !self.row.is_blank(width) {
                break;
            }
        }
        let row = &self.row;
        // A decimal comma in a file of commas shifts the cells after it.
        if (width..row.width()).any(|index| !row.cell(index).is_empty()) {
            let above = if self.layout.header.is_some() { "header" } else { "first row" };
            let cause = format!("the row has {} cells, but the {above} has {width}", row.width());
            let advice = if width == 1 {
                "for decimal commas, choose `--decimal comma`"
            } else {
                "is a comma part of a number?"
            };
            return Err(format!("line {}: {cause}; {advice}", row.line).into());
        }
        numbers.clear();
        for column in columns {
            let number = column.read(&row.cell(column.index), allow_gaps);
            numbers.push(
                number.map_err(|cause| format!("line {}, column {}: {cause}", row.line, column.label))?,
            );
        }
        if numbers.iter().any(|number| !number.is_nan()) {
            let label = row
                .cells()
                .find(|cell| !cell.is_empty())
                .filter(|cell| cell.starts_with(char::is_alphabetic));
            let total = label.filter(|label| TOTAL_LABELS.contains(&folded(label).trim_end_matches(':')));
            self.total = total.map(|label| (row.line, label.into()));
        }
        Ok(true)
    }

    /// The row that was read last.
    pub fn row(&self) -> &Row {
        &self.row
    }

    pub fn bytes_read(&self) -> u64 {
        self.rows.bytes_read()
    }
}

impl Column {
    fn read(&mut self, cell: &str, allow_gaps: bool) -> Result<f64, String> {
        const ADVICE: &str = "fill it in, or choose `--missing drop` or `--missing mask`";
        match is_gap(cell) {
            true if allow_gaps => Ok(f64::NAN),
            true if cell.is_empty() => Err(format!("the cell is empty; {ADVICE}")),
            true => Err(format!("{cell:?} is not a finite number but a missing one; {ADVICE}")),
            false if self.holds_truths => {
                truth(cell).map(f64::from).ok_or_else(|| format!("{cell:?} is neither true nor false"))
            }
            false => self.notation.read(cell),
        }
    }
}

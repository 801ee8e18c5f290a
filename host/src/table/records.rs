//! What CSV and Parquet files have in common: named columns, and rows of numbers and text.

use std::path::Path;
use std::sync::Arc;

use indexmap::IndexSet;

use super::csv::{CsvFile, Role, is_gap};
use super::heading::Heading;
use super::source::{Wanted, is_parquet};
use super::{ReadOptions, dates};
use crate::Result;

/// What a distinct text takes beside its bytes: its entry, its date and its label.
const TEXT_BYTES: usize = 96;

/// What the start of a file says about its columns.
pub struct Schema {
    pub heading: Heading,
    pub roles: Vec<Role>,
    /// For each column, whether it shows neither numbers nor text.
    pub is_blank: Vec<bool>,
    /// The column that seems to name the rows.
    pub key: Option<usize>,
    /// The file has at least this many rows, and exactly as many if that is 0 or 1.
    pub sampled_rows: usize,
}

/// Columns that make one series or frame.
pub struct Field {
    pub columns: Vec<usize>,
    pub is_text: bool,
    /// They are all that the file has, and nobody named them.
    pub is_whole: bool,
}

/// The columns to read.
#[derive(Default)]
pub struct Request {
    pub keys: Vec<usize>,
    pub fields: Vec<Field>,
    /// Which of `keys` holds dates.
    pub dates: Option<usize>,
}

pub trait RecordFile {
    fn schema(&self) -> &Schema;

    /// The caller has entered the threads that read.
    fn read(self: Box<Self>, request: &Request) -> Result<Records>;
}

pub fn open(path: &Path, wanted: &[Wanted], options: &ReadOptions) -> Result<Box<dyn RecordFile>> {
    match is_parquet(path) {
        #[cfg(feature = "parquet")]
        true => Ok(Box::new(super::parquet::ParquetFile::open(path, options)?)),
        #[cfg(not(feature = "parquet"))]
        true => Err(crate::ErrorKind::Unsupported("this build lacks the feature `parquet`".into()).into()),
        false => Ok(Box::new(CsvFile::open(path, wanted, options)?)),
    }
}

/// Texts that repeat, each stored once. They are numbered in the order in which they first come.
#[derive(Default)]
pub struct Dictionary {
    pub distinct: IndexSet<Box<str>, foldhash::fast::RandomState>,
    pub codes: Vec<u32>,
    text_bytes: usize,
}

impl Dictionary {
    pub fn code(&mut self, text: &str) -> u32 {
        self.distinct.get_index_of(text).unwrap_or_else(|| {
            self.text_bytes += text.len() + TEXT_BYTES;
            self.distinct.insert_full(text.into()).0
        }) as u32
    }

    pub fn push(&mut self, text: &str) {
        let code = self.code(text);
        self.codes.push(code);
    }

    pub fn get(&self, position: usize) -> &str {
        &self.distinct[self.codes[position] as usize]
    }

    pub fn append(&mut self, other: &Self) {
        let codes: Vec<_> = other.distinct.iter().map(|text| self.code(text)).collect();
        self.codes.extend(other.codes.iter().map(|&code| codes[code as usize]));
    }

    fn truncate(&mut self, len: usize) {
        self.codes.truncate(len);
        self.distinct.truncate(self.codes.iter().max().map_or(0, |&last| last as usize + 1));
    }

    pub fn bytes(&self) -> usize {
        4 * self.codes.len() + self.text_bytes
    }
}

/// A field's cells, row by row.
pub enum Cells {
    Numbers(Vec<f64>),
    Text(Dictionary),
}

impl Cells {
    pub fn len(&self) -> usize {
        match self {
            Self::Numbers(numbers) => numbers.len(),
            Self::Text(text) => text.codes.len(),
        }
    }

    pub fn is_missing(&self, position: usize) -> bool {
        match self {
            Self::Numbers(numbers) => numbers[position].is_nan(),
            Self::Text(text) => is_gap(text.get(position)),
        }
    }
}

/// Rows that follow each other without a skipped line.
struct Stretch {
    first_row: usize,
    first_number: u64,
    /// `line` or `row`.
    unit: &'static str,
    /// In a folder, the file's name and a colon.
    file: Arc<str>,
}

/// Where each row stands, for messages.
#[derive(Default)]
pub struct Places(Vec<Stretch>);

impl Places {
    pub fn push(&mut self, row: usize, unit: &'static str, number: u64) {
        if self.0.last().is_none_or(|last| last.first_number + (row - last.first_row) as u64 != number) {
            self.0.push(Stretch { first_row: row, first_number: number, unit, file: Arc::default() });
        }
    }

    /// Adds those of a file whose rows come after `rows` others.
    pub fn append(&mut self, other: Self, rows: usize, file: &str) {
        let file = Arc::<str>::from(format!("{file}: "));
        let moved = |own: Stretch| Stretch { first_row: rows + own.first_row, file: file.clone(), ..own };
        self.0.extend(other.0.into_iter().map(moved));
    }

    fn find(&self, row: usize) -> (&Stretch, u64) {
        let stretch = &self.0[self.0.partition_point(|stretch| stretch.first_row <= row) - 1];
        (stretch, stretch.first_number + (row - stretch.first_row) as u64)
    }

    pub fn describe(&self, row: usize) -> String {
        let (Stretch { file, unit, .. }, number) = self.find(row);
        format!("{file}{unit} {number}")
    }

    /// Two rows of one file.
    pub fn describe_both(&self, first: usize, second: usize) -> String {
        let (Stretch { file, unit, .. }, number) = self.find(first);
        format!("{file}{unit}s {number} and {}", self.find(second).1)
    }
}

/// The answer to a [`Request`].
#[derive(Default)]
pub struct Records {
    pub rows: usize,
    pub keys: Vec<Dictionary>,
    pub fields: Vec<Cells>,
    pub places: Places,
}

impl Records {
    pub fn bytes(&self) -> usize {
        let of_field = |cells: &Cells| match cells {
            Cells::Numbers(numbers) => 8 * numbers.len(),
            Cells::Text(text) => text.bytes(),
        };
        self.keys.iter().map(Dictionary::bytes).chain(self.fields.iter().map(of_field)).sum::<usize>()
            + self.places.0.len() * size_of::<Stretch>()
    }

    /// Drops the remarks below the data, which have neither a date under this key nor a cell.
    pub fn drop_remarks(&mut self, key: usize) {
        let is_remark = |row: usize| {
            let label = self.keys[key].get(row);
            let is_empty = |cells: &Cells| {
                let width = cells.len() / self.rows;
                (row * width..(row + 1) * width).all(|position| cells.is_missing(position))
            };
            self.fields.iter().all(is_empty) && !dates::is_date(label) && dates::count_key(label).is_none()
        };
        let end = (0..self.rows).rfind(|&row| !is_remark(row)).map_or(0, |last| last + 1);
        if end == self.rows {
            return;
        }
        self.keys.iter_mut().for_each(|key| key.truncate(end));
        for cells in &mut self.fields {
            let len = cells.len() / self.rows * end;
            match cells {
                Cells::Numbers(numbers) => numbers.truncate(len),
                Cells::Text(text) => text.truncate(len),
            }
        }
        self.rows = end;
    }
}

//! The rows of a batch, a chunk at a time.

use std::path::Path;
use std::sync::Arc;

use super::Reader;
use crate::table::labels::Texts;
use crate::table::source::is_parquet;
use crate::table::{Missing, ReadOptions};
use crate::threads::Threads;
use crate::{Error, Kind, Result, Type};

/// Some rows of a batch's file.
#[derive(Default)]
pub struct Chunk {
    /// A column for each input. A truth is 0 or 1, and a gap is NaN.
    pub columns: Vec<Vec<f64>>,
    /// The line on which each row starts.
    pub lines: Vec<u64>,
    copied: Texts,
}

impl Chunk {
    /// Whether a cell of this row is missing.
    pub fn has_gap(&self, row: usize) -> bool {
        self.columns.iter().any(|column| column[row].is_nan())
    }

    /// The cells of this row that are copied, as they were saved.
    pub fn copied(&self, row: usize) -> impl Iterator<Item = &str> {
        let width = self.copied.len() / self.lines.len();
        (row * width..(row + 1) * width).map(|index| self.copied.get(index))
    }
}

/// A CSV file with a sample in each row. It is streamed, in the file's order.
pub struct Samples {
    reader: Reader,
    threads: Arc<Threads>,
    copied: Vec<usize>,
    drops_gaps: bool,
    dropped: u64,
}

impl Samples {
    /// Opens a file, or standard input for `-`, with a column for each of `inputs` and of `copied`.
    ///
    /// # Errors
    /// If it cannot be read, or lacks one of them.
    pub fn open(
        path: &Path,
        inputs: &[(&str, Type)],
        copied: &[&str],
        options: &ReadOptions,
    ) -> Result<Self> {
        if inputs.is_empty() {
            return Err(Error::malformed("no input is left for the columns of the batch"));
        }
        if is_parquet(path) {
            return Err(Error::malformed("the rows of a batch are read from CSV, and not from Parquet"));
        }
        let mut reader = Reader::open(path, inputs.iter().map(|&(name, _)| name), false, options)?;
        for &(name, ty) in inputs {
            let advice = |error| format!("{error}; or give all rows one value with `--input {name}=...`");
            let index = reader.heading().position(name).map_err(|error| Error::malformed(advice(error)))?;
            reader.select(index, ty.kind() == Kind::Boolean);
        }
        let copied = copied.iter().map(|name| reader.heading().position(name)).collect::<Result<_>>()?;
        let threads = options.start_threads()?.into();
        Ok(Self { reader, threads, copied, drops_gaps: options.missing == Some(Missing::Drop), dropped: 0 })
    }

    /// The next rows, or `None` at the end. A chunk ends soon after `most_rows`, or `most_bytes` of the file.
    ///
    /// # Errors
    /// If a row cannot be read. The message has its line.
    pub fn read(&mut self, most_rows: usize, most_bytes: u64) -> Result<Option<Chunk>> {
        self.threads.clone().enter(|| self.read_chunk(most_rows, most_bytes))
    }

    fn read_chunk(&mut self, most_rows: usize, most_bytes: u64) -> Result<Option<Chunk>> {
        let width = self.reader.parser.columns.len();
        let end = self.bytes_read() + most_bytes;
        let mut chunk = Chunk { columns: vec![Vec::new(); width], ..Chunk::default() };
        while (chunk.lines.is_empty() || chunk.lines.len() < most_rows && self.bytes_read() < end)
            && self.reader.read(|rows, numbers| {
                let mut cells = Vec::new();
                for (row, numbers) in rows.iter().zip(numbers.chunks(width)) {
                    if self.drops_gaps && numbers.iter().any(|number| number.is_nan()) {
                        self.dropped += 1;
                        continue;
                    }
                    chunk.columns.iter_mut().zip(numbers).for_each(|(column, &number)| column.push(number));
                    chunk.lines.push(row.line);
                    cells.clear();
                    cells.extend(row.raw_cells().take(self.copied.iter().max().map_or(0, |last| last + 1)));
                    self.copied.iter().for_each(|&index| chunk.copied.push(cells.get(index).unwrap_or(&"")));
                }
                Ok(())
            })?
        {}
        Ok(Some(chunk).filter(|chunk| !chunk.lines.is_empty()))
    }

    /// How much of the file has been read.
    pub fn bytes_read(&self) -> u64 {
        self.reader.rows.bytes_read
    }

    /// How many rows [`Missing::Drop`] has left out.
    pub fn dropped(&self) -> u64 {
        self.dropped
    }
}

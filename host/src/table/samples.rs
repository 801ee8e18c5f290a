//! The rows of a batch, a chunk at a time. The next chunk is read while the caller works on the last.

use std::ops::Range;
use std::path::{Path, PathBuf};
use std::thread::JoinHandle;

use super::labels::Texts;
use super::source::{extension, is_parquet};
use super::{Missing, ReadOptions, Within, csv, npy, quoted, refuse};
use crate::{Error, Kind, Program, Result, Type};

/// A chunk ends soon after this many bytes, in memory or in the file.
const CHUNK_BYTES: usize = 16 << 20;

/// Some rows of a batch's file.
#[derive(Default)]
pub struct Chunk {
    /// A column for each input. A truth is 0 or 1, and a gap is NaN.
    pub columns: Vec<Vec<f64>>,
    /// The line on which each row starts, or in a file without lines, the row's number from 1.
    pub lines: Vec<u64>,
    pub(super) copied: Texts,
    /// How many rows [`Missing::Drop`] has left out since the last chunk.
    pub(super) dropped: u64,
    /// How much of the file is read after it, if its size is known.
    pub(super) fraction: Option<f64>,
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

    /// Refuses an infinity, a truth that is none, and a gap unless that is allowed.
    fn check(&self, inputs: &[(String, Kind)], allows_gaps: bool) -> Result<()> {
        for ((name, kind), column) in inputs.iter().zip(&self.columns) {
            let is_fit = |&x: &f64| match kind {
                _ if x.is_nan() => allows_gaps,
                Kind::Boolean => x == 0.0 || x == 1.0,
                _ => x.is_finite(),
            };
            let Some(row) = column.iter().position(|x| !is_fit(x)) else { continue };
            let place = format!("row {}, column {}", self.lines[row], quoted(name));
            match column[row] {
                x if x.is_nan() => {
                    refuse!("{place}: it is missing; choose `--missing drop` or `--missing mask`")
                }
                x if *kind == Kind::Boolean => refuse!("{place}: {x} is neither true nor false"),
                x => refuse!("{place}: {x} is not a finite number"),
            }
        }
        Ok(())
    }

    fn without_gaps(self) -> Self {
        let whole = Vec::from_iter((0..self.lines.len()).filter(|&row| !self.has_gap(row)));
        let mut copied = Texts::default();
        whole.iter().flat_map(|&row| self.copied(row)).for_each(|text| copied.push(text));
        Self {
            columns: self
                .columns
                .iter()
                .map(|column| whole.iter().map(|&row| column[row]).collect())
                .collect(),
            lines: whole.iter().map(|&row| self.lines[row]).collect(),
            copied,
            dropped: (self.lines.len() - whole.len()) as u64,
            fraction: self.fraction,
        }
    }
}

/// One format's way to the next chunk, of about so many rows. It gives `None` at the end.
pub(super) type ReadChunk = Box<dyn FnMut(usize) -> Result<Option<Chunk>> + Send>;

/// A CSV, Parquet or `.npy` file with a sample in each row. It is streamed, in the file's order.
pub struct Samples {
    path: PathBuf,
    /// The reader is on the thread that reads ahead. There is none after the end.
    ahead: Option<JoinHandle<(ReadChunk, Result<Option<Chunk>>)>>,
    chunk_rows: usize,
    dropped: u64,
    fraction: Option<f64>,
    has_lines: bool,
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
            return Err(Error::malformed("no input is left for the columns of the batch"))
                .within(path.display());
        }
        let bytes = CHUNK_BYTES.min(options.memory_limit / 4);
        let names = Vec::from_iter(inputs.iter().map(|&(name, _)| name));
        let has_lines = !is_parquet(path) && extension(path) != "npy";
        let reader = match is_parquet(path) {
            #[cfg(feature = "parquet")]
            true => super::parquet::samples(path, &names, copied, options),
            #[cfg(not(feature = "parquet"))]
            true => {
                Err(crate::ErrorKind::Unsupported("this build lacks the feature `parquet`".into()).into())
            }
            false if has_lines => csv::samples(path, inputs, copied, options, bytes as u64),
            false => npy::samples(path, &names, copied),
        };
        let mut reader = reader.within(path.display())?;
        let kinds = Vec::from_iter(inputs.iter().map(|&(name, ty)| (name.to_owned(), ty.kind())));
        let missing = options.missing;
        let checked = move |rows| {
            let Some(chunk) = reader(rows)? else { return Ok(None) };
            chunk.check(&kinds, missing.is_some())?;
            Ok(Some(if missing == Some(Missing::Drop) { chunk.without_gaps() } else { chunk }))
        };
        let chunk_rows = bytes / (16 + 8 * inputs.len() + 64 * copied.len());
        Self::start(Box::new(checked), path, chunk_rows.max(1), has_lines)
    }

    /// These inputs of `program`, without the parameters that keep their defaults because the file names no column for
    /// them. A pipe cannot be read twice, so there all parameters do.
    ///
    /// # Errors
    /// If the file cannot be read.
    pub fn inputs_in<'a>(
        path: &Path,
        program: &Program,
        mut inputs: Vec<(&'a str, Type)>,
        options: &ReadOptions,
    ) -> Result<Vec<(&'a str, Type)>> {
        let is_parameter = |name: &str| program.parameter(name).is_some();
        let heading = match path {
            _ if path == "-" || !path.is_file() || !inputs.iter().any(|(name, _)| is_parameter(name)) => {
                Ok(None)
            }
            #[cfg(feature = "parquet")]
            _ if is_parquet(path) => super::parquet::heading(path, options).map(Some),
            _ if extension(path) == "npy" => npy::heading(path),
            _ => csv::heading(path, &inputs, options).map(Some),
        };
        let heading = heading.within(path.display())?;
        inputs.retain(|(name, _)| {
            !is_parameter(name) || heading.as_ref().is_some_and(|heading| heading.has(name))
        });
        Ok(inputs)
    }

    /// Rows with one input, which is each of these indices. A row's one copied cell is its index too.
    ///
    /// # Errors
    /// If no thread can be started.
    pub fn indices(all: Range<u64>) -> Result<Self> {
        let mut rest = all.clone();
        let read = move |rows| {
            let lines = Vec::from_iter(rest.by_ref().take(rows));
            let mut copied = Texts::default();
            lines.iter().for_each(|index| copied.push(&index.to_string()));
            let fraction = Some((rest.start - all.start) as f64 / all.end.saturating_sub(all.start) as f64);
            let columns = vec![lines.iter().map(|&index| index as f64).collect()];
            Ok((!lines.is_empty()).then_some(Chunk { columns, lines, copied, dropped: 0, fraction }))
        };
        Self::start(Box::new(read), Path::new("the samples"), 1 << 18, false)
    }

    fn start(reader: ReadChunk, path: &Path, chunk_rows: usize, has_lines: bool) -> Result<Self> {
        let mut samples =
            Self { path: path.into(), ahead: None, chunk_rows, dropped: 0, fraction: None, has_lines };
        samples.read_ahead(reader).map(|()| samples)
    }

    fn read_ahead(&mut self, mut reader: ReadChunk) -> Result<()> {
        let rows = self.chunk_rows;
        let read = move || {
            let chunk = reader(rows);
            (reader, chunk)
        };
        self.ahead = Some(std::thread::Builder::new().spawn(read)?);
        Ok(())
    }

    /// The next rows, of which there is at least one, or `None` at the end.
    ///
    /// # Errors
    /// If a row cannot be read. The message has its place.
    pub fn read(&mut self) -> Result<Option<Chunk>> {
        while let Some(ahead) = self.ahead.take() {
            let (reader, chunk) = ahead.join().unwrap_or_else(|panic| std::panic::resume_unwind(panic));
            let Some(chunk) = chunk.within(self.path.display())? else { break };
            self.read_ahead(reader)?;
            self.dropped += chunk.dropped;
            self.fraction = chunk.fraction;
            if !chunk.lines.is_empty() {
                return Ok(Some(chunk));
            }
        }
        Ok(None)
    }

    /// How much has been read, from 0 to 1, unless it is a stream.
    pub fn fraction(&self) -> Option<f64> {
        self.fraction
    }

    /// How many rows [`Missing::Drop`] has left out.
    pub fn dropped(&self) -> u64 {
        self.dropped
    }

    /// Whether its chunks give lines of text, and not the numbers of rows.
    pub fn has_lines(&self) -> bool {
        self.has_lines
    }
}

/// What to add to the error for an input that has no column.
pub(super) fn advised(error: &Error, input: &str) -> Error {
    Error::malformed(format!("{error}; or give all rows one value with `--input {input}=...`"))
}

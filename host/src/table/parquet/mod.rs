//! Parquet files, through the `parquet` crate's readers and writers of single columns.
//!
//! The footer says what each column holds and how large it is, so a file that claims too much is refused
//! before any page is read. Columns and row groups are decoded on all threads.

mod cell;
mod chunk;
mod guard;
mod samples;
mod schema;
mod writer;
mod zones;

use std::fs::File;
use std::io::{Read, Seek, SeekFrom};
use std::path::Path;
use std::sync::Mutex;

use parquet::file::metadata::{ParquetMetaData, ParquetMetaDataReader};
use rayon::prelude::*;

pub use samples::{heading, samples};
pub use writer::write_parquet;

use super::options::check_memory;
use super::records::{Cells, Dictionary, RecordFile, Records, Request, Schema};
use super::{ReadOptions, Within, quoted, refuse};
use crate::Result;
use cell::{Cell, Meaning, Spelling};
use guard::{damaged, guarded};

const MAGIC: &[u8; 4] = b"PAR1";
/// How many columns of a wide file are decoded before they are put into their rows.
const BAND_COLUMNS: usize = 64;

/// A file's columns, by their position.
struct Columns {
    file: Mutex<File>,
    file_bytes: u64,
    metadata: ParquetMetaData,
    meanings: Vec<Meaning>,
    /// The first row of each row group, and then the number of rows.
    starts: Vec<usize>,
    memory_limit: usize,
}

pub struct ParquetFile {
    columns: Columns,
    schema: Schema,
}

/// The footer, which stands before its own length and the magic bytes.
fn read_footer(file: &mut File, file_bytes: u64, memory_limit: usize) -> Result<Vec<u8>> {
    let mut magic = [0; 4];
    if file.read_exact(&mut magic).is_err() || magic != *MAGIC {
        refuse!("not a Parquet file: it does not start with \"PAR1\"");
    }
    let mut length = [0; 4];
    if file_bytes >= 12 {
        file.seek(SeekFrom::End(-8))?;
        file.read_exact(&mut length)?;
        file.read_exact(&mut magic)?;
    }
    let length = u32::from_le_bytes(length);
    if magic != *MAGIC || file_bytes < u64::from(length) + 12 {
        refuse!(
            "the Parquet file is truncated or damaged: it ends at byte {file_bytes} without a whole footer"
        );
    }
    // The decoded footer is several times as large.
    check_memory((length as usize).saturating_mul(4), memory_limit)?;
    let mut footer = vec![0; length as usize];
    file.seek(SeekFrom::End(-8 - i64::from(length)))?;
    file.read_exact(&mut footer)?;
    Ok(footer)
}

impl Columns {
    fn open(path: &Path, memory_limit: usize) -> Result<Self> {
        let mut file = File::open(path)?;
        let file_bytes = file.metadata()?.len();
        let footer = read_footer(&mut file, file_bytes, memory_limit)?;
        let metadata = guarded(|| ParquetMetaDataReader::decode_metadata(&footer).map_err(damaged))
            .within("the footer")?;
        let mut starts = vec![0_usize];
        for group in metadata.row_groups() {
            let rows = usize::try_from(group.num_rows())
                .map_err(|_| damaged("a row group has fewer than no rows"))?;
            starts.push(starts[starts.len() - 1].saturating_add(rows));
        }
        let zones = zones::of(&metadata);
        let descriptors = metadata.file_metadata().schema_descr().columns().iter();
        let meanings = descriptors.map(|column| Meaning::of(column, zones.get(column.name()))).collect();
        Ok(Self { file: file.into(), file_bytes, metadata, meanings, starts, memory_limit })
    }

    fn rows(&self) -> usize {
        self.starts[self.starts.len() - 1]
    }

    fn name(&self, column: usize) -> String {
        self.metadata.file_metadata().schema_descr().columns()[column].path().string()
    }

    /// Refuses a request for which the footer claims more than the memory limit.
    fn check_claims(&self, request: &Request) -> Result<()> {
        let cells = request.fields.iter().flat_map(|field| &field.columns);
        let row_bytes = 8 * cells.clone().count() + 4 * request.keys.len();
        let chunks = self.metadata.row_groups().iter().flat_map(|group| {
            cells.clone().chain(&request.keys).map(|&column| group.column(column).uncompressed_size())
        });
        let largest = chunks.max().map_or(0, |bytes| bytes.try_into().unwrap_or(0));
        let claimed = self.rows().saturating_mul(row_bytes).max(largest);
        check_memory(claimed, self.memory_limit)
            .within(format_args!("the footer claims {} rows", self.rows()))?;
        let total = self.metadata.file_metadata().num_rows();
        if usize::try_from(total) != Ok(self.rows()) {
            return Err(damaged(format_args!(
                "the footer claims {total} rows, and its row groups {}",
                self.rows()
            )));
        }
        Ok(())
    }

    /// Hands `take` the first `most` cells of one column in one row group.
    fn visit(
        &self,
        column: usize,
        group: usize,
        most: usize,
        mut take: impl FnMut(Cell) -> Result<()>,
    ) -> Result<()> {
        let rows = self.starts[group + 1] - self.starts[group];
        let mut row = self.starts[group];
        let mut is_unfit = false;
        let result = guarded(|| match &self.meanings[column] {
            Meaning::Other(what) => refuse!("it holds {what}, and no numbers, text or dates"),
            _ if rows == 0 => Ok(()),
            _ => {
                let chunk = self.metadata.row_group(group).column(column);
                let reader = chunk::reader(&self.file, self.file_bytes, chunk, rows, self.memory_limit)?;
                chunk::visit(reader, chunk.column_descr().max_def_level(), rows.min(most), |cell| {
                    row += 1;
                    take(cell).inspect_err(|_| is_unfit = true)
                })
            }
        });
        result.or_else(|error| {
            let place = if is_unfit { format!("row {row}") } else { format!("row group {}", group + 1) };
            Err(error).within(format_args!("{place}, column {}", quoted(&self.name(column))))
        })
    }

    /// Reads each row group of a column. The error is that of the first that has one.
    fn in_groups<T: Send>(&self, read: impl Fn(usize) -> Result<T> + Sync + Send) -> Result<Vec<T>> {
        let groups: Vec<_> = (0..self.starts.len() - 1).into_par_iter().map(read).collect();
        groups.into_iter().collect()
    }

    fn some_numbers(&self, column: usize, group: usize) -> Result<Vec<f64>> {
        let meaning = &self.meanings[column];
        let mut numbers = Vec::with_capacity(self.starts[group + 1] - self.starts[group]);
        self.visit(column, group, usize::MAX, |cell| {
            meaning.number(cell).map(|number| numbers.push(number))
        })?;
        Ok(numbers)
    }

    fn numbers(&self, column: usize) -> Result<Vec<f64>> {
        let groups = self.in_groups(|group| self.some_numbers(column, group))?;
        Ok(<[_; 1]>::try_from(groups).map_or_else(|groups| groups.concat(), |[only]| only))
    }

    fn some_texts(&self, column: usize, group: usize, most: usize) -> Result<Dictionary> {
        let mut spelling = Spelling::new(&self.meanings[column]);
        self.visit(column, group, most, |cell| {
            spelling.push(cell)?;
            check_memory(spelling.texts.bytes(), self.memory_limit)
        })?;
        Ok(spelling.texts)
    }

    fn texts(&self, column: usize) -> Result<Dictionary> {
        let mut all = Dictionary::default();
        self.in_groups(|group| self.some_texts(column, group, usize::MAX))?
            .iter()
            .for_each(|group| all.append(group));
        check_memory(all.bytes(), self.memory_limit).map(|()| all)
    }

    /// Several columns of numbers, row by row.
    fn rows_of_numbers(&self, columns: &[usize]) -> Result<Vec<f64>> {
        if let [column] = *columns {
            return self.numbers(column);
        }
        let mut cells = vec![0.0; self.rows() * columns.len()];
        for (band, own) in columns.chunks(BAND_COLUMNS).enumerate() {
            let decoded: Vec<_> = own.par_iter().map(|&column| self.numbers(column)).collect();
            let decoded = decoded.into_iter().collect::<Result<Vec<_>>>()?;
            cells.par_chunks_mut(columns.len()).enumerate().for_each(|(row, cells)| {
                cells[band * BAND_COLUMNS..]
                    .iter_mut()
                    .zip(&decoded)
                    .for_each(|(cell, column)| *cell = column[row]);
            });
        }
        Ok(cells)
    }

    /// Several columns of text, row by row.
    fn rows_of_texts(&self, columns: &[usize]) -> Result<Dictionary> {
        let decoded = columns.iter().map(|&column| self.texts(column)).collect::<Result<Vec<_>>>()?;
        let mut cells = Dictionary::default();
        (0..self.rows()).for_each(|row| decoded.iter().for_each(|column| cells.push(column.get(row))));
        Ok(cells)
    }
}

impl ParquetFile {
    pub fn open(path: &Path, options: &ReadOptions) -> Result<Self> {
        let columns = Columns::open(path, options.memory_limit)?;
        Ok(Self { schema: schema::of(&columns, options), columns })
    }
}

impl RecordFile for ParquetFile {
    fn schema(&self) -> &Schema {
        &self.schema
    }

    fn read(self: Box<Self>, request: &Request) -> Result<Records> {
        let columns = &self.columns;
        columns.check_claims(request)?;
        let mut records = Records { rows: columns.rows(), ..Records::default() };
        records.places.push(0, "row", 1);
        let keys: Vec<_> = request.keys.par_iter().map(|&key| columns.texts(key)).collect();
        records.keys = keys.into_iter().collect::<Result<_>>()?;
        for field in &request.fields {
            records.fields.push(match field.is_text {
                true => Cells::Text(columns.rows_of_texts(&field.columns)?),
                false => Cells::Numbers(columns.rows_of_numbers(&field.columns)?),
            });
        }
        Ok(records)
    }
}

//! The cells of one column in one row group.

use std::fs::File;
use std::io::{Cursor, Read, Seek, SeekFrom};
use std::sync::{Arc, Mutex, PoisonError};

use bytes::Bytes;
use parquet::basic::Compression;
use parquet::column::page::{Page, PageMetadata, PageReader};
use parquet::column::reader::{ColumnReader, ColumnReaderImpl, get_column_reader};
use parquet::data_type::{DataType, Int96};
use parquet::errors::{ParquetError, Result as Decoded};
use parquet::file::metadata::ColumnChunkMetaData;
use parquet::file::reader::{ChunkReader, Length};
use parquet::file::serialized_reader::SerializedPageReader;

use super::cell::Cell;
use super::guard::damaged;
use crate::Result;
use crate::table::dates::DAY;
use crate::table::options::check_memory;
use crate::table::refuse;

/// How many cells are decoded at a time.
const BATCH: usize = 4096;
/// The Julian day of 1 January 1970.
const EPOCH_DAY: i128 = 2_440_588;

/// A part of the file in memory, so that threads share no position in it.
struct Window {
    start: u64,
    bytes: Bytes,
}

impl Window {
    fn rest(&self, start: u64) -> Decoded<Bytes> {
        let skipped = start.checked_sub(self.start).filter(|&skipped| skipped <= self.bytes.len() as u64);
        let outside = || ParquetError::General("a page lies outside its column".into());
        Ok(self.bytes.slice(skipped.ok_or_else(outside)? as usize..))
    }
}

impl Length for Window {
    fn len(&self) -> u64 {
        self.start + self.bytes.len() as u64
    }
}

impl ChunkReader for Window {
    type T = Cursor<Bytes>;

    fn get_read(&self, start: u64) -> Decoded<Self::T> {
        self.rest(start).map(Cursor::new)
    }

    fn get_bytes(&self, start: u64, length: usize) -> Decoded<Bytes> {
        self.rest(start)?.get_bytes(0, length)
    }
}

/// The decoder makes room for as many entries as a dictionary claims, so the claim is checked first.
struct CheckedPages(SerializedPageReader<Window>);

impl Iterator for CheckedPages {
    type Item = Decoded<Page>;

    fn next(&mut self) -> Option<Self::Item> {
        self.get_next_page().transpose()
    }
}

impl PageReader for CheckedPages {
    fn get_next_page(&mut self) -> Decoded<Option<Page>> {
        match self.0.get_next_page()? {
            Some(page)
                if page.is_dictionary_page() && page.num_values() as usize > page.buffer().len().max(2) =>
            {
                Err(ParquetError::General("a dictionary claims more entries than it has bytes".into()))
            }
            page => Ok(page),
        }
    }

    fn peek_next_page(&mut self) -> Decoded<Option<PageMetadata>> {
        self.0.peek_next_page()
    }

    fn skip_next_page(&mut self) -> Decoded<()> {
        self.0.skip_next_page()
    }
}

pub fn reader(
    file: &Mutex<File>,
    file_bytes: u64,
    chunk: &ColumnChunkMetaData,
    rows: usize,
    memory_limit: usize,
) -> Result<ColumnReader> {
    if matches!(chunk.compression(), Compression::BROTLI(_) | Compression::LZO) {
        refuse!("Brotli and LZO are not read; save the file with snappy, zstd, gzip or lz4");
    }
    let (start, length) = chunk.byte_range();
    if start.saturating_add(length) > file_bytes {
        return Err(damaged(format_args!("{length} bytes from byte {start} on lie beyond its end")));
    }
    if usize::try_from(chunk.num_values()) != Ok(rows) {
        return Err(damaged(format_args!("it claims {} cells for {rows} rows", chunk.num_values())));
    }
    check_memory(length.try_into().unwrap_or(usize::MAX), memory_limit)?;
    let mut bytes = vec![0; length as usize];
    let mut file = file.lock().unwrap_or_else(PoisonError::into_inner);
    file.seek(SeekFrom::Start(start))?;
    file.read_exact(&mut bytes)?;
    let window = Arc::new(Window { start, bytes: bytes.into() });
    let pages = SerializedPageReader::new(window, chunk, rows, None).map_err(damaged)?;
    Ok(get_column_reader(chunk.column_descr_ptr(), Box::new(CheckedPages(pages))))
}

fn visit_typed<T: DataType>(
    mut reader: ColumnReaderImpl<T>,
    present_level: i16,
    mut rows: usize,
    cell: impl Fn(&T::T) -> Cell,
    mut take: impl FnMut(Cell) -> Result<()>,
) -> Result<()> {
    let mut levels = Vec::new();
    let mut values = Vec::new();
    while rows > 0 {
        levels.clear();
        values.clear();
        let (read, ..) =
            reader.read_records(rows.min(BATCH), Some(&mut levels), None, &mut values).map_err(damaged)?;
        if read == 0 {
            return Err(damaged(format_args!("its last {rows} cells are not there")));
        }
        rows -= read;
        // A column that cannot hold nulls has no levels.
        levels.resize(read, present_level);
        let mut values = values.iter();
        for &level in &levels {
            take(if level == present_level { values.next().map_or(Cell::Null, &cell) } else { Cell::Null })?;
        }
    }
    Ok(())
}

/// Nanoseconds since 1970, from those of the day and a Julian day, as Spark and Impala store a time.
fn legacy_time(stored: &Int96) -> i128 {
    let [low, high, day] = [0, 1, 2].map(|word| i128::from(stored.data()[word]));
    (day - EPOCH_DAY) * DAY + (high << 32) + low
}

/// Hands `take` the first `rows` cells. A cell is there if its definition level is `level`.
pub fn visit(
    reader: ColumnReader,
    level: i16,
    rows: usize,
    take: impl FnMut(Cell) -> Result<()>,
) -> Result<()> {
    use ColumnReader::*;
    match reader {
        BoolColumnReader(own) => visit_typed(own, level, rows, |&x| Cell::Whole(x.into()), take),
        Int32ColumnReader(own) => visit_typed(own, level, rows, |&x| Cell::Whole(x.into()), take),
        Int64ColumnReader(own) => visit_typed(own, level, rows, |&x| Cell::Whole(x.into()), take),
        Int96ColumnReader(own) => visit_typed(own, level, rows, |x| Cell::Whole(legacy_time(x)), take),
        FloatColumnReader(own) => visit_typed(own, level, rows, |&x| Cell::Real(x.into()), take),
        DoubleColumnReader(own) => visit_typed(own, level, rows, |&x| Cell::Real(x), take),
        ByteArrayColumnReader(own) => visit_typed(own, level, rows, |x| Cell::Bytes(x.data()), take),
        FixedLenByteArrayColumnReader(own) => visit_typed(own, level, rows, |x| Cell::Bytes(x.data()), take),
    }
}

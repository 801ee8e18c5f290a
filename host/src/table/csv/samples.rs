//! The rows of a batch from a CSV file.

use std::path::Path;

use super::Reader;
use crate::table::ReadOptions;
use crate::table::heading::Heading;
use crate::table::samples::{Chunk, ReadChunk, advised};
use crate::{Kind, Result, Type};

pub fn heading(path: &Path, inputs: &[(&str, Type)], options: &ReadOptions) -> Result<Heading> {
    Ok(Reader::open(path, inputs.iter().map(|&(name, _)| name), false, options)?.heading().clone())
}

/// A chunk ends soon after `most_bytes` of the file.
pub fn samples(
    path: &Path,
    inputs: &[(&str, Type)],
    copied: &[&str],
    options: &ReadOptions,
    most_bytes: u64,
) -> Result<ReadChunk> {
    let mut reader = Reader::open(path, inputs.iter().map(|&(name, _)| name), false, options)?;
    for &(name, ty) in inputs {
        let index = reader.heading().position(name).map_err(|error| advised(&error, name))?;
        reader.select(index, ty.kind() == Kind::Boolean);
    }
    let copied = copied.iter().map(|name| reader.heading().position(name)).collect::<Result<Vec<_>>>()?;
    let threads = options.start_threads()?;
    let file_bytes = path.metadata().map(|file| file.len()).ok().filter(|&bytes| bytes > 0 && path != "-");
    Ok(Box::new(move |most_rows| {
        let chunk = threads.enter(|| read_chunk(&mut reader, &copied, most_rows, most_bytes))?;
        let fraction = file_bytes.map(|bytes| (reader.rows.bytes_read as f64 / bytes as f64).min(1.0));
        Ok((!chunk.lines.is_empty()).then_some(Chunk { fraction, ..chunk }))
    }))
}

fn read_chunk(reader: &mut Reader, copied: &[usize], most_rows: usize, most_bytes: u64) -> Result<Chunk> {
    let width = reader.parser.columns.len();
    let end = reader.rows.bytes_read + most_bytes;
    let mut chunk = Chunk { columns: vec![Vec::new(); width], ..Chunk::default() };
    while (chunk.lines.is_empty() || chunk.lines.len() < most_rows && reader.rows.bytes_read < end)
        && reader.read(|rows, numbers| {
            let mut cells = Vec::new();
            for (row, numbers) in rows.iter().zip(numbers.chunks(width)) {
                chunk.columns.iter_mut().zip(numbers).for_each(|(column, &number)| column.push(number));
                chunk.lines.push(row.line);
                cells.clear();
                cells.extend(row.raw_cells().take(copied.iter().max().map_or(0, |last| last + 1)));
                copied.iter().for_each(|&index| chunk.copied.push(cells.get(index).unwrap_or(&"")));
            }
            Ok(())
        })?
    {}
    Ok(chunk)
}

//! The rows of a batch from a Parquet file, a row group at a time.

use std::path::Path;

use rayon::prelude::*;

use super::{Columns, ParquetFile};
use crate::Result;
use crate::table::heading::Heading;
use crate::table::options::check_memory;
use crate::table::samples::{Chunk, ReadChunk, advised};
use crate::table::{ReadOptions, Within};

pub fn heading(path: &Path, options: &ReadOptions) -> Result<Heading> {
    Ok(ParquetFile::open(path, options)?.schema.heading)
}

pub fn samples(path: &Path, inputs: &[&str], copied: &[&str], options: &ReadOptions) -> Result<ReadChunk> {
    let ParquetFile { columns, schema } = ParquetFile::open(path, options)?;
    let of_input = |name: &&str| schema.heading.position(name).map_err(|error| advised(&error, name));
    let inputs = inputs.iter().map(of_input).collect::<Result<Vec<_>>>()?;
    let copied = copied.iter().map(|name| schema.heading.position(name)).collect::<Result<Vec<_>>>()?;
    let threads = options.start_threads()?;
    let mut groups = 0..columns.starts.len() - 1;
    Ok(Box::new(move |_| {
        groups.next().map(|group| threads.enter(|| columns.chunk(group, &inputs, &copied))).transpose()
    }))
}

impl Columns {
    fn chunk(&self, group: usize, inputs: &[usize], copied: &[usize]) -> Result<Chunk> {
        let rows = self.starts[group]..self.starts[group + 1];
        check_memory(rows.len().saturating_mul(8 * (1 + inputs.len() + copied.len())), self.memory_limit)
            .within(format_args!("row group {} claims {} rows", group + 1, rows.len()))?;
        let columns: Vec<_> = inputs.par_iter().map(|&column| self.some_numbers(column, group)).collect();
        let texts = copied
            .iter()
            .map(|&column| self.some_texts(column, group, usize::MAX))
            .collect::<Result<Vec<_>>>()?;
        let mut chunk = Chunk {
            columns: columns.into_iter().collect::<Result<_>>()?,
            lines: rows.clone().map(|row| row as u64 + 1).collect(),
            fraction: Some(rows.end as f64 / self.rows() as f64),
            ..Chunk::default()
        };
        (0..rows.len()).for_each(|row| texts.iter().for_each(|column| chunk.copied.push(column.get(row))));
        Ok(chunk)
    }
}

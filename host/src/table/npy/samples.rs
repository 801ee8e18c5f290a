//! The rows of a batch from a `.npy` file: records with named fields, or a column for each input in order.

use std::fs::File;
use std::io::{Read, Seek, SeekFrom};
use std::path::Path;

use super::{Dtype, Element, Header};
use crate::Result;
use crate::table::heading::Heading;
use crate::table::samples::{Chunk, ReadChunk, advised};
use crate::table::{listed, refuse};

/// Where one column lies among the data.
struct Column {
    dtype: Dtype,
    offset: u64,
    /// The bytes from one row to the next.
    stride: u64,
}

fn names_of(header: &Header) -> Heading {
    Heading::new(vec![header.fields.iter().map(|(name, _)| name.clone()).collect()], 1, header.fields.len())
}

/// The names of the columns, if they have any.
pub fn heading(path: &Path) -> Result<Option<Heading>> {
    let header = Header::read(&mut File::open(path)?)?;
    Ok(header.has_fields().then(|| names_of(&header)))
}

/// The column of each of these names. The first so many are inputs.
fn columns(header: &Header, names: &[&str], inputs: usize) -> Result<Vec<Column>> {
    let stride = header.fields.iter().map(|(_, dtype)| dtype.bytes as u64).sum();
    match (&header.fields[..], &header.shape[..]) {
        (fields, _) if fields.iter().any(|(_, dtype)| dtype.element == Element::Complex) => {
            refuse!("it holds complex numbers, and the inputs of a batch's rows are real")
        }
        (fields, [_]) if header.has_fields() => {
            let heading = names_of(header);
            let column = |(k, name): (usize, &&str)| {
                let field = heading
                    .position(name)
                    .map_err(|error| if k < inputs { advised(&error, name) } else { error })?;
                let offset = fields[..field].iter().map(|(_, dtype)| dtype.bytes as u64).sum();
                Ok(Column { dtype: fields[field].1, offset, stride })
            };
            names.iter().enumerate().map(column).collect()
        }
        _ if names.len() > inputs => {
            refuse!("its columns have no names, so none can be copied; save it with fields")
        }
        (&[(_, dtype)], &[rows, ref rest @ ..])
            if rest.len() < 2 && *rest.first().unwrap_or(&1) == inputs && !header.has_fields() =>
        {
            let [between, stride] =
                if header.is_fortran_order { [rows as u64, 1] } else { [1, inputs as u64] }
                    .map(|n| n.saturating_mul(stride));
            Ok((0..inputs as u64)
                .map(|k| Column { dtype, offset: k.saturating_mul(between), stride })
                .collect())
        }
        (_, shape) => refuse!(
            "its shape is {shape:?}, and a batch needs a row for each sample and a column for each of {}, in that order",
            listed(names.iter().copied())
        ),
    }
}

impl Column {
    /// `data` starts with the cell of the first row.
    fn decode(&self, data: &[u8], rows: usize) -> Result<Vec<f64>> {
        let mut numbers = Vec::with_capacity(rows);
        let mut cells = Vec::with_capacity(rows * self.dtype.bytes);
        data.chunks(self.stride as usize)
            .take(rows)
            .for_each(|row| cells.extend_from_slice(&row[..self.dtype.bytes]));
        self.dtype.decode(&cells, &mut numbers).map(|()| numbers)
    }
}

pub fn samples(path: &Path, inputs: &[&str], copied: &[&str]) -> Result<ReadChunk> {
    let mut file = File::open(path)?;
    let header = Header::read(&mut file)?;
    let columns = columns(&header, &[inputs, copied].concat(), inputs.len())?;
    let start = file.stream_position()?;
    let item_bytes = header.fields.iter().map(|(_, dtype)| dtype.bytes as u64).sum();
    if header.shape.iter().fold(item_bytes, |bytes: u64, &size| bytes.saturating_mul(size as u64))
        > file.metadata()?.len().saturating_sub(start)
    {
        refuse!("the file ends before the data of its shape {:?} does", header.shape);
    }
    let inputs = inputs.len();
    let total = header.shape[0] as u64;
    let is_by_columns = header.is_fortran_order && !header.has_fields();
    let mut first = 0;
    let mut data = Vec::new();
    Ok(Box::new(move |most_rows| {
        // A record may have many fields that are not wanted.
        let rows = (total - first).min(most_rows as u64).min((64 << 20) / columns[0].stride + 1);
        let mut decoded = Vec::new();
        for (k, column) in columns.iter().enumerate().filter(|_| rows > 0) {
            if is_by_columns || k == 0 {
                data.resize((rows * column.stride) as usize, 0);
                file.seek(SeekFrom::Start(
                    start + first * column.stride + if is_by_columns { column.offset } else { 0 },
                ))?;
                file.read_exact(&mut data)?;
            }
            decoded.push(
                column
                    .decode(&data[if is_by_columns { 0 } else { column.offset as usize }..], rows as usize)?,
            );
        }
        let mut chunk = Chunk { lines: (first + 1..=first + rows).collect(), ..Chunk::default() };
        for row in 0..rows as usize {
            decoded[inputs..].iter().for_each(|column| chunk.copied.push(&column[row].to_string()));
        }
        decoded.truncate(inputs);
        first += rows;
        Ok((rows > 0).then_some(Chunk {
            columns: decoded,
            fraction: Some(first as f64 / total as f64),
            ..chunk
        }))
    }))
}

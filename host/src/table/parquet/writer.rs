//! Writing tables as Parquet: doubles with nulls, typed dates, and text for names.

use std::io::Write;
use std::ops::Range;
use std::sync::Arc;

use parquet::basic::{Compression, LogicalType, Repetition, TimeUnit, Type as Physical};
use parquet::data_type::{ByteArray, ByteArrayType, DataType, DoubleType, Int32Type, Int64Type};
use parquet::errors::Result as Encoded;
use parquet::file::properties::WriterProperties;
use parquet::file::writer::{SerializedColumnWriter, SerializedFileWriter};
use parquet::schema::types::Type as Field;

use crate::table::dates::DAY;
use crate::table::grid::{Column, Data, Grid};
use crate::table::writer::check_distinct;
use crate::table::{Index, Layout, Scale, Table};
use crate::{ErrorKind, Result};

const GROUP_ROWS: usize = 1 << 20;
/// How many cells are encoded at a time.
const BATCH: usize = 4096;

/// A column's items in the form in which they are stored.
enum Stored<'a> {
    Days(Vec<i32>),
    Wholes(Vec<i64>, Option<LogicalType>),
    Names(Vec<ByteArray>),
    Cells(&'a [f64]),
}

/// Each key as a number of ticks, if all are whole and fit.
fn ticks<T: TryFrom<i128>>(keys: &[i128], tick: i128) -> Option<Vec<T>> {
    keys.iter().map(|key| (key / tick).try_into().ok().filter(|_| key % tick == 0)).collect()
}

fn dates(index: &Index) -> Option<Stored<'static>> {
    let keys = index.nanoseconds()?;
    let times = |tick, unit| {
        let logical = LogicalType::timestamp(index.scale() == Some(Scale::Utc), unit);
        Some(Stored::Wholes(ticks(keys, tick)?, Some(logical)))
    };
    let days = || ticks(keys, DAY).filter(|_| index.scale() == Some(Scale::Clock)).map(Stored::Days);
    match index.scale()? {
        Scale::Count => {
            Some(Stored::Wholes(index.labels().map(|text| text.parse().ok()).collect::<Option<_>>()?, None))
        }
        _ => days().or_else(|| times(1_000, TimeUnit::MICROS)).or_else(|| times(1, TimeUnit::NANOS)),
    }
}

impl<'a> Stored<'a> {
    fn of(data: &'a Data) -> Self {
        match data {
            Data::Labels(index) => {
                dates(index).unwrap_or_else(|| Self::Names(index.labels().map(Into::into).collect()))
            }
            Data::Cells(cells) => Self::Cells(cells),
            Data::Invalid => Self::Cells(&[f64::NAN]),
        }
    }

    fn field(&self, name: &str) -> Encoded<Arc<Field>> {
        let (physical, logical) = match self {
            Self::Days(_) => (Physical::INT32, Some(LogicalType::Date)),
            Self::Wholes(_, logical) => (Physical::INT64, logical.clone()),
            Self::Names(_) => (Physical::BYTE_ARRAY, Some(LogicalType::String)),
            Self::Cells(_) => (Physical::DOUBLE, None),
        };
        let field = Field::primitive_type_builder(name, physical).with_logical_type(logical);
        field.with_repetition(Repetition::OPTIONAL).build().map(Arc::new)
    }

    fn write(&self, column: &Column, rows: Range<usize>, out: &mut SerializedColumnWriter) -> Encoded<()> {
        match self {
            Self::Days(days) => write::<Int32Type>(column, rows, |at| Some(days[at]), out),
            Self::Wholes(wholes, _) => write::<Int64Type>(column, rows, |at| Some(wholes[at]), out),
            Self::Names(names) => write::<ByteArrayType>(column, rows, |at| Some(names[at].clone()), out),
            Self::Cells(cells) => {
                write::<DoubleType>(column, rows, |at| Some(cells[at]).filter(|x| !x.is_nan()), out)
            }
        }
    }
}

fn write<T: DataType>(
    column: &Column,
    rows: Range<usize>,
    item: impl Fn(usize) -> Option<T::T>,
    out: &mut SerializedColumnWriter,
) -> Encoded<()> {
    let mut levels = Vec::new();
    let mut values = Vec::new();
    for start in rows.clone().step_by(BATCH) {
        levels.clear();
        values.clear();
        for row in start..rows.end.min(start + BATCH) {
            let value = column.position(row).and_then(&item);
            levels.push(value.is_some().into());
            values.extend(value);
        }
        out.typed::<T>().write_batch(&values, Some(&levels), None)?;
    }
    Ok(())
}

fn write_grid(grid: &Grid, out: impl Write + Send) -> Encoded<()> {
    let stored = Vec::from_iter(grid.columns.iter().map(|column| Stored::of(&column.data)));
    let fields = grid.columns.iter().zip(&stored).map(|(column, stored)| stored.field(&column.name));
    let schema = Field::group_type_builder("schema").with_fields(fields.collect::<Encoded<_>>()?).build()?;
    // Labels repeat, and results seldom do.
    let mut properties =
        WriterProperties::builder().set_compression(Compression::SNAPPY).set_dictionary_enabled(false);
    for key in grid.columns.iter().filter(|column| matches!(column.data, Data::Labels(_))) {
        properties = properties.set_column_dictionary_enabled(vec![key.name.clone()].into(), true);
    }
    let mut file = SerializedFileWriter::new(out, schema.into(), properties.build().into())?;
    for start in (0..grid.rows).step_by(GROUP_ROWS) {
        let mut group = file.next_row_group()?;
        for (column, stored) in grid.columns.iter().zip(&stored) {
            let mut out = group.next_column()?.expect("the schema has a field for each column");
            stored.write(column, start..grid.rows.min(start + GROUP_ROWS), &mut out)?;
            out.close()?;
        }
        group.close()?;
    }
    file.close().map(drop)
}

/// Writes tables under their names, with their labels. A missing cell is null. Without a `layout`, a frame
/// is wide if it is alone.
///
/// # Errors
/// If their labels do not fit into one file, two columns would have one name, or `out` fails.
pub fn write_parquet(tables: &[(&str, Table)], layout: Option<Layout>, out: impl Write + Send) -> Result<()> {
    let grid = Grid::new(tables, layout)?;
    check_distinct(grid.columns.iter().map(|column| &*column.name))?;
    write_grid(&grid, out).map_err(|error| ErrorKind::Io(error.to_string()).into())
}

//! Values with labels.

use std::sync::Arc;

use super::source::{Source, Wanted};
use super::{Index, ReadOptions, Within, reading, refuse, union};
use crate::{Kind, Result, Value};

/// A series or a frame with labels for its rows and columns. As a result it may also hold a scalar, a vector
/// or a matrix. A clone shares the cells and the labels.
///
/// ```
/// use mathblocks::Value;
/// use mathblocks::table::{Index, Table};
///
/// let series = |dates: [&str; 2], cells: [f64; 2]| {
///     Table::new(Value::series(cells.into())?)?.with_rows(Index::of_dates("date", dates, None)?)
/// };
/// let early = series(["2024-01-30", "2024-01-31"], [1.0, 2.0])?;
/// let late = series(["1 Feb 2024", "31 Jan 2024"], [30.0, 20.0])?;
/// let joined = Table::join(vec![("early", early), ("late", late)], usize::MAX)?;
///
/// let late = &joined[1].1;
/// assert!(late.rows().unwrap().labels().eq(["2024-01-30", "2024-01-31", "2024-02-01"]));
/// assert_eq!(late.value(), &Value::series(vec![f64::NAN, 20.0, 30.0])?);
/// # Ok::<(), mathblocks::Error>(())
/// ```
#[derive(Clone, Debug)]
pub struct Table {
    pub(super) value: Value,
    /// Those of the rows, and of the columns.
    pub(super) indexes: [Option<Arc<Index>>; 2],
}

impl Table {
    /// A table without labels.
    ///
    /// # Errors
    /// If the value is valid and does not consist of real numbers.
    pub fn new(value: Value) -> Result<Self> {
        if value.is_valid() && value.as_cells().is_none() && value.kind() != Kind::Scalar {
            refuse!("a table cannot hold a {}", value.kind());
        }
        Ok(Self { value, indexes: [None, None] })
    }

    /// This table with labels for its rows, or for the cells of a series.
    ///
    /// # Errors
    /// If there is not one for each.
    pub fn with_rows(self, index: impl Into<Arc<Index>>) -> Result<Self> {
        self.with_index(0, index.into())
    }

    /// This table with labels for its columns.
    ///
    /// # Errors
    /// If there is not one for each.
    pub fn with_columns(self, index: impl Into<Arc<Index>>) -> Result<Self> {
        self.with_index(1, index.into())
    }

    fn with_index(mut self, axis: usize, index: Arc<Index>) -> Result<Self> {
        if self.size(axis) != Some(index.len()) {
            refuse!(
                "{} labels do not fit the {} of a {}",
                index.len(),
                ["rows", "columns"][axis],
                self.value.ty()
            );
        }
        self.indexes[axis] = Some(index);
        Ok(self)
    }

    /// Reads a CSV or Parquet file or a folder, named as in `bars.parquet:close`. Without a `kind`, one
    /// column of a wide file is a series, and all else is a frame.
    ///
    /// # Errors
    /// If it cannot be read, has two readings, or repeats a key.
    pub fn read(source: &str, kind: Option<Kind>, options: &ReadOptions) -> Result<Self> {
        let Source::Columns(path, columns) = Source::parse(source, Some(Kind::Frame))? else {
            refuse!("{source}: only CSV and Parquet files, and folders of them, have labels")
        };
        let wanted = [Wanted { input: columns.unwrap_or("table"), kind, columns }];
        let read = || reading::read(path, &wanted, options, &mut Vec::new());
        Ok(options.start_threads()?.enter(read).within(path.display())?.remove(0).table)
    }

    /// Makes tables meet by label. Each gets the union of their dates, oldest first, and of their assets,
    /// with missing cells where it had none. An axis without labels stays. The names are for messages.
    ///
    /// # Errors
    /// If tables have no label in common, or one would grow beyond `memory_limit` bytes.
    pub fn join(mut tables: Vec<(&str, Self)>, memory_limit: usize) -> Result<Vec<(&str, Self)>> {
        union::join(&mut tables, memory_limit).map(|()| tables)
    }

    /// Its cells.
    pub fn value(&self) -> &Value {
        &self.value
    }

    /// The labels of its rows, or of the cells of a series.
    pub fn rows(&self) -> Option<&Arc<Index>> {
        self.indexes[0].as_ref()
    }

    /// The labels of its columns.
    pub fn columns(&self) -> Option<&Arc<Index>> {
        self.indexes[1].as_ref()
    }

    /// The number of its rows or its columns, if it is valid and has that axis.
    pub(super) fn size(&self, axis: usize) -> Option<usize> {
        self.value.ty().sizes().get(axis)?.filter(|_| self.value.is_valid())
    }
}

//! The labels of a run's results.

use std::sync::Arc;

use super::array::Array;
use super::{Index, Inputs, Table, Within};
use crate::{Kind, Result, Value};

/// What a program shows about one axis of an output.
#[derive(Clone, Debug, Default)]
pub enum Trace {
    /// It runs along these labels of a series or a frame, or along the newest of them.
    Along(Arc<Index>),
    /// Its elements are sorted or moved.
    Elsewhere,
    /// Nothing, so its size decides.
    #[default]
    Unknown,
}

impl Inputs {
    /// The labels that the series and frames among the inputs give to an axis of a result.
    fn index_for(&self, output: &str, value: &Value, axis: usize) -> Option<Arc<Index>> {
        let size = value.ty().sizes().get(axis)?.filter(|_| value.is_valid())?;
        match self.traces.get(output).map_or(&Trace::Unknown, |traces| &traces[axis]) {
            Trace::Along(index) if index.len() == size => Some(index.clone()),
            Trace::Along(index) => {
                (index.is_dated() && size < index.len()).then(|| index.newest(size).into())
            }
            Trace::Elsewhere => None,
            Trace::Unknown => {
                let axes = if value.kind().rank() == 1 { 0..2 } else { axis..axis + 1 };
                let mut all =
                    axes.flat_map(|axis| self.indexes.iter().filter_map(move |own| own[axis].as_ref()));
                all.find(|index| index.len() == size && value.kind().has_holes()).cloned()
            }
        }
    }

    /// Whether a series or a frame gives labels to any of these results.
    pub(super) fn labels_any(&self, outputs: &[(&str, &Value)]) -> bool {
        outputs.iter().any(|(name, value)| (0..2).any(|axis| self.index_for(name, value, axis).is_some()))
    }

    /// A result of the run, with the labels of the inputs that it runs along. Truths become 0 and 1.
    ///
    /// # Errors
    /// If it holds complex numbers, points, edges or runs.
    pub fn table(&self, output: &str, value: &Value) -> Result<Table> {
        let numbers = match (value.kind(), value.as_boolean()) {
            (_, Some(truth)) => Value::scalar(truth.into())?,
            (Kind::BooleanVector, _) if value.is_valid() => {
                Value::vector(Array::of(value).map(|array| array.numbers).unwrap_or_default())?
            }
            _ => value.clone(),
        };
        let mut table = Table::new(numbers).within(format_args!("output `{output}`"))?;
        table.indexes = [0, 1].map(|axis| self.index_for(output, value, axis));
        if let (None, Some(dates), Some(rows)) = (table.rows(), self.dates_of(output), table.size(0))
            && rows <= dates.len()
        {
            table.indexes[0] = Some(Index::of_labels(dates, self.date_order).newest(rows).into());
        }
        Ok(table)
    }

    /// The [`table`](Self::table) of each result.
    ///
    /// # Errors
    /// As for one.
    pub fn tables<'a>(&self, outputs: &[(&'a str, &Value)]) -> Result<Vec<(&'a str, Table)>> {
        outputs.iter().map(|&(name, value)| Ok((name, self.table(name, value)?))).collect()
    }
}

//! Labels, and tables that meet by them.

use std::collections::HashMap;
use std::sync::Arc;

use mathblocks::table::{self, ReadOptions, Scale, Table};
use numpy::{PyArray1, PyReadonlyArray1};
use pyo3::prelude::*;

use crate::calls::{detached, detached_if_large};
use crate::error::{exception, malformed};
use crate::program::Program;
use crate::value::Value;

const SCALES: [(&str, Scale); 3] = [("clock", Scale::Clock), ("utc", Scale::Utc), ("count", Scale::Count)];

/// The cells of a column of text.
#[pyfunction]
pub fn cells_of_text(py: Python<'_>, texts: Vec<String>) -> Bound<'_, PyArray1<f64>> {
    PyArray1::from_vec(py, table::cells_of_text(texts))
}

#[pyclass(frozen, module = "mathblocks._native")]
pub struct Index(Arc<table::Index>);

#[pymethods]
impl Index {
    #[staticmethod]
    fn of_texts(py: Python<'_>, texts: Vec<String>, may_be_dates: bool) -> PyResult<Self> {
        let index = detached_if_large(py, texts.len(), || match may_be_dates {
            true => table::Index::of_texts("", &texts, &ReadOptions::default()),
            false => table::Index::of_names("", &texts),
        })?;
        Ok(Self(index.into()))
    }

    /// Dates as so many ticks since 1970, each of which is `tick` nanoseconds.
    #[staticmethod]
    fn of_ticks(py: Python<'_>, ticks: PyReadonlyArray1<'_, i64>, tick: i64, scale: &str) -> PyResult<Self> {
        let found = SCALES.iter().find(|(name, _)| *name == scale);
        let &(_, scale) =
            found.ok_or_else(|| exception(malformed(format_args!("there is no scale {scale:?}"))))?;
        let keys = Vec::from_iter(ticks.as_array().iter().map(|&count| i128::from(count) * i128::from(tick)));
        Ok(Self(detached_if_large(py, keys.len(), || table::Index::of_nanoseconds("", keys, scale))?.into()))
    }

    /// What its dates are measured by, if it has dates.
    #[getter]
    fn scale(&self) -> Option<&'static str> {
        SCALES.iter().find(|&&(_, scale)| self.0.scale() == Some(scale)).map(|&(name, _)| name)
    }

    /// Where each of its labels first stands in those of the others, one after another.
    fn positions_in(&self, others: Vec<PyRef<'_, Self>>) -> Option<Vec<usize>> {
        fn keys(index: &table::Index) -> Vec<Result<i128, &str>> {
            index.nanoseconds().map_or_else(
                || index.labels().map(Err).collect(),
                |keys| keys.iter().copied().map(Ok).collect(),
            )
        }
        let mut positions = HashMap::new();
        for (position, key) in others.iter().flat_map(|other| keys(&other.0)).enumerate() {
            positions.entry(key).or_insert(position);
        }
        keys(&self.0).iter().map(|key| positions.get(key).copied()).collect()
    }

    /// Its dates in ticks of so many nanoseconds, unless one is no whole number of them that fits.
    fn ticks<'py>(&self, py: Python<'py>, tick: i64) -> Option<Bound<'py, PyArray1<i64>>> {
        let tick = i128::from(tick.max(1));
        let count = |key: &i128| i64::try_from(key / tick).ok().filter(|_| key % tick == 0);
        Some(PyArray1::from_vec(py, self.0.nanoseconds()?.iter().map(count).collect::<Option<_>>()?))
    }

    fn equals(&self, other: &Self) -> bool {
        Arc::ptr_eq(&self.0, &other.0) || self.0 == other.0
    }
}

/// Each table's name, its cells, and the labels of its rows and its columns.
type Tables<'py> = Vec<(String, PyRef<'py, Value>, Option<PyRef<'py, Index>>, Option<PyRef<'py, Index>>)>;

fn tables_of<'a>(given: &'a Tables) -> PyResult<Vec<(&'a str, Table)>> {
    let mut tables = Vec::new();
    for (name, value, rows, columns) in given {
        let table = Table::new(value.host()?.clone())
            .and_then(|table| rows.iter().try_fold(table, |table, rows| table.with_rows(rows.0.clone())))
            .and_then(|table| {
                columns.iter().try_fold(table, |table, columns| table.with_columns(columns.0.clone()))
            });
        tables.push((&**name, table.map_err(exception)?));
    }
    Ok(tables)
}

/// The tables of a run, once they have met.
#[pyclass(frozen, module = "mathblocks._native")]
pub struct Inputs(table::Inputs);

#[pymethods]
impl Inputs {
    #[new]
    fn new(py: Python<'_>, program: &Program, tables: Tables) -> PyResult<Self> {
        let tables = tables_of(&tables)?;
        detached(py, || table::Inputs::from_memory(&program.0, tables, &ReadOptions::default())).map(Self)
    }

    /// The values of series and frames that any formula may combine.
    #[staticmethod]
    fn join(py: Python<'_>, tables: Tables) -> PyResult<Vec<(String, Value)>> {
        let tables = tables_of(&tables)?;
        let joined = detached(py, || Table::join(tables, ReadOptions::default().memory_limit))?;
        Ok(joined.into_iter().map(|(name, table)| (name.into(), table.value().clone().into())).collect())
    }

    fn values(&self) -> Vec<(&str, Value)> {
        self.0.values().into_iter().map(|(name, value)| (name, value.into())).collect()
    }

    /// The labels of an output's rows and columns.
    fn indexes(&self, output: &str, value: &Value) -> PyResult<(Option<Index>, Option<Index>)> {
        let table = self.0.table(output, value.host()?).map_err(exception)?;
        Ok((table.rows().cloned().map(Index), table.columns().cloned().map(Index)))
    }
}

//! Batches, and their aggregates.

use mathblocks::{
    BatchInput, BatchOptions, BatchOutput, DeviceArray, DeviceColumn, InvalidSample, Keep, Placed,
};
use numpy::{PyArray1, PyArrayDyn};
use pyo3::IntoPyObjectExt;
use pyo3::prelude::*;
use pyo3::types::PyDict;

use crate::arrays::Borrowed;
use crate::calls::{call_back, detached};
use crate::error::{exception, malformed};
use crate::program::Program;
use crate::value::{Named, Value, on_host};
use crate::worker::Worker;

/// What gives each sample its own value of one input.
enum Column {
    Index,
    Numbers(Borrowed<f64>),
    Booleans(Vec<bool>),
    Values(Vec<mathblocks::Value>),
    OnDevice(DeviceColumn),
}

impl Column {
    fn of(given: &Bound<'_, PyAny>) -> PyResult<Self> {
        Ok(if given.is_none() {
            Self::Index
        } else if let Ok(array) = given.cast::<PyArrayDyn<f64>>() {
            Self::Numbers(Borrowed::of(array)?)
        } else if let Ok(array) = given.cast::<PyArrayDyn<u8>>() {
            // A byte of NumPy's booleans may hold more than 0 or 1, so they come as bytes.
            Self::Booleans(Borrowed::of(array)?.as_ref().iter().map(|&byte| byte != 0).collect())
        } else if let Ok(value) = given.cast::<Value>() {
            Self::OnDevice(value.borrow().array()?.to_column().map_err(exception)?)
        } else {
            let values: Vec<PyRef<'_, Value>> = given.extract()?;
            Self::Values(values.iter().map(|value| value.host().cloned()).collect::<PyResult<_>>()?)
        })
    }

    fn input(&self) -> mathblocks::Result<BatchInput<'_>> {
        Ok(match self {
            Self::Index => BatchInput::Index,
            Self::Numbers(numbers) => match numbers.shape[..] {
                [_] => BatchInput::Scalars(numbers.as_ref()),
                [_, length] => BatchInput::Vectors(numbers.as_ref(), length),
                [_, rows, columns] => BatchInput::Matrices(numbers.as_ref(), rows, columns),
                _ => return Err(malformed("a column of a batch has one to three dimensions")),
            },
            Self::Booleans(truths) => BatchInput::Booleans(truths),
            Self::Values(values) => BatchInput::Values(values),
            Self::OnDevice(column) => BatchInput::Resident(column),
        })
    }
}

/// The fields of `mathblocks._batch.Request`.
#[derive(FromPyObject)]
pub struct Request {
    samples: Option<(u64, u64)>,
    gate: Option<String>,
    largest: Option<(String, usize)>,
    smallest: Option<(String, usize)>,
    keeps_rows: bool,
    on_device: bool,
    /// Each output with the edges of its histogram, if it has one.
    aggregates: Vec<(String, Vec<f64>)>,
    progress: Option<Py<PyAny>>,
}

impl Request {
    fn keeps(&self) -> Vec<Keep<'_>> {
        let keeps = [
            self.gate.as_deref().map(Keep::Where),
            self.largest.as_ref().map(|(name, count)| Keep::Largest(name, *count)),
            self.smallest.as_ref().map(|(name, count)| Keep::Smallest(name, *count)),
            (!self.keeps_rows).then_some(Keep::Nothing),
            self.on_device.then_some(Keep::OnDevice),
        ];
        keeps.into_iter().flatten().collect()
    }

    fn options(&self) -> BatchOptions<'_> {
        let mut options = self.keeps().into_iter().fold(BatchOptions::new(), BatchOptions::keep);
        options = self.samples.iter().fold(options, |options, &(start, end)| options.samples(start..end));
        options =
            self.aggregates.iter().fold(options, |options, (name, edges)| options.histogram(name, edges));
        self.progress.iter().fold(options, |options, report| {
            options.progress(move |done, total| _ = call_back(|py| report.call1(py, (done, total)).map(drop)))
        })
    }
}

fn fault(sample: Option<&InvalidSample>) -> Option<(u64, &str)> {
    sample.map(|sample| (sample.index, &*sample.cause))
}

/// An output as an array with NaN for the invalid samples, as an array on the device, or as a value for each row.
fn column_of<'py>(py: Python<'py>, output: &mut BatchOutput, name: &str) -> PyResult<Bound<'py, PyAny>> {
    if let Some(numbers) = output.take_numbers(name) {
        return Ok(PyArray1::from_vec(py, numbers).into_any());
    }
    if let Some(column) = output.column(name) {
        return Value(Placed::Device(DeviceArray::of_column(column).map_err(exception)?))
            .into_bound_py_any(py);
    }
    let values = (0..output.samples()).filter_map(|row| output.value(name, row));
    Vec::from_iter(values.map(|value| Value::from(value.into_owned()))).into_bound_py_any(py)
}

/// Runs a batch. A column is `None` for the index, an array, a value on the device, or a list of values.
#[pyfunction]
pub fn run_batch<'py>(
    py: Python<'py>,
    worker: &Worker,
    program: &Program,
    shared: Named,
    columns: Vec<(String, Bound<'py, PyAny>)>,
    request: Request,
) -> PyResult<Bound<'py, PyDict>> {
    let worker = worker.get(py)?;
    let shared = on_host(&shared)?;
    let columns =
        columns.iter().map(|(name, given)| Ok((name, Column::of(given)?))).collect::<PyResult<Vec<_>>>()?;
    let mut output = detached(py, || {
        let mut inputs =
            Vec::from_iter(shared.into_iter().map(|(name, value)| (name, BatchInput::Shared(value))));
        for (name, column) in &columns {
            inputs.push((name, column.input()?));
        }
        worker.run_batch_with(&program.0, &inputs, &request.options())
    })?;
    let result = PyDict::new(py);
    result.set_item("rows", output.samples())?;
    let is_chosen = !matches!(request.keeps()[..], [] | [Keep::OnDevice]);
    let indices = is_chosen.then(|| PyArray1::from_iter(py, output.indices().map(|index| index as i64)));
    result.set_item("indices", indices)?;
    result.set_item("undecided", output.undecided_count())?;
    result.set_item("first_undecided", fault(output.first_undecided()))?;
    let aggregates = request
        .aggregates
        .iter()
        .filter_map(|(name, _)| Some((name, Aggregate(output.aggregate(name)?.clone()))));
    result.set_item("aggregates", Vec::from_iter(aggregates))?;
    let columns = program.0.outputs().map(|(name, _)| column_of(py, &mut output, name));
    result.set_item("columns", columns.collect::<PyResult<Vec<_>>>()?)?;
    Ok(result)
}

#[pyclass(frozen, module = "mathblocks._native")]
pub struct Aggregate(mathblocks::Aggregate);

#[pymethods]
impl Aggregate {
    #[staticmethod]
    fn from_json(text: &str) -> PyResult<Self> {
        mathblocks::Aggregate::from_json(text).map(Self).map_err(exception)
    }

    fn to_json(&self) -> String {
        self.0.to_json()
    }

    fn merged(&self, other: &Self) -> PyResult<Self> {
        let mut both = self.0.clone();
        both.merge(&other.0).map(|()| Self(both)).map_err(exception)
    }

    fn invalid(&self) -> (u64, Option<(u64, &str)>) {
        (self.0.invalid_count(), fault(self.0.first_invalid()))
    }

    /// The fields of `mathblocks.Statistics`, for the valid samples.
    fn valid_only<'py>(&self, py: Python<'py>) -> PyResult<Bound<'py, PyAny>> {
        let it = self.0.valid_only();
        let (edges, counts) = it.histogram();
        (it.count(), it.sum(), it.mean(), it.variance(), it.minimum(), it.maximum(), edges, counts)
            .into_bound_py_any(py)
    }
}

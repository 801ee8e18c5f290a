//! The generations of a search.

use std::sync::Arc;

use mathblocks::search::{self, Fault, Generation, Losses};
use mathblocks::{ErrorKind, TextOptions};
use numpy::{PyArray1, PyArrayDyn};
use pyo3::IntoPyObjectExt;
use pyo3::prelude::*;
use pyo3::pybacked::PyBackedStr;

use crate::arrays::Borrowed;
use crate::calls::detached;
use crate::error::exception;
use crate::program::Program;
use crate::value::{Named, Value, on_host};
use crate::worker::{OfProcess, Worker};

/// The package makes a context and its tables again in a forked child.
fn of_this_process<T>(held: &OfProcess<T>) -> PyResult<Arc<T>> {
    held.get().ok_or_else(|| exception(ErrorKind::Internal("a context was used across a fork".into()).into()))
}

#[pyclass(frozen, module = "mathblocks._native")]
pub struct TokenTable(OfProcess<search::TokenTable>);

enum Candidates {
    Texts(Vec<PyBackedStr>),
    Tokens {
        table: Arc<search::TokenTable>,
        tokens: Borrowed<i32>,
        offsets: Borrowed<i64>,
        constants: Borrowed<f64>,
    },
}

type Array<'py, T> = Bound<'py, PyArrayDyn<T>>;

impl Candidates {
    /// From a list of texts, or a tuple of a table and its three arrays.
    fn of(given: &Bound<'_, PyAny>) -> PyResult<Self> {
        if given.is_instance_of::<pyo3::types::PyList>() {
            return Ok(Self::Texts(given.extract()?));
        }
        let (table, tokens, offsets, constants): (PyRef<'_, TokenTable>, Array<i32>, Array<i64>, Array<f64>) =
            given.extract()?;
        Ok(Self::Tokens {
            table: of_this_process(&table.0)?,
            tokens: Borrowed::of(&tokens)?,
            offsets: Borrowed::of(&offsets)?,
            constants: Borrowed::of(&constants)?,
        })
    }

    fn generation(&self) -> mathblocks::Result<Generation<'_>> {
        match self {
            Self::Texts(texts) => Ok(Generation::texts(texts)),
            Self::Tokens { table, tokens, offsets, constants } => {
                Generation::tokens(table, tokens.as_ref(), offsets.as_ref(), constants.as_ref())
            }
        }
    }
}

/// The losses, and each candidate that has none, with its reason and whether that is an error of its own.
type Scored<'py> = (Bound<'py, PyArray1<f64>>, Vec<(usize, String, bool)>);

fn scored<'py>(py: Python<'py>, losses: &Losses) -> Scored<'py> {
    let faults = losses.faults().map(|(k, fault)| (k, fault.to_string(), matches!(fault, Fault::Error(_))));
    (PyArray1::from_slice(py, losses.values()), faults.collect())
}

#[pyclass(frozen, module = "mathblocks._native")]
pub struct Context(OfProcess<search::Context>);

#[pymethods]
impl Context {
    #[new]
    fn new(py: Python<'_>, worker: &Worker, text: &str, inputs: Named, align: bool) -> PyResult<Self> {
        let worker = worker.get(py)?;
        let inputs = on_host(&inputs)?;
        let options = TextOptions::default().align(align);
        detached(py, || search::Context::new(&worker, text, &options, &inputs)).map(OfProcess::new).map(Self)
    }

    fn token_table(&self, py: Python<'_>, tokens: Vec<String>) -> PyResult<TokenTable> {
        let context = of_this_process(&self.0)?;
        detached(py, || context.token_table(&tokens)).map(OfProcess::new).map(TokenTable)
    }

    /// The program of one candidate alone, and the values that it may take.
    fn program(&self, py: Python<'_>, candidate: &str) -> PyResult<(Program, Vec<(String, Value)>)> {
        let context = of_this_process(&self.0)?;
        let values = context.values().map(|(name, value)| (name.into(), value.clone().into()));
        Ok((Program(detached(py, || context.program(candidate))?), values.collect()))
    }

    #[staticmethod]
    fn text(candidates: &Bound<'_, PyAny>, candidate: usize) -> PyResult<String> {
        let given = Candidates::of(candidates)?;
        detached(candidates.py(), || Ok(given.generation()?.text(candidate)?.into_owned()))
    }

    fn score<'py>(&self, candidates: &Bound<'py, PyAny>) -> PyResult<Scored<'py>> {
        let py = candidates.py();
        let context = of_this_process(&self.0)?;
        let candidates = Candidates::of(candidates)?;
        Ok(scored(py, &detached(py, || context.score(&candidates.generation()?))?))
    }

    /// Also gives the fitted texts, or the fitted constants of tokens.
    fn fit<'py>(
        &self,
        candidates: &Bound<'py, PyAny>,
        steps: u32,
    ) -> PyResult<(Scored<'py>, Bound<'py, PyAny>)> {
        let py = candidates.py();
        let context = of_this_process(&self.0)?;
        let candidates = Candidates::of(candidates)?;
        let generation = candidates.generation().map_err(exception)?;
        let fitted = detached(py, || context.fit(&generation, steps))?;
        let numbers = match &candidates {
            Candidates::Tokens { .. } => PyArray1::from_slice(py, fitted.constants()).into_any(),
            Candidates::Texts(texts) => {
                let formulas = || (0..texts.len()).map(|k| fitted.formula(k)).collect::<Result<Vec<_>, _>>();
                detached(py, formulas)?.into_bound_py_any(py)?
            }
        };
        Ok((scored(py, fitted.losses()), numbers))
    }
}

//! Fitting a program's parameters.

use mathblocks::fit::Fit;
use pyo3::prelude::*;

use crate::calls::detached;
use crate::error::malformed;
use crate::program::Program;
use crate::value::{Named, on_host};
use crate::worker::Worker;

/// The fields of `mathblocks._fit.Options`.
#[derive(FromPyObject)]
pub struct Options {
    held: Vec<String>,
    steps: Option<u32>,
    restarts: usize,
    seed: u64,
}

/// The result as the command's JSON and as its text, and the program with the fitted values as its defaults.
#[pyfunction]
pub fn fit(
    py: Python<'_>,
    worker: &Worker,
    program: &Program,
    inputs: Named,
    options: Options,
) -> PyResult<(String, String, Program)> {
    let worker = worker.get(py)?;
    let inputs = on_host(&inputs)?;
    detached(py, || {
        let mut fit = Fit::new(&program.0).restarts(options.restarts).seed(options.seed);
        fit = options.steps.into_iter().fold(fit, Fit::steps);
        fit = options.held.iter().fold(fit, |fit, name| fit.hold(name));
        let fitted =
            inputs.into_iter().fold(fit, |fit, (name, value)| fit.input(name, value)).run(&worker)?;
        Ok((serde_json::to_string(&fitted).map_err(malformed)?, fitted.to_string(), Program(fitted.program)))
    })
}

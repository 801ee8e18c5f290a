//! Programs.

use std::path::PathBuf;

use mathblocks::{Limits, Outputs, TextOptions};
use pyo3::prelude::*;

use crate::calls::{detached, detached_if_large};
use crate::value::{Named, Type, Value, on_host};

#[pyclass(frozen, module = "mathblocks._native")]
pub struct Program(pub mathblocks::Program);

/// Inputs that are declared ahead of a text.
type Declared<'py> = Vec<(String, PyRef<'py, Type>)>;

fn text_options(inputs: &Declared, align: bool) -> TextOptions {
    inputs.iter().fold(TextOptions::default().align(align), |options, (name, ty)| options.input(name, ty.0))
}

#[pymethods]
impl Program {
    #[staticmethod]
    fn from_text(py: Python<'_>, text: &str, inputs: Declared, align: bool) -> PyResult<Self> {
        let options = text_options(&inputs, align);
        detached_if_large(py, text.len(), || mathblocks::Program::from_text_with(text, &options)).map(Self)
    }

    #[staticmethod]
    fn from_expression(py: Python<'_>, text: &str, inputs: Declared, align: bool) -> PyResult<Self> {
        let options = text_options(&inputs, align);
        detached_if_large(py, text.len(), || mathblocks::Program::from_expression(text, &options)).map(Self)
    }

    #[staticmethod]
    fn from_json(py: Python<'_>, text: &str) -> PyResult<Self> {
        detached_if_large(py, text.len(), || mathblocks::Program::from_json(text)).map(Self)
    }

    #[staticmethod]
    fn read(py: Python<'_>, path: PathBuf, align: bool) -> PyResult<Self> {
        detached(py, || mathblocks::table::read_program(&path, align, Limits::default())).map(Self)
    }

    fn to_text(&self, py: Python<'_>) -> PyResult<String> {
        detached(py, || Ok(self.0.to_text()))
    }

    fn to_json(&self, py: Python<'_>) -> PyResult<String> {
        detached(py, || Ok(self.0.to_json()))
    }

    fn fingerprint(&self, py: Python<'_>) -> PyResult<String> {
        detached_if_large(py, self.0.nodes().len(), || Ok(self.0.fingerprint().to_string()))
    }

    fn inputs(&self) -> Vec<(&str, Type)> {
        self.0.inputs().map(|(name, ty)| (name, Type(ty))).collect()
    }

    fn outputs(&self) -> Vec<(&str, Type)> {
        self.0.outputs().map(|(name, node)| (name, Type(self.0.node(node.index()).ty()))).collect()
    }

    /// Each one's name, default and bounds.
    fn parameters(&self) -> Vec<(&str, f64, f64, f64)> {
        self.0.parameters().map(|(name, it)| (name, it.default, it.lower, it.upper)).collect()
    }

    fn with_defaults(&self, py: Python<'_>, defaults: Vec<(String, f64)>) -> PyResult<Self> {
        let defaults = Vec::from_iter(defaults.iter().map(|(name, number)| (&**name, *number)));
        detached(py, || self.0.with_defaults(&defaults)).map(Self)
    }

    fn gates(&self) -> Vec<&str> {
        self.0.gates().map(|(name, _)| name).collect()
    }

    /// The report of `mathblocks explain`, or its Graphviz graph.
    fn explain(&self, py: Python<'_>, inputs: Named, as_dot: bool) -> PyResult<String> {
        let inputs = on_host(&inputs)?;
        detached(py, || {
            let explanation = self.0.explain(&inputs)?;
            Ok(if as_dot { explanation.to_dot() } else { explanation.to_string() })
        })
    }

    /// The digest of what a run of this program gave.
    fn digest(&self, py: Python<'_>, outputs: Vec<PyRef<'_, Value>>) -> PyResult<String> {
        let outputs = outputs.iter().map(|value| value.placed()).collect::<PyResult<Vec<_>>>()?;
        detached(py, || Ok(Outputs::download(&self.0, &outputs)?.digest().to_string()))
    }
}

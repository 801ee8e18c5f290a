//! `mathblocks._native`: the library's calls for Python. The package in `python/mathblocks` gives them Python's habits,
//! and `_native.pyi` there has their types.

mod arrays;
mod batch;
mod calls;
mod dlpack;
mod error;
mod fit;
mod math;
mod program;
mod search;
mod study;
mod table;
mod value;
mod worker;

use pyo3::prelude::*;

/// Runs the command with these arguments, of which the first is its name, and gives the exit status.
#[pyfunction]
fn command(py: Python<'_>, arguments: Vec<std::ffi::OsString>) -> u8 {
    py.detach(|| mathblocks::command::main(arguments))
}

// The arrays that it borrows rest on the GIL.
#[pymodule(gil_used = true)]
mod _native {
    #[pymodule_export]
    use super::{
        batch::{Aggregate, run_batch},
        calls::{after_fork, forks},
        command,
        fit::fit,
        math::apply,
        program::Program,
        search::{Context, TokenTable},
        study::{State, Study},
        table::{Index, Inputs, cells_of_text},
        value::{Type, Value},
        worker::{Resident, Worker, devices},
    };

    #[pymodule_export]
    const VERSION: &str = env!("CARGO_PKG_VERSION");
}

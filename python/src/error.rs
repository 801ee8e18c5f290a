//! The library's errors as the exceptions of `mathblocks.errors`.

use mathblocks::{Error, ErrorKind};
use pyo3::prelude::*;

fn class_of(error: &Error) -> &'static str {
    match error.kind() {
        _ if error.line().is_some() => "FormulaError",
        ErrorKind::OutOfMemory { .. } => "OutOfMemoryError",
        ErrorKind::Unsupported(_) | ErrorKind::Device(_) => "DeviceError",
        ErrorKind::Io(_) => "FileError",
        ErrorKind::Interrupted | ErrorKind::Internal(_) => "Error",
        _ => "InputError",
    }
}

/// The exception for an error, with its facts as attributes.
pub fn exception(error: Error) -> PyErr {
    Python::attach(|py| {
        let build = || {
            let exception =
                py.import("mathblocks.errors")?.call_method1(class_of(&error), (error.to_string(),))?;
            exception.setattr("line", error.line())?;
            exception.setattr("column", error.column())?;
            exception.setattr("suggestion", error.suggestion())?;
            Ok(PyErr::from_value(exception))
        };
        build().unwrap_or_else(|failure| failure)
    })
}

/// An error in what the caller gave.
pub fn malformed(message: impl ToString) -> Error {
    ErrorKind::Malformed(message.to_string()).into()
}

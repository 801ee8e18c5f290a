//! Typed programs of versioned mathematical operations, with the same bits on CPU and GPU.
//!
//! ```
//! use mathblocks::{Program, Type, Value, Worker};
//!
//! let mut builder = Program::builder();
//! let width = builder.input("width", Type::scalar())?;
//! let height = builder.input("height", Type::scalar())?;
//! let area = builder.apply("scalar.multiply@1", &[width, height])?;
//! let program = builder.output("area", area)?.build()?;
//!
//! let inputs = [("width", Value::scalar(6.0)?), ("height", Value::scalar(4.0)?)];
//! assert_eq!(Worker::open("cpu")?.run(&program, &inputs)?["area"].as_scalar(), Some(24.0));
//! # Ok::<(), mathblocks::Error>(())
//! ```
//!
//! A run has three outcomes. Unfit types are an [`Error`] when the program is built. Data that has
//! no result gives an invalid [`Value`], which flows downstream. A resource that runs out is an
//! [`Error`] again. `Worker::open("cuda:0")` runs the same programs on a GPU.

mod batch;
mod catalog;
#[cfg(feature = "cli")]
#[doc(hidden)]
pub mod command;
pub mod consumer;
mod error;
mod explain;
pub mod fit;
mod formula;
mod interrupt;
mod plan;
#[cfg(feature = "plot")]
pub mod plot;
mod program;
pub mod search;
mod stored;
pub mod study;
#[cfg(feature = "table")]
pub mod table;
mod threads;
mod value;
#[doc(hidden)]
pub mod verify;
mod worker;

pub use batch::{
    Aggregate, BatchInput, BatchOptions, BatchOutput, DeviceColumn, InvalidSample, Keep, Statistics,
};
pub use catalog::{Catalog, Operation};
pub use error::{Error, ErrorKind, Result};
pub use explain::{Explanation, LookBack};
pub use formula::{FormulaBuilder, IntoTerm, Term, TextOptions};
pub use interrupt::interruptible;
pub use mathblocks_ops::{Accuracy, Complex, Edge, Flag, Kind, Point, Reason, Run, math};
pub use plan::population::Population;
pub use program::diagnosis::{Culprit, Diagnosis};
pub use program::{Limits, NamedBuilder, Node, NodeId, Outputs, Parameter, Program, ProgramBuilder};
pub use threads::check_arithmetic;
pub use value::{Digest, Numbers, Type, Unit, Value};
pub use worker::cpu::{CpuOptions, CpuWorker};
pub use worker::device::{
    Counters, DeviceArray, DeviceInfo, DeviceWorker, Placed, Resident, ResidentInPlace, ResidentPopulation,
};
pub use worker::{Device, Worker};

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
pub mod consumer;
mod cpu;
mod custom;
mod device;
mod diagnosis;
mod error;
mod explain;
mod formula;
mod plan;
mod population;
mod program;
mod stored;
pub mod study;
#[cfg(feature = "table")]
pub mod table;
mod threads;
mod value;
#[doc(hidden)]
pub mod verify;
mod worker;

pub use batch::{Aggregate, BatchInput, BatchOptions, BatchOutput, InvalidSample, Keep, Statistics};
pub use catalog::Operation;
pub use cpu::{CpuOptions, CpuWorker};
pub use custom::Catalog;
pub use device::{Counters, DeviceColumn, DeviceInfo, DeviceWorker, Resident, ResidentPopulation};
pub use diagnosis::{Culprit, Diagnosis};
pub use error::{Error, ErrorKind, Result};
pub use explain::Explanation;
pub use formula::{FormulaBuilder, IntoTerm, Limits, Term, TextOptions};
pub use mathblocks_ops::{Accuracy, Complex, Edge, Flag, Kind, Point, Reason, Run, math};
pub use population::Population;
pub use program::{NamedBuilder, Node, NodeId, Outputs, Program, ProgramBuilder};
pub use value::{Digest, Type, Unit, Value};
pub use worker::{Device, Worker};

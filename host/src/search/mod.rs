//! Scoring and fitting the generations of a formula search. `docs/searches.md` is the manual.
//!
//! ```
//! use mathblocks::search::{Context, Generation};
//! use mathblocks::{TextOptions, Value, Worker};
//!
//! let data = [("x", Value::vector(vec![1.0, 2.0, 3.0])?), ("y", Value::vector(vec![3.0, 5.0, 7.0])?)];
//! let worker = Worker::open("cpu")?;
//! let context = Context::new(&worker, "mean((candidate - y) ^ 2)", &TextOptions::default(), &data)?;
//!
//! let losses = context.score(&Generation::texts(&["2 * x", "2 * x + 1", "log(-x)"]))?;
//! assert_eq!([losses.get(0), losses.get(1), losses.get(2)], [Some(1.0), Some(0.0), None]);
//!
//! let table = context.token_table(&["x", "constant", "_ + _", "_ * _"])?;
//! let generation = Generation::tokens(&table, &[1, 0, 3, 1, 2], &[0, 5], &[0.5, 0.5])?;
//! assert_eq!(generation.text(0)?, "(0.5 * x) + 0.5");
//! assert!(context.fit(&generation, 10)?.losses().values()[0] < 1e-20);
//! # Ok::<(), mathblocks::Error>(())
//! ```

mod context;
mod data;
mod fitting;
mod generation;
mod loss;
mod prepare;
mod results;
mod rounds;
mod tokens;

pub use context::Context;
pub(crate) use data::Data;
pub use generation::Generation;
pub use results::{Fault, Fitted, Losses};
pub use tokens::TokenTable;

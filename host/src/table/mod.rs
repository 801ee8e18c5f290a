//! Users' files: CSV, Parquet, `.npy` and JSON as a program's inputs, and results in the same formats.
//!
//! ```
//! use mathblocks::table::{Inputs, ReadOptions};
//! use mathblocks::{CpuWorker, Program};
//!
//! let program = Program::from_text("input price: vector; output days = len(price)")?;
//! let sources = [("price", "../examples/prices.csv:price")];
//! let inputs = Inputs::for_program(&program, &sources, &ReadOptions::default())?;
//! assert_eq!(CpuWorker::new()?.run(&program, &inputs.values())?["days"].as_scalar(), Some(120.0));
//! # Ok::<(), mathblocks::Error>(())
//! ```
//!
//! A [`Table`] is a series or a frame with an [`Index`] of dates or names along each axis.
//!
//! `docs/formats.md` states the rules. Where they leave two readings, the file is refused, and the
//! message names the command's option that decides. [`ReadOptions`] has a field for each.

mod array;
mod axes;
mod choice;
mod csv;
mod dates;
mod folder;
mod gaps;
mod grid;
mod heading;
mod index;
mod inputs;
mod join;
mod json;
mod labelled;
mod labels;
mod loading;
mod memory;
mod npy;
mod options;
#[cfg(feature = "parquet")]
mod parquet;
mod pivot;
mod reading;
mod records;
mod results;
mod samples;
mod source;
mod summary;
mod text;
mod union;
mod writer;

use std::fmt::Display;

pub use array::{Array, Element};
pub use index::{Index, Scale};
pub use inputs::Inputs;
pub use json::check_json_memory;
pub use labelled::Table;
pub use memory::cells_of_text;
pub use npy::write_npy;
pub use options::{
    DateOrder, Header, KeyColumns, LabelColumn, Layout, Mark, Missing, ReadOptions, Separator,
};
#[cfg(feature = "parquet")]
pub use parquet::write_parquet;
pub use samples::{Chunk, Samples};
pub use source::{file_of, files_of};
pub use summary::summary;
pub use text::{read_program, read_text};
pub use writer::CsvWriter;

use crate::{Error, Result};

/// What else can be done about a hole in a vector or a matrix.
const GAP_ADVICE: &str =
    "or choose `--missing drop` or `--missing mask`, or declare the input as a `series` or a `frame`";

/// Returns an error with this message.
macro_rules! refuse {
    ($($message:tt)+) => {
        return Err($crate::Error::malformed(format_args!($($message)+)))
    };
}
use refuse;

/// Says where an error arose, such as in which file.
trait Within<T> {
    fn within(self, place: impl Display) -> Result<T>;
}

impl<T, E: Into<Error>> Within<T> for Result<T, E> {
    fn within(self, place: impl Display) -> Result<T> {
        self.map_err(|error| {
            let error = error.into();
            let place = error.place().map_or_else(|| place.to_string(), |inner| format!("{place}: {inner}"));
            error.at(place)
        })
    }
}

/// The first few of these names, for a message.
fn listed<'a>(names: impl IntoIterator<Item = &'a str>) -> String {
    const SHOWN: usize = 8;
    let mut names = names.into_iter();
    let shown: Vec<_> = names.by_ref().take(SHOWN).map(quoted).collect();
    match names.count() {
        0 => shown.join(", "),
        more => format!("{} and {more} more", shown.join(", ")),
    }
}

/// A user's text for a message: short, in quotes, and with control characters spelt out.
fn quoted(text: &str) -> String {
    format!("{:?}", crate::error::abridged(text, 60))
}

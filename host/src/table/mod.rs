//! Users' files: CSV, `.npy` and JSON as a program's inputs, and results as CSV and `.npy`.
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
//! `docs/formats.md` states the rules. Where they leave two readings, the file is refused, and the
//! message names the command's option that decides. [`ReadOptions`] has a field for each.

mod array;
mod axes;
mod csv;
mod dates;
mod gaps;
mod inputs;
mod join;
mod json;
mod labels;
mod npy;
mod options;
mod source;
mod summary;
mod text;
mod writer;

use std::fmt::Display;

pub use csv::{Chunk, Samples};
pub use inputs::Inputs;
pub use json::check_json_memory;
pub use npy::write_npy;
pub use options::{DateOrder, Header, LabelColumn, Mark, Missing, ReadOptions, Separator};
pub use source::file_of;
pub use summary::summary;
pub use text::read_text;
pub use writer::CsvWriter;

use crate::{Error, Result};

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

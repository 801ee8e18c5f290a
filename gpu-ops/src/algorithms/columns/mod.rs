//! Work down the columns of a row-major frame, of which a series is the case with one column.
//!
//! A body is written for a [`Batch`] of N cells that one thread takes side by side, and keeps its values
//! in [`Lanes`]. Nothing here does arithmetic on cells, so no choice of N or of tiles shows in a result.
//!
//! | N | the cells | suits |
//! | --- | --- | --- |
//! | [`ACROSS`] | neighbours in memory | the CPU, whose loops over them vectorise |
//! | [`DOWN`] | neighbours in one column | a GPU, where their windows share loads and neighbouring threads take neighbouring columns |
//! | 1 | | a GPU where nothing is shared, narrow frames, and rare paths |

mod batch;
mod lanes;
mod signal;
mod strip;

pub use batch::{Ages, Batch, Rows};
pub use lanes::{Lanes, Planes};
pub use signal::Signal;
pub use strip::{Place, Strip};

use crate::team::Team;

/// The cells of a batch on the CPU.
pub const ACROSS: usize = 64;
/// The cells of a batch whose windows share their loads.
pub const DOWN: usize = 4;

/// Whether this team had better take so many columns [`ACROSS`] than one at a time.
#[inline(always)]
pub fn fills_vectors<T: Team>(columns: usize) -> bool {
    T::TUNING.vectorises_columns && columns >= 8
}

/// Evaluates `$body` with the constant `$n` set to [`ACROSS`] if the team vectorises columns, and else to `$otherwise`.
macro_rules! with_batch_size {
    ($team:ty, $n:ident = ACROSS $(if $condition:expr,)? else $otherwise:expr => $body:expr) => {
        if const { <$team>::TUNING.vectorises_columns } $(&& $condition)? {
            const $n: usize = $crate::algorithms::columns::ACROSS;
            $body
        } else {
            const $n: usize = $otherwise;
            $body
        }
    };
}

pub(crate) use with_batch_size;

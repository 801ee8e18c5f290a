//! For consumers who call the operations inside CUDA kernels of their own.
//!
//! Plan each result with [`Operation::plan`](crate::Operation::plan), lay the slots out in an
//! [`Arena`], and call the dispatcher on them. `docs/consumers.md` has the whole story.
//!
//! ```
//! use mathblocks::consumer::{Arena, SlotPlan};
//! use mathblocks::{Operation, Value};
//!
//! let x = Value::vector(vec![3.0, 1.0, 2.0])?;
//! let sorted = Operation::find("vector.sort@1")?.plan(&[SlotPlan::of(&x)])?;
//! assert_eq!(sorted.capacity(), 3);
//!
//! let mut arena = Arena::new();
//! let (input, _output) = (arena.input(&x)?, arena.output(&sorted)?);
//! let device_address = 0x7000_0000;
//! let image = arena.encode(device_address)?; // Upload this, launch, and download it again.
//! assert_eq!(arena.decode(input, device_address, &image)?, x);
//! # Ok::<(), mathblocks::Error>(())
//! ```

mod arena;
mod cases;
mod slot_plan;
#[cfg(feature = "cuda")]
mod toolkit;

pub use arena::Arena;
pub use cases::RegressionCase;
pub use mathblocks_builder::artifact::{
    Contract, PerformanceCase, Selection, abi_fingerprint, source_fingerprint,
};
pub use slot_plan::SlotPlan;
#[cfg(feature = "cuda")]
pub use toolkit::{compile, compose, ptx};

use crate::{Error, ErrorKind, Result};

/// Accepts a stored ABI fingerprint only if it is this library's, whatever the version numbers say.
///
/// # Errors
/// If it differs.
pub fn check_abi(stored: &str) -> Result<()> {
    if stored.trim().eq_ignore_ascii_case(abi_fingerprint()) {
        return Ok(());
    }
    let message =
        format!("the stored ABI fingerprint is {stored:?}, but this library's is {}", abi_fingerprint());
    Err(ErrorKind::Unsupported(message).into())
}

impl From<mathblocks_builder::Error> for Error {
    fn from(error: mathblocks_builder::Error) -> Self {
        match error {
            mathblocks_builder::Error::UnknownOperation(id) => {
                ErrorKind::UnknownOperation { id, versions: Vec::new() }
            }
            other => ErrorKind::Unsupported(other.to_string()),
        }
        .into()
    }
}

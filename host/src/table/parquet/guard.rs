//! Errors for damaged files. The `parquet` crate panics on some, and that must be an error like any other.

use std::cell::Cell;
use std::fmt::Display;
use std::panic::{self, AssertUnwindSafe};
use std::sync::Once;

use crate::{Error, Result};

thread_local! {
    static IS_DECODING: Cell<bool> = const { Cell::new(false) };
}

pub fn damaged(cause: impl Display) -> Error {
    let cause = cause.to_string();
    let cause = crate::error::abridged(cause.trim_start_matches("Parquet error: "), 200);
    Error::malformed(format_args!("the Parquet file is damaged: {cause}"))
}

/// Turns a panic of `decode`, which must stay on this thread, into an error. All other panics still reach
/// the hook that was there before.
pub fn guarded<T>(decode: impl FnOnce() -> Result<T>) -> Result<T> {
    static HOOK: Once = Once::new();
    HOOK.call_once(|| {
        let earlier = panic::take_hook();
        panic::set_hook(Box::new(move |info| {
            if !IS_DECODING.get() {
                earlier(info);
            }
        }));
    });
    IS_DECODING.set(true);
    let result = panic::catch_unwind(AssertUnwindSafe(decode));
    IS_DECODING.set(false);
    result.unwrap_or_else(|_| Err(damaged("its bytes cannot be decoded")))
}

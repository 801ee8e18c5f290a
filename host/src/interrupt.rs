//! Stopping a long call from the thread that made it, as an interpreter must after Ctrl-C.

use std::cell::Cell;

use crate::{ErrorKind, Result};

thread_local! {
    static SHOULD_STOP: Cell<Option<fn() -> bool>> = const { Cell::new(None) };
}

/// Runs `work`, whose calls to this library ask `should_stop` now and then, on this thread. Once that is true they end
/// with [`ErrorKind::Interrupted`], and it must stay true. The worker stays usable.
///
/// It is asked between the steps of a program or a loop, and between the pieces of a batch, so it must be quick. One
/// operation is never cut short. A [study](crate::study::Study::progress) has its own way to stop.
///
/// ```
/// use mathblocks::{BatchInput, BatchOptions, ErrorKind, Keep, Program, Worker};
///
/// let program = Program::from_text("input i: scalar; output y = sin(i)")?;
/// let options = BatchOptions::new().samples(0..1 << 50).keep(Keep::Nothing).aggregate("y");
/// let worker = Worker::open("cpu")?;
/// let run = || worker.run_batch_with(&program, &[("i", BatchInput::Index)], &options);
/// assert_eq!(mathblocks::interruptible(|| true, run).unwrap_err().kind(), &ErrorKind::Interrupted);
/// # Ok::<(), mathblocks::Error>(())
/// ```
pub fn interruptible<R>(should_stop: fn() -> bool, work: impl FnOnce() -> R) -> R {
    struct Restore(Option<fn() -> bool>);
    impl Drop for Restore {
        fn drop(&mut self) {
            SHOULD_STOP.set(self.0);
        }
    }
    let _restore = Restore(SHOULD_STOP.replace(Some(should_stop)));
    work()
}

/// An error if this thread's caller wants it to stop.
#[inline]
pub(crate) fn check() -> Result<()> {
    match SHOULD_STOP.get() {
        Some(should_stop) if should_stop() => Err(ErrorKind::Interrupted.into()),
        _ => Ok(()),
    }
}

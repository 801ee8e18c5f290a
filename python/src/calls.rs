//! Calling the library without the GIL, so that Ctrl-C is heard and a fork cannot hang.

use std::cell::{Cell, RefCell};
use std::sync::atomic::{AtomicBool, AtomicUsize, Ordering::SeqCst};
use std::time::{Duration, Instant};

use mathblocks::ErrorKind;
use pyo3::prelude::*;

use crate::error::exception;

/// Looking for a signal takes the GIL, for which a busy interpreter makes us wait 5 ms.
const SIGNAL_INTERVAL: Duration = Duration::from_millis(100);

/// The calls that are under way without the GIL. Only those can be cut off by a fork.
static CALLS: AtomicUsize = AtomicUsize::new(0);
static FORKS: AtomicUsize = AtomicUsize::new(0);
static WAS_FORKED_IN_A_CALL: AtomicBool = AtomicBool::new(false);
static HAS_USED_CUDA: AtomicBool = AtomicBool::new(false);
static HAS_LOST_CUDA: AtomicBool = AtomicBool::new(false);

thread_local! {
    /// What a signal's handler or a callback has raised during this thread's call.
    static RAISED: RefCell<Option<PyErr>> = const { RefCell::new(None) };
    static NEXT_LOOK: Cell<Option<Instant>> = const { Cell::new(None) };
}

/// Tells the module that this process is a forked child, which has none of its parent's threads.
#[pyfunction]
pub fn after_fork() {
    FORKS.fetch_add(1, SeqCst);
    WAS_FORKED_IN_A_CALL.fetch_or(CALLS.load(SeqCst) > 0, SeqCst);
    HAS_LOST_CUDA.store(HAS_USED_CUDA.load(SeqCst), SeqCst);
}

/// How many forks lie between the process that loaded the module and this one.
#[pyfunction]
pub fn forks() -> usize {
    FORKS.load(SeqCst)
}

fn forked(when: &str) -> PyErr {
    let message = format!(
        "this process was forked {when}; start processes with `multiprocessing.get_context(\"spawn\")`, or use threads"
    );
    exception(ErrorKind::Unsupported(message).into())
}

/// An error if another thread may have held one of the library's locks when this process was forked.
pub fn check_process() -> PyResult<()> {
    if WAS_FORKED_IN_A_CALL.load(SeqCst) {
        return Err(forked("while a thread was inside MathBlocks, so it cannot use MathBlocks"));
    }
    Ok(())
}

/// An error if the driver was started before a fork.
pub fn check_cuda() -> PyResult<()> {
    if HAS_LOST_CUDA.load(SeqCst) {
        return Err(forked("after its parent had used a GPU, and CUDA does not work in such a child"));
    }
    Ok(())
}

pub fn note_cuda() {
    HAS_USED_CUDA.store(true, SeqCst);
}

/// Runs Python code in the midst of a call, and tells whether the call must stop, because something has been raised.
pub fn call_back(code: impl FnOnce(Python<'_>) -> PyResult<()>) -> bool {
    if RAISED.with_borrow(Option::is_some) {
        return true;
    }
    let raised = Python::attach(|py| py.check_signals().and_then(|()| code(py))).err();
    let stops = raised.is_some();
    RAISED.set(raised);
    stops
}

fn should_stop() -> bool {
    let now = Instant::now();
    match NEXT_LOOK.get() {
        Some(next) if now < next => RAISED.with_borrow(Option::is_some),
        earlier => {
            NEXT_LOOK.set(Some(now + SIGNAL_INTERVAL));
            earlier.is_some() && call_back(|_| Ok(())) || RAISED.with_borrow(Option::is_some)
        }
    }
}

/// Runs `work` without the GIL. What a signal's handler or a callback raises meanwhile ends it, and is raised here.
pub fn detached<T: Send>(py: Python<'_>, work: impl FnOnce() -> mathblocks::Result<T> + Send) -> PyResult<T> {
    struct Counted;
    impl Drop for Counted {
        fn drop(&mut self) {
            CALLS.fetch_sub(1, SeqCst);
        }
    }
    check_process()?;
    CALLS.fetch_add(1, SeqCst);
    NEXT_LOOK.set(None);
    let outcome = py.detach(|| {
        let _counted = Counted;
        mathblocks::interruptible(should_stop, work)
    });
    RAISED.take().map_or_else(|| outcome.map_err(exception), Err)
}

/// As [`detached`], unless the work has so few items that giving up the GIL would cost more.
pub fn detached_if_large<T: Send>(
    py: Python<'_>,
    items: usize,
    work: impl FnOnce() -> mathblocks::Result<T> + Send,
) -> PyResult<T> {
    if items > 1 << 12 {
        detached(py, work)
    } else {
        check_process().and_then(|()| work().map_err(exception))
    }
}

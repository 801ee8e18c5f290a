//! Thread pools that any thread may call, also one of the caller's own rayon pool.
//!
//! A rayon thread that waits for another pool runs its own pool's tasks meanwhile. If the caller holds a
//! lock that those tasks need, that is a deadlock, and thousands of them overflow its stack. So all
//! parallel work enters through [`Threads::enter`], which makes such a thread sleep.

use std::panic::{AssertUnwindSafe, catch_unwind, resume_unwind};
use std::sync::{LazyLock, mpsc};

use rayon::prelude::*;

use crate::{Error, ErrorKind, Result};

const MAX_THREADS: usize = 4096;

#[derive(Debug)]
pub struct Threads(rayon::ThreadPool);

/// The threads that `count` asks for. The default is one for each core.
pub fn checked_count(count: Option<usize>) -> Result<usize> {
    match count.unwrap_or_else(|| std::thread::available_parallelism().map_or(1, Into::into)) {
        count @ 1..=MAX_THREADS => Ok(count),
        count => {
            Err(Error::malformed(format!("the thread count must be from 1 to {MAX_THREADS}, not {count}")))
        }
    }
}

/// Refuses a thread whose floating-point mode would change bits. Workers ask this themselves, and their own threads
/// inherit the mode of their builder. The functions of [`math`](crate::math) do not ask.
///
/// # Errors
/// If the thread flushes subnormal numbers, or does not round to nearest.
pub fn check_arithmetic() -> Result<()> {
    let [tiny, one, part] = std::hint::black_box([f64::from_bits(1), 1.0, 0.75 * f64::EPSILON]);
    if [(tiny + tiny).to_bits(), (one + part).to_bits(), (-one - part).to_bits()]
        == [2, (1.0 + f64::EPSILON).to_bits(), (-1.0 - f64::EPSILON).to_bits()]
    {
        return Ok(());
    }
    let message = "this thread flushes subnormal numbers or does not round to nearest, as after loading a library built with -ffast-math";
    Err(ErrorKind::Unsupported(message.into()).into())
}

impl Threads {
    pub fn start(count: usize) -> Result<Self> {
        let builder =
            rayon::ThreadPoolBuilder::new().num_threads(count).thread_name(|k| format!("mathblocks-{k}"));
        let failed = |error| ErrorKind::Unsupported(format!("cannot start {count} threads: {error}")).into();
        builder.build().map(Self).map_err(failed)
    }

    pub fn count(&self) -> usize {
        self.0.current_num_threads()
    }

    /// The calling thread's number, if it is one of these.
    pub fn current(&self) -> Option<usize> {
        self.0.current_thread_index()
    }

    /// Runs `work` on these threads, where it may use rayon freely.
    pub fn enter<R: Send>(&self, work: impl FnOnce() -> R + Send) -> R {
        let is_foreign = self.current().is_none() && rayon::current_thread_index().is_some();
        if is_foreign { self.sleep_through(work) } else { self.0.install(work) }
    }

    #[allow(unsafe_code)]
    fn sleep_through<R: Send>(&self, work: impl FnOnce() -> R + Send) -> R {
        let mut result = None;
        let job: Box<dyn FnOnce() + Send + '_> =
            Box::new(|| result = Some(catch_unwind(AssertUnwindSafe(work))));
        // SAFETY: only the lifetime changes. This function waits below until the job has returned, and
        // cannot unwind before: the job catches panics, and a live pool runs every job that it is given.
        let job: Box<dyn FnOnce() + Send> = unsafe { std::mem::transmute(job) };
        let (running, ended) = mpsc::sync_channel::<()>(0);
        self.0.spawn(move || {
            job();
            drop(running);
        });
        let _ = ended.recv();
        result.expect("the job has run").unwrap_or_else(|panic| resume_unwind(panic))
    }

    pub fn join<A: Send, B: Send>(
        &self,
        left: impl FnOnce() -> A + Send,
        right: impl FnOnce() -> B + Send,
    ) -> (A, B) {
        self.enter(|| rayon::join(left, right))
    }
}

impl mathblocks_ops::runtime::Pool for Threads {
    fn threads(&self) -> usize {
        self.count()
    }

    fn join(&self, left: &mut (dyn FnMut() + Send), right: &mut (dyn FnMut() + Send)) {
        self.join(left, right);
    }
}

/// How many threads [`for_each`] has.
pub fn shared_count() -> usize {
    // Asking the system reads files, which takes longer than a small generation.
    static COUNT: LazyLock<usize> = LazyLock::new(|| checked_count(None).unwrap_or(1));
    *COUNT
}

/// Calls `work` with each item, on the threads that all device workers share for copying and compiling.
/// A forked child has none of those threads, so it does the work itself.
pub fn for_each<T: Send>(items: impl Iterator<Item = T>, work: impl Fn(T) + Sync) {
    static SHARED: LazyLock<(u32, Option<Threads>)> =
        LazyLock::new(|| (std::process::id(), Threads::start(shared_count()).ok()));
    let items: Vec<_> = items.collect();
    match (items.len() > 1 && SHARED.0 == std::process::id()).then(|| SHARED.1.as_ref()).flatten() {
        Some(threads) => threads.enter(|| items.into_par_iter().with_max_len(1).for_each(&work)),
        None => items.into_iter().for_each(work),
    }
}

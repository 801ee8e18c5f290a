//! When the command is interrupted: time for a study to save its state, and the removal of unfinished files.

use std::io;
use std::path::PathBuf;
use std::sync::atomic::{AtomicBool, Ordering};
use std::sync::{Mutex, MutexGuard, PoisonError};

static UNFINISHED: Mutex<Option<Vec<PathBuf>>> = Mutex::new(None);

static IS_INTERRUPTED: AtomicBool = AtomicBool::new(false);
static HAS_RESPITE: AtomicBool = AtomicBool::new(false);

/// Until it ends, a signal waits for up to 0.6 s before it ends the command.
pub struct Respite(());

impl Respite {
    pub fn ask() -> io::Result<Self> {
        HAS_RESPITE.store(true, Ordering::SeqCst);
        with_unfinished(|_| Self(()))
    }

    pub fn is_running_out(&self) -> bool {
        IS_INTERRUPTED.load(Ordering::SeqCst)
    }

    /// If a signal has come, this waits for it to end the command.
    pub fn end(&self) {
        HAS_RESPITE.store(false, Ordering::SeqCst);
        while self.is_running_out() {
            std::thread::park();
        }
    }
}

fn lock() -> MutexGuard<'static, Option<Vec<PathBuf>>> {
    UNFINISHED.lock().unwrap_or_else(PoisonError::into_inner)
}

/// Calls `change` with the files that a signal removes. No signal ends the command meanwhile.
pub fn with_unfinished<T>(change: impl FnOnce(&mut Vec<PathBuf>) -> T) -> io::Result<T> {
    let mut unfinished = lock();
    if unfinished.is_none() {
        watch()?;
    }
    Ok(change(unfinished.get_or_insert_default()))
}

#[cfg(unix)]
fn watch() -> io::Result<()> {
    use signal_hook::consts::{SIGHUP, SIGINT, SIGTERM};

    /// `nohup` and a shell's background jobs ignore signals, and must go on doing so.
    #[allow(unsafe_code)]
    fn is_ignored(signal: i32) -> bool {
        // SAFETY: `sigaction` is plain data, and with no new action the call only fills it in.
        unsafe {
            let mut action: libc::sigaction = std::mem::zeroed();
            libc::sigaction(signal, std::ptr::null(), &raw mut action) == 0
                && action.sa_sigaction == libc::SIG_IGN
        }
    }

    let watched = [SIGHUP, SIGINT, SIGTERM].into_iter().filter(|&signal| !is_ignored(signal));
    let mut signals = signal_hook::iterator::Signals::new(watched)?;
    std::thread::Builder::new().spawn(move || {
        for signal in signals.forever() {
            IS_INTERRUPTED.store(true, Ordering::SeqCst);
            let pauses = (0..60).take_while(|_| HAS_RESPITE.load(Ordering::SeqCst));
            pauses.for_each(|_| std::thread::sleep(std::time::Duration::from_millis(10)));
            let unfinished = lock();
            unfinished.iter().flatten().for_each(|path| drop(std::fs::remove_file(path)));
            let _ = signal_hook::low_level::emulate_default_handler(signal);
        }
    })?;
    Ok(())
}

#[cfg(not(unix))]
fn watch() -> io::Result<()> {
    Ok(())
}

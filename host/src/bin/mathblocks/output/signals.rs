//! Removing unfinished files when the command is interrupted.

use std::io;
use std::path::PathBuf;
use std::sync::{Mutex, MutexGuard, PoisonError};

static UNFINISHED: Mutex<Option<Vec<PathBuf>>> = Mutex::new(None);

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

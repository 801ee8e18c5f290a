//! A study's state in a file, which one run at a time may use, and which is only ever replaced whole.

use std::fs::{self, File, TryLockError};
use std::io::{self, Write};
use std::path::{Path, PathBuf};
use std::time::{Duration, Instant};

use super::State;
use crate::{Error, ErrorKind, Result};

const INTERVAL: Duration = Duration::from_secs(2);
/// A large state is saved less often, so that saving takes at most one part in this many of the time.
const TIME_PARTS: u32 = 20;

pub struct Checkpoint {
    /// As the user wrote it.
    shown: PathBuf,
    path: PathBuf,
    /// The system frees its lock however the process ends.
    _lock: File,
    next_save: Instant,
}

fn beside(path: &Path, suffix: &str) -> PathBuf {
    let mut name = path.as_os_str().to_owned();
    name.push(suffix);
    name.into()
}

/// Whether `path` still names this open file.
fn is_still_at(file: &File, path: &Path) -> io::Result<bool> {
    #[cfg(unix)]
    return {
        use std::os::unix::fs::MetadataExt;
        let identity = |file: fs::Metadata| (file.dev(), file.ino());
        Ok(fs::metadata(path).ok().map(identity) == Some(identity(file.metadata()?)))
    };
    #[cfg(not(unix))]
    file.metadata().map(|_| path.exists())
}

/// The checkpoint itself is replaced again and again, so the lock is on a file beside it.
fn lock(path: &Path) -> Result<File> {
    loop {
        let file = File::options().create(true).append(true).open(path)?;
        match file.try_lock() {
            Err(TryLockError::WouldBlock) => {
                return Err(ErrorKind::Io("another run is using this checkpoint".into()).into());
            }
            Err(TryLockError::Error(error)) => return Err(error.into()),
            // A run that has just ended may have removed the file that was opened.
            Ok(()) if is_still_at(&file, path)? => return Ok(file),
            Ok(()) => {}
        }
    }
}

impl State {
    /// Reads a checkpoint.
    ///
    /// # Errors
    /// If the file cannot be read, or as for [`from_json`](Self::from_json).
    pub fn read(path: &Path) -> Result<Self> {
        let text = fs::read(path).map_err(Error::from);
        text.and_then(|text| Self::from_json(&String::from_utf8_lossy(&text)))
            .map_err(|error| error.at(path.display()))
    }

    /// Writes a checkpoint. It may replace only one of the same study whose samples are all in this state.
    ///
    /// # Errors
    /// If the file holds anything else, is in use, or cannot be written. It then stays as it was.
    pub fn write(&self, path: &Path) -> Result<()> {
        let (mut checkpoint, old) = Checkpoint::open(path)?;
        if let Some(Self(old)) = old {
            self.0.check_same_study(&old).map_err(|error| error.at(path.display()))?;
            if let Some(lost) = old.tally.done.iter().flat_map(|range| self.0.tally.done.gaps(&range)).next()
            {
                return Err(
                    Error::malformed(format!("its samples {lost:?} would be lost")).at(path.display())
                );
            }
        }
        checkpoint.save(self)
    }
}

impl Checkpoint {
    /// Takes the file for this run, with the state in it unless it is new.
    pub fn open(shown: &Path) -> Result<(Self, Option<State>)> {
        // A symbolic link stays one, and two names of one file share their lock.
        let target = shown
            .canonicalize()
            .or_else(|_| shown.read_link().map(|link| shown.with_file_name("").join(link)));
        let path = target.unwrap_or(shown.into());
        let lock = match path.metadata() {
            Ok(file) if !file.is_file() => Err(Error::malformed("a checkpoint must be a regular file")),
            _ => lock(&beside(&path, ".lock")),
        };
        let lock = lock.map_err(|error| error.at(shown.display()))?;
        let checkpoint = Self { shown: shown.into(), path, _lock: lock, next_save: Instant::now() };
        let state = checkpoint.path.exists().then(|| State::read(shown)).transpose()?;
        Ok((checkpoint, state))
    }

    pub fn is_due(&self) -> bool {
        Instant::now() >= self.next_save
    }

    pub fn save(&mut self, state: &State) -> Result<()> {
        let start = Instant::now();
        let partial = beside(&self.path, ".partial");
        let write = || {
            // One that a killed run has left is removed, so that no link there is followed.
            let _ = fs::remove_file(&partial);
            let mut file = File::create_new(&partial)?;
            file.write_all(state.to_json().as_bytes())?;
            file.sync_all()?;
            fs::rename(&partial, &self.path)
        };
        write().map_err(|error| {
            let _ = fs::remove_file(&partial);
            let message = format!("the checkpoint cannot be written, and its last good state stays: {error}");
            Error::from(ErrorKind::Io(message)).at(self.shown.display())
        })?;
        self.next_save = Instant::now() + INTERVAL.max(TIME_PARTS * start.elapsed());
        Ok(())
    }
}

impl Drop for Checkpoint {
    fn drop(&mut self) {
        let _ = fs::remove_file(beside(&self.path, ".lock"));
    }
}

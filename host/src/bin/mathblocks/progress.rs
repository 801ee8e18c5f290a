//! A line of progress, on a terminal only.

use std::fmt::Display;
use std::io::{IsTerminal, Write};
use std::time::{Duration, Instant};

const INTERVAL: Duration = Duration::from_millis(100);

/// It erases its line when it is dropped.
pub struct Progress {
    /// When it may next be shown, if ever.
    next: Option<Instant>,
    width: usize,
}

impl Progress {
    pub fn new(wanted: bool) -> Self {
        Self { next: (wanted && std::io::stderr().is_terminal()).then(Instant::now), width: 0 }
    }

    pub fn show(&mut self, message: impl Display) {
        if self.next.is_some_and(|next| next <= Instant::now()) {
            let message = message.to_string();
            let _ = write!(std::io::stderr(), "\r{message:0$}", self.width);
            (self.next, self.width) = (Some(Instant::now() + INTERVAL), self.width.max(message.len()));
        }
    }
}

impl Drop for Progress {
    fn drop(&mut self) {
        if self.width > 0 {
            let _ = write!(std::io::stderr(), "\r{:1$}\r", "", self.width);
        }
    }
}

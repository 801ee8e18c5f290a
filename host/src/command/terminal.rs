//! Standard output and standard error, on which a user's text stays text.

use std::borrow::Cow;
use std::fmt::Display;
use std::io::{self, BufWriter, IsTerminal, StdoutLock, Write};

/// The text with its control characters spelt out, so that a terminal shows them and obeys none.
pub fn printable(text: &str) -> Cow<'_, str> {
    let is_unsafe = |c: char| c.is_control() && c != '\n' && c != '\t';
    let spelt = |c: char| if is_unsafe(c) { c.escape_default().to_string() } else { c.into() };
    if text.contains(is_unsafe) { text.chars().map(spelt).collect() } else { text.into() }
}

/// Tells the user something on standard error, which may be closed.
pub fn note(message: impl Display) {
    let _ = writeln!(io::stderr(), "mathblocks: {}", printable(&message.to_string()));
}

/// Standard output. A reader that has what it wanted, such as `head`, is no error: the command goes
/// on in silence, so that its files and its exit status are those of the whole run.
pub struct Stdout {
    out: BufWriter<StdoutLock<'static>>,
    /// For a terminal, the line so far. Data that goes to a file or a pipe stays as it is.
    line: Option<Vec<u8>>,
    is_closed: bool,
}

impl Stdout {
    pub fn lock() -> Self {
        let out = io::stdout().lock();
        Self { line: out.is_terminal().then(Vec::new), out: BufWriter::new(out), is_closed: false }
    }

    pub fn is_closed(&self) -> bool {
        self.is_closed
    }

    fn unless_closed(&mut self, write: impl FnOnce(&mut dyn Write) -> io::Result<()>) -> io::Result<()> {
        match if self.is_closed { Ok(()) } else { write(&mut self.out) } {
            Err(error) if error.kind() == io::ErrorKind::BrokenPipe => self.is_closed = true,
            result => result.map_err(|error| io::Error::other(format!("standard output: {error}")))?,
        }
        Ok(())
    }

    fn write_line(&mut self) -> io::Result<()> {
        let Some(line) = self.line.as_mut().map(std::mem::take) else { return Ok(()) };
        self.unless_closed(|out| out.write_all(printable(&String::from_utf8_lossy(&line)).as_bytes()))
    }
}

impl Write for Stdout {
    fn write(&mut self, bytes: &[u8]) -> io::Result<usize> {
        let Some(line) = &mut self.line else {
            return self.unless_closed(|out| out.write_all(bytes)).map(|()| bytes.len());
        };
        // Whole lines hold whole characters.
        let end = bytes.iter().rposition(|&byte| byte == b'\n').map(|last| last + 1);
        line.extend(&bytes[..end.unwrap_or(bytes.len())]);
        end.map_or(Ok(bytes.len()), |end| self.write_line().map(|()| end))
    }

    fn flush(&mut self) -> io::Result<()> {
        self.write_line()?;
        self.unless_closed(|out| out.flush())
    }
}

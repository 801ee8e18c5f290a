//! Rows of a CSV file, each with the line on which it starts.

use std::borrow::Cow;
use std::io::{self, BufRead, Read};

use csv::{ByteRecord, Reader, ReaderBuilder};

use crate::Failure;

/// The most bytes in one row. It also stops a quote that is never closed.
const MAX_ROW_BYTES: usize = 64 << 20;

/// Hands over no more than a line at a time, so that it knows how far the CSV reader has come.
struct Lines<R> {
    text: R,
    line: u64,
    bytes: u64,
    after_return: bool,
    ended: bool,
    /// The line and the byte at which the current row starts.
    row_start: Option<(u64, u64)>,
}

impl<R: BufRead> Read for Lines<R> {
    fn read(&mut self, buffer: &mut [u8]) -> io::Result<usize> {
        let is_break = |byte: &u8| matches!(byte, b'\r' | b'\n');
        let available = self.text.fill_buf()?;
        let available = &available[..available.len().min(buffer.len())];
        let piece = &available[..available.iter().position(is_break).map_or(available.len(), |at| at + 1)];
        let (length, Some(last)) = (piece.len(), piece.last()) else {
            self.ended = true;
            return Ok(0);
        };
        if !is_break(&piece[0]) {
            let (line, byte) = *self.row_start.get_or_insert((self.line, self.bytes));
            if self.bytes - byte > MAX_ROW_BYTES as u64 {
                let cause = format!(
                    "line {line}: the row is longer than {MAX_ROW_BYTES} bytes; is a quote left open?"
                );
                return Err(io::Error::other(cause));
            }
        }
        self.line += u64::from(is_break(last) && !(self.after_return && piece == b"\n"));
        self.after_return = *last == b'\r';
        self.bytes += length as u64;
        buffer[..length].copy_from_slice(piece);
        self.text.consume(length);
        Ok(length)
    }
}

/// One row. Its cells come without padding.
#[derive(Clone, Default)]
pub struct Row {
    cells: ByteRecord,
    pub line: u64,
}

impl Row {
    /// The cell at `index`, which is empty beyond the row's end.
    pub fn cell(&self, index: usize) -> Cow<'_, str> {
        // The CSV reader leaves the quotes on a cell that starts with padding.
        fn bare(text: &str) -> &str {
            let quoted = text.trim().strip_prefix('"').and_then(|rest| rest.strip_suffix('"'));
            quoted.unwrap_or(text).trim()
        }
        match String::from_utf8_lossy(self.cells.get(index).unwrap_or_default()) {
            Cow::Borrowed(text) => bare(text).into(),
            Cow::Owned(text) => bare(&text).to_owned().into(),
        }
    }

    pub fn cells(&self) -> impl Iterator<Item = Cow<'_, str>> {
        (0..self.width()).map(|index| self.cell(index))
    }

    pub fn width(&self) -> usize {
        self.cells.len()
    }

    pub fn filled(&self) -> usize {
        self.cells().filter(|cell| !cell.is_empty()).count()
    }

    /// Whether it holds nothing. A lone `""` does hold a cell: pandas writes a gap in one column so.
    pub fn is_blank(&self, columns: usize) -> bool {
        let is_lone_gap = columns == 1 && self.width() == 1 && self.cells[0].is_empty();
        !is_lone_gap && self.cells().all(|cell| cell.is_empty())
    }
}

pub struct Rows<R>(Reader<Lines<io::Chain<R, &'static [u8]>>>);

impl<R: BufRead> Rows<R> {
    pub fn new(text: R, separator: u8) -> Self {
        // With a last line break, only a row with an open quote runs into the end.
        let text = text.chain(&b"\n"[..]);
        let lines = Lines { text, line: 1, bytes: 0, after_return: false, ended: false, row_start: None };
        Self(ReaderBuilder::new().delimiter(separator).has_headers(false).flexible(true).from_reader(lines))
    }

    /// Reads the next row into `row`, and says whether there was one.
    pub fn read(&mut self, row: &mut Row) -> Result<bool, Failure> {
        let found = self.0.read_byte_record(&mut row.cells)?;
        let lines = self.0.get_mut();
        row.line = lines.row_start.take().map_or(lines.line, |(line, _)| line);
        if found && lines.ended {
            return Err(format!("line {}: a quote is opened and never closed", row.line).into());
        }
        Ok(found)
    }

    pub fn bytes_read(&self) -> u64 {
        self.0.get_ref().bytes
    }
}

//! The rows of a CSV file, a block at a time, each with the line on which it starts.
//!
//! Most rows have no quote. They are kept as they are, and split by the thread that parses them. A row
//! with quotes goes through `csv_core`, and its cells are stored with a NUL between them.

use std::io::{self, BufRead};
use std::ops::Range;

use csv_core::ReadFieldResult;

use crate::table::Separator;
use crate::table::text::not_utf8;
use crate::{Error, ErrorKind, Result};

/// The most bytes in one row. It also stops a quote that is never closed.
const MAX_ROW_BYTES: usize = 64 << 20;
const MAX_COLUMNS: usize = 1 << 22;
/// What a column costs beside its numbers: its name, its role and its place in a row.
const COLUMN_BYTES: usize = 256;

/// How large a row may be under a memory limit.
#[derive(Clone, Copy)]
pub struct RowLimits {
    pub bytes: usize,
    columns: usize,
}

impl RowLimits {
    pub fn within(memory_limit: usize) -> Self {
        Self {
            bytes: (memory_limit / 4).min(MAX_ROW_BYTES),
            columns: (memory_limit / COLUMN_BYTES).min(MAX_COLUMNS),
        }
    }
}

#[derive(Clone, Copy)]
pub struct Row<'a> {
    pub text: &'a str,
    separator: Separator,
    pub line: u64,
    /// The line is blank. A lone `""` is not: pandas writes a gap in one column so.
    pub is_blank: bool,
}

/// A cell without its padding. `csv_core` leaves the quotes on a cell that starts with padding.
#[inline]
pub fn bare(cell: &str) -> &str {
    match cell.as_bytes() {
        [b'#'..=b'~', .., b'#'..=b'~'] => cell,
        _ => cell.trim().strip_prefix('"').and_then(|rest| rest.strip_suffix('"')).unwrap_or(cell).trim(),
    }
}

impl<'a> Row<'a> {
    pub fn blank(line: u64) -> Self {
        Self { text: "", separator: Separator::None, line, is_blank: true }
    }

    /// The cells as they were saved.
    pub fn raw_cells(self) -> impl Iterator<Item = &'a str> {
        let ends = memchr::memchr_iter(self.separator as u8, self.text.as_bytes()).chain([self.text.len()]);
        let mut start = 0;
        let cells = ends.map(move |end| &self.text[std::mem::replace(&mut start, end + 1)..end]);
        cells.filter(move |cell| self.separator != Separator::Space || !cell.is_empty())
    }

    pub fn cells(self) -> impl Iterator<Item = &'a str> {
        self.raw_cells().map(bare)
    }

    /// The cell at `index`, which is empty beyond the row's end.
    pub fn cell(self, index: usize) -> &'a str {
        self.raw_cells().nth(index).map_or("", bare)
    }

    pub fn is_empty(self) -> bool {
        self.cells().all(str::is_empty)
    }

    pub fn may_hold_comma(self) -> bool {
        self.separator != Separator::Comma && self.text.as_bytes().contains(&b',')
    }

    /// What follows `# `, with which NumPy and gnuplot start a header or a remark.
    pub fn uncommented(self) -> Option<Self> {
        self.text.strip_prefix("# ").map(|text| Self { text, ..self })
    }
}

struct Span {
    range: Range<usize>,
    separator: Separator,
    line: u64,
    is_blank: bool,
}

#[derive(Default)]
pub struct Block {
    text: String,
    spans: Vec<Span>,
}

impl Block {
    pub fn rows(&self) -> impl Iterator<Item = Row<'_>> {
        self.spans.iter().map(|span| Row {
            text: &self.text[span.range.clone()],
            separator: span.separator,
            line: span.line,
            is_blank: span.is_blank,
        })
    }
}

pub struct Rows<R> {
    source: R,
    separator: Separator,
    limits: RowLimits,
    unquoter: csv_core::Reader,
    /// How many lines have been read.
    line: u64,
    /// Blank lines that were passed in the search for a line feed.
    passed_lines: usize,
    pub bytes_read: u64,
    /// The line of a quote that is still open at the end.
    pub open_quote: Option<u64>,
    /// Whether the last line has been read, and has no line break.
    pub ends_abruptly: bool,
}

impl<R: BufRead> Rows<R> {
    pub fn new(source: R, separator: Separator, limits: RowLimits) -> Self {
        let unquoter = csv_core::ReaderBuilder::new().delimiter(separator as u8).build();
        Self {
            source,
            separator,
            limits,
            unquoter,
            line: 0,
            passed_lines: 0,
            bytes_read: 0,
            open_quote: None,
            ends_abruptly: false,
        }
    }

    /// The next rows, until either count is reached. There are none at the end of the file.
    pub fn read(&mut self, most_rows: usize, most_bytes: usize) -> Result<Block> {
        let mut bytes = Vec::new();
        let mut spans = Vec::new();
        while spans.len() < most_rows && bytes.len() < most_bytes {
            let Some(span) = self.read_row(&mut bytes)? else { break };
            spans.push(span);
            // No character may form across two rows.
            bytes.push(b'\n');
        }
        match String::from_utf8(bytes) {
            Ok(text) => Ok(Block { text, spans }),
            Err(error) => {
                let row = spans.partition_point(|span| span.range.end < error.utf8_error().valid_up_to());
                Err(not_utf8(spans[row].line))
            }
        }
    }

    fn read_row(&mut self, bytes: &mut Vec<u8>) -> Result<Option<Span>> {
        let start = bytes.len();
        let line = self.line + 1;
        let Some(ending) = self.read_line(bytes, line, self.limits.bytes)? else { return Ok(None) };
        let is_blank = bytes[start..].iter().all(|&byte| byte == b' ');
        let mut separator = self.separator;
        if bytes[start..].contains(&b'"') {
            let quoted = bytes.split_off(start);
            if !self.unquote(quoted, ending, bytes, line)? {
                self.open_quote = Some(line);
                bytes.truncate(start);
                return Ok(None);
            }
            separator = Separator::None;
        }
        let most = self.limits.columns;
        if bytes.len() - start >= most
            && memchr::memchr_iter(separator as u8, &bytes[start..]).count() >= most
        {
            return Err(too_large(line, format_args!("{most} cells"), most < MAX_COLUMNS));
        }
        Ok(Some(Span { range: start..bytes.len(), separator, line, is_blank }))
    }

    /// Appends the cells of the row that starts with `text`, and says whether its quotes are closed.
    fn unquote(
        &mut self,
        mut text: Vec<u8>,
        mut ending: &str,
        cells: &mut Vec<u8>,
        line: u64,
    ) -> Result<bool> {
        let start = cells.len();
        self.unquoter.reset();
        loop {
            text.extend(ending.bytes());
            let mut rest = &text[..];
            let mut end = cells.len();
            cells.resize(end + text.len(), 0);
            while !rest.is_empty() {
                let (result, read, written) = self.unquoter.read_field(rest, &mut cells[end..]);
                (rest, end) = (&rest[read..], end + written);
                let is_padding = self.separator == Separator::Space && (end == start || cells[end - 1] == 0);
                match result {
                    ReadFieldResult::Field { record_end: true } => {
                        cells.truncate(end - usize::from(is_padding && end > start));
                        return Ok(true);
                    }
                    ReadFieldResult::Field { .. } => end += usize::from(!is_padding),
                    _ => {}
                }
            }
            cells.truncate(end);
            text.clear();
            match self.read_line(&mut text, line, self.limits.bytes.saturating_sub(end - start))? {
                Some(next) => ending = next,
                None => return Ok(false),
            }
        }
    }

    /// Appends a line of the row that starts on `row_line`, and returns its line break.
    fn read_line(&mut self, bytes: &mut Vec<u8>, row_line: u64, room: usize) -> Result<Option<&'static str>> {
        self.line += 1;
        if self.passed_lines > 0 {
            self.passed_lines -= 1;
            return Ok(Some("\r"));
        }
        let start = bytes.len();
        loop {
            let available = self.source.fill_buf()?;
            let end = memchr::memchr3(b'\n', b'\r', 0, available);
            let length = end.unwrap_or(available.len());
            let last = end.map(|end| available[end]);
            if bytes.len() - start + length > room {
                let most = format_args!("{} bytes (is a quote left open?)", self.limits.bytes);
                return Err(too_large(row_line, most, self.limits.bytes < MAX_ROW_BYTES));
            }
            bytes.extend_from_slice(&available[..length]);
            self.consume(length + usize::from(last.is_some()));
            match last {
                Some(b'\n') => return Ok(Some("\n")),
                Some(b'\r') => return Ok(Some(self.after_return()?)),
                Some(_) => return Err(not_utf8(self.line)),
                None if length == 0 => {
                    self.ends_abruptly |= bytes.len() > start;
                    return Ok((bytes.len() > start).then_some("\n"));
                }
                None => {}
            }
        }
    }

    /// Returns before a line feed are one break with it, as Python writes `\r\r\n` on Windows.
    fn after_return(&mut self) -> io::Result<&'static str> {
        loop {
            match self.source.fill_buf()?.first() {
                Some(b'\r') => self.passed_lines += 1,
                Some(b'\n') => break,
                _ => return Ok("\r"),
            }
            self.consume(1);
        }
        self.consume(1);
        self.passed_lines = 0;
        Ok("\r\n")
    }

    fn consume(&mut self, bytes: usize) {
        self.source.consume(bytes);
        self.bytes_read += bytes as u64;
    }
}

fn too_large(line: u64, most: std::fmt::Arguments, is_by_memory: bool) -> Error {
    let advice = if is_by_memory { "; `--memory-limit` raises that" } else { "" };
    ErrorKind::TooLarge(format!("line {line}: the row has more than {most}{advice}")).into()
}

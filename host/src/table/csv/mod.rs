//! Numbers from a CSV file as people save it.
//!
//! The first rows settle the [separator], the [header] and the columns' [roles]. The rest is read in
//! blocks, whose rows are parsed on all threads. A later row that contradicts the first ones is refused.

mod arrays;
mod cell;
mod header;
mod roles;
mod rows;
mod samples;
mod separator;

use std::collections::HashSet;
use std::io::{BufReader, Chain, Cursor, Read};
use std::path::Path;

use rayon::prelude::*;

pub use arrays::{Wanted, read_arrays};
pub use cell::truth;
pub use header::{counts_from_zero, folded};
pub use samples::{Chunk, Samples};

use super::{Mark, ReadOptions, Separator, quoted, refuse, text};
use crate::Result;
use cell::{Content, Notation};
use header::Heading;
use roles::Roles;
use rows::{Block, Row, RowLimits, Rows};

/// A spreadsheet's last row under one of these is no sample.
const TOTAL_LABELS: [&str; 5] = ["total", "totals", "grand total", "sum", "average"];
/// The start of the file that shows its layout. It is longer if it would hold fewer than `HEAD_LINES`.
const HEAD_BYTES: usize = 256 << 10;
const HEAD_LINES: usize = 16;
const SAMPLED_ROWS: usize = 1100;
/// A block ends at either size.
const BLOCK_BYTES: usize = 4 << 20;
const BLOCK_CELLS: usize = 1 << 19;
/// The cells that one thread parses at a time.
const TASK_CELLS: usize = 1 << 13;

/// A column that is being read.
#[derive(Clone, Copy)]
struct Column {
    index: usize,
    notation: Notation,
}

/// The first lines on which a point was taken on trust, and on which a decimal comma stands.
#[derive(Clone, Copy, Default)]
struct Marks {
    assumed_point: Option<u64>,
    comma: Option<u64>,
}

impl Marks {
    fn or(self, later: Self) -> Self {
        Self { assumed_point: self.assumed_point.or(later.assumed_point), comma: self.comma.or(later.comma) }
    }
}

/// What a row must look like, and which of its cells are read.
struct Parser {
    heading: Heading,
    separator: Separator,
    columns: Vec<Column>,
    /// Columns that are left out because their first rows hold no number.
    passed_over: Vec<usize>,
    allows_gaps: bool,
    /// The first row of data. An error there may mean that it is the header.
    first_line: u64,
}

impl Parser {
    fn parse(&self, rows: &[Row], numbers: &mut [f64]) -> Result<Marks> {
        let (mut marks, mut cells) = (Marks::default(), Vec::new());
        let watches_commas = self.columns.iter().any(|column| column.notation == Notation::LikelyPoint);
        for (&row, numbers) in rows.iter().zip(numbers.chunks_mut(self.columns.len())) {
            cells.clear();
            cells.extend(row.cells());
            self.check_shape(row.line, &cells)?;
            let mut assumed = false;
            for (column, number) in self.columns.iter().zip(numbers) {
                let cell = cells.get(column.index).copied().unwrap_or_default();
                *number = match column.notation.read(cell, &mut assumed) {
                    Ok(number) if self.allows_gaps || !number.is_nan() => number,
                    Ok(_) => return Err(self.bad_cell(row.line, column.index, &gap_cause(cell))),
                    Err(cause) => {
                        return Err(self.bad_cell(row.line, column.index, &(cause + &self.advice(row))));
                    }
                };
            }
            let is_comma = |cell: &&str| cell.contains(',') && Mark::shown_by(cell) == Some(Mark::Comma);
            let has_comma = watches_commas && row.may_hold_comma() && cells.iter().any(is_comma);
            marks = marks.or(Marks {
                assumed_point: assumed.then_some(row.line),
                comma: has_comma.then_some(row.line),
            });
        }
        Ok(marks)
    }

    fn check_shape(&self, line: u64, cells: &[&str]) -> Result<()> {
        let width = self.heading.width;
        // Between spaces, nothing shows which cell is missing.
        let is_short = self.separator == Separator::Space && cells.len() < width;
        if is_short || cells.iter().skip(width).any(|cell| !cell.is_empty()) {
            let above = if self.heading.rows.is_empty() { "first row" } else { "header" };
            let advice = match self.separator {
                Separator::Comma => "is a comma part of a number, or does another table start here?",
                _ => "does another table start here?",
            };
            refuse!("line {line}: the row has {} cells, but the {above} has {width}; {advice}", cells.len());
        }
        if self.heading.rows.first().is_some_and(|names| width > 1 && names == cells) {
            refuse!("line {line}: the header stands here again; remove it, or split the file");
        }
        let holds_number =
            |&&index: &&usize| cells.get(index).is_some_and(|cell| Content::of(cell) == Content::Quantity);
        match self.passed_over.iter().find(holds_number) {
            Some(&index) => {
                let cause =
                    "a number stands in a column that starts without any; name the columns, as in FILE:A,B";
                Err(self.bad_cell(line, index, cause))
            }
            None => Ok(()),
        }
    }

    /// A row of words, or a first row that is mostly so, may be the true header.
    fn advice(&self, row: Row) -> String {
        let count = |content| row.cells().filter(|cell| Content::of(cell) == content).count();
        let is_first = row.line == self.first_line;
        let may_be_header = match count(Content::Quantity) {
            0 => is_first || self.heading.width > 1,
            _ => is_first && self.heading.rows.is_empty(),
        };
        match may_be_header && count(Content::Text) > 0 && count(Content::Date) == 0 {
            true => format!("; if this line is the header, choose `--header {}`", row.line),
            false => String::new(),
        }
    }

    fn bad_cell(&self, line: u64, index: usize, cause: &str) -> crate::Error {
        crate::Error::malformed(format_args!("line {line}, column {}: {cause}", self.heading.describe(index)))
    }
}

fn gap_cause(cell: &str) -> String {
    const ADVICE: &str = "fill it in, or choose `--missing drop` or `--missing mask`";
    match cell {
        "" => format!("the cell is empty; {ADVICE}"),
        _ => format!("{cell:?} is not a finite number but a missing one; {ADVICE}"),
    }
}

struct Reader {
    rows: Rows<BufReader<Chain<Cursor<Vec<u8>>, Box<dyn Read + Send>>>>,
    parser: Parser,
    roles: Roles,
    memory_limit: usize,
    marks: Marks,
    /// Blank lines of a lone column since its last row. They are gaps, unless the file ends with them.
    blank_lines: Option<std::ops::Range<u64>>,
    /// The last row that had a number, if it looks like a total.
    total: Option<(u64, String)>,
}

/// The start of a file without its byte order mark, and how much of it is whole lines.
fn read_head(file: &mut dyn Read, limits: RowLimits) -> Result<(Vec<u8>, usize)> {
    let (mut head, mut breaks) = (Vec::new(), 0);
    let mut is_whole = false;
    while !is_whole && breaks < HEAD_LINES && head.len() <= limits.bytes {
        let start = head.len();
        is_whole = file.take(HEAD_BYTES as u64).read_to_end(&mut head)? < HEAD_BYTES;
        breaks += memchr::memchr2_iter(b'\n', b'\r', &head[start..]).count();
    }
    if head.starts_with("\u{feff}".as_bytes()) {
        head.drain(..3);
    }
    let lines = memchr::memrchr2(b'\n', b'\r', &head).filter(|_| !is_whole).unwrap_or(head.len());
    Ok((head, lines))
}

impl Reader {
    /// Opens a file, or standard input for `-`. Its header may have any of `names`.
    fn open<'a>(path: &Path, names: impl Iterator<Item = &'a str>, options: &ReadOptions) -> Result<Self> {
        let names: HashSet<_> = names.map(folded).collect();
        let (mut file, limits) = (text::open(path)?, RowLimits::within(options.memory_limit));
        let (head, lines) = read_head(&mut file, limits)?;
        let split = |separator, rows| Rows::new(&head[..lines], separator, limits).read(rows, usize::MAX);
        let separator =
            options.separator.map_or_else(|| separator::choose(split, &names, options.decimal), Ok)?;
        let sample = split(separator, SAMPLED_ROWS)?;
        let heading = header::find(&sample, separator, &names, options.header)?;
        let data: Vec<_> =
            sample.rows().filter(|row| row.line >= heading.data_line && !row.is_empty()).collect();
        let roles = Roles::of(&heading, &data, separator, options);
        let parser = Parser {
            heading,
            separator,
            columns: Vec::new(),
            passed_over: Vec::new(),
            allows_gaps: options.missing.is_some(),
            first_line: data.first().map_or(0, |row| row.line),
        };
        Ok(Self {
            rows: Rows::new(
                BufReader::with_capacity(HEAD_BYTES, Cursor::new(head).chain(file)),
                separator,
                limits,
            ),
            parser,
            roles,
            memory_limit: options.memory_limit,
            marks: Marks::default(),
            blank_lines: None,
            total: None,
        })
    }

    fn heading(&self) -> &Heading {
        &self.parser.heading
    }

    /// Has this column read after those so far, and says whether it holds truths.
    fn select(&mut self, index: usize, as_truths: bool) -> bool {
        let notation = if as_truths { Notation::Truths } else { self.roles.notations[index] };
        self.parser.columns.push(Column { index, notation });
        // A column of `yes` and `no` looks like labels until it is asked for.
        self.roles.key.take_if(|key| key.index == index && !key.is_dated);
        notation == Notation::Truths
    }

    /// Hands `take` the next rows and their numbers, row by row with NaN for a gap. Says whether
    /// there were any. The caller has entered the threads that parse them.
    fn read(&mut self, mut take: impl FnMut(&[Row], &[f64]) -> Result<()>) -> Result<bool> {
        let width = self.parser.columns.len();
        // A row costs as much as several cells.
        let cells = BLOCK_CELLS.min(self.memory_limit / 64);
        let block =
            self.rows.read((cells / (width + 8)).max(1), BLOCK_BYTES.min(self.memory_limit / 8).max(1))?;
        if block.rows().next().is_none() {
            return self.finish().map(|()| false);
        }
        let rows = self.data_rows(&block)?;
        let mut numbers = vec![0.0; rows.len() * width];
        let step = TASK_CELLS.div_ceil(self.heading().width.max(width));
        let parser = &self.parser;
        let results: Vec<_> = match rows.len() > step {
            true => rows
                .par_chunks(step)
                .zip(numbers.par_chunks_mut(step * width))
                .map(|(rows, numbers)| parser.parse(rows, numbers))
                .collect(),
            false => vec![parser.parse(&rows, &mut numbers)],
        };
        for marks in results {
            self.marks = self.marks.or(marks?);
        }
        if let Marks { assumed_point: Some(point), comma: Some(comma) } = self.marks {
            refuse!(
                "line {comma} has a decimal comma, so a point on line {point} may mark thousands; \
                 choose `--decimal comma` or `--decimal point`"
            );
        }
        if let Some(last) = numbers.iter().rposition(|number| !number.is_nan()).map(|at| rows[at / width]) {
            let label = last.cells().find(|cell| !cell.is_empty());
            let total = label.filter(|label| TOTAL_LABELS.contains(&folded(label).trim_end_matches(':')));
            self.total = total.map(|label| (last.line, label.into()));
        }
        take(&rows, &numbers).map(|()| true)
    }

    /// A row of empty cells is data with gaps, unless the missing label shows that it is no row.
    fn data_rows<'a>(&mut self, block: &'a Block) -> Result<Vec<Row<'a>>> {
        let (data_line, is_lone) = (self.heading().data_line, self.heading().width == 1);
        let mut rows = Vec::new();
        for row in block.rows().filter(|row| row.line >= data_line) {
            if row.is_blank && is_lone {
                self.blank_lines.get_or_insert(row.line..row.line).end = row.line + 1;
            } else if !row.is_blank && !(self.roles.key.is_some() && row.is_empty()) {
                let gaps = self.blank_lines.take().unwrap_or_default();
                let bytes = (gaps.end - gaps.start).saturating_mul(size_of::<Row>() as u64);
                super::options::check_memory(bytes.try_into().unwrap_or(usize::MAX), self.memory_limit)?;
                rows.extend(gaps.map(Row::blank));
                rows.push(row);
            }
        }
        Ok(rows)
    }

    fn finish(&self) -> Result<()> {
        if let Some(line) = self.rows.open_quote {
            refuse!("line {line}: a quote is opened and never closed");
        }
        if let Some((line, label)) = &self.total {
            refuse!(
                "line {line}: the last row is labelled {}; remove it, or rename it if it is data",
                quoted(label)
            );
        }
        Ok(())
    }
}

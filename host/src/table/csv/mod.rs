//! Numbers from a CSV file as people save it.
//!
//! The first rows settle the [separator], the [header] and the columns' [roles]. The rest is read in
//! blocks, whose rows are parsed on all threads. A later row that contradicts the first ones is refused.

mod arrays;
mod cell;
mod header;
mod parser;
mod records;
mod roles;
mod rows;
mod samples;
mod separator;

use std::collections::HashSet;
use std::io::{BufReader, Cursor, Read};
use std::path::Path;

use rayon::prelude::*;

pub use arrays::read_arrays;
pub use cell::{is_gap, truth};
pub use header::counts_from_zero;
pub use records::CsvFile;
pub use roles::{Role, is_date_name};
pub use samples::{heading, samples};

use super::heading::{Heading, folded};
use super::{ReadOptions, quoted, refuse, text};
use crate::Result;
use cell::Notation;
use parser::{Column, Marks, Parser};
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

struct Reader {
    rows: Rows<BufReader<Box<dyn Read + Send>>>,
    parser: Parser,
    roles: Roles,
    memory_limit: usize,
    marks: Marks,
    /// Blank lines of a lone column since its last row. They are gaps, unless the file ends with them.
    blank_lines: Option<std::ops::Range<u64>>,
    /// The last row that had a number, if it looks like a total.
    total: Option<(u64, String)>,
    /// Whether such a row is refused. Among dates it is refused as no date, and `SUM` may be a ticker.
    refuses_total: bool,
}

/// The start of a file without its byte order mark, and how much of it is whole lines.
fn read_head(file: &mut dyn Read, limits: RowLimits) -> Result<(Vec<u8>, usize)> {
    let mut head = Vec::new();
    let mut breaks = 0;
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
    /// Opens a file, or standard input for `-`. Its header may have any of `names`. `is_table` says that
    /// it gives series and frames.
    fn open<'a>(
        path: &Path,
        names: impl Iterator<Item = &'a str>,
        is_table: bool,
        options: &ReadOptions,
    ) -> Result<Self> {
        let names: HashSet<_> = names.map(folded).collect();
        let mut file = text::open(path)?;
        let limits = RowLimits::within(options.memory_limit);
        let (head, lines) = read_head(&mut file, limits)?;
        let split = |separator, rows| Rows::new(&head[..lines], separator, limits).read(rows, usize::MAX);
        let separator =
            options.separator.map_or_else(|| separator::choose(split, &names, options.decimal), Ok)?;
        let sample = split(separator, SAMPLED_ROWS)?;
        let heading = header::find(&sample, separator, &names, options.header, is_table)?;
        let data: Vec<_> =
            sample.rows().filter(|row| row.line >= heading.data_line && !row.is_empty()).collect();
        let roles = Roles::of(&heading, &data, separator, options);
        let parser = Parser {
            heading,
            separator,
            columns: Vec::new(),
            passed_over: Vec::new(),
            allows_gaps: is_table || options.missing.is_some(),
            has_holes: is_table,
            first_line: data.first().map_or(0, |row| row.line),
        };
        Ok(Self {
            rows: Rows::new(
                BufReader::with_capacity(HEAD_BYTES, Box::new(Cursor::new(head).chain(file))),
                separator,
                limits,
            ),
            parser,
            roles,
            memory_limit: options.memory_limit,
            marks: Marks::default(),
            blank_lines: None,
            total: None,
            refuses_total: true,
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
        // A file that is read for its text alone has one gap in each row.
        let width = self.parser.columns.len().max(1);
        // A row costs as much as several cells.
        let cells = BLOCK_CELLS.min(self.memory_limit / 64);
        let block =
            self.rows.read((cells / (width + 8)).max(1), BLOCK_BYTES.min(self.memory_limit / 8).max(1))?;
        if block.rows().next().is_none() {
            return self.finish().map(|()| false);
        }
        let rows = self.data_rows(&block)?;
        let mut numbers = vec![f64::NAN; rows.len() * width];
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
        let data_line = self.heading().data_line;
        let is_lone = self.heading().width == 1;
        let mut rows = Vec::new();
        for row in block.rows().filter(|row| row.line >= data_line) {
            if row.is_blank && is_lone {
                self.blank_lines.get_or_insert(row.line..row.line).end = row.line + 1;
            } else if !(row.is_blank || self.roles.key.is_some() && row.is_empty()) {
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
        if let Some((line, label)) = self.total.as_ref().filter(|_| self.refuses_total) {
            refuse!(
                "line {line}: the last row is labelled {}; remove it, or rename it if it is data",
                quoted(label)
            );
        }
        Ok(())
    }
}

//! Choosing what stands between cells.
//!
//! The file's first rows are split in every way. A way fits if it yields numbers. The best has the most of
//! the wanted names, and then the fewest cells that still hold a separator.

use std::cmp::Reverse;
use std::collections::HashSet;

use super::cell::{Content, is_number};
use super::rows::{Block, Row};
use crate::Result;
use crate::table::heading::folded;
use crate::table::{Mark, Separator, refuse};

const ALL: [Separator; 6] = [
    Separator::None,
    Separator::Comma,
    Separator::Semicolon,
    Separator::Tab,
    Separator::Bar,
    Separator::Space,
];
/// Enough rows to pass the titles.
const ROWS: usize = 128;

struct Reading {
    separator: Separator,
    block: Block,
}

fn has_number(row: Row) -> bool {
    row.cells().any(|cell| Content::of(cell) == Content::Quantity)
}

fn is_split(row: Row) -> bool {
    row.raw_cells().nth(1).is_some()
}

/// Whether the cell looks like several.
fn is_unsplit(raw: &str, mark: Option<Mark>) -> bool {
    let cell = super::rows::bare(raw);
    let has_several = || {
        let mut words = cell.split_ascii_whitespace();
        cell.contains([',', ';', '|', '"']) || cell.contains(' ') && words.all(|word| is_number(word, None))
    };
    raw.contains('\t') || !is_number(cell, mark) && has_several() && Content::of(cell) != Content::Date
}

impl Reading {
    fn rows(&self) -> impl Iterator<Item = Row<'_>> {
        self.block.rows().filter(|row| !row.is_empty() && row.uncommented().is_none())
    }

    /// The line above the first numbers that this separator yields. Lines above that are titles.
    fn header_line(&self) -> Option<u64> {
        let yields = |row: Row| (self.separator == Separator::None || is_split(row)) && has_number(row);
        let first = self.rows().position(yields)?;
        self.rows().nth(first.saturating_sub(1)).map(|row| row.line)
    }

    fn names_found(&self, names: &HashSet<String>) -> usize {
        let found = |row: Row| {
            let cells = row.uncommented().unwrap_or(row).cells();
            cells.filter(|cell| names.contains(&folded(cell))).count()
        };
        if names.is_empty() { 0 } else { self.block.rows().map(found).max().unwrap_or(0).min(names.len()) }
    }

    fn unsplit_cells(&self, from_line: u64, mark: Option<Mark>) -> usize {
        let cells = self.rows().filter(|row| row.line >= from_line).flat_map(Row::raw_cells);
        cells.filter(|cell| is_unsplit(cell, mark)).count()
    }

    /// Whether a row of one cell is among the numbers or directly above them, as in a lone column.
    fn has_lone_cell(&self) -> bool {
        let mut pairs = self.rows().zip(self.rows().skip(1));
        let is_header =
            |(row, next): (Row, Row)| !is_split(row) && has_number(next) && next.line == row.line + 1;
        !self.splits_all_numbers() || pairs.any(is_header)
    }

    fn splits_all_numbers(&self) -> bool {
        self.rows().all(|row| is_split(row) || !has_number(row))
    }
}

/// `split` gives so many of the file's first rows under a separator.
pub fn choose(
    split: impl Fn(Separator, usize) -> Result<Block>,
    names: &HashSet<String>,
    mark: Option<Mark>,
) -> Result<Separator> {
    let readings = ALL.map(|separator| split(separator, ROWS).map(|block| Reading { separator, block }));
    let mut readings = readings.into_iter().collect::<Result<Vec<_>>>()?;
    let header_line = readings.iter().filter_map(Reading::header_line).min();
    if header_line.is_some() {
        readings.retain(|reading| reading.header_line().is_some());
    }
    let fit = |reading: &Reading| {
        (reading.names_found(names), Reverse(reading.unsplit_cells(header_line.unwrap_or(0), mark)))
    };
    let fits: Vec<_> =
        if readings.len() > 1 { readings.iter().map(fit).collect() } else { vec![Default::default()] };
    let best = fits.iter().max().copied().unwrap_or_default();
    let mut tied: Vec<_> =
        readings.iter().zip(fits).filter(|(_, fit)| *fit == best).map(|(reading, _)| reading).collect();
    if tied.len() > 1 {
        tied.retain(|reading| reading.separator != Separator::Space || reading.splits_all_numbers());
    }
    let is_named = best.0 > 0;
    match Vec::from_iter(tied.iter().map(|reading| reading.separator))[..] {
        [only] => Ok(only),
        // Without numbers, readings that tie do not differ.
        [first, ..] if header_line.is_none() => Ok(first),
        [Separator::None, ..] if is_named => Ok(Separator::None),
        [Separator::None, Separator::Comma] if mark == Some(Mark::Comma) => Ok(Separator::None),
        [Separator::None, Separator::Comma] if !tied[1].has_lone_cell() => Ok(Separator::Comma),
        [Separator::None, Separator::Comma] => refuse!(
            "the commas may be part of the numbers or stand between two columns; \
             choose `--decimal comma`, `--separator none` or `--separator comma`"
        ),
        [Separator::None, Separator::Space] => refuse!(
            "the spaces may mark thousands or stand between columns; choose `--separator none` or `--separator space`"
        ),
        ref several => {
            let option = |separator: &Separator| format!("`--separator {separator:?}`").to_lowercase();
            let options: Vec<_> = several.iter().map(option).collect();
            refuse!("its rows can be split in more than one way; choose {}", options.join(" or "))
        }
    }
}

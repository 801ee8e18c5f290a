//! Finding the separator, the header and the columns in the first rows of a CSV file.

use super::lines::{Row, Rows};
use super::number::{is_number, is_text};
use crate::Failure;

/// Of two that fit equally well, the first is taken: a comma may also be part of a number.
const SEPARATORS: [u8; 4] = *b"\t;|,";
/// How many rows may come before the header.
const MAX_TITLE_ROWS: usize = 100;
/// How many rows show what each column holds.
const SAMPLED_ROWS: usize = 1000;

pub struct Layout {
    pub separator: u8,
    pub header: Option<Row>,
    /// How many rows come before the data.
    pub skipped: usize,
    /// The first rows of the data.
    pub sample: Vec<Row>,
}

/// Letter case, runs of white space and a leading `#` or `'` do not tell names apart.
pub fn folded(name: &str) -> String {
    let words: Vec<_> = name.trim_start_matches(['#', '\'']).split_whitespace().collect();
    words.join(" ").to_lowercase()
}

fn first_rows(head: &[u8], separator: u8, count: usize) -> Vec<Row> {
    let (mut rows, mut row) = (Rows::new(head, separator), Row::default());
    std::iter::from_fn(|| rows.read(&mut row).ok()?.then(|| row.clone())).take(count).collect()
}

fn has_number(row: &Row) -> bool {
    row.cells().any(|cell| is_number(&cell))
}

impl Layout {
    fn new(head: &[u8], separator: u8, header: Option<usize>, skipped: usize) -> Self {
        let mut rows = first_rows(head, separator, skipped + SAMPLED_ROWS);
        let header = header.map(|position| rows[position].clone());
        Self { separator, header, skipped, sample: rows.split_off(skipped) }
    }

    /// The header is the row that has the most of `names`, and of those the widest.
    pub fn with_header(head: &[u8], names: &[&str]) -> Option<Self> {
        let names: Vec<_> = names.iter().map(|name| folded(name)).collect();
        let mut best = None;
        // A lone column has no separator, and its commas are most likely meant as one.
        for separator in SEPARATORS.into_iter().rev() {
            for (position, row) in first_rows(head, separator, MAX_TITLE_ROWS).iter().enumerate() {
                let cells: Vec<_> = row.cells().map(|cell| folded(&cell)).collect();
                let fit = (names.iter().filter(|name| cells.contains(name)).count(), row.filled());
                if fit.0 > 0 && best.is_none_or(|(best, _, _)| fit > best) {
                    best = Some((fit, separator, position));
                }
            }
        }
        best.map(|(_, separator, position)| Self::new(head, separator, Some(position), position + 1))
    }

    /// For a file that is read whole, and may have no header. That is the widest row of text above the data.
    pub fn guessed(head: &[u8]) -> Self {
        let splits = |&separator: &u8| {
            let rows = first_rows(head, separator, 2 * MAX_TITLE_ROWS);
            rows.iter().filter(|row| row.width() > 1 && has_number(row)).count()
        };
        let separator = SEPARATORS.into_iter().rev().max_by_key(splits).filter(|best| splits(best) > 0);
        let separator = separator.unwrap_or(b',');
        let rows = first_rows(head, separator, MAX_TITLE_ROWS);
        let is_words = |row: &Row| !has_number(row) && row.cells().any(|cell| is_text(&cell));
        let is_data = |k: &usize| {
            let is_label = rows[*k].cells().find(|cell| !cell.is_empty()).is_some_and(|cell| is_text(&cell));
            let above_header =
                || rows[*k..].iter().any(|row| is_words(row) && row.filled() > rows[*k].filled());
            rows[*k].filled() > 0 && !is_words(&rows[*k]) && !(is_label && above_header())
        };
        let start = (0..rows.len()).find(is_data).unwrap_or(rows.len());
        // A header may leave a column of row labels without a name. A title is narrower still.
        let least = rows.get(start).map_or(1, |row| row.filled().saturating_sub(1).max(row.filled().min(2)));
        let header = (0..start).filter(|&k| rows[k].filled() >= least).max_by_key(|&k| rows[k].filled());
        Self::new(head, separator, header, header.map_or(start, |position| position + 1))
    }

    /// The same, for a lone column whose commas are decimal marks.
    pub fn unseparated(self, head: &[u8]) -> Self {
        Self::new(head, SEPARATORS[0], self.header.map(|_| self.skipped - 1), self.skipped)
    }

    /// How many cells a row has.
    pub fn width(&self) -> usize {
        self.header.as_ref().or(self.sample.first()).map_or(0, Row::width)
    }

    pub fn names(&self) -> Vec<String> {
        self.header.iter().flat_map(Row::cells).map(Into::into).collect()
    }

    /// The position of the column with this name, if there is one.
    pub fn position(&self, name: &str) -> Result<Option<usize>, Failure> {
        let names = self.names();
        let matching =
            |same: &dyn Fn(&str) -> bool| Vec::from_iter((0..names.len()).filter(|&k| same(&names[k])));
        match (
            &matching(&|other| other == name.trim())[..],
            &matching(&|other| folded(other) == folded(name))[..],
        ) {
            (&[index], _) | ([], &[index]) => Ok(Some(index)),
            (_, []) => Ok(None),
            (_, all) => Err(format!("{} columns are named {name:?}", all.len()).into()),
        }
    }

    /// The error for a column that is not there.
    pub fn lacks(&self, name: &str) -> Failure {
        match (&self.header, self.sample.is_empty()) {
            (Some(_), _) => format!("there is no column {name:?}; the columns seem to be {:?}", self.names()),
            (None, false) => format!("there is no column {name:?}, and the file seems to have no header"),
            (None, true) => "the file is empty".into(),
        }
        .into()
    }
}

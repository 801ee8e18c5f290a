//! What each column is for, from its name and the first rows of data.
//!
//! | a column | holds |
//! | --- | --- |
//! | mostly of dates, or all of numbers such as 20240131, or named as in [`DATE_NAMES`] | dates |
//! | that is first and has no name, or is named as in [`LABEL_NAMES`] or as pandas names an index | labels |
//! | with text and no number | text |
//! | without a name or a filled cell | nothing |
//! | of any other kind | numbers |

use std::collections::HashSet;

use super::cell::{Content, Notation, is_digits, is_truth_word, truth};
use super::header::counts_from_zero;
use super::rows::Row;
use crate::table::heading::{Heading, folded};
use crate::table::{LabelColumn, Mark, ReadOptions, Separator, dates};

const DATE_NAMES: [&str; 7] =
    ["date", "dates", "datetime", "timestamp", "datadate", "trade_date", "trade date"];
const LABEL_NAMES: [&str; 2] = ["ticker", "symbol"];

pub fn is_date_name(name: &str) -> bool {
    DATE_NAMES.contains(&&*folded(name))
}

/// Whether a column of this name holds no data, even if its cells are numbers.
pub fn is_label_name(name: &str) -> bool {
    let name = folded(name);
    DATE_NAMES.contains(&&*name) || LABEL_NAMES.contains(&&*name) || name.starts_with("unnamed: 0")
}

#[derive(Clone, Copy, PartialEq)]
pub enum Role {
    Numbers,
    Dates,
    Labels,
    Text,
    Nothing,
}

/// The column that names the rows.
#[derive(Clone, Copy)]
pub struct Key {
    pub index: usize,
    pub is_dated: bool,
    /// The next column has each date's time of day.
    pub has_times: bool,
}

/// Counts of a column's sampled cells.
#[derive(Clone, Default)]
struct Tally {
    gaps: u32,
    quantities: u32,
    dates: u32,
    compact_dates: u32,
    texts: u32,
    mark: Option<Mark>,
    starts_with_truth: bool,
}

impl Tally {
    fn values(&self) -> u32 {
        self.quantities + self.dates + self.texts
    }

    fn add(&mut self, cell: &str) {
        let content = Content::of(cell);
        if self.values() == 0 && !matches!(content, Content::Empty | Content::Gap) {
            self.starts_with_truth = is_truth_word(cell) || content == Content::Text && truth(cell).is_some();
        }
        match content {
            Content::Empty => {}
            Content::Gap => self.gaps += 1,
            Content::Date => self.dates += 1,
            Content::Text => self.texts += 1,
            Content::Quantity => {
                self.quantities += 1;
                self.compact_dates += u32::from(dates::is_compact_date(cell));
                self.mark = self.mark.or_else(|| Mark::shown_by(cell));
            }
        }
    }
}

pub struct Roles {
    pub roles: Vec<Role>,
    pub notations: Vec<Notation>,
    pub key: Option<Key>,
    /// For each column, whether the sampled rows hold nothing but gaps.
    pub is_blank: Vec<bool>,
    /// For each column, whether they hold a number, even one that looks like a date.
    pub has_numbers: Vec<bool>,
    pub sampled_rows: usize,
}

impl Roles {
    pub fn of(heading: &Heading, data: &[Row], separator: Separator, options: &ReadOptions) -> Self {
        let mut tallies = vec![Tally::default(); heading.width];
        for row in data {
            tallies.iter_mut().zip(row.cells()).for_each(|(tally, cell)| tally.add(cell));
        }
        let cells = |index: usize| data.iter().map(move |row| row.cell(index));
        let chosen = match &options.labels {
            Some(LabelColumn::Named(name)) => heading.position(name).ok(),
            _ => None,
        };
        let is_used = |index: usize| {
            tallies[index].values() + tallies[index].gaps > 0 || !heading.name(index).is_empty()
        };
        let first = (0..heading.width).find(|&index| is_used(index));
        let role = |(index, tally): (usize, &Tally)| {
            let name = folded(heading.name(index));
            let values = tally.values();
            let is_index = first == Some(index)
                && !heading.rows.is_empty()
                && (heading.name(index).is_empty() || name == "index" && counts_from_zero(cells(index)));
            let is_beside_data = heading.width > 1;
            match () {
                _ if !is_used(index) => Role::Nothing,
                _ if 2 * tally.dates > values => Role::Dates,
                _ if is_beside_data
                    && values > 0
                    && (tally.compact_dates == values || DATE_NAMES.contains(&&*name)) =>
                {
                    Role::Dates
                }
                _ if is_beside_data && (is_index || is_label_name(&name)) || chosen == Some(index) => {
                    Role::Labels
                }
                _ if tally.quantities == 0 && values > 0 => Role::Text,
                _ => Role::Numbers,
            }
        };
        let roles: Vec<_> = tallies.iter().enumerate().map(role).collect();

        // Years order the rows as dates do, and are numbers too.
        let years = first.filter(|&index| {
            let mut seen = HashSet::new();
            heading.width > 1
                && folded(heading.name(index)) == "year"
                && cells(index).all(|cell| cell.len() == 4 && is_digits(cell) && seen.insert(cell))
        });
        let dated = roles.iter().position(|&role| role == Role::Dates).or(years);
        let labelled = first.filter(|&index| roles[index] == Role::Text);
        let labelled = roles.iter().rposition(|&role| role == Role::Labels).or(labelled);
        let key = chosen.or(dated).or(labelled).map(|index| {
            let is_dated = roles[index] == Role::Dates || years == Some(index);
            let has_times =
                is_dated && roles.get(index + 1) == Some(&Role::Text) && cells(index + 1).all(dates::is_time);
            Key { index, is_dated, has_times }
        });

        // Spreadsheets write semicolons where the decimal mark is a comma.
        let shows = |mark| tallies.iter().any(|tally| tally.mark == Some(mark));
        let is_doubtful = shows(Mark::Comma) || separator == Separator::Semicolon && !shows(Mark::Point);
        let notation = |tally: &Tally| match options.decimal.or(tally.mark) {
            _ if tally.starts_with_truth => Notation::Truths,
            Some(mark) => Notation::Known(mark),
            None if is_doubtful => Notation::Unknown,
            None => Notation::LikelyPoint,
        };
        Self {
            notations: tallies.iter().map(notation).collect(),
            roles,
            key,
            is_blank: tallies.iter().map(|tally| tally.values() == 0).collect(),
            has_numbers: tallies.iter().map(|tally| tally.quantities > 0).collect(),
            sampled_rows: data.len(),
        }
    }
}

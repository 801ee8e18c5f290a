//! The names of a file's columns.

use std::collections::{HashMap, HashSet};

use super::labels::Texts;
use super::{listed, quoted, refuse};
use crate::Result;

/// Letter case, runs of white space and a leading `#` or `'` do not tell names apart.
pub fn folded(name: &str) -> String {
    let words: Vec<_> = name.trim_start_matches(['#', '\'']).split_whitespace().collect();
    words.join(" ").to_lowercase()
}

/// The columns' names, and where the data starts.
#[derive(Clone)]
pub struct Heading {
    /// Each row of the header, all of one width. Most files have one.
    pub rows: Vec<Vec<String>>,
    pub data_line: u64,
    /// How many cells a row has.
    pub width: usize,
    by_name: HashMap<String, Vec<usize>>,
}

impl Heading {
    pub fn new(mut rows: Vec<Vec<String>>, data_line: u64, width: usize) -> Self {
        rows.iter_mut().for_each(|names| names.resize(width, String::new()));
        let mut by_name = HashMap::<_, Vec<_>>::new();
        for index in 0..width {
            for row in &rows {
                let columns = by_name.entry(folded(&row[index])).or_default();
                columns.extend(Some(index).filter(|index| columns.last() != Some(index)));
            }
        }
        Self { rows, data_line, width, by_name }
    }

    /// A column's name in the last row that gives it one.
    pub fn name(&self, index: usize) -> &str {
        self.rows.iter().rev().map(|row| &*row[index]).find(|name| !name.is_empty()).unwrap_or_default()
    }

    /// How messages refer to a column.
    pub fn describe(&self, index: usize) -> String {
        Some(self.name(index)).filter(|name| !name.is_empty()).map_or_else(|| (index + 1).to_string(), quoted)
    }

    pub fn has(&self, name: &str) -> bool {
        self.by_name.contains_key(&folded(name))
    }

    /// The columns that have this name in any row.
    pub fn positions(&self, name: &str) -> &[usize] {
        self.by_name.get(&folded(name)).map_or(&[], Vec::as_slice)
    }

    /// The names of these columns, from the last row that tells them apart.
    pub fn names_of(&self, columns: &[usize]) -> Option<Texts> {
        let is_distinct = |row: &&Vec<String>| {
            HashSet::<_>::from_iter(columns.iter().map(|&k| &row[k])).len() == columns.len()
        };
        let distinct = self.rows.iter().rfind(is_distinct);
        let mut texts = Texts::default();
        for &index in columns {
            match distinct {
                Some(row) => texts.push(&row[index]),
                None => texts.push(Vec::from_iter(self.rows.iter().map(|row| &*row[index])).join(" ").trim()),
            }
        }
        (!self.rows.is_empty()).then_some(texts)
    }

    pub fn position(&self, name: &str) -> Result<usize> {
        let alike = self.positions(name);
        let is_exact = |&index: &usize| self.rows.iter().any(|row| row[index] == name.trim());
        match (alike, &Vec::from_iter(alike.iter().copied().filter(is_exact))[..], self.rows.first()) {
            (&[index], ..) | (_, &[index], _) => Ok(index),
            ([_, ..], ..) => refuse!("{} columns are named {name:?}", alike.len()),
            (.., Some(names)) => {
                let names = listed(names.iter().map(String::as_str));
                refuse!("there is no column {name:?}; the columns seem to be [{names}]")
            }
            _ if self.width == 0 => refuse!("the file is empty"),
            _ => refuse!("there is no column {name:?}, and the file seems to have no header"),
        }
    }
}

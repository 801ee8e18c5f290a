//! The names or dates along one axis of an input, and whether two axes agree.

use std::collections::HashMap;

use rayon::prelude::*;

use super::csv::counts_from_zero;
use super::dates::{DateReader, Moment, count_key, is_compact_date};
use super::heading::folded;
use super::index::Scale;
use super::{DateOrder, listed, quoted, refuse};
use crate::Result;

/// The dates that one thread parses at a time.
const TASK_DATES: usize = 1 << 12;

/// Many short strings in one allocation.
#[derive(Clone, Debug, Default)]
pub struct Texts {
    joined: String,
    ends: Vec<usize>,
}

impl Texts {
    pub fn push(&mut self, text: &str) {
        self.joined.push_str(text);
        self.ends.push(self.joined.len());
    }

    pub fn get(&self, index: usize) -> &str {
        &self.joined[index.checked_sub(1).map_or(0, |before| self.ends[before])..self.ends[index]]
    }

    pub fn iter(&self) -> impl DoubleEndedIterator<Item = &str> + ExactSizeIterator {
        (0..self.len()).map(|index| self.get(index))
    }

    pub fn len(&self) -> usize {
        self.ends.len()
    }

    pub fn bytes(&self) -> usize {
        self.joined.len()
    }
}

impl<S: AsRef<str>> FromIterator<S> for Texts {
    fn from_iter<I: IntoIterator<Item = S>>(all: I) -> Self {
        let mut texts = Self::default();
        all.into_iter().for_each(|text| texts.push(text.as_ref()));
        texts
    }
}

/// Texts as dates, under one order of day and month.
pub struct Reading {
    pub keys: Vec<i128>,
    /// Whether the other order might read them otherwise.
    pub used_order: bool,
    pub scale: Scale,
}

impl Reading {
    /// An error is the first row without a date.
    pub fn of(texts: &Texts, order: DateOrder) -> Result<Self, usize> {
        let first = texts.iter().next().unwrap_or_default();
        if count_key(first).is_some() && !is_compact_date(first) {
            let keys = texts.iter().enumerate().map(|(row, text)| count_key(text).ok_or(row));
            return Ok(Self {
                keys: keys.collect::<Result<_, _>>()?,
                used_order: false,
                scale: Scale::Count,
            });
        }
        let read = |start: usize| {
            let mut reader = DateReader::new(order);
            let rows = start..texts.len().min(start + TASK_DATES);
            let moments = rows.map(|row| reader.read(texts.get(row)).ok_or(row));
            Ok((moments.collect::<Result<Vec<Moment>, usize>>()?, reader.used_order))
        };
        let parts: Vec<Result<_, usize>> = match texts.len() > TASK_DATES {
            true => (0..texts.len()).into_par_iter().step_by(TASK_DATES).map(read).collect(),
            false => vec![read(0)],
        };
        let parts = parts.into_iter().collect::<Result<Vec<_>, _>>()?;
        let moments = || parts.iter().flat_map(|(moments, _)| moments);
        // Days are the same days in every time zone.
        let in_utc = !moments().all(|moment| moment.is_midnight());
        Ok(Self {
            keys: moments().map(|moment| moment.key(in_utc)).collect(),
            used_order: parts.iter().any(|&(_, used)| used),
            scale: if in_utc && moments().any(|moment| moment.has_offset()) {
                Scale::Utc
            } else {
                Scale::Clock
            },
        })
    }
}

#[derive(Clone, Debug)]
pub struct Labels {
    /// The name of their column.
    pub name: String,
    pub texts: Texts,
    /// For dates, each one's key. There are two lists while the day and the month could be swapped.
    pub readings: Vec<Vec<i128>>,
}

/// How a second axis stands to a first.
pub enum Agreement {
    Same,
    /// Its labels are the first's when taken in this order.
    Reordered(Vec<usize>),
}

impl Labels {
    pub fn of_rows(name: &str, texts: Texts) -> Self {
        Self { name: name.into(), texts, readings: Vec::new() }
    }

    /// Names such as `0, 1` or `m_0, m_1` only say where a column stands, and are no labels.
    pub fn of_columns(texts: Texts) -> Option<Self> {
        let are_positions =
            counts_from_zero(texts.iter().map(|name| name.rsplit('_').next().unwrap_or(name)));
        (!are_positions).then(|| Self::of_rows("", texts))
    }

    pub fn len(&self) -> usize {
        self.texts.len()
    }

    pub fn is_dated(&self) -> bool {
        !self.readings.is_empty()
    }

    /// Whether they count the rows, from 0 as in pandas or from 1 as in R.
    pub fn are_positions(&self) -> bool {
        let start = self.texts.iter().next().filter(|&first| first == "1").map(|_| "0");
        !self.is_dated() && counts_from_zero(start.into_iter().chain(self.texts.iter()))
    }

    /// The labels at these positions.
    pub fn select(&self, positions: &[usize]) -> Self {
        let mut texts = Texts::default();
        positions.iter().for_each(|&position| texts.push(self.texts.get(position)));
        let pick = |keys: &Vec<i128>| positions.iter().map(|&position| keys[position]).collect();
        Self { name: self.name.clone(), texts, readings: self.readings.iter().map(pick).collect() }
    }

    /// Reads them as dates, and returns their positions from the oldest on. `lines` are for messages.
    pub fn read_dates(&mut self, lines: &[u64], chosen: Option<DateOrder>) -> Result<Vec<usize>> {
        const AS_THEY_STAND: &str = "or take the rows as they stand with `--labels none`";
        let readings = match Reading::of(&self.texts, chosen.unwrap_or(DateOrder::DayFirst)) {
            first if chosen.is_some() || matches!(first, Ok(Reading { used_order: false, .. })) => {
                vec![first]
            }
            first => vec![first, Reading::of(&self.texts, DateOrder::MonthFirst)],
        };
        let unread = readings.iter().filter_map(|reading| reading.as_ref().err().copied()).max();
        self.readings = readings.into_iter().filter_map(|reading| Some(reading.ok()?.keys)).collect();
        if let Some(row) = unread.filter(|_| self.readings.is_empty()) {
            let line = lines[row];
            let text = quoted(self.texts.get(row));
            refuse!(
                "line {line}: {text} is not a date like those above, or like 2024-01-31; mend it, {AS_THEY_STAND}"
            );
        }
        let keys = &self.readings[0];
        let mut order: Vec<_> = (0..self.len()).collect();
        order.sort_by_key(|&row| keys[row]);
        if let Some(pair) = order.windows(2).find(|pair| keys[pair[0]] == keys[pair[1]]) {
            let first = lines[pair[0]];
            let second = lines[pair[1]];
            let date = quoted(self.texts.get(pair[0]));
            refuse!(
                "the date {date} is repeated, on lines {first} and {second}, so the rows are not one series; \
                 declare a `frame` for a long file, give each ticker a column, \
                 name the rows' labels with `--labels COLUMN`, {AS_THEY_STAND}"
            );
        }
        let is_swapped = |pair: &&[usize]| self.readings.iter().any(|keys| keys[pair[0]] > keys[pair[1]]);
        if let Some(pair) = order.windows(2).find(is_swapped) {
            let [one, other] =
                [0, 1].map(|k| format!("{} on line {}", quoted(self.texts.get(pair[k])), lines[pair[k]]));
            refuse!(
                "either of the dates {one} and {other} may be the earlier; choose `--dates day-first` or `--dates month-first`"
            );
        }
        Ok(order)
    }

    /// Whether `other` has the same dates as the newest of these.
    pub fn ends_with_dates(&self, other: &Self) -> bool {
        self.readings.iter().any(|own| other.readings.iter().any(|theirs| own.ends_with(theirs)))
    }

    /// How `other`, which is no longer, agrees with these. With `is_cut`, it may lack the first ones.
    ///
    /// # Errors
    /// What differs. `sides` names the two axes.
    pub fn agreement(&self, other: &Self, is_cut: bool, sides: [&str; 2]) -> Result<Agreement, String> {
        let may_agree = is_cut || self.len() == other.len();
        if self.is_dated() && other.is_dated() {
            return match may_agree && self.ends_with_dates(other) {
                true => Ok(Agreement::Same),
                false => Err(differences([self, other], [&self.readings[0], &other.readings[0]], sides)),
            };
        }
        let names = [self, other].map(|labels| Vec::from_iter(labels.texts.iter().map(folded)));
        if may_agree && names[0].ends_with(&names[1]) {
            return Ok(Agreement::Same);
        }
        let mut positions = [HashMap::new(), HashMap::new()];
        for (side, labels) in [self, other].into_iter().enumerate() {
            for (position, name) in names[side].iter().enumerate() {
                if positions[side].insert(name, position).is_some() {
                    return Err(format!("{} repeat {}", sides[side], quoted(labels.texts.get(position))));
                }
            }
        }
        match names[0].iter().map(|name| positions[1].get(name).copied()).collect() {
            Some(order) => Ok(Agreement::Reordered(order)),
            None => Err(differences([self, other], [&names[0], &names[1]], sides)),
        }
    }
}

/// The labels that only one side has, the newest first if they are dates.
fn differences<K: Eq + std::hash::Hash>(labels: [&Labels; 2], keys: [&[K]; 2], sides: [&str; 2]) -> String {
    let only_in = |side: usize| {
        let others: std::collections::HashSet<_> = keys[1 - side].iter().collect();
        let mut own: Vec<_> = (0..keys[side].len()).filter(|&k| !others.contains(&keys[side][k])).collect();
        if labels[side].is_dated() {
            own.reverse();
        }
        let texts = listed(own.iter().map(|&k| labels[side].texts.get(k)));
        (!own.is_empty()).then(|| format!("only {} have {texts}", sides[side]))
    };
    Vec::from_iter((0..2).filter_map(only_in)).join(", and ")
}

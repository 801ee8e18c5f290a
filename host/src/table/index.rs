//! The labels along one axis of a table.

use std::collections::HashMap;

use super::dates::{DAY, clock_at};
use super::labels::{Labels, Reading, Texts};
use super::{DateOrder, quoted, refuse};
use crate::Result;

/// What the dates of an [`Index`] are measured by.
#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord)]
#[non_exhaustive]
pub enum Scale {
    /// Days, or times without a zone.
    Clock,
    /// Times that had a zone or an offset.
    Utc,
    /// Plain numbers that order the rows, such as years. Each counts as that many seconds.
    Count,
}

/// Distinct dates or names: the labels of a [`Table`](super::Table)'s rows or columns.
#[derive(Clone, Debug)]
pub struct Index {
    name: String,
    texts: Texts,
    dates: Option<Dates>,
}

#[derive(Clone, Debug)]
struct Dates {
    keys: Vec<i128>,
    scale: Scale,
}

/// Two indexes are equal if they have the same dates or names in the same order, whatever they are called.
impl PartialEq for Index {
    fn eq(&self, other: &Self) -> bool {
        self.nanoseconds() == other.nanoseconds() && (self.is_dated() || self.labels().eq(other.labels()))
    }
}

impl Index {
    /// Names, such as tickers. `name` is the heading of their column, and may be empty.
    ///
    /// # Errors
    /// If one is repeated.
    pub fn of_names(name: &str, names: impl IntoIterator<Item = impl AsRef<str>>) -> Result<Self> {
        Self::named(name, names.into_iter().collect()).distinct()
    }

    /// Dates as people write them. `order` says how to read `01/02/2024`.
    ///
    /// # Errors
    /// If one is no date, can be read in two ways, or is repeated.
    pub fn of_dates(
        name: &str,
        dates: impl IntoIterator<Item = impl AsRef<str>>,
        order: Option<DateOrder>,
    ) -> Result<Self> {
        let texts = dates.into_iter().collect();
        let reading = read_dates(&texts, order, |position| format!("position {position}"))?;
        Self::dated(name, reading.keys, reading.scale, texts)?.distinct()
    }

    /// Dates as nanoseconds since 1970.
    ///
    /// # Errors
    /// If one is repeated, or beyond the year 9999.
    pub fn of_nanoseconds(name: &str, nanoseconds: Vec<i128>, scale: Scale) -> Result<Self> {
        let counts = nanoseconds.iter().filter(|_| scale == Scale::Count);
        let texts = counts.map(|&key| (key as f64 / 1e9).to_string()).collect();
        Self::dated(name, nanoseconds, scale, texts)?.distinct()
    }

    /// The heading of the labels' column, which may be empty.
    pub fn name(&self) -> &str {
        &self.name
    }

    /// How many labels it has.
    pub fn len(&self) -> usize {
        self.texts.len()
    }

    /// Whether it has none.
    pub fn is_empty(&self) -> bool {
        self.len() == 0
    }

    /// A label as text. A date is spelt as in ISO 8601, however it was written.
    ///
    /// # Panics
    /// If `position` is not below the length.
    pub fn label(&self, position: usize) -> &str {
        self.texts.get(position)
    }

    /// Each [label](Self::label) in order.
    pub fn labels(&self) -> impl ExactSizeIterator<Item = &str> {
        self.texts.iter()
    }

    /// For dates, the nanoseconds from the start of 1970 to each.
    pub fn nanoseconds(&self) -> Option<&[i128]> {
        self.dates.as_ref().map(|dates| &*dates.keys)
    }

    /// For dates, what they are measured by.
    pub fn scale(&self) -> Option<Scale> {
        self.dates.as_ref().map(|dates| dates.scale)
    }

    pub(super) fn is_dated(&self) -> bool {
        self.dates.is_some()
    }

    /// Names that the caller knows to be distinct.
    pub(super) fn named(name: &str, texts: Texts) -> Self {
        Self { name: name.into(), texts, dates: None }
    }

    /// Dates that the caller knows to be distinct. Only counts keep their `texts`.
    pub(super) fn dated(name: &str, keys: Vec<i128>, scale: Scale, mut texts: Texts) -> Result<Self> {
        if scale != Scale::Count {
            let are_days = scale == Scale::Clock && keys.iter().all(|key| key % DAY == 0);
            let zone = if scale == Scale::Utc { "Z" } else { "" };
            texts = Texts::default();
            for &key in &keys {
                match clock_at(key) {
                    Some(clock) if are_days => texts.push(&clock.date().to_string()),
                    Some(clock) => texts.push(&format!("{} {}{zone}", clock.date(), clock.time())),
                    None => refuse!("{key} nanoseconds from 1970 are beyond the calendar"),
                }
            }
        }
        Ok(Self { name: name.into(), texts, dates: Some(Dates { keys, scale }) })
    }

    fn distinct(self) -> Result<Self> {
        let mut seen = HashMap::new();
        for (position, label) in self.labels().enumerate() {
            let key = self.nanoseconds().map_or(Err(label), |keys| Ok(keys[position]));
            if let Some(first) = seen.insert(key, position) {
                refuse!(
                    "the label {} is repeated, at positions {first} and {position} from 0",
                    quoted(label)
                );
            }
        }
        Ok(self)
    }

    /// The last `count` labels.
    pub(super) fn newest(&self, count: usize) -> Self {
        let start = self.len() - count;
        let dates = self.dates.as_ref().map(|dates| Dates { keys: dates.keys[start..].into(), ..*dates });
        Self { name: self.name.clone(), texts: self.labels().skip(start).collect(), dates }
    }

    /// The labels of a vector's file. Dates that have two readings stay as they were written.
    pub(super) fn of_labels(labels: &Labels, order: Option<DateOrder>) -> Self {
        let dated = Self::of_dates(&labels.name, labels.texts.iter(), order);
        dated.unwrap_or_else(|_| Self::named(&labels.name, labels.texts.clone()))
    }

    pub(super) fn to_labels(&self) -> Labels {
        let readings = Vec::from_iter(self.nanoseconds().map(Vec::from));
        Labels { name: self.name.clone(), texts: self.texts.clone(), readings }
    }
}

/// The one way to read these texts as dates. `place` says where a text stands.
pub fn read_dates(
    texts: &Texts,
    chosen: Option<DateOrder>,
    place: impl Fn(usize) -> String,
) -> Result<Reading> {
    let first = Reading::of(texts, chosen.unwrap_or(DateOrder::DayFirst));
    let is_settled = chosen.is_some() || first.as_ref().is_ok_and(|reading| !reading.used_order);
    let second = if is_settled { Err(0) } else { Reading::of(texts, DateOrder::MonthFirst) };
    match (first, second) {
        (Ok(first), Ok(second)) => match first.keys.iter().zip(&second.keys).position(|(a, b)| a != b) {
            Some(at) => refuse!(
                "{}: the date {} is ambiguous, as it can be read in two ways; \
                 choose `--dates day-first` or `--dates month-first`",
                place(at),
                quoted(texts.get(at))
            ),
            None => Ok(first),
        },
        (Ok(reading), _) | (_, Ok(reading)) => Ok(reading),
        (Err(first), Err(second)) => {
            let at = first.max(second);
            refuse!(
                "{}: {} is not a date like those above, or like 2024-01-31",
                place(at),
                quoted(texts.get(at))
            )
        }
    }
}

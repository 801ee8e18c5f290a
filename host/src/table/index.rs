//! The labels along one axis of a table.

use std::collections::HashMap;
use std::sync::OnceLock;

use super::dates::{DAY, clock_at, is_compact_date, is_date};
use super::labels::{Labels, Reading, Texts};
use super::{DateOrder, ReadOptions, quoted, refuse};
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
    /// Dates are spelt when they are first asked for, which takes far longer than joining them.
    texts: OnceLock<Texts>,
    dates: Option<Dates>,
}

#[derive(Clone, Debug)]
struct Dates {
    keys: Vec<i128>,
    scale: Scale,
    /// Whether they are spelt without a time.
    are_days: bool,
}

impl Dates {
    fn spelt(&self, key: i128) -> String {
        let zone = if self.scale == Scale::Utc { "Z" } else { "" };
        match clock_at(key).filter(|_| self.scale != Scale::Count) {
            Some(clock) if self.are_days => clock.date().to_string(),
            Some(clock) => format!("{} {}{zone}", clock.date(), clock.time()),
            None => (key as f64 / 1e9).to_string(),
        }
    }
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

    /// [Dates](Self::of_dates) if all the texts look like dates, and else [names](Self::of_names). Plain digits are names
    /// unless they spell days such as 20240131, since tickers may be digits too.
    ///
    /// # Errors
    /// As for those two.
    pub fn of_texts(name: &str, texts: &[impl AsRef<str> + Sync], options: &ReadOptions) -> Result<Self> {
        let is_day =
            |text: &str| if text.parse::<f64>().is_ok() { is_compact_date(text) } else { is_date(text) };
        if texts.is_empty() || !texts.iter().all(|text| is_day(text.as_ref())) {
            return Self::of_names(name, texts);
        }
        options.start_threads()?.enter(|| Self::of_dates(name, texts, options.dates))
    }

    /// Dates as nanoseconds since 1970.
    ///
    /// # Errors
    /// If one is repeated, or beyond the year 9999.
    pub fn of_nanoseconds(name: &str, nanoseconds: Vec<i128>, scale: Scale) -> Result<Self> {
        Self::dated(name, nanoseconds, scale, Texts::default())?.distinct()
    }

    /// The heading of the labels' column, which may be empty.
    pub fn name(&self) -> &str {
        &self.name
    }

    /// How many labels it has.
    pub fn len(&self) -> usize {
        self.nanoseconds().map_or_else(|| self.texts().len(), <[_]>::len)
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
        self.texts().get(position)
    }

    /// Each [label](Self::label) in order.
    pub fn labels(&self) -> impl ExactSizeIterator<Item = &str> {
        self.texts().iter()
    }

    fn texts(&self) -> &Texts {
        self.texts.get_or_init(|| {
            self.dates.iter().flat_map(|dates| dates.keys.iter().map(|&key| dates.spelt(key))).collect()
        })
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
        Self { name: name.into(), texts: texts.into(), dates: None }
    }

    /// Dates that the caller knows to be distinct. Only counts keep their `texts`, if they have any.
    pub(super) fn dated(name: &str, keys: Vec<i128>, scale: Scale, texts: Texts) -> Result<Self> {
        let mut ends = keys.iter().min().into_iter().chain(keys.iter().max());
        if let Some(key) = ends.find(|&&key| scale != Scale::Count && clock_at(key).is_none()) {
            refuse!("{key} nanoseconds from 1970 are beyond the calendar");
        }
        let are_days = scale == Scale::Clock && keys.iter().all(|key| key % DAY == 0);
        let texts = if scale == Scale::Count && texts.len() > 0 { texts.into() } else { OnceLock::new() };
        Ok(Self { name: name.into(), texts, dates: Some(Dates { keys, scale, are_days }) })
    }

    fn distinct(self) -> Result<Self> {
        if self.nanoseconds().is_some_and(|keys| keys.is_sorted_by(|a, b| a < b)) {
            return Ok(self);
        }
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
        let spelt = self.texts.get().map(|texts| Texts::from_iter(texts.iter().skip(start)));
        Self { name: self.name.clone(), texts: spelt.map(OnceLock::from).unwrap_or_default(), dates }
    }

    /// The labels of a vector's file. Dates that have two readings stay as they were written.
    pub(super) fn of_labels(labels: &Labels, order: Option<DateOrder>) -> Self {
        let dated = Self::of_dates(&labels.name, labels.texts.iter(), order);
        dated.unwrap_or_else(|_| Self::named(&labels.name, labels.texts.clone()))
    }

    pub(super) fn to_labels(&self) -> Labels {
        let readings = Vec::from_iter(self.nanoseconds().map(Vec::from));
        Labels { name: self.name.clone(), texts: self.texts().clone(), readings }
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

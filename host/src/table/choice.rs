//! Which columns of a file are an input's keys, and which its cells.

use super::csv::{Role, is_date_name};
use super::heading::folded;
use super::records::{Field, Schema};
use super::source::Wanted;
use super::{LabelColumn, ReadOptions, listed, refuse};
use crate::Result;

/// Names of a column of assets. One of the first list is preferred to one of the second.
const ASSET_NAMES: [&[&str]; 2] = [
    &["ticker", "tickers", "symbol", "asset", "instrument"],
    &[
        "code",
        "ts_code",
        "stock",
        "stock_id",
        "stock_code",
        "asset_id",
        "security",
        "security_id",
        "sid",
        "secid",
        "permno",
        "gvkey",
        "tic",
        "isin",
        "cusip",
        "sedol",
        "ric",
        "figi",
        "order_book_id",
    ],
];
pub const ASK_FOR_KEYS: &str = "name the two key columns with `--keys DATE,ASSET`";

/// The columns that say where a row's cells belong.
#[derive(Clone, Copy, Default, PartialEq)]
pub struct Keys {
    pub rows: Option<usize>,
    pub is_dated: bool,
    /// In a long file, the column of assets.
    pub assets: Option<usize>,
    /// Only its being the one column of text speaks for that column.
    pub is_guess: bool,
}

pub struct Choice {
    pub keys: Keys,
    pub field: Field,
}

/// The columns that could hold assets.
struct Candidates {
    columns: Vec<usize>,
    is_guess: bool,
}

impl Schema {
    pub fn names(&self, columns: &[usize]) -> String {
        listed(columns.iter().map(|&index| self.heading.name(index)))
    }

    fn matching(&self, test: impl Fn(usize) -> bool) -> Vec<usize> {
        (0..self.roles.len()).filter(|&index| test(index)).collect()
    }

    /// Whether the column is what pandas saves of an index without a name.
    pub fn is_unnamed(&self, index: usize) -> bool {
        let name = folded(self.heading.name(index));
        name.is_empty() || name == "index" || name.starts_with("unnamed: ")
    }

    fn asset_candidates(&self, taken: &[usize]) -> Candidates {
        let is_free = |index: usize| !taken.contains(&index) && self.roles[index] != Role::Dates;
        for names in ASSET_NAMES {
            let columns = self.matching(|index| {
                let name = self.heading.name(index);
                let is_ticker = self.roles[index] == Role::Numbers
                    && name.len() <= 4
                    && !name.contains(char::is_lowercase);
                is_free(index) && !is_ticker && names.contains(&&*folded(name).replace(' ', "_"))
            });
            if !columns.is_empty() {
                return Candidates { columns, is_guess: false };
            }
        }
        let is_text = |index: usize| match self.roles[index] {
            Role::Text => true,
            Role::Labels => !self.is_unnamed(index),
            _ => self.heading.name(index) == "id",
        };
        Candidates { columns: self.matching(|index| is_free(index) && is_text(index)), is_guess: true }
    }

    /// The columns that the source names, or else the one that has the input's name.
    fn named(&self, wanted: &Wanted, is_line: bool) -> Result<Option<Vec<usize>>> {
        let heading = &self.heading;
        let name = wanted.columns.unwrap_or(wanted.input);
        Ok(Some(match wanted.columns {
            // Under a header of several rows, a field such as `Close` has a column for each asset.
            _ if !is_line && heading.rows.len() > 1 && heading.has(name) => heading.positions(name).into(),
            _ if heading.has(name) => vec![heading.position(name)?],
            Some(names) if !is_line => {
                names.split(',').map(|name| heading.position(name)).collect::<Result<_>>()?
            }
            Some(name) => vec![heading.position(name)?],
            None => return Ok(None),
        }))
    }

    /// The columns of numbers beside the keys, or those of text if there are none.
    fn unnamed(&self, keys: &[Option<usize>]) -> Vec<usize> {
        let with = |roles: &[Role]| {
            self.matching(|index| roles.contains(&self.roles[index]) && !keys.contains(&Some(index)))
        };
        let numbers = with(&[Role::Numbers]);
        if numbers.iter().all(|&index| self.is_blank[index]) {
            with(&[Role::Numbers, Role::Text])
        } else {
            numbers
        }
    }

    fn choice(&self, keys: Keys, columns: Vec<usize>, is_whole: bool) -> Choice {
        let is_text = columns.iter().all(|&index| self.roles[index] != Role::Numbers || self.is_blank[index])
            && columns.iter().any(|&index| matches!(self.roles[index], Role::Text | Role::Labels));
        Choice { keys, field: Field { columns, is_text, is_whole } }
    }

    /// The column of dates: the one that `--labels` names, or that has a name such as `date`, or the first.
    fn dates(&self, options: &ReadOptions) -> Option<usize> {
        if self.labels_are_chosen(options) {
            return self.key.filter(|&key| self.roles[key] == Role::Dates);
        }
        let dated = self.matching(|index| self.roles[index] == Role::Dates);
        let first = self.key.filter(|key| dated.contains(key));
        first
            .filter(|&key| key == 0 || self.is_unnamed(key))
            .or_else(|| dated.iter().copied().find(|&index| is_date_name(self.heading.name(index))).or(first))
    }

    fn labels_are_chosen(&self, options: &ReadOptions) -> bool {
        matches!(&options.labels, Some(LabelColumn::Named(name)) if self.heading.has(name))
    }

    /// The keys, if the file is long.
    fn long_keys(&self, named: Option<&[usize]>, options: &ReadOptions) -> Result<Option<Keys>> {
        let keys =
            |date, asset, is_guess| Keys { rows: Some(date), is_dated: true, assets: Some(asset), is_guess };
        if let Some(chosen) = &options.keys
            && self.heading.has(&chosen.date)
            && self.heading.has(&chosen.asset)
        {
            return Ok(Some(keys(
                self.heading.position(&chosen.date)?,
                self.heading.position(&chosen.asset)?,
                false,
            )));
        }
        let Candidates { columns, is_guess } = self.asset_candidates(named.unwrap_or(&[]));
        let numbers =
            || self.matching(|index| self.roles[index] == Role::Numbers && !columns.contains(&index));
        let is_one_field = named.map_or_else(|| !is_guess || numbers().len() == 1, |named| named.len() == 1);
        let Some(date) = self.dates(options).filter(|_| is_one_field && !columns.is_empty()) else {
            return Ok(None);
        };
        let dated = self.matching(|index| self.roles[index] == Role::Dates);
        let is_plain = dated.len() == 1
            || self.labels_are_chosen(options)
            || self.is_unnamed(date)
            || self.matching(|index| is_date_name(self.heading.name(index))) == [date];
        match columns[..] {
            _ if !is_plain => {
                refuse!("any of the columns {} may hold the dates; {ASK_FOR_KEYS}", self.names(&dated))
            }
            [asset] => Ok(Some(keys(date, asset, is_guess))),
            _ => refuse!("any of the columns {} may hold the assets; {ASK_FOR_KEYS}", self.names(&columns)),
        }
    }

    /// The column that names the rows of a wide file.
    fn wide_keys(&self, named: Option<&[usize]>, options: &ReadOptions) -> Keys {
        let taken = named.unwrap_or(&[]);
        let by_name = |rows| Keys { rows, ..Keys::default() };
        let assets = self.asset_candidates(taken);
        let asset = assets.columns.first().copied().filter(|_| !assets.is_guess);
        let key = self.key.filter(|key| !taken.contains(key) && self.roles.len() > 1);
        match self.dates(options) {
            // A list of assets may say beside each when it was listed.
            Some(date)
                if !self.labels_are_chosen(options)
                    && !is_date_name(self.heading.name(date))
                    && asset.is_some_and(|asset| asset < date)
                    && taken.iter().any(|&index| self.roles[index] == Role::Text) =>
            {
                by_name(asset)
            }
            Some(date) => Keys { is_dated: true, ..by_name(Some(date)) },
            None if self.labels_are_chosen(options) => by_name(key),
            // Beside pandas' positions, the one column of text says more.
            None if asset.is_none()
                && !taken.is_empty()
                && assets.columns.len() == 1
                && key.is_some_and(|key| self.is_unnamed(key)) =>
            {
                by_name(Some(assets.columns[0]))
            }
            None => by_name(asset.filter(|_| self.roles.len() > 1).or(key)),
        }
    }

    /// `is_line` says that one column is wanted, and not a frame.
    pub fn choose(&self, wanted: &Wanted, is_line: bool, options: &ReadOptions) -> Result<Choice> {
        if self.roles.is_empty() {
            refuse!("the file is empty");
        }
        let named = self.named(wanted, is_line)?;
        let uses_labels = options.labels != Some(LabelColumn::None);
        let long = if uses_labels && !is_line { self.long_keys(named.as_deref(), options)? } else { None };
        // A wide frame may have an asset that is named as the input is.
        let is_frame = wanted.kind.is_some_and(|kind| kind.rank() == 2);
        let is_field = wanted.columns.is_some() || long.is_some() || !is_frame || self.heading.rows.len() > 1;
        let named = named.filter(|_| is_field);
        let keys = long.unwrap_or_else(|| self.wide_keys(named.as_deref(), options));
        let is_whole = named.is_none();
        let columns = named.unwrap_or_else(|| self.unnamed(&[keys.rows, keys.assets]));
        if columns.is_empty() {
            refuse!("no column holds numbers");
        }
        if columns.len() > 1 && (long.is_some() || is_line && self.sampled_rows != 1) {
            match self.heading.rows.is_empty() {
                true => refuse!("it has {} columns, and a series has one", columns.len()),
                false => refuse!("choose one of the columns {}, as in FILE:COLUMN", self.names(&columns)),
            }
        }
        Ok(self.choice(if uses_labels { keys } else { Keys::default() }, columns, is_whole))
    }
}

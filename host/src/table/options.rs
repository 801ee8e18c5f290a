//! The choices that a file may leave open.

use std::str::FromStr;

use crate::threads::{Threads, checked_count};
use crate::{CpuOptions, Error, ErrorKind, Result};

/// How files are read. `None` leaves a choice to the file, which is refused if it does not settle it.
#[derive(Clone, Debug)]
#[non_exhaustive]
pub struct ReadOptions {
    /// What to do with gaps, in place of refusing them.
    pub missing: Option<Missing>,
    /// The decimal mark.
    pub decimal: Option<Mark>,
    /// What stands between cells.
    pub separator: Option<Separator>,
    /// Where the columns' names are.
    pub header: Option<Header>,
    /// Which column names the rows.
    pub labels: Option<LabelColumn>,
    /// The key columns of long files.
    pub keys: Option<KeyColumns>,
    /// How to read a date such as 01/02/2024.
    pub dates: Option<DateOrder>,
    /// The most bytes that reading one file may take.
    pub memory_limit: usize,
    /// How many threads parse a file. The default is one for each core.
    pub threads: Option<usize>,
}

impl Default for ReadOptions {
    fn default() -> Self {
        Self {
            missing: None,
            decimal: None,
            separator: None,
            header: None,
            labels: None,
            keys: None,
            dates: None,
            threads: None,
            memory_limit: CpuOptions::DEFAULT_MEMORY_LIMIT,
        }
    }
}

impl ReadOptions {
    pub(super) fn start_threads(&self) -> Result<Threads> {
        Threads::start(checked_count(self.threads)?)
    }
}

/// Refuses a file that needs more bytes than `limit`.
pub(super) fn check_memory(needed: usize, limit: usize) -> Result<()> {
    if needed > limit {
        let message = format!("its data needs more than {} MiB; raise `--memory-limit`", limit >> 20);
        return Err(ErrorKind::TooLarge(message).into());
    }
    Ok(())
}

/// What to do with an empty cell or a NaN.
#[derive(Clone, Copy, Debug, PartialEq)]
#[cfg_attr(feature = "cli", derive(clap::ValueEnum))]
pub enum Missing {
    /// Drop the row from its file, and from the files that it is combined with
    Drop,
    /// Read a gap as 0, and give the input NAME_mask, or the one boolean vector left without data,
    /// true where nothing is missing. In a batch, give the row invalid outputs
    Mask,
}

/// A decimal mark.
#[derive(Clone, Copy, Debug, PartialEq)]
#[cfg_attr(feature = "cli", derive(clap::ValueEnum))]
pub enum Mark {
    /// 1,234.5
    Point,
    /// 1.234,5
    Comma,
}

/// What stands between the cells of a row.
#[derive(Clone, Copy, Debug, PartialEq)]
#[cfg_attr(feature = "cli", derive(clap::ValueEnum))]
#[repr(u8)]
pub enum Separator {
    /// Nothing: the file has one column
    None = 0,
    /// `,`
    #[cfg_attr(feature = "cli", value(alias = ","))]
    Comma = b',',
    /// `;`
    #[cfg_attr(feature = "cli", value(alias = ";"))]
    Semicolon = b';',
    /// A tab
    Tab = b'\t',
    /// `|`
    #[cfg_attr(feature = "cli", value(alias = "|"))]
    Bar = b'|',
    /// One or more spaces
    Space = b' ',
}

/// Which of two numbers in a date is the day.
#[derive(Clone, Copy, Debug, PartialEq)]
#[cfg_attr(feature = "cli", derive(clap::ValueEnum))]
pub enum DateOrder {
    /// 31/01/2024
    DayFirst,
    /// 01/31/2024
    MonthFirst,
}

/// Where the columns' names are. It is parsed from `none` or a line's number.
#[derive(Clone, Copy, Debug, PartialEq)]
pub enum Header {
    /// A first row that could be names or data is data.
    None,
    /// On this line, counted from 1. The lines above it are skipped.
    Line(u64),
}

impl FromStr for Header {
    type Err = Error;

    fn from_str(text: &str) -> Result<Self> {
        match text.parse() {
            Ok(line @ 1..) => Ok(Self::Line(line)),
            _ if text.eq_ignore_ascii_case("none") => Ok(Self::None),
            _ => Err(Error::malformed("expected `none`, or the number of a line from 1")),
        }
    }
}

/// Which column names the rows. It is parsed from `none` or a column's name.
#[derive(Clone, Debug, PartialEq)]
pub enum LabelColumn {
    /// No labels count: rows and columns are taken as they stand, and inputs meet by position.
    None,
    /// The column of this name, in each file that has one.
    Named(String),
}

impl From<&str> for LabelColumn {
    fn from(text: &str) -> Self {
        if text.eq_ignore_ascii_case("none") { Self::None } else { Self::Named(text.into()) }
    }
}

/// The columns that say to which date and asset a row of a long file belongs. It is parsed from `DATE,ASSET`.
#[derive(Clone, Debug, PartialEq)]
pub struct KeyColumns {
    /// The name of the column of dates.
    pub date: String,
    /// The name of the column of assets.
    pub asset: String,
}

impl FromStr for KeyColumns {
    type Err = Error;

    fn from_str(text: &str) -> Result<Self> {
        match text.split_once(',') {
            Some((date, asset)) if date != asset => Ok(Self { date: date.into(), asset: asset.into() }),
            _ => Err(Error::malformed("expected the names of two columns, as in `date,ticker`")),
        }
    }
}

/// How frames are written.
#[derive(Clone, Copy, Debug, PartialEq)]
#[cfg_attr(feature = "cli", derive(clap::ValueEnum))]
pub enum Layout {
    /// A row for each date, and a column for each asset
    Wide,
    /// A row for each date and asset, and a column for each output
    Long,
}

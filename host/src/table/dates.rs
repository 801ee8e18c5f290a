//! Dates and times as people write them, as numbers that sort.

use jiff::SignedDuration;
use jiff::civil::{Date, DateTime, Time};
use jiff::fmt::strtime::BrokenDownTime;

use super::DateOrder;

/// Formats that can be read in one way only. One without a day stands for its month's first.
const PLAIN: [&str; 23] = [
    "%Y-%m-%d",
    "%Y/%m/%d",
    "%Y.%m.%d",
    "%Y%m%d",
    "%Y年%m月%d日",
    "%Y-%b-%d",
    "%d.%m.%Y",
    "%d.%m.%y",
    "%d-%b-%Y",
    "%d-%b-%y",
    "%d %b %Y",
    "%d %B %Y",
    "%b %d, %Y",
    "%B %d, %Y",
    "%b %d %Y",
    "%Y-%m",
    "%Y/%m",
    "%YM%m",
    "%m/%Y",
    "%b %Y",
    "%B %Y",
    "%b-%Y",
    "%b-%y",
];
const DAY_FIRST: [&str; 4] = ["%d/%m/%Y", "%d/%m/%y", "%d-%m-%Y", "%d-%m-%y"];
const MONTH_FIRST: [&str; 4] = ["%m/%d/%Y", "%m/%d/%y", "%m-%d-%Y", "%m-%d-%y"];
const TIMES: [&str; 4] = ["%H:%M:%S%.f", "%H:%M", "%I:%M:%S%.f %p", "%I:%M %p"];
pub const NANOSECONDS: i128 = 1_000_000_000;
pub const DAY: i128 = 86_400 * NANOSECONDS;
const EPOCH: DateTime = DateTime::constant(1970, 1, 1, 0, 0, 0, 0);

/// A date and a time on the clock, and that clock's offset from UTC.
#[derive(Clone, Copy)]
pub struct Moment {
    clock: DateTime,
    offset_seconds: Option<i32>,
}

impl Moment {
    pub fn is_midnight(self) -> bool {
        self.clock.time() == Time::midnight()
    }

    pub fn has_offset(self) -> bool {
        self.offset_seconds.is_some()
    }

    /// Nanoseconds since 1970: on its own clock, or in UTC.
    pub fn key(self, in_utc: bool) -> i128 {
        let offset = SignedDuration::from_secs(self.offset_seconds.filter(|_| in_utc).unwrap_or(0).into());
        (self.clock.duration_since(EPOCH) - offset).as_nanos()
    }
}

/// A time of day, with its offset in seconds.
fn time(text: &str) -> Option<(Time, Option<i32>)> {
    TIMES.iter().find_map(|format| {
        let (fields, length) = BrokenDownTime::parse_prefix(format, text).ok()?;
        let offset = match text.get(length..)?.trim_start() {
            "" => None,
            "Z" | "UTC" | "GMT" => Some(0),
            zone => Some(
                ["%:z", "%z", "%:::z"]
                    .iter()
                    .find_map(|format| BrokenDownTime::parse(format, zone).ok())?
                    .offset()?
                    .seconds(),
            ),
        };
        Some((fields.to_time().ok()?, offset))
    })
}

fn in_format(format: &str, text: &str) -> Option<Moment> {
    let (fields, length) = BrokenDownTime::parse_prefix(format, text).ok()?;
    let year = fields.year().filter(|&year| year >= 1000)?;
    let date = Date::new(year, fields.month()?, fields.day().unwrap_or(1)).ok()?;
    let (time, offset_seconds) = match text.get(length..)? {
        "" => (Time::midnight(), None),
        rest => time(rest.strip_prefix(['T', ' ', ','])?.trim_start())?,
    };
    Some(Moment { clock: date.to_datetime(time), offset_seconds })
}

/// `2024Q1`, as pandas writes a quarter, or with a hyphen or a space.
fn quarter(text: &str) -> Option<Moment> {
    let (year, quarter) = text.split_once('Q')?;
    let quarter = quarter.parse::<i8>().ok().filter(|quarter| (1..=4).contains(quarter))?;
    in_format("%Y-%m", &format!("{}-{}", year.trim_end_matches(['-', ' ']), 3 * quarter - 2))
}

/// Reads the dates of one column. It tries the last format first, since most columns keep to one.
pub struct DateReader {
    order: DateOrder,
    last: &'static str,
    /// Whether it has met a date that the other order might read otherwise.
    pub used_order: bool,
}

impl DateReader {
    pub fn new(order: DateOrder) -> Self {
        Self { order, last: PLAIN[0], used_order: false }
    }

    pub fn read(&mut self, text: &str) -> Option<Moment> {
        let ordered = if self.order == DateOrder::DayFirst { DAY_FIRST } else { MONTH_FIRST };
        let mut formats = [self.last].into_iter().chain(PLAIN).chain(ordered);
        let Some((format, moment)) = formats.find_map(|format| Some((format, in_format(format, text)?)))
        else {
            return quarter(text);
        };
        self.last = format;
        self.used_order |= ordered.contains(&format);
        Some(moment)
    }
}

/// What a clock shows this many nanoseconds after the start of 1970.
pub fn clock_at(key: i128) -> Option<DateTime> {
    let seconds = key.div_euclid(NANOSECONDS).try_into().ok()?;
    EPOCH.checked_add(SignedDuration::new(seconds, key.rem_euclid(NANOSECONDS) as i32)).ok()
}

/// The key of a date that is a count, such as a year, a Unix time or a spreadsheet's day.
pub fn count_key(text: &str) -> Option<i128> {
    let fraction =
        || text.parse::<f64>().ok().filter(|x| x.is_finite()).map(|x| (x * NANOSECONDS as f64) as i128);
    text.parse::<i64>().ok().map(|whole| i128::from(whole) * NANOSECONDS).or_else(fraction)
}

pub fn is_date(cell: &str) -> bool {
    let reads = |order| DateReader::new(order).read(cell).is_some();
    (6..=48).contains(&cell.len())
        && cell.ends_with(|c: char| c.is_ascii_digit() || "ZCTMm日".contains(c))
        && cell.bytes().filter(u8::is_ascii_digit).count() >= 2
        && (reads(DateOrder::DayFirst) || MONTH_FIRST.iter().any(|format| in_format(format, cell).is_some()))
}

/// Whether it is a date such as 20240131, from 1900 to 2099.
pub fn is_compact_date(cell: &str) -> bool {
    cell.len() == 8
        && ("19".."21").contains(&cell)
        && cell.bytes().all(|byte| byte.is_ascii_digit())
        && in_format("%Y%m%d", cell).is_some()
}

pub fn is_time(cell: &str) -> bool {
    time(cell).is_some()
}

//! What a column's stored cells mean, as numbers and as labels.

use foldhash::HashMap;
use jiff::Timestamp;
use jiff::tz::TimeZone;
use num_bigint::BigInt;
use parquet::basic::{ConvertedType, LogicalType, TimeUnit, Type as Physical};
use parquet::schema::types::ColumnDescriptor;

use super::zones;
use crate::table::dates::{DAY, clock_at};
use crate::table::npy::half;
use crate::table::records::Dictionary;
use crate::table::{quoted, refuse};
use crate::{Error, Result};

/// The longest decimal that Arrow writes.
const MAX_DECIMAL_BYTES: usize = 32;
/// How many distinct dates or whole numbers of a row group have their spelling remembered.
const MAX_REMEMBERED: usize = 1 << 20;

/// A cell as it is stored.
#[derive(Clone, Copy)]
pub enum Cell<'a> {
    Null,
    Whole(i128),
    Real(f64),
    Bytes(&'a [u8]),
}

pub enum Meaning {
    Real,
    Half,
    /// The mask undoes the sign that an unsigned number is stored with.
    Whole {
        mask: i128,
    },
    Decimal {
        scale: i32,
    },
    /// A count of ticks since 1970. With a zone it is an instant, and without one what a clock showed.
    Date {
        tick_nanoseconds: i128,
        zone: Option<TimeZone>,
    },
    /// Times in a zone that is not known.
    UnknownZone(String),
    Text,
    Other(&'static str),
}

impl Meaning {
    /// `zone` is the one that Arrow's schema gives the column.
    pub fn of(column: &ColumnDescriptor, zone: Option<&String>) -> Self {
        let date = |tick_nanoseconds, is_instant: bool| match zone.map(|name| zones::named(name).ok_or(name))
        {
            Some(Err(name)) => Self::UnknownZone(name.clone()),
            Some(Ok(zone)) => Self::Date { tick_nanoseconds, zone: Some(zone) },
            None => Self::Date { tick_nanoseconds, zone: is_instant.then_some(TimeZone::UTC) },
        };
        match (column.logical_type_ref(), column.converted_type(), column.physical_type()) {
            _ if column.max_rep_level() > 0 => Self::Other("lists"),
            (Some(LogicalType::Timestamp(time)), ..) => {
                let tick = match time.unit {
                    TimeUnit::MILLIS => 1_000_000,
                    TimeUnit::MICROS => 1_000,
                    TimeUnit::NANOS => 1,
                };
                date(tick, time.is_adjusted_to_u_t_c)
            }
            (Some(LogicalType::Float16), ..) => Self::Half,
            (Some(LogicalType::Time(_)), ..)
            | (_, ConvertedType::TIME_MILLIS | ConvertedType::TIME_MICROS, _) => Self::Other("times of day"),
            (_, ConvertedType::TIMESTAMP_MILLIS, _) => date(1_000_000, false),
            (_, ConvertedType::TIMESTAMP_MICROS, _) => date(1_000, false),
            (_, ConvertedType::DATE, _) => date(DAY, false),
            (_, ConvertedType::DECIMAL, _) => Self::Decimal { scale: column.type_scale() },
            (_, ConvertedType::UINT_32, _) => Self::Whole { mask: u32::MAX.into() },
            (_, ConvertedType::UINT_64, _) => Self::Whole { mask: u64::MAX.into() },
            (.., Physical::INT96) => date(1, false),
            (.., Physical::BOOLEAN | Physical::INT32 | Physical::INT64) => Self::Whole { mask: -1 },
            (.., Physical::FLOAT | Physical::DOUBLE) => Self::Real,
            (.., Physical::BYTE_ARRAY) => Self::Text,
            (.., Physical::FIXED_LEN_BYTE_ARRAY) => Self::Other("raw bytes"),
        }
    }

    /// The nearest number, or NaN for a missing one. An integer is never rounded.
    #[inline]
    pub fn number(&self, cell: Cell) -> Result<f64> {
        match (self, cell) {
            (_, Cell::Null) => Ok(f64::NAN),
            (_, Cell::Real(number)) => Ok(number),
            _ => self.converted(cell),
        }
    }

    fn converted(&self, cell: Cell) -> Result<f64> {
        match (self, cell) {
            (Self::Half, Cell::Bytes(&[low, high])) => Ok(half(u16::from_le_bytes([low, high]))),
            (Self::Whole { mask }, Cell::Whole(stored)) => match stored & mask {
                whole if whole.unsigned_abs() <= 1 << 53 => Ok(whole as i64 as f64),
                whole if whole as f64 as i128 == whole => Ok(whole as f64),
                whole => refuse!("no 64-bit float equals the integer {whole}"),
            },
            (&Self::Decimal { scale }, Cell::Whole(digits)) => decimal(digits, scale),
            (&Self::Decimal { scale }, Cell::Bytes(bytes @ [first, ..])) if bytes.len() <= 16 => {
                let sign = i128::from(*first as i8 >> 7);
                decimal(bytes.iter().fold(sign, |digits, &byte| digits << 8 | i128::from(byte)), scale)
            }
            (&Self::Decimal { scale }, Cell::Bytes(bytes)) if bytes.len() <= MAX_DECIMAL_BYTES => {
                parsed_decimal(BigInt::from_signed_bytes_be(bytes), scale)
            }
            (_, Cell::Bytes(bytes)) => refuse!("{} is not a number", quoted(&String::from_utf8_lossy(bytes))),
            _ => refuse!("a date is not a number"),
        }
    }

    /// A date in ISO 8601, on the clock of its own zone, so that a midnight there stays a day.
    fn spell(&self, cell: Cell) -> Result<String> {
        match (self, cell) {
            (Self::Date { tick_nanoseconds, zone }, Cell::Whole(ticks)) => {
                let key = ticks * tick_nanoseconds;
                let zoned = |zone: &TimeZone| {
                    let zoned = Timestamp::from_nanosecond(key).ok()?.to_zoned_datetime(zone.clone());
                    Some(format!("{}{}", zoned.datetime(), zoned.strftime("%:z")))
                };
                let plain =
                    || clock_at(key).map(|clock| clock.to_string().trim_end_matches("T00:00:00").into());
                zone.as_ref()
                    .map_or_else(plain, zoned)
                    .ok_or_else(|| Error::malformed("the date is beyond the calendar"))
            }
            (Self::UnknownZone(name), _) => refuse!("the time zone {} is not known", quoted(name)),
            (Self::Whole { mask }, Cell::Whole(stored)) => Ok((stored & mask).to_string()),
            _ => self
                .number(cell)
                .map(|number| if number.is_nan() { String::new() } else { number.to_string() }),
        }
    }
}

/// The double nearest to `digits / 10^scale`. One division gives it if both are exact.
fn decimal(digits: i128, scale: i32) -> Result<f64> {
    match digits.unsigned_abs() <= 1 << 53 && (0..=18).contains(&scale) {
        true => Ok(digits as i64 as f64 / 10_i64.pow(scale as u32) as f64),
        false => parsed_decimal(digits, scale),
    }
}

fn parsed_decimal(digits: impl std::fmt::Display, scale: i32) -> Result<f64> {
    format!("{digits}e{}", -i64::from(scale)).parse().map_err(Error::malformed)
}

/// A column's cells as text. A null is empty.
pub struct Spelling<'a> {
    pub texts: Dictionary,
    meaning: &'a Meaning,
    codes: HashMap<i128, u32>,
}

impl<'a> Spelling<'a> {
    pub fn new(meaning: &'a Meaning) -> Self {
        Self { texts: Dictionary::default(), meaning, codes: HashMap::default() }
    }

    pub fn push(&mut self, cell: Cell) -> Result<()> {
        match (self.meaning, cell) {
            (_, Cell::Null) => self.texts.push(""),
            (Meaning::Text, Cell::Bytes(bytes)) => {
                let Ok(text) = str::from_utf8(bytes) else { refuse!("this is not UTF-8 text") };
                self.texts.push(text.trim());
            }
            (_, Cell::Whole(stored)) => {
                let code = match self.codes.get(&stored) {
                    Some(&code) => code,
                    None => {
                        let code = self.texts.code(&self.meaning.spell(cell)?);
                        self.codes.extend((self.codes.len() < MAX_REMEMBERED).then_some((stored, code)));
                        code
                    }
                };
                self.texts.codes.push(code);
            }
            _ => self.texts.push(&self.meaning.spell(cell)?),
        }
        Ok(())
    }
}

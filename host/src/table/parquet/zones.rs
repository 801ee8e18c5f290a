//! The time zones of columns.
//!
//! Parquet stores an instant in UTC and forgets its zone, so a day in Tokyo would become the day before.
//! pandas, polars and pyarrow keep the zone in Arrow's schema, a FlatBuffer in the footer. One string of
//! each field is all that is read from it here.

use std::collections::HashMap;

use base64::Engine;
use base64::engine::general_purpose::STANDARD;
use jiff::fmt::temporal::DateTimeParser;
use jiff::tz::TimeZone;
use parquet::file::metadata::ParquetMetaData;

/// The positions of members in Arrow's `Message`, `Schema`, `Field` and `Timestamp`.
const MESSAGE_HEADER: usize = 2;
const SCHEMA_FIELDS: usize = 1;
const FIELD_NAME: usize = 0;
const FIELD_TYPE_TAG: usize = 2;
const FIELD_TYPE: usize = 3;
const TIMESTAMP_ZONE: usize = 1;
const TIMESTAMP_TAG: u8 = 10;
const MAX_NAME_BYTES: usize = 256;

/// A place in a FlatBuffer.
#[derive(Clone, Copy)]
struct Place<'a> {
    buffer: &'a [u8],
    at: usize,
}

impl<'a> Place<'a> {
    fn bytes<const N: usize>(self) -> Option<[u8; N]> {
        self.buffer.get(self.at..)?.first_chunk().copied()
    }

    fn moved(self, by: isize) -> Option<Self> {
        Some(Self { at: self.at.checked_add_signed(by)?, ..self })
    }

    fn word(self) -> Option<isize> {
        self.bytes().map(|word| i32::from_le_bytes(word) as isize)
    }

    /// What the offset here points to.
    fn target(self) -> Option<Self> {
        self.moved(self.word()?)
    }

    /// A member of the table that starts here, if it is set.
    fn member(self, position: usize) -> Option<Self> {
        let layout = self.moved(self.word()?.checked_neg()?)?;
        let entry = |at: usize| layout.moved(at as isize)?.bytes().map(u16::from_le_bytes);
        let at = Some(4 + 2 * position).filter(|&at| entry(0).is_some_and(|size| at < size.into()))?;
        self.moved(entry(at).filter(|&offset| offset > 0)? as isize)
    }

    fn text(self) -> Option<&'a str> {
        let length = usize::try_from(self.word()?).ok().filter(|&length| length <= MAX_NAME_BYTES)?;
        str::from_utf8(self.buffer.get(self.at + 4..)?.get(..length)?).ok()
    }
}

fn zone_of(field: Place) -> Option<(String, String)> {
    (field.member(FIELD_TYPE_TAG)?.bytes() == Some([TIMESTAMP_TAG])).then_some(())?;
    let zone = field.member(FIELD_TYPE)?.target()?.member(TIMESTAMP_ZONE)?.target()?.text()?;
    let name = field.member(FIELD_NAME)?.target()?.text()?;
    (!zone.is_empty()).then(|| (name.into(), zone.into()))
}

fn in_schema(encoded: &str, most: usize) -> Option<HashMap<String, String>> {
    let message = STANDARD.decode(encoded).ok()?;
    // A marker, which old files lack, and a length come first.
    let buffer = message.strip_prefix(&[0xff; 4]).unwrap_or(&message).get(4..)?;
    let schema = Place { buffer, at: 0 }.target()?.member(MESSAGE_HEADER)?.target()?;
    let fields = schema.member(SCHEMA_FIELDS)?.target()?;
    Some((1..=fields.word()?).take(most).filter_map(|k| zone_of(fields.moved(4 * k)?.target()?)).collect())
}

/// What the footer says under this key.
pub fn remark<'a>(metadata: &'a ParquetMetaData, key: &str) -> Option<&'a str> {
    metadata.file_metadata().key_value_metadata()?.iter().find(|pair| pair.key == key)?.value.as_deref()
}

/// The name of each column's zone, by the column's name.
pub fn of(metadata: &ParquetMetaData) -> HashMap<String, String> {
    let columns = metadata.file_metadata().schema_descr().num_columns();
    remark(metadata, "ARROW:schema").and_then(|encoded| in_schema(encoded, columns)).unwrap_or_default()
}

/// A zone such as `Asia/Tokyo` or `+09:00`.
pub fn named(name: &str) -> Option<TimeZone> {
    DateTimeParser::new().parse_time_zone(name).ok()
}

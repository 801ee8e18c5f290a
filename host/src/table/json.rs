//! Inputs as JSON: a stored value, one of the stored outputs of a run, or a value's bare data.

use std::collections::BTreeMap;

use serde_json::value::RawValue;

use super::options::check_memory;
use crate::value::json::{value_from_data, value_from_json};
use crate::{Error, Kind, Result, Value};

/// Refuses JSON whose numbers could not be held beside it within `limit` bytes.
///
/// # Errors
/// If so. The text is only counted, which is fast.
pub fn check_json_memory(text: &[u8], limit: usize) -> Result<()> {
    let count = |byte| memchr::memchr_iter(byte, text).count();
    // A matrix is read row by row, and then copied into one piece.
    let numbers = count(b',') + 1;
    let lists = count(b'[');
    check_memory(text.len() + if lists > 1 { 16 * numbers + 32 * lists } else { 8 * numbers }, limit)
}

/// The kind of bare data that no program declares.
fn natural_kind(text: &str) -> Kind {
    let data = text.trim_start_matches(|c: char| c == '[' || c.is_whitespace());
    match (text[..text.len() - data.len()].matches('[').count(), data.starts_with(['t', 'f'])) {
        (0, false) => Kind::Scalar,
        (0, true) => Kind::Boolean,
        (1, false) if text.contains("null") => Kind::Series,
        (2.., _) if text.contains("null") => Kind::Frame,
        (1, false) => Kind::Vector,
        (1, true) => Kind::BooleanVector,
        _ => Kind::Matrix,
    }
}

/// An object that is no value itself holds it under `key`, or else under the input's `name`, or alone.
pub fn read(
    mut text: &str,
    key: Option<&str>,
    name: &str,
    kind: Option<Kind>,
    memory_limit: usize,
) -> Result<Value> {
    check_json_memory(text.as_bytes(), memory_limit)?;
    let is_object = |text: &str| text.trim_start().starts_with('{');
    if is_object(text) || key.is_some() {
        let object: BTreeMap<String, &RawValue> = serde_json::from_str(text).map_err(Error::malformed)?;
        let is_value = object.get("kind").is_some_and(|kind| kind.get().starts_with('"'));
        if !is_value || key.is_some() {
            let only = object.values().next().filter(|_| object.len() == 1 && key.is_none());
            let key = key.unwrap_or(name);
            let lacking = || {
                Error::malformed(format_args!(
                    "nothing is named {key:?}; the keys are {}",
                    super::listed(object.keys().map(String::as_str))
                ))
            };
            text = object.get(key).or(only).ok_or_else(lacking)?.get();
        }
    }
    if is_object(text) {
        value_from_json(text)
    } else {
        let value = value_from_data(kind.unwrap_or_else(|| natural_kind(text)), text);
        value.map_err(|error| match kind {
            Some(Kind::Vector | Kind::Matrix) if text.contains("null") => Error::malformed(format_args!(
                "{error}; to keep the holes, declare the input as a `series` or a `frame`"
            )),
            _ => error,
        })
    }
}

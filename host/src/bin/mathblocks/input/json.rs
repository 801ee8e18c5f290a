//! Inputs as JSON: a stored value, one of the stored outputs of a run, or a value's bare data.

use std::collections::BTreeMap;

use mathblocks::{Kind, Value};
use serde_json::value::RawValue;

use crate::Failure;

/// The kind of bare data that no program declares.
fn natural_kind(text: &str) -> Kind {
    let data = text.trim_start_matches(|c: char| c == '[' || c.is_whitespace());
    match (text[..text.len() - data.len()].matches('[').count(), data.starts_with(['t', 'f'])) {
        (0, false) => Kind::Scalar,
        (0, true) => Kind::Boolean,
        (1, false) => Kind::Vector,
        (1, true) => Kind::BooleanVector,
        _ => Kind::Matrix,
    }
}

/// An object that is no value itself holds it under `key`, or else under the input's `name`, or alone.
pub fn read(text: &str, key: Option<&str>, name: &str, kind: Option<Kind>) -> Result<Value, Failure> {
    let mut text = text.trim_start_matches('\u{feff}');
    let is_object = |text: &str| text.trim_start().starts_with('{');
    if is_object(text) || key.is_some() {
        let object: BTreeMap<String, &RawValue> = serde_json::from_str(text)?;
        let is_value = object.get("kind").is_some_and(|kind| kind.get().starts_with('"'));
        if !is_value || key.is_some() {
            let only = object.values().next().filter(|_| object.len() == 1 && key.is_none());
            let key = key.unwrap_or(name);
            let lacking =
                || format!("nothing is named {key:?}; the keys are {:?}", Vec::from_iter(object.keys()));
            text = object.get(key).or(only).ok_or_else(lacking)?.get();
        }
    }
    if is_object(text) {
        return Ok(serde_json::from_str(text)?);
    }
    let (data, kind) = (serde_json::from_str::<&RawValue>(text)?, kind.unwrap_or(natural_kind(text)));
    serde_json::from_str(&format!("{{\"kind\":\"{kind}\",\"value\":{data}}}")).map_err(|error| {
        // Its last position is in the wrapping, which the user never saw.
        let message = error.to_string();
        message.rsplit_once(" at line ").map_or(&*message, |(cause, _)| cause).into()
    })
}

//! Values in short, for the terminal.

use super::array::{Array, Element};
use crate::{Kind, Value};

/// Elements shown at each end of a long value.
const SHOWN: usize = 3;

fn ends(len: usize, item: impl Fn(usize) -> String) -> String {
    let items: Vec<_> = match len > 2 * SHOWN + 1 {
        true => (0..SHOWN).map(&item).chain(["...".into()]).chain((len - SHOWN..len).map(&item)).collect(),
        false => (0..len).map(item).collect(),
    };
    format!("[{}]", items.join(", "))
}

/// A missing cell is `null`, as in JSON, and a count of them follows.
fn of_cells(cells: &[f64], columns: Option<usize>) -> String {
    let line = |cells: &[f64]| {
        ends(cells.len(), |k| if cells[k].is_nan() { "null".into() } else { format!("{:?}", cells[k]) })
    };
    let shown = match columns {
        Some(columns) => ends(cells.len() / columns, |row| line(&cells[row * columns..][..columns])),
        None => line(cells),
    };
    match cells.iter().filter(|cell| cell.is_nan()).count() {
        0 => shown,
        missing => format!("{shown} ({missing} of {} missing)", cells.len()),
    }
}

/// The first and the last elements of a value on one line, or why it is invalid.
pub fn summary(value: &Value) -> String {
    if let Some(reason) = value.invalid_reason() {
        return format!("invalid: {reason}");
    }
    if let Some(cells) = value.as_cells() {
        return of_cells(cells, value.ty().sizes().get(1).copied().flatten());
    }
    let Some(Array { element, shape, numbers }) = Array::of(value) else { return String::new() };
    let has_indices = matches!(value.kind(), Kind::Graph | Kind::RunSet);
    let item = |k: usize| match element {
        Element::Real if has_indices && k % 3 < 2 => numbers[k].to_string(),
        Element::Real => format!("{:?}", numbers[k]),
        Element::Boolean => (numbers[k] != 0.0).to_string(),
        Element::Complex => format!("{:?}", &numbers[2 * k..][..2]),
    };
    match shape[..] {
        [rows, columns] => ends(rows, |row| ends(columns, |column| item(row * columns + column))),
        [len] => ends(len, item),
        _ => item(0),
    }
}

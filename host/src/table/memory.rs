//! Inputs from tables that another library holds in memory, such as a data frame's.

use std::sync::Arc;

use super::array::Array;
use super::join::{FileArrays, Part};
use super::loading::Loaded;
use super::pivot::Groups;
use super::records::Dictionary;
use super::{Index, ReadOptions, Table, Within, quoted, refuse};
use crate::{Program, Result, Type, Value};

/// Cells for a column of text, as files give them: the numbers that it spells, or else 0, 1, 2 and so on for its
/// names in sorted order. A gap, such as an empty text, is NaN.
pub fn cells_of_text(texts: impl IntoIterator<Item = impl AsRef<str>>) -> Vec<f64> {
    let mut dictionary = Dictionary::default();
    texts.into_iter().for_each(|text| dictionary.push(text.as_ref()));
    Groups::of(&dictionary).cells
}

/// The table's value for an input that has no holes.
fn without_holes(table: &Table, ty: Type) -> Result<Value> {
    let cells = table.value.as_cells().unwrap_or_default();
    if let Some(at) = cells.iter().position(|cell| cell.is_nan()) {
        let width = table.size(1).unwrap_or(1);
        let label = |axis: usize, position: usize| match &table.indexes[axis] {
            Some(index) => quoted(index.label(position)),
            None => position.to_string(),
        };
        let column = table.size(1).map(|_| format!(", column {}", label(1, at % width))).unwrap_or_default();
        refuse!(
            "row {}{column}: the cell is missing; fill it in, or declare the input as a `series` or a `frame`",
            label(0, at / width)
        );
    }
    match (!table.value.kind().admits(ty.kind())).then(|| Array::of(&table.value)).flatten() {
        Some(array) => array.into_value(Some(ty)),
        None => Ok(table.value.as_kind(ty.kind())),
    }
}

/// Whether all tables that have labels along an axis have the same.
fn are_alike(tables: &[(&str, Table)]) -> bool {
    (0..2).all(|axis| {
        let mut indexes = tables.iter().filter_map(|(_, table)| table.indexes[axis].as_ref());
        let first = indexes.next();
        indexes.all(|index| Some(index) == first)
    })
}

impl<'a> Loaded<'a> {
    /// Sorts tables by the kinds of their inputs, which the program has.
    pub fn of_memory(program: &Program, given: Vec<(&'a str, Table)>, options: &ReadOptions) -> Result<Self> {
        let mut loaded = Self::default();
        // Then there is nothing to match, and no vector needs a copy.
        let are_alike = are_alike(&given);
        for (name, mut table) in given {
            let declared = program.inputs().find(|&(input, _)| input == name).map(|(_, ty)| ty);
            let Some(ty) = declared.filter(|ty| !ty.kind().has_holes()) else {
                loaded.tables.push((name, table));
                continue;
            };
            table = Table::join(vec![(name, table)], options.memory_limit)?.remove(0).1;
            let value = without_holes(&table, ty).within(format_args!("input `{name}`"))?;
            match (!are_alike).then(|| Array::of(&value)).flatten() {
                None => loaded.tables.push((name, Table { value, ..table })),
                Some(array) => {
                    let [rows, columns] =
                        table.indexes.each_ref().map(|index| Some(index.as_ref()?.to_labels()));
                    let parts = vec![Part { input: name.into(), array, columns }];
                    loaded.arrays.push(FileArrays { file: format!("`{name}`"), parts, rows });
                    loaded.array_indexes.push(table.indexes);
                }
            }
        }
        Ok(loaded)
    }
}

/// The indexes of an array from memory, once it has met the others. Only names are ever put in another order.
pub fn indexes_after_matching(
    array: &FileArrays,
    before: [Option<Arc<Index>>; 2],
) -> [Option<Arc<Index>>; 2] {
    let labels = [&array.rows, &array.parts[0].columns];
    std::array::from_fn(|axis| {
        let (index, labels) = before[axis].clone().zip(labels[axis].as_ref())?;
        Some(if index.is_dated() { index } else { Index::named(index.name(), labels.texts.clone()).into() })
    })
}

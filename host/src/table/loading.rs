//! Reading each source of a run, and each file only once.

use std::collections::HashMap;
use std::path::{Path, PathBuf};
use std::sync::Arc;

use indexmap::IndexMap;

use super::array::{Array, Element};
use super::csv::read_arrays;
use super::join::{FileArrays, Part};
use super::reading::{self, Found};
use super::source::{Source, Wanted, is_parquet};
use super::{GAP_ADVICE, Index, ReadOptions, Table, Within, json, npy, quoted, read_text, refuse};
use crate::{Kind, Result, Type, Value};

/// What the sources hold, before they meet.
#[derive(Default)]
pub struct Loaded<'a> {
    /// Values that have no labels.
    pub values: Vec<(&'a str, Value)>,
    /// The rows of vectors and matrices.
    pub arrays: Vec<FileArrays>,
    /// If those are from memory, their labels.
    pub array_indexes: Vec<[Option<Arc<Index>>; 2]>,
    /// Series and frames.
    pub tables: Vec<(&'a str, Table)>,
    /// Whether one of those has a hole, or comes from a long file or a folder.
    pub needs_tables: bool,
    pub notes: Vec<String>,
}

/// The inputs that read one file or folder.
struct Readers<'a> {
    path: &'a Path,
    arrays: Vec<Wanted<'a>>,
    tables: Vec<Wanted<'a>>,
}

/// Whether only the reader of series and frames knows the format.
pub fn is_tabular(path: &Path) -> bool {
    is_parquet(path) || path.is_dir()
}

fn has_holes(value: &Value) -> bool {
    value.as_cells().is_some_and(|cells| cells.iter().any(|cell| cell.is_nan()))
}

/// A table as the rows of a vector or a matrix.
fn arrays_of(table: &Table, wanted: &Wanted, path: &Path, options: &ReadOptions) -> Result<FileArrays> {
    let Some(array) = Array::of(table.value()) else { refuse!("it has no data") };
    let gap = array.numbers.iter().position(|number| number.is_nan());
    if let Some(at) = gap.filter(|_| options.missing.is_none()) {
        let row = at / array.width();
        let row = table.rows().map_or_else(|| (row + 1).to_string(), |rows| quoted(rows.label(row)));
        let column =
            table.columns().map(|columns| format!(", column {}", quoted(columns.label(at % array.width()))));
        let place = format!("input `{}`, row {row}{}", wanted.input, column.unwrap_or_default());
        refuse!("{place}: the cell is missing; fill it in, {GAP_ADVICE}");
    }
    let lists_columns = wanted.columns.is_some_and(|columns| columns.contains(','));
    let columns = table.columns().filter(|columns| columns.len() > 1 && !lists_columns);
    let columns = columns.and_then(|columns| super::labels::Labels::of_columns(columns.to_labels().texts));
    Ok(FileArrays {
        file: path.display().to_string(),
        parts: vec![Part { input: wanted.input.into(), array, columns }],
        rows: table.rows().map(|rows| rows.to_labels()),
    })
}

impl<'a> Loaded<'a> {
    /// With `prefers_tables`, an input that has no type is a series or a frame.
    pub fn read(
        sources: &[(&'a str, &'a str)],
        types: &HashMap<&str, Type>,
        prefers_tables: bool,
        options: &ReadOptions,
    ) -> Result<Self> {
        let mut loaded = Self::default();
        let mut files = IndexMap::<PathBuf, Readers>::new();
        for &(name, text) in sources {
            let ty = types.get(name).copied();
            let kind = ty.map(|ty| ty.kind());
            let is_table = kind.map_or(prefers_tables, Kind::has_holes);
            let place = format_args!("input `{name}`");
            let lone =
                |element, number| Array { element, shape: Vec::new(), numbers: vec![number] }.into_value(ty);
            let value = match Source::parse(text, kind).within(place)? {
                Source::Number(number) => lone(Element::Real, number),
                Source::Truth(_) if kind.is_some_and(|kind| kind != Kind::Boolean) => {
                    refuse!("{place}: expected a number, found {text:?}")
                }
                Source::Truth(truth) => lone(Element::Boolean, truth.into()),
                Source::Text(text) => json::read(text, None, name, kind, options.memory_limit),
                Source::Json(path, key) => read_text(path, options.memory_limit, "--memory-limit")
                    .and_then(|text| json::read(&text, key, name, kind, options.memory_limit))
                    .within(path.display()),
                Source::Npy(path) => {
                    let array = npy::read(path, is_table, options).within(path.display()).within(place)?;
                    match array.shape.len() {
                        0 => array.into_value(ty),
                        rank if is_table && (ty.is_some() || array.element == Element::Real) => {
                            let natural = if rank == 1 { Type::series() } else { Type::frame() };
                            let value = array.into_value(ty.or(Some(natural)));
                            loaded.needs_tables |= value.as_ref().is_ok_and(has_holes);
                            value
                        }
                        _ => {
                            let parts = vec![Part { input: name.into(), array, columns: None }];
                            loaded.arrays.push(FileArrays {
                                file: path.display().to_string(),
                                parts,
                                rows: None,
                            });
                            continue;
                        }
                    }
                }
                Source::Columns(path, columns) => {
                    let identity = path.canonicalize().unwrap_or_else(|_| path.into());
                    let readers = files.entry(identity).or_insert(Readers {
                        path,
                        arrays: Vec::new(),
                        tables: Vec::new(),
                    });
                    let own = if is_table { &mut readers.tables } else { &mut readers.arrays };
                    own.push(Wanted { input: name, kind, columns });
                    continue;
                }
            };
            loaded.values.push((name, value.within(place)?));
        }
        if !files.is_empty() {
            let read =
                |readers: &Readers<'a>| loaded.read_file(readers, options).within(readers.path.display());
            options.start_threads()?.enter(|| files.values().try_for_each(read))?;
        }
        // A lone row that will do for a vector has that vector's elements as its rows.
        for FileArrays { parts, rows, .. } in &mut loaded.arrays {
            if let [Part { input, array, .. }] = &mut parts[..]
                && types
                    .get(&**input)
                    .is_some_and(|ty| matches!(ty.kind(), Kind::Vector | Kind::BooleanVector))
                && let [1, length] = array.shape[..]
            {
                array.shape = vec![length];
                *rows = None;
            }
        }
        Ok(loaded)
    }

    fn read_file(&mut self, readers: &Readers<'a>, options: &ReadOptions) -> Result<()> {
        let Readers { path, arrays, tables } = readers;
        let mut wanted = tables.clone();
        if is_tabular(path) {
            wanted.extend(arrays);
        } else if !arrays.is_empty() {
            if *path == "-" && !tables.is_empty() {
                refuse!("standard input can give series and frames, or other kinds, but not both");
            }
            self.arrays.push(read_arrays(path, arrays, options, &mut self.notes)?);
        }
        if wanted.is_empty() {
            return Ok(());
        }
        let found = reading::read(path, &wanted, options, &mut self.notes)?;
        for (position, (Found { table, is_pivoted }, wanted)) in found.into_iter().zip(&wanted).enumerate() {
            if position < tables.len() {
                self.needs_tables = self.needs_tables || is_pivoted || has_holes(table.value());
                self.tables.push((wanted.input, table));
            } else {
                self.arrays.push(arrays_of(&table, wanted, path, options)?);
            }
        }
        Ok(())
    }
}

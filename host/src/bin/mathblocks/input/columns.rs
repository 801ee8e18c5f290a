//! Arrays from a CSV file, in one pass for all the inputs that read it.

use std::path::Path;

use mathblocks::Kind;

use super::{DataOptions, check_memory};
use crate::array::{Array, Element, is_boolean};
use crate::table::{Column, Table};
use crate::{Failure, note};

/// The most columns that a note lists.
const LISTED: usize = 8;

/// One input's part of the file.
pub struct Wanted<'a> {
    pub input: &'a str,
    pub kind: Option<Kind>,
    /// A column's name, or several with commas between.
    pub columns: Option<&'a str>,
}

impl Wanted<'_> {
    fn is_one_column(&self) -> bool {
        matches!(self.kind, Some(Kind::Vector | Kind::BooleanVector))
    }

    /// The names that its header may have.
    fn names(&self) -> Vec<&str> {
        match self.columns {
            Some(columns) if self.is_one_column() => vec![columns],
            Some(columns) => columns.split(',').chain([columns]).collect(),
            None => Vec::from_iter(self.is_one_column().then_some(self.input)),
        }
    }

    fn find(&self, table: &Table, path: &Path) -> Result<Vec<Column>, Failure> {
        let mut columns = match self.columns {
            Some(name) if self.is_one_column() || table.has(name) => vec![table.column(name)?],
            Some(names) => names.split(',').map(|name| table.column(name)).collect::<Result<_, _>>()?,
            None if self.is_one_column() && table.has(self.input) => vec![table.column(self.input)?],
            None => self.whole(table, path)?,
        };
        columns.iter_mut().for_each(|column| column.holds_truths |= self.kind.is_some_and(is_boolean));
        Ok(columns)
    }

    fn whole(&self, table: &Table, path: &Path) -> Result<Vec<Column>, Failure> {
        let ((columns, left_out), file) = (table.numeric_columns(), path.display());
        if columns.is_empty() {
            return Err("no column holds numbers".into());
        }
        let labels = columns.iter().map(|column| &*column.label).collect::<Vec<_>>().join(", ");
        if self.is_one_column() && columns.len() > 1 && table.has_header() {
            return Err(format!("choose one of the columns {labels} with {file}:COLUMN").into());
        }
        if !left_out.is_empty() {
            let taken = if columns.len() > LISTED { format!("{} columns", columns.len()) } else { labels };
            note(format_args!(
                "{file}: `{}` takes {taken}, and not the labels in {}",
                self.input,
                left_out.join(", ")
            ));
        }
        if table.starts_with_positions() {
            note(format_args!(
                "{file}: the first row, 0, 1, ..., is read as data; remove it if it is a header"
            ));
        }
        Ok(columns)
    }
}

/// Whether their names end in `_re` and `_im` by turns, as those of a written complex matrix do.
fn are_complex_pairs(columns: &[Column]) -> bool {
    let ends = |column: &Column, part| column.label.trim_end_matches('"').to_lowercase().ends_with(part);
    columns.chunks(2).all(|pair| matches!(pair, [re, im] if ends(re, "_re") && ends(im, "_im")))
}

pub fn read(
    path: &Path,
    wanted: &[Wanted],
    options: &DataOptions,
    memory_limit: usize,
) -> Result<Vec<Array>, Failure> {
    let names: Vec<_> = wanted.iter().flat_map(Wanted::names).collect();
    let mut table = Table::open(path, &names, options.decimal)?;
    let (mut columns, mut arrays) = (Vec::new(), Vec::new());
    for wanted in wanted {
        let found = wanted.find(&table, path)?;
        let (element, shape) = match found.len() {
            width if wanted.kind == Some(Kind::ComplexMatrix) && are_complex_pairs(&found) => {
                (Element::Complex, vec![0, width / 2])
            }
            width => (
                if found.iter().all(|column| column.holds_truths) { Element::Boolean } else { Element::Real },
                if width == 1 { vec![0] } else { vec![0, width] },
            ),
        };
        arrays.push(Array { element, shape, numbers: Vec::new() });
        columns.extend(found);
    }
    let mut row = Vec::new();
    while table.read(&mut columns, options.missing.is_some(), &mut row)? {
        check_memory((arrays[0].rows() + 1) * row.len(), memory_limit)?;
        let mut numbers = row.iter();
        for array in &mut arrays {
            let width = array.width();
            array.numbers.extend(numbers.by_ref().take(width));
            array.shape[0] += 1;
        }
    }
    Ok(arrays)
}
